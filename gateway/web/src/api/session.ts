import { useQuery } from "@tanstack/react-query";
import { createContext, use } from "react";
import { answer, api, type Schemas } from "./client";

export type Me = Schemas["GetMeResponse"];

export const MeContext = createContext<Me | null>(null);

export function useMe(): Me {
  const me = use(MeContext);
  if (!me) throw new Error("this screen needs a session");
  return me;
}

export const isStaff = (me: Me) => me.role === "staff" || me.role === "admin";

export function useLoginOptions() {
  return useQuery({
    queryKey: ["login-options"],
    queryFn: () => answer(api.GET("/auth/options")),
    staleTime: Infinity,
  });
}
