import type { LucideIcon } from "lucide-react";
import { cloneElement, lazy, Suspense, useState, type ReactElement } from "react";

const OpenedMenu = lazy(() => import("./OpenedMenu"));

/** A command, or a choice of one option. */
export type MenuEntry =
  | { label: string; icon: LucideIcon; onClick: () => void }
  | { label: string; value: string; options: Record<string, string>; onChange(value: string): void };

export interface MenuProps {
  trigger: ReactElement<Record<string, unknown>>;
  entries: MenuEntry[];
}

/** A plain button until it is first pressed, since a menu's machinery would be a sixth of the first load. */
export function Menu(props: MenuProps) {
  const [isUsed, setUsed] = useState(false);
  const button = cloneElement(props.trigger, { "aria-haspopup": "menu", onClick: () => setUsed(true) });
  return isUsed ? (
    <Suspense fallback={button}>
      <OpenedMenu {...props} />
    </Suspense>
  ) : (
    button
  );
}
