import { useQuery } from "@tanstack/react-query";
import { allPages, answer, api } from "./client";
import { isStaff, useMe } from "./session";

/** In a tenant with more users than this, the rest are shown by their ids. */
const MAX_NAMES = 2000;

/** Turns a user's id, which is opaque if an identity provider made it, into what staff know them by. */
export function useNames(tenant?: string) {
  const me = useMe();
  const tenant_id = tenant ?? me.tenant_id;
  const { data: names } = useQuery({
    queryKey: ["names", tenant_id],
    async queryFn() {
      let count = 0;
      const users = await allPages(
        (paging) => answer(api.GET("/v1/users", { params: { query: { ...paging, tenant_id } } })),
        (page) => (count += page.length) >= MAX_NAMES,
      );
      // An address has been verified, while anybody may call themselves anything.
      return new Map(
        users.map(({ user, email, display_name }) => [user, email || (display_name && `${display_name} (${user})`)]),
      );
    },
    enabled: isStaff(me),
    staleTime: 60_000,
  });
  return (user: string) => names?.get(user) || user;
}
