import type { Schemas } from "../api/client";
import { isRecord } from "../api/json";
import { spelledOut } from "../i18n/format";

/** The `title` and `summary` that an artifact of any kind may have. */
export function headingOf({ kind, data }: Schemas["Artifact"]) {
  const { title, summary } = isRecord(data) ? data : {};
  return {
    title: typeof title === "string" && title ? title : spelledOut(kind),
    summary: typeof summary === "string" ? summary : "",
  };
}
