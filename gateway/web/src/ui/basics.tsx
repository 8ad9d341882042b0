import { Check, CircleAlert, Copy, Info, LoaderCircle, TriangleAlert, type LucideIcon } from "lucide-react";
import { useState, type ComponentProps, type ReactNode } from "react";
import { t } from "../i18n";
import logo from "./logo.svg";

export type Tone = "neutral" | "good" | "warn" | "bad";

export function Button({ className = "", ...props }: ComponentProps<"button">) {
  return <button type="button" className={`button ${className}`} {...props} />;
}

type IconButtonProps = ComponentProps<"button"> & { icon: LucideIcon; label: string };

export function IconButton({ icon: Icon, label, className = "quiet", ...props }: IconButtonProps) {
  return (
    <Button className={`icon ${className}`} aria-label={label} title={label} {...props}>
      <Icon />
    </Button>
  );
}

type IconLinkProps = ComponentProps<"a"> & { icon: LucideIcon; label: string };

export function IconLink({ icon: Icon, label, className = "quiet", ...props }: IconLinkProps) {
  return (
    <a className={`button icon ${className}`} aria-label={label} title={label} {...props}>
      <Icon />
    </a>
  );
}

export function CopyButton({ text, label = t("common.copy") }: { text: string; label?: string }) {
  const [isCopied, setCopied] = useState(false);
  // Browsers give no clipboard to a page on plain HTTP.
  if (!isSecureContext) return null;
  return (
    <IconButton
      className="quiet slim"
      icon={isCopied ? Check : Copy}
      label={isCopied ? t("common.copied") : label}
      onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(true))}
      onBlur={() => setCopied(false)}
    />
  );
}

export function CopyField({ label, value, children }: { label: string; value: string; children?: ReactNode }) {
  return (
    <div className="row">
      <input
        className="input grow"
        aria-label={label}
        readOnly
        value={value}
        onFocus={(event) => event.target.select()}
      />
      <CopyButton text={value} />
      {children}
    </div>
  );
}

export function Field({ label, hint, children }: { label: string; hint?: string; children: ReactNode }) {
  return (
    <label className="field">
      <span>{label}</span>
      {children}
      {hint && <span className="muted small">{hint}</span>}
    </label>
  );
}

export function Badge({ tone = "neutral", children }: { tone?: Tone; children: ReactNode }) {
  return <span className={`badge ${tone}`}>{children}</span>;
}

export function Emblem({ icon: Icon, tone = "good" }: { icon: LucideIcon; tone?: Tone }) {
  return (
    <span className={`emblem ${tone}`}>
      <Icon />
    </span>
  );
}

const NOTICE_ICONS = { neutral: Info, good: Check, warn: TriangleAlert, bad: CircleAlert };

interface NoticeProps {
  tone?: Tone;
  role?: "alert" | "status";
  action?: ReactNode;
  children: ReactNode;
}

export function Notice({ tone = "neutral", role, action, children }: NoticeProps) {
  const Icon = NOTICE_ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={role}>
      <div>
        <Icon />
        <div className="grow">{children}</div>
      </div>
      {action}
    </div>
  );
}

export const Spinner = () => <LoaderCircle className="spinner" />;

export function Loading() {
  return (
    <div className="placeholder" role="status">
      <Spinner />
      <span className="unseen">{t("common.loading")}</span>
    </div>
  );
}

export function Empty({ icon: Icon, children }: { icon: LucideIcon; children: ReactNode }) {
  return (
    <div className="placeholder">
      <Icon />
      {children}
    </div>
  );
}

export const Logo = ({ size = 28 }: { size?: number }) => <img src={logo} width={size} height={size} alt="" />;
