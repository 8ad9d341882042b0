import { ExternalLink, MessageCircleQuestion, Plug } from "lucide-react";
import { useState } from "react";
import { t } from "../i18n";
import { revealed, toolName, toolServer } from "../i18n/format";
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
  const server = toolServer(question.approval.tool) ?? "";
  // Caravan's own request says nothing that cannot be said in the reader's language. A server's is shown as it is.
  const isOwnPage = page?.origin === location.origin && /^\/v1\/accounts\/[^/]+\/connect$/.test(page.pathname);
  const isBusy = decision.isPending || decision.isSuccess;
  const decline = (
    <Button disabled={isBusy} onClick={() => decision.mutate({ approve: false })}>
      {t("approval.decline")}
    </Button>
  );
  const answers = url ? (
    <>
      <p className="muted small">
        {page ? t("input.opens", { host: isOwnPage ? server : page.host }) : t("input.badLink")}
      </p>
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
      label={t(url ? "input.visitNeeded" : "input.needed")}
      title={toolName(question.approval.tool)}
      answers={answers}
    >
      <p className="plain">{isOwnPage ? t("input.connectAt", { server }) : revealed(message ?? "")}</p>
      <Failure error={decision.error} />
    </Card>
  );
}
