import { Inbox as InboxIcon } from "lucide-react";
import { Link } from "wouter";
import { useMe } from "../api/session";
import { useNames } from "../api/users";
import { t } from "../i18n";
import { moment } from "../i18n/format";
import { TopBar } from "../shell/TopBar";
import { Empty } from "../ui/basics";
import { Loaded } from "../ui/requests";
import { ApprovalCard } from "./ApprovalCard";
import { mayDecide, useWaitingRuns, type Question } from "./waiting";

export default function Inbox() {
  const me = useMe();
  const isMine = ({ run, approval }: Question) => mayDecide(me, run, approval);
  return (
    <>
      <TopBar title={t("inbox.title")} />
      <div className="scroller">
        <div className="column stack inbox">
          <Loaded query={useWaitingRuns()}>
            {(runs) => {
              const questions = runs.flatMap((run) => run.pending_approvals.map((approval) => ({ run, approval })));
              if (questions.length === 0) return <Empty icon={InboxIcon}>{t("inbox.empty")}</Empty>;
              return (
                <>
                  <Group title={t("inbox.yours")} questions={questions.filter(isMine)} />
                  <Group title={t("inbox.others")} questions={questions.filter((question) => !isMine(question))} />
                </>
              );
            }}
          </Loaded>
        </div>
      </div>
    </>
  );
}

function Group({ title, questions }: { title: string; questions: Question[] }) {
  const nameOf = useNames();
  if (questions.length === 0) return null;
  return (
    <>
      <h2>{title}</h2>
      {questions.map(({ run, approval }) => (
        <article key={`${run.id} ${approval.call_id}`} className="stack">
          <p className="row wrap small">
            <strong>{nameOf(run.user)}</strong>
            <span className="muted grow">
              {run.agent} · {moment(run.created_at)}
            </span>
            <Link href={`/c/${run.conversation_id}`}>{t("inbox.open")}</Link>
          </p>
          <ApprovalCard run={run} approval={approval} />
        </article>
      ))}
    </>
  );
}
