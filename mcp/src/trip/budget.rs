//! Adds up an itinerary's prices in one currency.

use std::collections::{BTreeMap, BTreeSet};

use rust_decimal::Decimal;

use super::currency::rounded;
use super::itinerary::{BasisTotal, Budget, Category, CategoryTotal, Itinerary, Mode, Price, Rate};

pub(super) fn prices(trip: &Itinerary) -> impl Iterator<Item = (Category, &Price)> {
    let flights = trip.flights.iter().map(|flight| (Category::Flights, &flight.price));
    let stays = trip.stays.iter().flat_map(|stay| [&stay.price].into_iter().chain(&stay.due_at_hotel));
    let category = |mode| if mode == Mode::Flight { Category::Flights } else { Category::Transport };
    flights
        .chain(stays.map(|price| (Category::Stays, price)))
        .chain(trip.transport.iter().map(move |ride| (category(ride.mode), &ride.price)))
        .chain(trip.activities().filter_map(|(_, activity)| Some((activity.category, activity.price.as_ref()?))))
        .chain(trip.other_costs.iter().map(|cost| (cost.category, &cost.price)))
}

/// The currencies that need a rate to become `currency`.
pub(super) fn foreign<'a>(trip: &'a Itinerary, currency: &str) -> BTreeSet<&'a str> {
    let costs = prices(trip).filter(|(_, price)| !price.amount.is_zero() && price.currency != currency);
    costs.map(|(_, price)| &*price.currency).collect()
}

/// Each price is rounded once, so both breakdowns add up to the total.
pub(super) fn add_up(trip: &Itinerary, currency: &str, limit: Option<Decimal>, rates: Vec<Rate>) -> Budget {
    let (mut by_category, mut by_basis, mut unconverted) = (BTreeMap::new(), BTreeMap::new(), BTreeSet::new());
    let mut total = rounded(Decimal::ZERO, currency);
    for (category, price) in prices(trip).filter(|(_, price)| !price.amount.is_zero()) {
        let rate = rates.iter().find(|rate| rate.base == price.currency).map(|rate| rate.rate);
        let rate = rate.or((price.currency == currency).then_some(Decimal::ONE));
        let Some(amount) = rate.map(|rate| rounded(price.amount.saturating_mul(rate), currency)) else {
            unconverted.insert(price.currency.clone());
            continue;
        };
        for sum in [by_category.entry(category).or_default(), by_basis.entry(price.basis).or_default(), &mut total] {
            *sum = amount.saturating_add(*sum);
        }
    }
    Budget {
        currency: currency.to_owned(),
        total,
        limit,
        by_category: by_category.into_iter().map(|(category, amount)| CategoryTotal { category, amount }).collect(),
        by_basis: by_basis.into_iter().map(|(basis, amount)| BasisTotal { basis, amount }).collect(),
        rates,
        unconverted: unconverted.into_iter().collect(),
    }
}
