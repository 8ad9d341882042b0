import { ChartColumn, Inbox, SquarePen, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useRoute } from "wouter";
import { isStaff, useMe } from "../api/session";
import { mayDecide, useWaitingRuns } from "../approvals/waiting";
import { t } from "../i18n";
import { Badge, Logo } from "../ui/basics";
import { AccountMenu } from "./AccountMenu";
import { Conversations } from "./Conversations";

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
      <AccountMenu onNavigate={onNavigate} />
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
