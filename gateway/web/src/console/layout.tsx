import { Download, Rows3 } from "lucide-react";
import type { ReactNode } from "react";
import type { Schemas } from "../api/client";
import { t } from "../i18n";
import { Empty } from "../ui/basics";

export interface Column<T> {
  title: string;
  cell: (row: T) => ReactNode;
  isFigure?: boolean;
}

export function Table<T>({ label, rows, columns }: { label: string; rows: T[]; columns: Column<T>[] }) {
  if (rows.length === 0)
    return (
      <div className="card">
        <Empty icon={Rows3}>{t("console.empty")}</Empty>
      </div>
    );
  const look = ({ isFigure }: Column<T>) => (isFigure ? "figure" : undefined);
  return (
    <div className="card table" role="region" aria-label={label} tabIndex={0}>
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} className={look(column)}>
                {column.title || <span className="unseen">{t("console.actions")}</span>}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {columns.map((column) => (
                <td key={column.title} className={look(column)} data-label={column.title || undefined}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export function Heading({ title, children }: { title: string; children?: ReactNode }) {
  return (
    <header className="row wrap">
      <h2>{title}</h2>
      {children}
    </header>
  );
}

export function Figures({ items }: { items: [label: string, value: string][] }) {
  return (
    <dl className="figures">
      {items.map(([label, value]) => (
        <div key={label} className="card">
          <dt className="muted small">{label}</dt>
          <dd className="figure">{value}</dd>
        </div>
      ))}
    </dl>
  );
}

interface ChoiceProps<T> {
  label: string;
  value: T;
  options: readonly T[];
  nameOf: (option: T) => string;
  onChange: (option: T) => void;
}

export function Choice<T>({ label, value, options, nameOf, onChange }: ChoiceProps<T>) {
  return (
    <select
      className="input"
      aria-label={label}
      value={options.indexOf(value)}
      onChange={({ target }) => onChange(options[target.selectedIndex] as T)}
    >
      {options.map((option, index) => (
        <option key={index} value={index}>
          {nameOf(option)}
        </option>
      ))}
    </select>
  );
}

interface StatusChoiceProps<T> {
  value: T | undefined;
  options: T[];
  onChange: (status: T | undefined) => void;
}

export function StatusChoice<T extends Schemas["RunStatus" | "CallStatus"]>({
  options,
  ...props
}: StatusChoiceProps<T>) {
  const nameOf = (status?: T) => t(`statuses.${status ?? "any"}`);
  return <Choice label={t("console.status")} options={[undefined, ...options]} nameOf={nameOf} {...props} />;
}

export function CsvLink({ path, query, name }: { path: string; query: Record<string, string>; name: string }) {
  return (
    <a className="button" href={`${path}?${new URLSearchParams({ ...query, format: "csv" })}`} download={`${name}.csv`}>
      <Download /> CSV
    </a>
  );
}
