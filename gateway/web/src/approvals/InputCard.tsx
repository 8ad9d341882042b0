import { ExternalLink, MessageCircleQuestion, Plug } from "lucide-react";
import { useState } from "react";
import { t } from "../i18n";
import { toolName } from "../i18n/format";
import { Button } from "../ui/basics";
import { OutsideLink, safeUrl } from "../ui/links";
import { Failure } from "../ui/requests";
import { Card } from "./Card";
import { SchemaForm } from "./SchemaForm";
import { useDecision, type Question } from "./waiting";

/** What a tool's server asks of the user: a form to fill in, or a page on which to connect an account. */
export function InputCard(question: Question) {
  const { message, schema, url } = question.approval.request ?? {};
  const decision = useDecision(question);
  const [hasVisited, setVisited] = useState(false);
  const page = safeUrl(url ?? undefined);
  const isBusy = decision.isPending || decision.isSuccess;
  const decline = (
    <Button disabled={isBusy} onClick={() => decision.mutate({ approve: false })}>
      {t("approval.decline")}
    </Button>
  );
  const answers = url ? (
    <>
      <p className="muted small">{page ? t("input.opens", { host: page.host }) : t("input.badLink")}</p>
      <div className="row wrap">
        {page && (
          <OutsideLink className={hasVisited ? "button" : "button primary"} url={page} onClick={() => setVisited(true)}>
            {t("input.connect")} <ExternalLink />
          </OutsideLink>
        )}
        <Button
          className={hasVisited ? "primary" : ""}
          disabled={isBusy}
          onClick={() => decision.mutate({ approve: true })}
        >
          {t("input.connected")}
        </Button>
        {decline}
      </div>
    </>
  ) : (
    <SchemaForm schema={schema} onSubmit={(content) => decision.mutate({ approve: true, content })}>
      <Button type="submit" className="primary" disabled={isBusy}>
        {t("input.submit")}
      </Button>
      {decline}
    </SchemaForm>
  );
  return (
    <Card
      {...question}
      icon={url ? Plug : MessageCircleQuestion}
      label={t(url ? "input.connect" : "input.needed")}
      title={toolName(question.approval.tool)}
      answers={answers}
    >
      <p>{message}</p>
      <Failure error={decision.error} />
    </Card>
  );
}
