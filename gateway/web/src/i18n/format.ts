import { locale, t, wordsFor } from ".";

const MINUTE_MS = 60_000;
export const DAY_MS = 86_400_000;

const formats = new Map<string, Intl.NumberFormat>();

/** Making a format is slow, and a table needs the same one hundreds of times. */
function numbers(options: Intl.NumberFormatOptions) {
  const key = JSON.stringify(options);
  const format = formats.get(key) ?? new Intl.NumberFormat(locale, options);
  formats.set(key, format);
  return format;
}

/** A decimal string is formatted as it is, with no float between, and never rounded. */
export function money(amount: string, currency: string) {
  const places = amount.split(".")[1]?.replace(/0+$/, "").length ?? 0;
  const usual = numbers({ style: "currency", currency });
  const isEnough = places <= (usual.resolvedOptions().maximumFractionDigits ?? 0);
  const format = isEnough ? usual : numbers({ style: "currency", currency, maximumFractionDigits: places });
  return format.format(amount as Intl.StringNumericLiteral);
}

/** Two decimal places, or three significant digits for the fractions of a cent that an answer costs. */
export function dollars(amount: string | number) {
  const isSmall = Number(amount) !== 0 && Math.abs(Number(amount)) < 0.1;
  const digits = isSmall ? { maximumSignificantDigits: 3, minimumSignificantDigits: 1 } : {};
  const format = numbers({ style: "currency", currency: "USD", currencyDisplay: "narrowSymbol", ...digits });
  return format.format(amount as Intl.StringNumericLiteral);
}

export const count = (value: number) => numbers({}).format(value);
export const percent = (fraction: number) => numbers({ style: "percent" }).format(fraction);

function inUnit(value: number, unit: string, maximumFractionDigits = 0) {
  return numbers({ style: "unit", unit, unitDisplay: "short", maximumFractionDigits }).format(value);
}

export function duration(ms: number) {
  if (ms < 1000) return inUnit(ms, "millisecond");
  if (ms < MINUTE_MS) return inUnit(ms / 1000, "second", 1);
  const [hours, minutes] = [Math.floor(ms / MINUTE_MS / 60), Math.floor(ms / MINUTE_MS) % 60];
  return [hours && inUnit(hours, "hour"), minutes && inUnit(minutes, "minute")].filter(Boolean).join(" ");
}

export const between = (start = "", end = "") => Date.parse(end) - Date.parse(start);

const relative = new Intl.RelativeTimeFormat(locale);

/** Such as "5 minutes ago" or "in 2 days". */
export function fromNow(time: string, now: number) {
  const minutes = (Date.parse(time) - now) / MINUTE_MS;
  if (minutes > -1 && minutes < 0.5) return t("common.justNow");
  if (Math.abs(minutes) < 60) return relative.format(Math.round(minutes), "minute");
  const hours = Math.round(minutes / 60);
  return Math.abs(hours) < 48 ? relative.format(hours, "hour") : relative.format(Math.round(hours / 24), "day");
}

const moments = new Intl.DateTimeFormat(locale, { dateStyle: "medium", timeStyle: "short" });

/** In the reader's own zone. */
export const moment = (time?: string) => (time ? moments.format(new Date(time)) : "");

const calendar = (options: Intl.DateTimeFormatOptions) =>
  new Intl.DateTimeFormat(locale, { ...options, timeZone: "UTC" });
const SHORT = { day: "numeric", month: "short" } as const;
const dateOf = (time: string) => new Date(time.slice(0, 10));

/** The date as it is written, whatever the reader's zone. */
export const day = (time: string, options: Intl.DateTimeFormatOptions = SHORT) =>
  calendar(options).format(dateOf(time));

export function days(first: string, last: string) {
  return calendar({ ...SHORT, year: "numeric" }).formatRange(dateOf(first), dateOf(last));
}

export const daysBetween = (first: string, last: string) => between(first.slice(0, 10), last.slice(0, 10)) / DAY_MS;

/** The local clock of an RFC 3339 time, as on a ticket. */
export const clock = (time: string) => time.slice(11, 16);

/** `offer_id` as "Offer id". */
export function spelledOut(name: string) {
  const words = name.replace(/[_.-]+/g, " ").trim();
  return words.charAt(0).toUpperCase() + words.slice(1);
}

export function toolName(tool: string) {
  // A name that models cannot take, such as `git.branch`, has been given a hash. Digits alone may be a date.
  const name = tool.replace(/^mcp__.+?__/, "").replace(/_(?!\d+$)[\da-f]{8}$/, "");
  return wordsFor("tools", name) ?? spelledOut(name);
}

export const toolServer = (tool: string) => /^mcp__(.+?)__/.exec(tool)?.[1];

/** Spells out the characters that hide text or turn its order. Joiners stay, as emoji and some scripts need them. */
export function revealed(text: string) {
  const code = (mark: string) => `\\u{${mark.codePointAt(0)?.toString(16)}}`;
  return text.replace(/(?![\t\n\r]|\p{Join_Control})[\p{Cc}\p{Cf}]/gu, code);
}
