import "./fields.css";

import { Fragment } from "react";
import { isRecord, stringify } from "../api/json";
import { t, wordsFor } from "../i18n";
import { revealed, spelledOut } from "../i18n/format";

const MAX_DEPTH = 4;
const MAX_COLUMNS = 6;

/** Any JSON value, as labelled rows that a person can read. */
export function Fields({ value, depth = 0 }: { value: unknown; depth?: number }) {
  if (isEmpty(value)) return <code className="muted">{stringify(value)}</code>;
  if (typeof value === "string") return revealed(value);
  if (typeof value === "boolean") return t(value ? "common.yes" : "common.no");
  if (Array.isArray(value) && isTable(value)) return <Rows rows={value} />;
  if (depth < MAX_DEPTH && Array.isArray(value)) {
    return (
      <ul className="bare">
        {value.map((item: unknown, index) => (
          <li key={index}>
            <Fields value={item} depth={depth + 1} />
          </li>
        ))}
      </ul>
    );
  }
  if (depth >= MAX_DEPTH || !isRecord(value)) return revealed(stringify(value ?? null));
  return (
    <dl className="fields">
      {Object.entries(value).map(([name, item]) => (
        <Fragment key={name}>
          <dt>{labelOf(name)}</dt>
          <dd>
            <Fields value={item} depth={depth + 1} />
          </dd>
        </Fragment>
      ))}
    </dl>
  );
}

const isGroup = (value: unknown) => Array.isArray(value) || isRecord(value);
const isEmpty = (value: unknown) => value === "" || (isGroup(value) && Object.keys(value).length === 0);
/** Such as a date, which must not break at its hyphens. */
const isWord = (value: unknown) => typeof value === "string" && /^\S{1,12}$/.test(value);
const labelOf = (name: string) => wordsFor("fields", name) ?? revealed(spelledOut(name));

/** Whether the items have the same few fields, each with a plain value. */
function isTable(items: unknown[]): items is Record<string, unknown>[] {
  const names = isRecord(items[0]) ? Object.keys(items[0]) : [];
  const fits = (item: unknown) =>
    isRecord(item) &&
    Object.keys(item).length === names.length &&
    names.every((name) => Object.hasOwn(item, name) && !isGroup(item[name]));
  return names.length > 0 && names.length <= MAX_COLUMNS && items.every(fits);
}

function Rows({ rows }: { rows: Record<string, unknown>[] }) {
  const names = Object.keys(rows[0] ?? {});
  return (
    <div className="rows" tabIndex={0}>
      <table>
        <thead>
          <tr>
            {names.map((name) => (
              <th key={name}>{labelOf(name)}</th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map((row, index) => (
            <tr key={index}>
              {names.map((name) => (
                <td key={name} className={isWord(row[name]) ? "figure" : undefined}>
                  <Fields value={row[name]} />
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
