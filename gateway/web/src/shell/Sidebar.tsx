import { useMutation, useQuery } from "@tanstack/react-query";
import { ChartColumn, ChevronsUpDown, Inbox, LogOut, SquarePen, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useRoute } from "wouter";
import { answer, api } from "../api/client";
import { isStaff, useMe } from "../api/session";
import { mayDecide, useWaitingRuns } from "../approvals/waiting";
import { t } from "../i18n";
import { dollars } from "../i18n/format";
import { Badge, Logo } from "../ui/basics";
import { Menu } from "../ui/Menu";
import { Failure } from "../ui/requests";
import { Conversations } from "./Conversations";
import { usePreferences } from "./Preferences";

export function Sidebar({ onNavigate }: { onNavigate?: () => void }) {
  return (
    <nav
      className="sidebar"
      aria-label={t("nav.menu")}
      onClick={({ target }) => (target as Element).closest("a") && onNavigate?.()}
    >
      <span className="brand">
        <Logo /> Caravan
      </span>
      <div>
        <Place href="/" icon={SquarePen} label={t("nav.newChat")} />
        {isStaff(useMe()) && <StaffPlaces />}
      </div>
      <Conversations />
      <Account />
    </nav>
  );
}

function Place({
  href,
  icon: Icon,
  label,
  children,
}: {
  href: string;
  icon: LucideIcon;
  label: string;
  children?: ReactNode;
}) {
  const [isCurrent] = useRoute(href === "/" ? href : `${href}/*?`);
  return (
    <Link className="nav-item" href={href} aria-current={isCurrent && "page"}>
      <Icon />
      <span className="grow">{label}</span>
      {children}
    </Link>
  );
}

function StaffPlaces() {
  const me = useMe();
  const { data: runs = [], hasNextPage } = useWaitingRuns();
  const mine = runs.flatMap((run) => run.pending_approvals.filter((approval) => mayDecide(me, run, approval)));
  return (
    <>
      <Place href="/inbox" icon={Inbox} label={t("inbox.title")}>
        {mine.length > 0 && (
          <Badge tone="warn">
            {mine.length}
            {hasNextPage && "+"}
          </Badge>
        )}
      </Place>
      <Place href="/console" icon={ChartColumn} label={t("console.title")} />
    </>
  );
}

function Account() {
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
      sessionStorage.clear();
      location.assign("/");
    },
  });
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
        entries={[...preferences, { icon: LogOut, label: t("nav.logOut"), onClick: () => logOut.mutate() }]}
      />
    </>
  );
}
