import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { lazy, Suspense, useState } from "react";
import { allPages, answer, api, type Schemas } from "../api/client";
import { useNames } from "../api/users";
import { tokensIn } from "../api/usage";
import { t } from "../i18n";
import { count, day, DAY_MS, dollars, percent } from "../i18n/format";
import { useNow } from "../ui/hooks";
import { Loaded } from "../ui/requests";
import { seriesColour } from "../ui/tones";
import { Choice, CsvLink, Figures, Heading, Table } from "./layout";

const StackedColumns = lazy(async () => ({ default: (await import("../ui/charts")).StackedColumns }));

const GROUPS = ["user", "agent", "model"] as const;
const PERIODS = [7, 30, 90];
/** The chart draws this many groups apart, and the rest as one. */
const NAMED = 5;

type Group = (typeof GROUPS)[number];
type Row = Schemas["UsageGroup"];

/** For drawing and reading. The exact sums are the statement's. */
function totalOf(rows: Row[]) {
  const sum = (value: (row: Row) => number | string) => rows.reduce((total, row) => total + Number(value(row)), 0);
  return {
    cost: sum((row) => row.cost_usd),
    savings: sum((row) => row.cache_savings_usd),
    calls: sum((row) => row.calls),
    input: sum((row) => tokensIn(row.usage)),
    cached: sum((row) => row.usage?.cache_read_tokens ?? 0),
    output: sum((row) => row.usage?.output_tokens ?? 0),
  };
}

export function Spend({ tenant_id }: { tenant_id: string }) {
  const nameOf = useNames(tenant_id);
  const [group, setGroup] = useState<Group>("user");
  const [period, setPeriod] = useState(30);
  const now = useNow();
  const dateOf = (daysAgo: number) => new Date(now - daysAgo * DAY_MS).toISOString().slice(0, 10);
  const query = { tenant_id, group_by: `day,${group}`, from: dateOf(period - 1), to: dateOf(0) };
  const usage = useQuery({
    queryKey: ["billing", "usage", query],
    queryFn: async () => ({
      group,
      dates: Array.from({ length: period }, (_, index) => dateOf(period - 1 - index)),
      rows: await allPages((paging) =>
        answer(api.GET("/v1/billing/usage", { params: { query: { ...query, ...paging } } })),
      ),
    }),
    placeholderData: keepPreviousData,
  });
  return (
    <>
      <Heading title={t("spend.title")}>
        <Choice
          label={t("spend.groupBy")}
          value={group}
          options={GROUPS}
          nameOf={(it) => t(`spend.by.${it}`)}
          onChange={setGroup}
        />
        <Choice
          label={t("spend.period")}
          value={period}
          options={PERIODS}
          nameOf={(count) => t("spend.days", { count })}
          onChange={setPeriod}
        />
        <CsvLink path="/v1/billing/usage" query={query} name={`usage-${query.to}`} />
      </Heading>
      <Loaded query={usage}>{(report) => <Report {...report} nameOf={nameOf} />}</Loaded>
    </>
  );
}

interface ReportProps {
  group: Group;
  dates: string[];
  rows: Row[];
  nameOf: (user: string) => string;
}

function Report({ group, dates, rows, nameOf }: ReportProps) {
  const total = totalOf(rows);
  const groups = [...Map.groupBy(rows, (row) => row[group] || t("spend.tools"))]
    .map(([id, rows]) => ({ name: group === "user" ? nameOf(id) : id, rows, ...totalOf(rows) }))
    .sort((a, b) => b.cost - a.cost);
  const others = groups.slice(NAMED).flatMap(({ rows }) => rows);
  const series = [...groups.slice(0, NAMED), ...(others.length > 0 ? [{ name: t("spend.others"), rows: others }] : [])];
  const byDay = series.map(({ rows }) => Map.groupBy(rows, (row) => row.day));
  const columns = dates.map((date) => ({
    label: day(date),
    values: byDay.map((days) => totalOf(days.get(date) ?? []).cost),
  }));
  return (
    <>
      <Figures
        items={[
          [t("spend.spent"), dollars(total.cost)],
          [t("spend.savings"), dollars(total.savings)],
          [t("spend.cached"), percent(total.cached / (total.input || 1))],
          [t("spend.calls"), count(total.calls)],
        ]}
      />
      {rows.length > 0 && (
        <figure className="card chart">
          <figcaption className="muted small">{t("spend.chart")}</figcaption>
          <Suspense>
            <StackedColumns series={series.map(({ name }) => name)} columns={columns} format={dollars} />
          </Suspense>
        </figure>
      )}
      <Table
        label={t(`spend.by.${group}`)}
        rows={groups}
        columns={[
          {
            title: t(`console.${group}`),
            cell: (row) => (
              <span className="row">
                <i className="swatch" style={{ background: seriesColour(Math.min(groups.indexOf(row), NAMED)) }} />{" "}
                {row.name}
              </span>
            ),
          },
          { title: t("console.cost"), isFigure: true, cell: (row) => dollars(row.cost) },
          { title: t("spend.savings"), isFigure: true, cell: (row) => dollars(row.savings) },
          { title: t("spend.calls"), isFigure: true, cell: (row) => count(row.calls) },
          { title: t("console.tokensIn"), isFigure: true, cell: (row) => count(row.input) },
          { title: t("console.tokensOut"), isFigure: true, cell: (row) => count(row.output) },
        ]}
      />
    </>
  );
}
