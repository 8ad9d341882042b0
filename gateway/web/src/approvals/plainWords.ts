import { isRecord } from "../api/json";
import { money } from "../i18n/format";

/** Only a decimal string is surely in whole units: a number may count cents. */
function spelled(amount: unknown, currency: unknown) {
  const isDecimal = typeof amount === "string" && /^\d{1,30}(\.\d{1,20})?$/.test(amount);
  return isDecimal && typeof currency === "string" && /^[a-z]{3}$/i.test(currency)
    ? money(amount, currency)
    : undefined;
}

function sumOf({ amount, refund_amount, currency, total }: Record<string, unknown>) {
  const pair = isRecord(total) && Object.keys(total).length === 2 ? total : {};
  const forms = [
    { kind: "amount", text: spelled(amount, currency), names: ["amount", "currency"] },
    { kind: "refund_amount", text: spelled(refund_amount, currency), names: ["refund_amount", "currency"] },
    { kind: "amount", text: spelled(pair.amount, pair.currency), names: ["total"] },
  ] as const;
  return forms.find(({ text }) => text);
}

/** Lifts a summary and a sum out of a call's input. Every other field stays in `rest`, so nothing is approved unseen. */
export function inPlainWords(input: unknown) {
  const fields = isRecord(input) ? input : { input };
  const summary = typeof fields.summary === "string" ? fields.summary : "";
  const sum = sumOf(fields);
  const lifted: string[] = [...(summary ? ["summary"] : []), ...(sum?.names ?? [])];
  return { summary, sum, rest: Object.entries(fields).filter(([name]) => !lifted.includes(name)) };
}
