import { useQuery } from "@tanstack/react-query";
import { useState } from "react";
import { useList } from "../api/cache";
import { answer, api, type Paging } from "../api/client";
import { useNames } from "../api/users";
import { t } from "../i18n";
import { count, day, dollars, spelledOut, toolName } from "../i18n/format";
import { Badge } from "../ui/basics";
import { Loaded } from "../ui/requests";
import { Choice, CsvLink, Figures, Heading, Table } from "./layout";

const today = new Date();
const MONTHS = Array.from({ length: 24 }, (_, back) =>
  new Date(Date.UTC(today.getUTCFullYear(), today.getUTCMonth() - back)).toISOString().slice(0, 7),
);

export function Statements({ tenant_id }: { tenant_id: string }) {
  const nameOf = useNames(tenant_id);
  const [month, setMonth] = useState(MONTHS[0] ?? "");
  const read = (paging: Partial<Paging>) =>
    answer(api.GET("/v1/billing/statements/{month}", { params: { path: { month }, query: { ...paging, tenant_id } } }));
  const lines = useList(["billing", "statement", tenant_id, month], read);
  const { data: totals } = useQuery({
    queryKey: ["billing", "totals", tenant_id, month],
    queryFn: () => read({ page_size: 1 }),
  });
  const monthName = (month: string) => spelledOut(day(`${month}-01`, { month: "long", year: "numeric" }));
  return (
    <>
      <Heading title={t("statements.title")}>
        {totals && (
          <Badge tone={totals.is_final ? "good" : "neutral"}>
            {t(totals.is_final ? "statements.final" : "statements.open")}
          </Badge>
        )}
        <Choice label={t("statements.month")} value={month} options={MONTHS} nameOf={monthName} onChange={setMonth} />
        <CsvLink path={`/v1/billing/statements/${month}`} query={{ tenant_id }} name={`statement-${month}`} />
      </Heading>
      {totals && (
        <Figures
          items={[
            [t("statements.total"), dollars(totals.total_usd)],
            [t("statements.corrections"), dollars(totals.corrections_usd)],
            [t("statements.credit"), dollars(totals.credit_usd)],
            [t("spend.savings"), dollars(totals.cache_savings_usd)],
          ]}
        />
      )}
      <Loaded query={lines}>
        {(rows) => (
          <Table
            label={t("statements.title")}
            rows={rows}
            columns={[
              { title: t("budgets.account"), cell: (line) => nameOf(line.user) || t("budgets.tenant") },
              {
                title: t("statements.item"),
                cell: (line) =>
                  line.model ||
                  toolName(line.tool) ||
                  t(line.kind === "top_up" ? "statements.credit" : "statements.corrections"),
              },
              { title: t("statements.entries"), isFigure: true, cell: (line) => count(line.entries) },
              { title: t("statements.credit"), isFigure: true, cell: (line) => dollars(line.credit_usd) },
              { title: t("console.cost"), isFigure: true, cell: (line) => dollars(line.amount_usd) },
            ]}
          />
        )}
      </Loaded>
    </>
  );
}
