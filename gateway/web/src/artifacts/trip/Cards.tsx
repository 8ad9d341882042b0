import { BedDouble, Bus, Car, Plane, Ship, TrainFront, type LucideIcon } from "lucide-react";
import type { ReactNode } from "react";
import { t, wordsFor } from "../../i18n";
import {
  between,
  clock,
  day,
  days,
  daysBetween,
  duration,
  fromNow,
  moment,
  money,
  spelledOut,
} from "../../i18n/format";
import { Badge, Emblem, type Tone } from "../../ui/basics";
import { useNow } from "../../ui/hooks";
import type { Model, Ride } from "./itinerary";
import { Cancellation } from "./Remark";

export const MODE_ICONS = { flight: Plane, train: TrainFront, bus: Bus, car: Car, ferry: Ship };
export const BASIS_TONES: Record<Model["Basis"], Tone> = {
  booked: "good",
  quote: "good",
  expired_quote: "warn",
  estimate: "neutral",
  user: "neutral",
};

/** An amount with how far it can be trusted. A quote that has run out since the plan was saved says so. */
export function Price({ price, isBrief }: { price: Model["Price"]; isBrief?: boolean }) {
  const now = useNow();
  const hasExpired = price.basis === "quote" && Date.parse(price.expires_at ?? "") < now;
  const basis = hasExpired ? "expired_quote" : price.basis;
  return (
    <span className={isBrief ? "price brief" : "price"}>
      <strong className="figure">
        {basis === "estimate" && "≈ "}
        {money(price.amount, price.currency)}
      </strong>
      <span className="row">
        {!isBrief && (
          <time className="muted" dateTime={price.as_of} title={moment(price.as_of)}>
            <span className="screen-only">{fromNow(price.as_of, now)}</span>
            <span className="print-only">{moment(price.as_of)}</span>
          </time>
        )}
        <Badge tone={BASIS_TONES[basis]}>{t(`bases.${basis}`)}</Badge>
      </span>
    </span>
  );
}

interface OfferProps {
  icon: LucideIcon;
  title: string;
  detail?: string;
  price: Model["Price"];
  children: ReactNode;
}

function Offer({ icon, title, detail, price, children }: OfferProps) {
  return (
    <article className="card stack offer">
      <header className="row">
        <Emblem icon={icon} />
        <div className="grow">
          <h4>{title}</h4>
          <p className="muted small">{detail}</p>
        </div>
        <Price price={price} />
      </header>
      {children}
    </article>
  );
}

function Leg({ ride: { name, from, to, departs, arrives } }: { ride: Omit<Ride, "mode"> }) {
  const later = daysBetween(departs, arrives);
  const [origin, destination] = [from, to].map((place) => [place.name, place.code].filter(Boolean).join(" "));
  return (
    <div className="leg">
      <p>
        <strong className="figure">{clock(departs)}</strong> <span className="muted small">{origin}</span>
      </p>
      <p className="way muted small">
        <span>{day(departs, { weekday: "short", day: "numeric", month: "short" })}</span>
        <span>{[duration(between(departs, arrives)), name].filter(Boolean).join(" · ")}</span>
      </p>
      <p>
        <strong className="figure">
          {clock(arrives)}
          {later !== 0 && <sup>{later > 0 ? `+${later}` : later}</sup>}
        </strong>{" "}
        <span className="muted small">{destination}</span>
      </p>
    </div>
  );
}

export function FlightCard({ flight: { airline, journeys, checked_bags, price } }: { flight: Model["Flight"] }) {
  const bags =
    typeof checked_bags !== "number"
      ? undefined
      : checked_bags > 0
        ? t("trip.bags", { count: checked_bags })
        : t("trip.noBags");
  return (
    <Offer icon={Plane} title={airline} detail={bags} price={price}>
      {journeys.map(({ segments }, index) => (
        <div key={index} className="stack part">
          {segments.map((segment, at) => (
            <div key={at} className="stack">
              {at > 0 && (
                <p className="layover muted small">
                  {t("trip.layover", {
                    time: duration(between(segments[at - 1]?.arrives, segment.departs)),
                    place: segment.from.name,
                  })}
                </p>
              )}
              <Leg ride={{ ...segment, name: segment.flight }} />
            </div>
          ))}
        </div>
      ))}
    </Offer>
  );
}

export function TransportCard({ ride }: { ride: Model["Transport"] }) {
  return (
    <Offer icon={MODE_ICONS[ride.mode]} title={ride.title ?? t(`modes.${ride.mode}`)} price={ride.price}>
      <div className="part">
        <Leg ride={{ ...ride, name: "" }} />
      </div>
    </Offer>
  );
}

export function StayCard({ stay }: { stay: Model["Stay"] }) {
  const { check_in, check_out, board, due_at_hotel: due } = stay;
  const terms = [stay.room, board && (wordsFor("boards", board) ?? spelledOut(board))].filter(Boolean);
  return (
    <Offer icon={BedDouble} title={stay.name} detail={stay.place.name} price={stay.price}>
      <div className="part">
        <p>
          {[days(check_in, check_out), t("trip.nights", { count: daysBetween(check_in, check_out) }), ...terms].join(
            " · ",
          )}
        </p>
        {stay.cancellation && (
          <p className="muted small sentence">
            <Cancellation terms={stay.cancellation} />
          </p>
        )}
        {due && Number(due.amount) > 0 && (
          <p className="muted small">{t("trip.due", { amount: money(due.amount, due.currency) })}</p>
        )}
      </div>
    </Offer>
  );
}
