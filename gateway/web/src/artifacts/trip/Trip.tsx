import "./trip.css";

import { CalendarDays, CircleCheck, CircleHelp, Users, Wallet } from "lucide-react";
import { lazy, Suspense } from "react";
import { ErrorBoundary } from "react-error-boundary";
import { t } from "../../i18n";
import { days, money, moment } from "../../i18n/format";
import { Notice } from "../../ui/basics";
import { Budget } from "./Budget";
import { FlightCard, StayCard, TransportCard } from "./Cards";
import { Days } from "./Days";
import type { Itinerary } from "./itinerary";
import { Remark } from "./Remark";
import { placesOf } from "./route";

const RouteMap = lazy(() => import("./RouteMap"));

export default function Trip({ data }: { data: unknown }) {
  const trip = data as Itinerary;
  const { party, budget, flights, transport, stays } = trip;
  const people = [
    t("trip.adults", { count: party.adults }),
    party.children > 0 && t("trip.children", { count: party.children }),
  ];
  return (
    <>
      <header className="stack">
        <h2>{trip.title}</h2>
        <p className="row wrap facts">
          <span className="row">
            <CalendarDays /> {days(trip.start_date, trip.end_date)}
          </span>
          <span className="row">
            <Users /> {people.filter(Boolean).join(", ")}
          </span>
          <span className="row">
            <Wallet /> {money(budget.total, budget.currency)}
          </span>
        </p>
        <p className="muted">{trip.summary}</p>
        <nav className="row wrap sections screen-only" aria-label={trip.title}>
          {(["days", "budget", "checks"] as const).map((section) => (
            <a key={section} className="button slim" href={`#${section}`}>
              {t(`trip.${section}`)}
            </a>
          ))}
        </nav>
      </header>
      {/* A browser without WebGL gets the plan without its map. */}
      {placesOf(trip).length > 0 && (
        <ErrorBoundary fallback={null}>
          <div className="map">
            <Suspense>
              <RouteMap trip={trip} />
            </Suspense>
          </div>
        </ErrorBoundary>
      )}
      <Remarks title={t("trip.warnings")} items={trip.warnings} tone="warn" />
      <Remarks title={t("trip.changes")} items={trip.changes} tone="neutral" />
      {flights.length + transport.length > 0 && (
        <section id="travel" className="stack">
          <h3>{t("trip.travel")}</h3>
          {flights.map((flight, index) => (
            <FlightCard key={index} flight={flight} />
          ))}
          {transport.map((ride, index) => (
            <TransportCard key={index} ride={ride} />
          ))}
        </section>
      )}
      {stays.length > 0 && (
        <section id="stays" className="stack">
          <h3>{t("trip.stays")}</h3>
          {stays.map((stay, index) => (
            <StayCard key={index} stay={stay} />
          ))}
        </section>
      )}
      <Days trip={trip} />
      <Budget trip={trip} />
      <Checks trip={trip} />
      <footer className="muted small">
        {trip.test_data && <p>{t("trip.testData")}</p>}
        <p lang="en">{trip.credits.join(" · ")}</p>
      </footer>
    </>
  );
}

function Remarks({ title, items, tone }: { title: string; items: string[]; tone: "warn" | "neutral" }) {
  if (items.length === 0) return null;
  return (
    <Notice tone={tone}>
      <strong>{title}</strong>
      <ul className="bare">
        {items.map((item) => (
          <li key={item}>
            <Remark text={item} />
          </li>
        ))}
      </ul>
    </Notice>
  );
}

function Checks({ trip: { checks, checked_at } }: { trip: Itinerary }) {
  const passed = checks.filter(({ status }) => status === "passed").length;
  return (
    <section id="checks" className="stack">
      <h3>{t("trip.checks")}</h3>
      <div className="card stack">
        <ul className="bare checks">
          {checks.map(({ id, status, notes }) => (
            <li key={id}>
              {status === "passed" ? <CircleCheck className="good toned" /> : <CircleHelp className="warn toned" />}
              <div>
                {t(`checks.${id}`)}
                <span className={status === "passed" ? "unseen" : "warn toned"}> · {t(`checkStatuses.${status}`)}</span>
                {notes.map((note) => (
                  <p key={note} className="muted small">
                    <Remark text={note} />
                  </p>
                ))}
              </div>
            </li>
          ))}
        </ul>
        <p className="muted small">{t("trip.checked", { passed, total: checks.length, when: moment(checked_at) })}</p>
      </div>
    </section>
  );
}
