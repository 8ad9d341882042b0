import {
  BedDouble,
  Cloud,
  CloudRain,
  CloudSnow,
  CloudSun,
  Coins,
  Droplets,
  MapPin,
  Sun,
  Thermometer,
  TramFront,
  Plane,
  Utensils,
  type LucideIcon,
} from "lucide-react";
import { t, wordsFor } from "../../i18n";
import { clock, day, daysBetween, percent } from "../../i18n/format";
import { Badge } from "../../ui/basics";
import { MODE_ICONS, Price } from "./Cards";
import { ridesOf, type Itinerary, type Model } from "./itinerary";

const CATEGORY_ICONS = {
  flights: Plane,
  stays: BedDouble,
  transport: TramFront,
  food: Utensils,
  activities: MapPin,
  other: Coins,
};
const SKIES: [RegExp, LucideIcon][] = [
  [/snow/, CloudSnow],
  [/rain|drizzle|shower|thunder/, CloudRain],
  [/partly|mainly/, CloudSun],
  [/clear/, Sun],
  [/./, Cloud],
];

interface Entry {
  icon: LucideIcon;
  title: string;
  time?: string | null;
  note?: string | null;
  price?: Model["Price"] | null;
  isUnverified?: boolean;
}

/** What happens on a date. An activity with no time keeps its place after the one before it. */
function entriesOf(trip: Itinerary, date: string): Entry[] {
  const rides = ridesOf(trip).filter(({ departs }) => departs.startsWith(date));
  const entries: Entry[] = trip.days
    .filter((it) => it.date === date)
    .flatMap((it) => it.activities)
    .map(({ category, title, start, note, price, place }) => {
      const where = place && !title.includes(place.name) ? place.name : undefined;
      return {
        icon: CATEGORY_ICONS[category],
        title,
        time: start,
        note: [where, note].filter(Boolean).join(" · "),
        price,
        isUnverified: place?.verified === false,
      };
    });
  for (const { mode, from, to, departs, arrives, name } of rides) {
    const time = daysBetween(departs, arrives) === 0 ? clock(arrives) : `${clock(arrives)}, ${day(arrives)}`;
    const note = [name, t("trip.arrives", { time })].filter(Boolean).join(" · ");
    const next = entries.findIndex(({ time }) => time && Date.parse(time) > Date.parse(departs));
    const isOutward = date === trip.start_date && !entries.some(({ time }) => time);
    entries.splice(isOutward ? 0 : next < 0 ? entries.length : next, 0, {
      icon: MODE_ICONS[mode],
      title: `${from.name} → ${to.name}`,
      time: departs,
      note,
    });
  }
  const beds = (when: "check_in" | "check_out") =>
    trip.stays
      .filter((stay) => stay[when] === date)
      .map(({ name }) => ({ icon: BedDouble, title: t(`trip.${when}`, { name }) }));
  return [...beds("check_out"), ...entries, ...beds("check_in")];
}

export function Days({ trip }: { trip: Itinerary }) {
  const dates = new Set([
    ...trip.days.map(({ date }) => date),
    ...ridesOf(trip).map(({ departs }) => departs.slice(0, 10)),
  ]);
  return (
    <section id="days" className="stack">
      <h3>{t("trip.days")}</h3>
      <ol className="bare stack">
        {[...dates].sort().map((date) => {
          const towns = trip.days.filter((it) => it.date === date);
          const { title, weather } = towns.at(-1) ?? {};
          const heading = title ?? towns.at(-1)?.place.name ?? t("trip.underWay");
          const where = towns.map(({ place }) => place.name).join(" → ");
          const number = t("trip.day", { number: daysBetween(trip.start_date, date) + 1 });
          const entries = entriesOf(trip, date);
          return (
            <li key={date} className="card stack day">
              <header className="row">
                <time className="date" dateTime={date}>
                  <span>{day(date, { weekday: "short" })}</span> <strong>{day(date, { day: "numeric" })}</strong>
                </time>
                <div className="grow">
                  <h4>{heading}</h4>
                  <p className="muted small">
                    {[number, day(date), where !== heading && where].filter(Boolean).join(" · ")}
                  </p>
                </div>
                {weather && <Weather weather={weather} />}
              </header>
              {entries.length > 0 && (
                <ol className="bare timeline">
                  {entries.map((entry, index) => (
                    <Line key={index} entry={entry} />
                  ))}
                </ol>
              )}
            </li>
          );
        })}
      </ol>
    </section>
  );
}

function Line({ entry: { icon: Icon, title, time, note, price, isUnverified } }: { entry: Entry }) {
  return (
    <li>
      <span className="muted small figure">{time && clock(time)}</span>
      <span className="dot">
        <Icon />
      </span>
      <div>
        {title} {isUnverified && <Badge tone="warn">{t("trip.unverified")}</Badge>}
        {note && <p className="muted small">{note}</p>}
      </div>
      {price && Number(price.amount) > 0 && <Price price={price} isBrief />}
    </li>
  );
}

function Weather({ weather: { kind, summary, high_c, low_c, wet_percent } }: { weather: Model["Weather"] }) {
  const [, Icon] = SKIES.find(([pattern]) => pattern.test(summary ?? "")) ?? [undefined, Thermometer];
  return (
    <div className="weather" title={wordsFor("skies", summary ?? "") ?? summary}>
      <p className="row figure">
        <Icon className="warn toned" />
        <strong>{Math.round(high_c)}°C</strong>
        {typeof low_c === "number" && <span className="muted">{Math.round(low_c)}°</span>}
      </p>
      <p className="row muted">
        {t(`trip.${kind}`)}
        {typeof wet_percent === "number" && (
          <>
            <Droplets aria-hidden={false} role="img" aria-label={t("trip.wet")} />
            {percent(wet_percent / 100)}
          </>
        )}
      </p>
    </div>
  );
}
