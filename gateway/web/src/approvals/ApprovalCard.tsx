import { ShieldCheck } from "lucide-react";
import { useState } from "react";
import { isRecord } from "../api/json";
import { t } from "../i18n";
import { money, revealed, toolName } from "../i18n/format";
import { Button, Field } from "../ui/basics";
import { FormDialog } from "../ui/Dialog";
import { Fields } from "../ui/Fields";
import { Failure } from "../ui/requests";
import { Card } from "./Card";
import { useDecision, type Question } from "./waiting";

/** Lifts a summary and a sum out of a call's input. Every other field stays in `rest`, so nothing is approved unseen. */
function inPlainWords(input: unknown) {
  const fields = isRecord(input) ? input : { input };
  const summary = typeof fields.summary === "string" ? fields.summary : undefined;
  // Only a decimal string is surely in whole units: a number may count cents.
  const kind = (["amount", "refund_amount"] as const).find((name) => {
    const amount = fields[name];
    return typeof amount === "string" && /^\d{1,30}(\.\d{1,20})?$/.test(amount);
  });
  const currency =
    typeof fields.currency === "string" && /^[a-z]{3}$/i.test(fields.currency) ? fields.currency : undefined;
  const sum = kind && currency ? { kind, text: money(fields[kind] as string, currency) } : undefined;
  const lifted = [summary ? "summary" : undefined, sum?.kind, sum && "currency"];
  return { summary, sum, rest: Object.entries(fields).filter(([name]) => !lifted.includes(name)) };
}

export function ApprovalCard(question: Question) {
  const decision = useDecision(question);
  const [isDeclining, setDeclining] = useState(false);
  const { summary, sum, rest } = inPlainWords(question.approval.input);
  const title = toolName(question.approval.tool);
  const isBusy = decision.isPending || decision.isSuccess;
  const answers = (
    <>
      {!isDeclining && <Failure error={decision.error} />}
      <div className="row wrap">
        <Button className="primary" disabled={isBusy} onClick={() => decision.mutate({ approve: true })}>
          {t("approval.approve")}
        </Button>
        <Button disabled={isBusy} onClick={() => setDeclining(true)}>
          {t("approval.decline")}
        </Button>
      </div>
      {isDeclining && (
        <FormDialog
          title={t("approval.declineTitle", { title })}
          action={t("approval.decline")}
          onSubmit={(field) => decision.mutateAsync({ approve: false, reason: field("reason") })}
          onClose={() => setDeclining(false)}
        >
          <Field label={t("approval.reason")} hint={t("approval.reasonHint")}>
            <input className="input" name="reason" />
          </Field>
        </FormDialog>
      )}
    </>
  );
  return (
    <Card {...question} icon={ShieldCheck} label={t("approval.needed")} title={title} answers={answers}>
      {summary && <p className="plain">{revealed(summary)}</p>}
      {sum && (
        <p className="sum">
          <span className="muted">{t(`approval.${sum.kind}`)}</span>
          <strong className="figure">{sum.text}</strong>
        </p>
      )}
      {rest.length > 0 && <Fields value={Object.fromEntries(rest)} />}
    </Card>
  );
}
