import "../ui/fields.css";

import { useQuery } from "@tanstack/react-query";
import { Link } from "wouter";
import { allPages, answer, api, type Schemas } from "../api/client";
import { useNames } from "../api/users";
import { tokensIn } from "../api/usage";
import { isActive } from "../chat/conversation";
import { t, wordsFor } from "../i18n";
import { between, count, dollars, duration, moment, spelledOut, toolName } from "../i18n/format";
import { Badge, CopyButton, type Tone } from "../ui/basics";
import { Loaded } from "../ui/requests";
import { seriesColour } from "../ui/tones";
import { Figures, Heading, Table } from "./layout";
import { RunStatus } from "./Runs";

type Step = Schemas["Step"];

const KINDS: Step["kind"][] = ["model", "wait", "tool", "summary", "sub_agent"];
const TONES: Record<string, Tone> = {
  finished: "good",
  ok: "good",
  approved: "good",
  cut: "warn",
  unknown: "warn",
  broken: "bad",
  failed: "bad",
  error: "bad",
};

async function read(run_id: string) {
  const path = { run_id };
  let traceId: string | null | undefined;
  const run = await answer(api.GET("/v1/runs/{run_id}", { params: { path } }));
  const steps = await allPages(async (query) => {
    const page = await answer(api.GET("/v1/runs/{run_id}/steps", { params: { path, query } }));
    traceId = page.trace_id;
    return page;
  });
  return { run, steps, traceId };
}

export function Timeline({ id }: { id: string }) {
  const timeline = useQuery({
    queryKey: ["runs", "timeline", id],
    queryFn: () => read(id),
    refetchInterval: ({ state }) => (isActive(state.data?.run) ? 2000 : false),
  });
  return <Loaded query={timeline}>{(data) => <Report {...data} />}</Loaded>;
}

function Report({ run, steps, traceId }: Awaited<ReturnType<typeof read>>) {
  const nameOf = useNames();
  const startOf = (step: Step) => between(steps[0]?.started_at, step.started_at);
  const total = Math.max(0, ...steps.map((step) => startOf(step) + (step.duration_ms ?? 0)));
  const share = (ms: number) => `${(100 * ms) / (total || 1)}%`;
  const bar = (step: Step) => ({
    marginLeft: `min(${share(startOf(step))}, 100% - 3px)`,
    width: share(step.duration_ms ?? total - startOf(step)),
    background: seriesColour(KINDS.indexOf(step.kind)),
  });
  return (
    <>
      <Heading title={t("timeline.title")}>
        <Link
          className="button"
          href={run.parent_run_id ? `/console/runs/${run.parent_run_id}` : `/c/${run.conversation_id}`}
        >
          {t(run.parent_run_id ? "timeline.parent" : "inbox.open")}
        </Link>
      </Heading>
      <p className="row wrap small">
        <RunStatus run={run} />
        <span className="muted">
          {[nameOf(run.user), run.agent, moment(run.created_at), run.message].filter(Boolean).join(" · ")}
        </span>
      </p>
      <Figures
        items={[
          [t("timeline.took"), duration(total)],
          [t("console.cost"), dollars(run.cost_usd)],
          [t("console.tokensIn"), count(tokensIn(run.usage))],
          [t("console.tokensOut"), count(run.usage?.output_tokens ?? 0)],
        ]}
      />
      <Table
        label={t("timeline.title")}
        rows={steps}
        columns={[
          { title: t("timeline.step"), cell: (step) => <Name step={step} /> },
          {
            title: t("console.time"),
            cell: (step) => (
              <span className="span">
                <i style={bar(step)} />
              </span>
            ),
          },
          {
            title: t("timeline.took"),
            isFigure: true,
            cell: ({ duration_ms }) => typeof duration_ms === "number" && duration(duration_ms),
          },
          { title: t("console.tokensIn"), isFigure: true, cell: ({ usage }) => usage && count(tokensIn(usage)) },
          { title: t("console.tokensOut"), isFigure: true, cell: ({ usage }) => usage && count(usage.output_tokens) },
          { title: t("console.cost"), isFigure: true, cell: ({ cost_usd }) => cost_usd && dollars(cost_usd) },
          {
            title: t("console.status"),
            cell: ({ status, message }) => (
              <span title={message ?? undefined}>
                <Badge tone={TONES[status]}>{wordsFor("statuses", status || "running") ?? spelledOut(status)}</Badge>
              </span>
            ),
          },
        ]}
      />
      <dl className="card fields ids">
        <dt>{t("timeline.trace")}</dt>
        <dd className="row">
          {traceId ? (
            <>
              <code className="clip">{traceId}</code>
              <CopyButton text={traceId} />
            </>
          ) : (
            t("timeline.untraced")
          )}
        </dd>
        <dt>{t("timeline.run")}</dt>
        <dd className="row">
          <code className="clip">{run.id}</code>
          <CopyButton text={run.id} />
        </dd>
      </dl>
    </>
  );
}

function Name({ step: { kind, name, child_run_id } }: { step: Step }) {
  const shown = kind === "tool" || kind === "wait" ? toolName(name) : name;
  return (
    <>
      <span className="muted">{t(`timeline.kinds.${kind}`)}</span>{" "}
      {child_run_id ? <Link href={`/console/runs/${child_run_id}`}>{shown}</Link> : shown}
    </>
  );
}
