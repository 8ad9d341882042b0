import "./account.css";

import type { LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { Emblem, type Tone } from "../ui/basics";

export function Section({ title, text, children }: { title: string; text: string; children: ReactNode }) {
  return (
    <section className="stack settings" aria-label={title}>
      <header>
        <h2>{title}</h2>
        <p className="muted small">{text}</p>
      </header>
      <div className="card">{children}</div>
    </section>
  );
}

interface SettingProps {
  icon: LucideIcon;
  tone: Tone;
  title: string;
  text: string;
  /** The button. */
  children: ReactNode;
}

export function Setting({ icon, tone, title, text, children }: SettingProps) {
  return (
    <div className="setting">
      <Emblem icon={icon} tone={tone} />
      <div>
        <h3>{title}</h3>
        <p className="muted small">{text}</p>
      </div>
      {children}
    </div>
  );
}
