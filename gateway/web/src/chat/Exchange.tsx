import { ChevronRight, NotebookText, Pencil, RefreshCw } from "lucide-react";
import { memo, useMemo, useState } from "react";
import type { Schemas } from "../api/client";
import { ApprovalCard } from "../approvals/ApprovalCard";
import { InputCard } from "../approvals/InputCard";
import { headingOf } from "../artifacts/heading";
import { t } from "../i18n";
import { Button, CopyButton, Emblem, IconButton, Notice } from "../ui/basics";
import { Attachments } from "./Attachments";
import { isActive, type Exchange } from "./conversation";
import { Cost, Ending } from "./outcome";
import { storedParts } from "./parts";
import { Parts } from "./PartViews";
import { queuedInputs } from "./send";
import { useAnswer } from "./useAnswer";

export type Action =
  | { type: "edit" | "regenerate"; exchangeId: string }
  | { type: "send"; input?: string }
  | { type: "show"; messageId: string };

interface ExchangeProps {
  conversationId: string;
  exchange: Exchange;
  isLast: boolean;
  /** Whether an earlier run has still to end. */
  isBehind: boolean;
  isOwn: boolean;
  act: (action: Action) => void;
}

export const ExchangeView = memo(function ExchangeView({
  conversationId,
  exchange,
  isLast,
  isBehind,
  isOwn,
  act,
}: ExchangeProps) {
  const { id, run, question, replies } = exchange;
  const isLive = isActive(run);
  const [wasLive] = useState(isLive);
  // The newest run is read to its end even if it has ended, so a quick answer keeps its thinking and its warnings.
  const isFollowed = isLive ? !isBehind : isLast && run !== undefined;
  const { answer, isConnected } = useAnswer(id, isFollowed, wasLive ? conversationId : undefined);
  const stored = useMemo(() => storedParts(replies), [replies]);
  // A stream that was followed to its end also has the thinking and the notes, which are not among the messages.
  const parts = isLive || answer.isDone ? answer.parts : stored;
  const text = parts.flatMap((part) => (part.kind === "text" ? [part.text] : [])).join("\n\n");
  const asked = question?.text ?? queuedInputs.get(id);
  const isWaiting = run?.status === "waiting";
  const onStep = isOwn && isLast ? act : undefined;
  const regenerate = () => act({ type: "regenerate", exchangeId: id });
  const hasUnknown = parts.some((part) => part.kind === "call" && part.result?.status === "unknown");

  return (
    <article className="exchange">
      {asked !== undefined && (
        <div className="asked">
          <h2 className="unseen">{t("chat.youSaid")}</h2>
          {question && <Attachments conversationId={conversationId} message={question} />}
          <div className="row">
            {isOwn && question && (
              <IconButton
                className="quiet slim"
                icon={Pencil}
                label={t("chat.edit")}
                onClick={() => act({ type: "edit", exchangeId: id })}
              />
            )}
            <p>{asked}</p>
          </div>
        </div>
      )}
      <h2 className="unseen">{t("chat.answer")}</h2>
      <Parts parts={parts} replies={replies} state={isWaiting ? "waiting" : isLive ? "running" : "ended"} />
      {replies.map(
        (reply) =>
          reply.attachments.length > 0 && (
            <Attachments key={reply.id} conversationId={conversationId} message={reply} />
          ),
      )}
      {replies.map(
        ({ id, artifact }) =>
          artifact && (
            <ArtifactLink key={id} artifact={artifact} onClick={() => act({ type: "show", messageId: id })} />
          ),
      )}
      {run?.pending_approvals.map((approval) => (
        <ApprovalCard key={approval.call_id} run={run} approval={approval} />
      ))}
      {run?.pending_inputs.map((approval) => (
        <InputCard key={approval.call_id} run={run} approval={approval} />
      ))}
      {hasUnknown && (
        <Notice
          tone="warn"
          action={
            onStep &&
            !isLive && (
              <Button className="slim" onClick={() => onStep({ type: "send", input: t("call.checkPrompt") })}>
                {t("call.check")}
              </Button>
            )
          }
        >
          <strong>{t("call.unknownTitle")}</strong> {t("call.unknownText")}
        </Notice>
      )}
      {isLive && !isConnected && (
        <Notice tone="warn" role="status">
          {t("chat.reconnecting")}
        </Notice>
      )}
      {isLive && isConnected && !isWaiting && (
        <p className="working muted small">{t(isBehind ? "chat.queued" : "chat.working")}</p>
      )}
      {run && (
        <Ending run={run} onContinue={onStep && (() => onStep({ type: "send" }))} onRegenerate={onStep && regenerate} />
      )}
      {!isLive && (
        <footer className="row">
          {text && <CopyButton text={text} label={t("chat.copy")} />}
          {isOwn && (
            <IconButton className="quiet slim" icon={RefreshCw} label={t("chat.regenerate")} onClick={regenerate} />
          )}
          {run && <Cost run={run} />}
        </footer>
      )}
      {/* A screen reader is told when there is something to read or do, and not of every word. */}
      {wasLive && (
        <p className="unseen" role="status">
          {run && t(`chat.announce.${isWaiting ? "waiting" : isLive ? "running" : "ended"}`)}
        </p>
      )}
    </article>
  );
});

function ArtifactLink({ artifact, onClick }: { artifact: Schemas["Artifact"]; onClick: () => void }) {
  return (
    <button className="card row artifact-link" onClick={onClick}>
      <Emblem icon={NotebookText} />
      <span className="grow">
        <strong className="clip">{headingOf(artifact).title}</strong>
        <span className="muted small">{t("canvas.open")}</span>
      </span>
      <ChevronRight />
    </button>
  );
}
