import { t, wordsFor } from "../../i18n";
import { day, money } from "../../i18n/format";
import type ru from "../../i18n/ru";

/** The sentences that the `trip` server writes into an itinerary, where they have no code. */
const SENTENCES: [keyof typeof ru.remarks, RegExp][] = [
  ["testData", /^The offers are test data/],
  ["dueUnknown", /^(?<name>.+) does not say what is due on arrival/],
  ["notFound", /^These places were not found on the map, and are unverified: (?<places>.+)\.$/],
  ["notLookedUp", /^These places could not be looked up, and are unverified: (?<places>.+)\.$/],
  ["expired", /^(?<name>.+): the offer has expired, and its price is that of (?<when>.+ UTC)\./],
  ["changed", /^(?<name>.+?): was (?<was>.+?), now (?<now>.+)$/],
  ["routeUnverified", /^The route or (?<name>.+) is unverified\.$/],
  ["unverified", /^(?<name>.+) is unverified\.$/],
  ["ticketParty", /^It is not known who the (?<name>.+) ticket is for\.$/],
  ["sleeps", /^It is not known how many (?<name>.+) sleeps\.$/],
  ["noBudget", /^No budget was given\.$/],
  ["noRate", /^There is no rate from (?<from>.+) to (?<to>\w+), so the total/],
  ["noRides", /^The plan has no flights or transport/],
  ["more", /^And (?<number>\d+) more\.$/],
  ["nonRefundable", /^non-refundable$/],
];
const REFUND = /refund of ([\d.]+) ([A-Z]{3}) until (\d{4}-\d\d-\d\d) (\d\d:\d\d) UTC/g;

/** A sentence of the server's, in the reader's language if it is a known one. */
export function Remark({ text }: { text: string }) {
  const [key = "", pattern] = SENTENCES.find(([, pattern]) => pattern.test(text)) ?? [];
  return wordsFor("remarks", key, pattern?.exec(text)?.groups) ?? <span lang="en">{text}</span>;
}

/** What comes back if a stay is cancelled, and until when. */
export function Cancellation({ terms }: { terms: string }) {
  const steps = [...terms.matchAll(REFUND)].map(([, amount = "", currency = "", date = "", time = ""]) =>
    t("trip.refund", { amount: money(amount, currency), date: day(date), time }),
  );
  return steps.length > 0 ? t("trip.refunds", { steps: steps.join("; ") }) : <Remark text={terms} />;
}
