// What stands under an answer that has ended.
import { ListTree } from "lucide-react";
import { Link } from "wouter";
import type { Schemas } from "../api/client";
import { isStaff, useMe } from "../api/session";
import { tokensIn } from "../api/usage";
import { t, wordsFor } from "../i18n";
import { dollars } from "../i18n/format";
import { Button, IconLink, Notice } from "../ui/basics";
import { ServerWords } from "../ui/requests";

type Run = Schemas["Run"];

/** Why a run did not complete, and what to do about it. */
export function Ending({
  run,
  onContinue,
  onRegenerate,
}: {
  run: Run;
  onContinue?: () => void;
  onRegenerate?: () => void;
}) {
  const { status, reason, message } = run;
  if (status !== "stopped" && status !== "failed" && status !== "cancelled") return null;
  const canContinue = status !== "cancelled" && reason !== "refusal";
  const meaning = wordsFor("endings", reason ?? "");
  const onClick = canContinue ? onContinue : onRegenerate;
  const label = t(status === "failed" ? "common.retry" : canContinue ? "chat.continue" : "chat.answerAgain");
  return (
    <Notice
      tone={({ stopped: "warn", failed: "bad", cancelled: "neutral" } as const)[status]}
      action={
        onClick && (
          <Button className="slim" onClick={onClick}>
            {label}
          </Button>
        )
      }
    >
      <p>{meaning ?? t(`endings.${status}`)}</p>
      {message && <ServerWords text={message} isNeeded={!meaning} />}
    </Notice>
  );
}

export function Cost({ run: { id, cost_usd, usage } }: { run: Run }) {
  const me = useMe();
  const cached = usage?.cache_read_tokens ?? 0;
  const input = tokensIn(usage);
  const output = usage?.output_tokens ?? 0;
  return (
    <>
      {isStaff(me) && (
        <Link href={`/console/runs/${id}`} asChild>
          <IconLink className="quiet slim" icon={ListTree} label={t("timeline.title")} />
        </Link>
      )}
      <span className="cost muted small figure" title={t("chat.usage", { input, cached, output })}>
        <span className="unseen">{t("console.cost")} </span>
        {dollars(cost_usd)} · {t("chat.tokens", { count: input + output })}
      </span>
    </>
  );
}
