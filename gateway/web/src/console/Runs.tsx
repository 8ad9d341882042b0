import { useState } from "react";
import { Link } from "wouter";
import { useList } from "../api/cache";
import { answer, api, type Schemas } from "../api/client";
import { useNames } from "../api/users";
import { tokensIn } from "../api/usage";
import { t, wordsFor } from "../i18n";
import { count, dollars, moment } from "../i18n/format";
import { Badge } from "../ui/basics";
import { Loaded } from "../ui/requests";
import { RUN_TONES } from "../ui/tones";
import { Heading, StatusChoice, Table } from "./layout";

const STATUSES = Object.keys(RUN_TONES) as Schemas["RunStatus"][];

export function RunStatus({ run: { status, reason } }: { run: Schemas["Run"] }) {
  return (
    <>
      <Badge tone={RUN_TONES[status]}>{t(`statuses.${status}`)}</Badge>{" "}
      {reason && (
        <code className="muted" title={wordsFor("endings", reason)}>
          {reason}
        </code>
      )}
    </>
  );
}

export function Runs() {
  const nameOf = useNames();
  const [status, setStatus] = useState<Schemas["RunStatus"]>();
  const runs = useList(
    ["runs", "all", status],
    (paging) => answer(api.GET("/v1/runs", { params: { query: { ...paging, status } } })),
    10_000,
  );
  return (
    <>
      <Heading title={t("runs.title")}>
        <StatusChoice value={status} options={STATUSES} onChange={setStatus} />
      </Heading>
      <Loaded query={runs}>
        {(rows) => (
          <Table
            label={t("runs.title")}
            rows={rows}
            columns={[
              {
                title: t("runs.started"),
                cell: (run) => <Link href={`/console/runs/${run.id}`}>{moment(run.created_at)}</Link>,
              },
              { title: t("console.user"), cell: (run) => nameOf(run.user) },
              { title: t("console.agent"), cell: (run) => run.agent },
              { title: t("console.status"), cell: (run) => <RunStatus run={run} /> },
              { title: t("console.tokensIn"), isFigure: true, cell: (run) => count(tokensIn(run.usage)) },
              { title: t("console.tokensOut"), isFigure: true, cell: (run) => count(run.usage?.output_tokens ?? 0) },
              { title: t("console.cost"), isFigure: true, cell: (run) => dollars(run.cost_usd) },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}
