import { lazy, Suspense } from "react";
import { t } from "../../i18n";
import { day, money } from "../../i18n/format";
import { Badge, Notice } from "../../ui/basics";
import { seriesColour } from "../../ui/tones";
import { BASIS_TONES, Price } from "./Cards";
import type { Itinerary } from "./itinerary";

const Ring = lazy(async () => ({ default: (await import("../../ui/charts")).Ring }));

export function Budget({ trip: { budget, other_costs } }: { trip: Itinerary }) {
  const { total, limit, by_category, by_basis, rates, unconverted } = budget;
  const sum = (amount: string) => money(amount, budget.currency);
  return (
    <section id="budget" className="stack">
      <h3>{t("trip.budget")}</h3>
      <div className="card stack">
        <div className="budget">
          <div className="ring">
            <Suspense>
              <Ring values={by_category.map(({ amount }) => Number(amount))} />
            </Suspense>
            <p>
              <span className="muted small">{t("trip.total")}</span> <strong className="figure">{sum(total)}</strong>
            </p>
          </div>
          <ul className="bare stack">
            {by_category.map(({ category, amount }, index) => (
              <li key={category} className="row">
                <i className="swatch" style={{ background: seriesColour(index) }} />
                <span className="grow">{t(`categories.${category}`)}</span>
                <span className="figure">{sum(amount)}</span>
              </li>
            ))}
          </ul>
        </div>
        {limit && (
          <label className="muted small">
            {t("trip.limit", { total: sum(total), limit: sum(limit) })}
            <progress value={total} max={limit} />
          </label>
        )}
        <p className="row wrap">
          {by_basis.map(({ basis, amount }) => (
            <Badge key={basis} tone={BASIS_TONES[basis]}>
              {t(`bases.${basis}`)}: {sum(amount)}
            </Badge>
          ))}
        </p>
        {other_costs.length > 0 && (
          <ul className="bare stack part">
            {other_costs.map(({ title, price }, index) => (
              <li key={index} className="row">
                <span className="grow">{title}</span>
                <Price price={price} isBrief />
              </li>
            ))}
          </ul>
        )}
        {rates.map(({ base, quote, rate, date }) => (
          <p key={base} className="muted small">
            1 {base} = {rate} {quote} · {day(date)}
          </p>
        ))}
        {unconverted.length > 0 && (
          <Notice tone="warn">{t("trip.unconverted", { currencies: unconverted.join(", ") })}</Notice>
        )}
      </div>
    </section>
  );
}
