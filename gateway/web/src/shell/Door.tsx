import type { ReactNode } from "react";
import { Logo } from "../ui/basics";
import { useTitle } from "../ui/hooks";
import { PreferencesMenu } from "./Preferences";

/** A screen with one thing to say, outside the workspace. */
export function Door({ title, children }: { title: string; children: ReactNode }) {
  useTitle(title);
  return (
    <main className="door">
      <div className="stack">
        <Logo size={52} />
        <h1>{title}</h1>
        {children}
      </div>
      <PreferencesMenu />
    </main>
  );
}
