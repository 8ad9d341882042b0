import { Ban, Brain, Check, ChevronRight, CircleAlert, Clock, TriangleAlert } from "lucide-react";
import { memo, useState, type ReactNode } from "react";
import type { Schemas } from "../api/client";
import { indented, isRecord, stringify } from "../api/json";
import { t } from "../i18n";
import { between, duration, revealed, spelledOut, toolName } from "../i18n/format";
import { Badge, Loading, Notice, Spinner } from "../ui/basics";
import Markdown from "../ui/Markdown";
import { CALL_TONES } from "../ui/tones";
import type { Call, Part } from "./parts";
import { useAnswer } from "./useAnswer";

type State = "running" | "waiting" | "ended";

const ICONS = { ok: Check, error: CircleAlert, denied: Ban, cancelled: Ban, unknown: TriangleAlert };

interface PartsProps {
  parts: Part[];
  /** The run's stored messages, whose times are the server's. */
  replies?: Schemas["Message"][];
  state: State;
}

export function Parts({ parts, replies = [], state }: PartsProps) {
  function timeOf({ call_id }: Call) {
    const asked = replies.find(({ tool_calls }) => tool_calls.some((call) => call.call_id === call_id));
    const answered = replies.find((reply) => reply.call_id === call_id);
    return asked && answered && between(asked.created_at, answered.created_at);
  }
  return parts.map((part, index) => {
    switch (part.kind) {
      case "call":
        return <CallRow key={part.call_id} call={part} ms={timeOf(part)} state={state} />;
      case "text":
        return <Markdown key={index} text={part.text} isGrowing={state === "running" && index === parts.length - 1} />;
      case "thinking":
        return (
          <Row
            key={index}
            summary={
              <>
                <Brain /> <span className="name grow">{t("chat.thinking")}</span>
              </>
            }
          >
            <p className="thought muted">{part.text}</p>
          </Row>
        );
      case "note":
        return <Note key={index} event={part.event} />;
    }
  });
}

function Note({ event }: Pick<Extract<Part, { kind: "note" }>, "event">) {
  if (event.type === "budget_warning") {
    const kind = event.kind === "daily" || event.kind === "monthly" ? event.kind : "credit";
    const budget = t(`chat.budgets.${kind}`);
    return (
      <Notice tone="warn">{t(event.budget === "user" ? "chat.ownBudget" : "chat.sharedBudget", { budget })}</Notice>
    );
  }
  return (
    <p className="muted small">
      {event.type === "summary" ? t("chat.summarized") : t("chat.feedback", { text: event.text })}
    </p>
  );
}

/** A line that opens. Its content is not drawn, or fetched, until then. */
function Row({ summary, children }: { summary: ReactNode; children: ReactNode }) {
  const [isOpen, setOpen] = useState(false);
  return (
    <details className="step" onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        {summary}
        <ChevronRight className="chevron" />
      </summary>
      {isOpen && <div className="stack">{children}</div>}
    </details>
  );
}

/** A few of the input's short values, to tell one call from the next. */
function gistOf(input: unknown) {
  const values = isRecord(input) ? Object.values(input) : [];
  return values
    .filter((value) => typeof value === "string" && value.length <= 60 && !/^[a-z]+_\w{12,}$/.test(value))
    .slice(0, 4)
    .join(" · ");
}

const CallRow = memo(function CallRow({ call, ms, state }: { call: Call; ms?: number; state: State }) {
  const { tool, input, result, progress, childRunId } = call;
  const { subagent_type, prompt } = isRecord(input) ? input : {};
  const isAgent = tool === "Agent" && typeof subagent_type === "string";
  const Icon = result ? ICONS[result.status] : state === "running" ? Spinner : Clock;
  const status = t(`statuses.${result?.status ?? (state === "running" ? "running" : "waiting")}`);
  const live = result ? undefined : progress;
  const summary = (
    <>
      <span className={`row toned ${result ? CALL_TONES[result.status] : "neutral"}`}>
        <Icon />
      </span>
      <span className="name clip">
        {isAgent ? t("call.agent", { name: spelledOut(subagent_type) }) : toolName(tool)}
      </span>
      <span className="clip grow muted">
        {live?.text ? (isAgent ? toolName(live.text) : live.text) : isAgent ? String(prompt) : gistOf(input)}
      </span>
      {typeof live?.fraction === "number" && <progress value={live.fraction} aria-label={status} />}
      {result && result.status !== "ok" ? (
        <Badge tone={CALL_TONES[result.status]}>{status}</Badge>
      ) : (
        <span className="unseen">{status}</span>
      )}
      {ms !== undefined && <span className="muted figure">{duration(ms)}</span>}
    </>
  );
  return (
    <Row summary={summary}>
      <Listing label={t("call.input")} text={stringify(input)} />
      {childRunId && <SubAgent runId={childRunId} />}
      {result && <Listing label={t("call.result")} text={result.text} />}
    </Row>
  );
});

function Listing({ label, text }: { label: string; text: string }) {
  return (
    <figure>
      <figcaption className="muted">{label}</figcaption>
      <pre tabIndex={0}>{revealed(indented(text))}</pre>
    </figure>
  );
}

function SubAgent({ runId }: { runId: string }) {
  const { parts, isDone } = useAnswer(runId, true).answer;
  return (
    <div className="exchange child">
      {parts.length === 0 && !isDone ? <Loading /> : <Parts parts={parts} state={isDone ? "ended" : "running"} />}
    </div>
  );
}
