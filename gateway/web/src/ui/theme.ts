const THEMES = ["system", "light", "dark"] as const;
export type Theme = (typeof THEMES)[number];

export const savedTheme = () => THEMES.find((theme) => theme === localStorage.getItem("theme")) ?? "system";

export function applyTheme(theme: Theme) {
  localStorage.setItem("theme", theme);
  document.documentElement.dataset.theme = theme;
  dispatchEvent(new Event("themechange"));
}

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

export const isDark = () => (savedTheme() === "system" ? systemIsDark.matches : savedTheme() === "dark");

/** Calls back whenever the colours change, until the returned function is called. */
export function watchTheme(onChange: () => void) {
  const watch = new AbortController();
  addEventListener("themechange", onChange, watch);
  systemIsDark.addEventListener("change", onChange, watch);
  return () => watch.abort();
}

/** A colour token's value of the moment, for drawing outside CSS. */
export function colour(token: string) {
  const probe = document.body.appendChild(document.createElement("i"));
  probe.style.color = `var(--${token})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
