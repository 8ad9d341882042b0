import "./artifacts.css";

import { lazy, Suspense, type ComponentType } from "react";
import { ErrorBoundary } from "react-error-boundary";
import type { Schemas } from "../api/client";
import { isRecord } from "../api/json";
import { t } from "../i18n";
import { clock, day } from "../i18n/format";
import { Loading } from "../ui/basics";
import { Fields } from "../ui/Fields";
import { headingOf } from "./heading";

/** The views by `kind`. Data of any other kind, or that its view cannot draw, gets the generic one. */
const VIEWS = new Map<string, ComponentType<{ data: unknown }>>([["itinerary", lazy(() => import("./trip/Trip"))]]);

export function ArtifactView({ artifact }: { artifact: Schemas["Artifact"] }) {
  const generic = <Generic artifact={artifact} />;
  const [, View] = [...VIEWS].find(([kind]) => kind === artifact.kind) ?? [];
  return (
    <div className="artifact">
      <ErrorBoundary fallback={generic} resetKeys={[artifact]}>
        <Suspense fallback={<Loading />}>{View ? <View data={artifact.data} /> : generic}</Suspense>
      </ErrorBoundary>
    </div>
  );
}

interface CalendarEvent {
  title: string;
  start: string;
  location?: unknown;
}

function isEvent(event: unknown): event is CalendarEvent {
  const { title, start } = isRecord(event) ? event : {};
  return typeof title === "string" && typeof start === "string" && !isNaN(Date.parse(start.slice(0, 10)));
}

export function eventsOf({ data }: Schemas["Artifact"]) {
  return isRecord(data) && Array.isArray(data.events) && data.events.every(isEvent) ? data.events : undefined;
}

function Generic({ artifact }: { artifact: Schemas["Artifact"] }) {
  const { title, summary } = headingOf(artifact);
  const { data } = artifact;
  const events = eventsOf(artifact);
  const isShownAbove = ([name, value]: [string, unknown]) =>
    name === "events"
      ? events !== undefined
      : (name === "title" && value === title) || (name === "summary" && value === summary);
  const rest = isRecord(data) ? Object.entries(data).filter((entry) => !isShownAbove(entry)) : undefined;
  return (
    <>
      <header className="stack">
        <h2>{title}</h2>
        {summary && <p className="muted">{summary}</p>}
      </header>
      {events && events.length > 0 && (
        <section className="stack">
          <h3>{t("canvas.events")}</h3>
          <ol className="card bare divided">
            {events.map(({ title, start, location }, index) => (
              <li key={index} className="row">
                <span className="grow">
                  {title} {typeof location === "string" && <span className="muted">· {location}</span>}
                </span>
                <span className="muted figure">
                  {day(start)} {clock(start)}
                </span>
              </li>
            ))}
          </ol>
        </section>
      )}
      {rest?.length !== 0 && (
        <div className="card">
          <Fields value={rest ? Object.fromEntries(rest) : data} />
        </div>
      )}
    </>
  );
}
