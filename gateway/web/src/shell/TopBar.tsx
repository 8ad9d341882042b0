import { Menu } from "lucide-react";
import { createContext, use, type ReactNode } from "react";
import { t } from "../i18n";
import { IconButton } from "../ui/basics";
import { useTitle } from "../ui/hooks";

/** Set on screens too narrow for the sidebar. */
export const OpenDrawer = createContext<(() => void) | undefined>(undefined);

export function TopBar({ title = "", children }: { title?: string; children?: ReactNode }) {
  const openDrawer = use(OpenDrawer);
  useTitle(title);
  return (
    <header className="top-bar">
      {openDrawer && <IconButton icon={Menu} label={t("nav.menu")} onClick={openDrawer} />}
      {title && <h1 className="grow clip">{title}</h1>}
      {children}
    </header>
  );
}
