import i18next from "i18next";
import en from "./en";

declare module "i18next" {
  interface CustomTypeOptions {
    resources: { translation: typeof en };
  }
}

export const LANGUAGES = { en: "English", ru: "Русский" };
export type Language = keyof typeof LANGUAGES;

const wanted = [localStorage.getItem("language") ?? "", ...navigator.languages];
export const language = (wanted.map((tag) => tag.slice(0, 2)).find((code) => code in LANGUAGES) ?? "en") as Language;
/** The browser's own region of that language, for dates and numbers. */
export const locale =
  navigator.languages.find((tag) => /^\w\w-[A-Z]{2}$/.test(tag) && tag.startsWith(language)) ?? language;

document.documentElement.lang = language;
await i18next.init({
  lng: language,
  resources: { [language]: { translation: language === "ru" ? (await import("./ru")).default : en } },
  // React escapes.
  interpolation: { escapeValue: false },
  showSupportNotice: false,
});

export const t = i18next.t;

/** The words for a name that the server chose, if there are any. */
export function wordsFor(
  group: "tools" | "fields" | "errors" | "endings" | "boards" | "statuses",
  name: string,
): string | undefined {
  const words = i18next.getResource(language, "translation", group) as Record<string, string>;
  return Object.hasOwn(words, name) ? words[name] : undefined;
}

/** Drafts and answers in progress outlive the reload. */
export function switchLanguage(next: Language) {
  localStorage.setItem("language", next);
  location.reload();
}
