import { Languages } from "lucide-react";
import { useState } from "react";
import { language, LANGUAGES, switchLanguage, t } from "../i18n";
import { IconButton } from "../ui/basics";
import { Menu, MenuChoice, MenuSeparator } from "../ui/Menu";
import { applyTheme, savedTheme } from "../ui/theme";

export function Preferences() {
  const [theme, setTheme] = useState(savedTheme);
  return (
    <>
      <MenuChoice
        label={t("preferences.theme")}
        value={theme}
        options={t("themes", { returnObjects: true })}
        onChange={(next) => {
          applyTheme(next);
          setTheme(next);
        }}
      />
      <MenuSeparator />
      <MenuChoice label={t("preferences.language")} value={language} options={LANGUAGES} onChange={switchLanguage} />
    </>
  );
}

export function PreferencesMenu() {
  return (
    <Menu trigger={<IconButton icon={Languages} label={t("preferences.title")} />}>
      <Preferences />
    </Menu>
  );
}
