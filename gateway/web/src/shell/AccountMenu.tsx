import { useMutation, useQuery } from "@tanstack/react-query";
import { ChevronsUpDown, LogOut, UserRound } from "lucide-react";
import { navigate } from "wouter/use-browser-location";
import { answer, api } from "../api/client";
import { useMe } from "../api/session";
import { forgetDrafts } from "../chat/draft";
import { t } from "../i18n";
import { dollars } from "../i18n/format";
import { Menu } from "../ui/Menu";
import { Failure } from "../ui/requests";
import { usePreferences } from "./Preferences";

export function AccountMenu({ onNavigate }: { onNavigate?: () => void }) {
  const me = useMe();
  const preferences = usePreferences();
  const name = me.display_name || me.email || me.user;
  const { data: balance } = useQuery({
    queryKey: ["billing", "own"],
    queryFn: () => answer(api.GET("/v1/billing/balance", { params: { query: { user: me.user } } })),
  });
  const logOut = useMutation({
    mutationFn: () => answer(api.POST("/auth/logout")),
    onSuccess() {
      forgetDrafts();
      location.assign("/");
    },
  });
  function openAccount() {
    navigate("/account");
    onNavigate?.();
  }
  const trigger = (
    <button className="nav-item account">
      <span className="emblem good" aria-hidden>
        {[...name][0]?.toUpperCase()}
      </span>
      <span className="grow">
        <span className="clip">{name}</span>
        <span className="clip muted small">
          {balance &&
            (balance.available_usd
              ? t("nav.left", { amount: dollars(balance.available_usd) })
              : t("nav.spent", { amount: dollars(balance.spent_this_month_usd) }))}
        </span>
      </span>
      <ChevronsUpDown />
    </button>
  );
  return (
    <>
      <Failure error={logOut.error} />
      <Menu
        trigger={trigger}
        entries={[
          ...preferences,
          { icon: UserRound, label: t("account.title"), onClick: openAccount },
          { icon: LogOut, label: t("nav.logOut"), onClick: () => logOut.mutate() },
        ]}
      />
    </>
  );
}
