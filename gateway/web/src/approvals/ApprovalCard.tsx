import { ShieldCheck } from "lucide-react";
import { useState } from "react";
import { t } from "../i18n";
import { revealed, toolName } from "../i18n/format";
import { Button, Field } from "../ui/basics";
import { FormDialog } from "../ui/Dialog";
import { Fields } from "../ui/Fields";
import { Failure } from "../ui/requests";
import { Card } from "./Card";
import { inPlainWords } from "./plainWords";
import { useDecision, type Question } from "./waiting";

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
