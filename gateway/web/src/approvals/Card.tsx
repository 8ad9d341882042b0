import "./approvals.css";

import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { useMe } from "../api/session";
import { useNames } from "../api/users";
import { t } from "../i18n";
import { fromNow, toolServer } from "../i18n/format";
import { Emblem } from "../ui/basics";
import { useNow } from "../ui/hooks";
import { mayDecide, type Question } from "./waiting";

interface CardProps extends Question {
  icon: LucideIcon;
  label: string;
  title: string;
  /** Shown only to somebody who may answer. */
  answers: ReactNode;
  children: ReactNode;
}

/** What approvals and input requests have in common: who asks, who may answer, and until when. */
export function Card({ run, approval, icon, label, title, answers, children }: CardProps) {
  const nameOf = useNames();
  const now = useNow();
  const { agent, approver, expires_at, tool } = approval;
  const source = [toolServer(tool), agent && t("approval.byAgent", { agent })].filter(Boolean).join(" · ");
  const awaited = approver === "admin" || approver === "staff" ? approver : "user";
  return (
    <section className="question card stack" aria-label={`${label}: ${title}`}>
      <header className="row">
        <Emblem icon={icon} tone="warn" />
        <div className="grow">
          <p className="small">
            <span className="warn toned">{label}</span>
            {source && <span className="muted"> · {source}</span>}
          </p>
          <h3>{title}</h3>
        </div>
      </header>
      {children}
      {mayDecide(useMe(), run, approval) ? (
        answers
      ) : (
        <p className="warn toned">{t(`approval.waitsFor.${awaited}`, { user: nameOf(run.user) })}</p>
      )}
      {expires_at && <p className="muted small">{t("approval.expires", { when: fromNow(expires_at, now) })}</p>}
    </section>
  );
}
