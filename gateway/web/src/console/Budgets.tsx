import { useState } from "react";
import { refresh, useList } from "../api/cache";
import { answer, api, newKey, type Schemas } from "../api/client";
import { useMe } from "../api/session";
import { useNames } from "../api/users";
import { t } from "../i18n";
import { dollars } from "../i18n/format";
import { Button, Field } from "../ui/basics";
import { FormDialog } from "../ui/Dialog";
import { Loaded } from "../ui/requests";
import { Heading, Table, type Column } from "./layout";

type Balance = Schemas["Balance"];

/** When the server warns, too. */
const NEARLY_SPENT = 0.8;

export function Budgets({ tenant_id }: { tenant_id: string }) {
  const userName = useNames(tenant_id);
  const nameOf = ({ user }: Balance) => (user ? userName(user) : t("budgets.tenant"));
  const isAdmin = useMe().role === "admin";
  const [dialog, setDialog] = useState<{ kind: "limits" | "credit"; balance: Balance }>();
  const close = () => setDialog(undefined);
  const balances = useList(["billing", "balances", tenant_id], (paging) =>
    answer(api.GET("/v1/billing/balances", { params: { query: { ...paging, tenant_id } } })),
  );
  const columns: Column<Balance>[] = [
    { title: t("budgets.account"), cell: (row) => (row.user ? nameOf(row) : <strong>{nameOf(row)}</strong>) },
    { title: t("nav.today"), cell: (row) => <Gauge spent={row.spent_today_usd} limit={row.daily_usd} /> },
    { title: t("budgets.month"), cell: (row) => <Gauge spent={row.spent_this_month_usd} limit={row.monthly_usd} /> },
    { title: t("budgets.allTime"), cell: (row) => <Gauge spent={row.spent_usd} limit={row.budget_usd} /> },
    {
      title: t("budgets.left"),
      isFigure: true,
      cell: (row) =>
        row.available_usd ? dollars(row.available_usd) : <span className="muted">{t("budgets.noLimit")}</span>,
    },
  ];
  const actions = (balance: Balance) =>
    (["limits", "credit"] as const).map((kind) => (
      <Button key={kind} className="slim" onClick={() => setDialog({ kind, balance })}>
        {t(`budgets.${kind}`)}
      </Button>
    ));
  return (
    <>
      <Heading title={t("budgets.title")} />
      <Loaded query={balances}>
        {(rows) => (
          <Table
            label={t("budgets.title")}
            rows={rows}
            columns={isAdmin ? [...columns, { title: "", isFigure: true, cell: actions }] : columns}
          />
        )}
      </Loaded>
      {dialog?.kind === "limits" && (
        <LimitsDialog balance={dialog.balance} name={nameOf(dialog.balance)} onClose={close} />
      )}
      {dialog?.kind === "credit" && (
        <CreditDialog balance={dialog.balance} name={nameOf(dialog.balance)} onClose={close} />
      )}
    </>
  );
}

function Gauge({ spent, limit }: { spent: string; limit?: string | null }) {
  if (!limit) return dollars(spent);
  return (
    <label className={`gauge ${Number(spent) >= NEARLY_SPENT * Number(limit) ? "warn" : "good"}`}>
      {dollars(spent)} <span className="muted">/ {dollars(limit)}</span>
      <progress value={spent} max={limit} />
    </label>
  );
}

interface DialogProps {
  balance: Balance;
  name: string;
  onClose: () => void;
}

/** A number field gives a plain decimal however the reader's language writes one. */
const AMOUNT = { className: "input", type: "number", min: 0, step: "any" };

function LimitsDialog({ balance, name, onClose }: DialogProps) {
  async function save(field: (name: string) => string) {
    // A limit that is left alone may be a default, which must not become this account's own.
    const changed = (limit: "daily_usd" | "monthly_usd") =>
      field(limit) === (balance[limit] ?? "") ? undefined : field(limit) || "none";
    const body = {
      tenant_id: balance.tenant_id,
      user: balance.user,
      daily_usd: changed("daily_usd"),
      monthly_usd: changed("monthly_usd"),
    };
    await answer(api.POST("/v1/billing/budget", { body }));
    await refresh("billing");
  }
  return (
    <FormDialog title={`${t("budgets.limits")}: ${name}`} action={t("common.save")} onSubmit={save} onClose={onClose}>
      <Field label={t("budgets.daily")}>
        <input {...AMOUNT} name="daily_usd" defaultValue={balance.daily_usd ?? ""} />
      </Field>
      <Field label={t("budgets.monthly")}>
        <input {...AMOUNT} name="monthly_usd" defaultValue={balance.monthly_usd ?? ""} />
      </Field>
      <p className="muted small">{t("budgets.limitsHint")}</p>
    </FormDialog>
  );
}

function CreditDialog({ balance: { tenant_id, user, budget_usd }, name, onClose }: DialogProps) {
  const [idempotency_key] = useState(newKey);
  async function add(field: (name: string) => string) {
    const body = { tenant_id, user, idempotency_key, amount_usd: field("amount"), note: field("note") };
    await answer(api.POST("/v1/billing/top-ups", { body }));
    await refresh("billing");
  }
  return (
    <FormDialog title={`${t("budgets.credit")}: ${name}`} action={t("budgets.credit")} onSubmit={add} onClose={onClose}>
      <Field label={t("budgets.amount")} hint={budget_usd ? undefined : t("budgets.firstCredit")}>
        <input {...AMOUNT} name="amount" required />
      </Field>
      <Field label={t("console.note")}>
        <input className="input" name="note" />
      </Field>
    </FormDialog>
  );
}
