import { Languages } from "lucide-react";
import { useSyncExternalStore } from "react";
import { language, LANGUAGES, switchLanguage, t, words } from "../i18n";
import { IconButton } from "../ui/basics";
import { Menu, type MenuEntry } from "../ui/Menu";
import { applyTheme, savedTheme, watchTheme } from "../ui/theme";

export function usePreferences(): MenuEntry[] {
  const theme = useSyncExternalStore(watchTheme, savedTheme);
  return [
    {
      label: t("preferences.theme"),
      value: theme,
      options: words.themes,
      onChange: applyTheme,
    },
    { label: t("preferences.language"), value: language, options: LANGUAGES, onChange: switchLanguage },
  ];
}

export function PreferencesMenu() {
  return <Menu trigger={<IconButton icon={Languages} label={t("preferences.title")} />} entries={usePreferences()} />;
}
