import type en from "./en";

export const LANGUAGES = { en: "English", ru: "Русский" };
export type Language = keyof typeof LANGUAGES;

const wanted = [localStorage.getItem("language") ?? "", ...navigator.languages];
export const language = (wanted.map((tag) => tag.slice(0, 2)).find((code) => code in LANGUAGES) ?? "en") as Language;
/** The browser's own region of that language, for dates and numbers. */
export const locale =
  navigator.languages.find((tag) => /^\w\w-[A-Z]{2}$/.test(tag) && tag.startsWith(language)) ?? language;

document.documentElement.lang = language;

/** Every text of the reader's language. */
export const words = (await (language === "ru" ? import("./ru") : import("./en"))).default;

type Singular<Name> = Name extends `${infer Stem}_${"one" | "other"}` ? Stem : Name;
type KeysOf<T> = {
  [Name in keyof T & string]: T[Name] extends string
    ? Singular<Name>
    : T[Name] extends unknown[]
      ? never
      : `${Name}.${KeysOf<T[Name]>}`;
}[keyof T & string];

type Values = Record<string, string | number>;

const plurals = new Intl.PluralRules(language);
const numbers = new Intl.NumberFormat(locale);

function find(path: string[]) {
  const step = (group: unknown, name: string) =>
    Object.hasOwn(group ?? {}, name) ? (group as Record<string, unknown>)[name] : undefined;
  return path.reduce(step, words) as string | undefined;
}

/** A text with its `{{places}}` filled in. `count` chooses among plural forms, such as `nights_one`. */
export function t(key: KeysOf<typeof en>, values: Values = {}) {
  const form = typeof values.count === "number" ? `${key}_${plurals.select(values.count)}` : key;
  return filled(find(form.split(".")) ?? key, values);
}

function filled(text: string, values: Values = {}) {
  return text.replace(/{{(\w+)}}/g, (_, name: string) => {
    const value = values[name] ?? "";
    return typeof value === "number" ? numbers.format(value) : value;
  });
}

type Vocabulary = "tools" | "fields" | "errors" | "endings" | "boards" | "remarks" | "skies" | "statuses";

/** The words for a code or a name that the server chose, if there are any. */
export function wordsFor(group: Vocabulary, name: string, values?: Values) {
  const text = find([group, name]);
  return text && filled(text, values);
}

/** Drafts and answers in progress outlive the reload. */
export function switchLanguage(next: Language) {
  localStorage.setItem("language", next);
  location.reload();
}
