//! Shares a trip's nights out between its towns, fills its days, and writes the input of `save_itinerary`.

use jiff::ToSpan;
use jiff::civil::{Date, DateTime};
use serde_json::{Value, json};

use super::history::text;
use super::planner::Session;
use super::planning::party;
use crate::world::{City, Spot};

/// In euros, at each level of thrift.
const NIGHT_FOR_TWO: [u32; 3] = [150, 90, 50];
const MEALS_A_DAY: [u32; 3] = [45, 30, 20];
const TICKET: [u32; 3] = [15, 10, 5];
const TRAIN_KMH: f64 = 180.0;
const DAY_TRIP_KM: f64 = 100.0;
const PASTIMES: [(&str, &str); 5] = [
    ("A walk through the old town", "Прогулка по старому городу"),
    ("The market, and lunch there", "Рынок и обед на нём"),
    ("The city museum", "Городской музей"),
    ("Parks and gardens", "Парки и сады"),
    ("Sunset from a viewpoint", "Закат со смотровой площадки"),
];

pub(super) struct Outline<'a> {
    session: &'a Session<'a>,
    thrift: usize,
    pub offer: &'a Value,
    pub stops: Vec<Stop>,
    landing: Date,
}

pub(super) struct Stop {
    pub town: Spot,
    pub check_in: Date,
    pub check_out: Date,
}

impl Stop {
    pub(super) fn nights(&self) -> i64 {
        self.check_out.duration_since(self.check_in).as_hours() / 24
    }
}

impl<'a> Outline<'a> {
    /// `None` unless the offer comes back, and leaves a night for each town.
    pub(super) fn new(session: &'a Session<'a>, offer: &'a Value, thrift: usize) -> Option<Self> {
        let (trip, journeys) = (&session.trip, &offer["journeys"]);
        let landing: DateTime = text(&journeys[0]["arrives"]).parse().ok()?;
        let leaving = text(&journeys[1]["departs"]).parse::<DateTime>().ok()?.date();
        let destination = trip.destination.as_deref()?;
        let alone = [City::with_code(destination).map_or(destination, |city| city.name)];
        let towns = trip.tour.map_or(&alone[..], |tour| tour.towns);
        let (nights, count) = (leaving.duration_since(landing.date()).as_hours() / 24, towns.len() as i64);
        // The first towns get the nights that are left over.
        let moved_on = |stops: i64| landing.date() + ((nights * stops + count - 1) / count).days();
        let first_night = if landing.hour() < 5 { landing.date() - 1.day() } else { landing.date() };
        let stops = towns.iter().zip(0..).map(|(town, index)| {
            let check_in = if index == 0 { first_night } else { moved_on(index) };
            Some(Stop { town: Spot::named(town)?, check_in, check_out: moved_on(index + 1) })
        });
        let stops = stops.collect::<Option<_>>().filter(|_| nights >= count)?;
        Some(Self { session, thrift, offer, stops, landing: landing.date() })
    }

    pub(super) fn title(&self) -> &str {
        let tour = self.session.trip.tour.map(|tour| self.session.pick(tour.country, tour.russian));
        tour.unwrap_or(self.session.name(self.stops[0].town.name))
    }

    /// `rates` has each stop's hotel, if one was found.
    pub(super) fn plan(&self, rates: &[Option<&Value>]) -> Value {
        let (session, trip) = (self.session, &self.session.trip);
        let travellers = u32::from(trip.adults.unwrap_or(1)) + trip.children_ages.len() as u32;
        let nights: i64 = self.stops.iter().map(Stop::nights).sum();
        let route = self.stops.iter().map(|stop| session.name(stop.town.name)).collect::<Vec<_>>().join(" → ");
        let hotels = rates.iter().flatten().map(|found| json!({"id": found["rates"][0]["rate_id"]}));
        let stays = self.stops.iter().zip(rates).filter(|(_, rate)| rate.is_none()).map(|(stop, _)| {
            json!({
                "name": session.pick("A hotel near the centre", "Отель недалеко от центра"),
                "place": session.name(stop.town.name), "check_in": stop.check_in, "check_out": stop.check_out,
                "cost": self.cost(NIGHT_FOR_TWO[self.thrift] * travellers.div_ceil(2), stop.nights(), false),
            })
        });
        let meals = self.cost(MEALS_A_DAY[self.thrift], nights, true);
        json!({
            "title": self.title(),
            "summary": format!("{route}. {}", session.pick("A simulated plan.", "Демонстрационный план.")),
            "start_date": trip.start, "end_date": trip.end, "party": party(session),
            "budget": trip.budget.as_ref().map(|(amount, currency)| json!({"amount": amount, "currency": currency})),
            "flights": [{"id": self.offer["offer_id"]}],
            "hotels": hotels.collect::<Vec<_>>(), "stays": stays.collect::<Vec<_>>(),
            "transport": self.stops.windows(2).map(|pair| self.train(&pair[0], &pair[1])).collect::<Vec<_>>(),
            "days": self.days(),
            "other_costs": [{"title": session.pick("Meals", "Еда"), "category": "food", "cost": meals}],
        })
    }

    /// Guesses in Japan are made in yen, as a real planner's would be.
    fn cost(&self, euros: u32, times: i64, per_person: bool) -> Value {
        let Spot { latitude, longitude, .. } = self.stops[0].town;
        let is_japan = City::nearest(latitude, longitude).country_code == "JP";
        let (amount, currency) = if is_japan { (euros * 160, "JPY") } else { (euros, "EUR") };
        json!({"amount": amount.to_string(), "currency": currency, "times": times, "per_person": per_person})
    }

    fn train(&self, from: &Stop, to: &Stop) -> Value {
        let (km, departs) = (from.town.km_to(to.town), to.check_in.at(10, 0, 0, 0));
        let arrives = departs + (15 + 5 * (km / TRAIN_KMH * 12.0) as i64).minutes();
        let [departs, arrives] = [departs, arrives].map(|time| time.strftime("%FT%R").to_string());
        json!({
            "mode": "train", "title": self.session.pick("Train", "Поезд"), "departs": departs, "arrives": arrives,
            "from": self.session.name(from.town.name), "to": self.session.name(to.town.name),
            "cost": self.cost(5 + (km / 5.0) as u32, 1, true),
        })
    }

    fn days(&self) -> Vec<Value> {
        let (session, mut days) = (self.session, Vec::new());
        let mut day_trips = session.trip.day_trips.clone();
        for (index, stop) in self.stops.iter().enumerate() {
            let (first, place) = (stop.check_in.max(self.landing), session.name(stop.town.name));
            let sights = stop.town.sights().map(|sight| (session.pick(sight.name, sight.russian), true));
            let pastimes = PASTIMES.iter().map(|(english, russian)| (session.pick(*english, *russian), false));
            let mut things = sights.chain(pastimes.cycle());
            let mut next = |hours| things.next().map(|(title, is_sight)| self.activity(title, is_sight, hours));
            for date in first.series(1.day()).take_while(|date| *date < stop.check_out) {
                let outing = day_trips.iter().position(|it| it.km_to(stop.town) < DAY_TRIP_KM && *it != stop.town);
                let (title, activities) = match outing {
                    _ if date == first && index == 0 => (Some(session.pick("Arrival", "Прилёт")), vec![]),
                    _ if date == first => (Some(session.pick("Moving on", "Переезд")), vec![next(("16:00", "18:00"))]),
                    Some(outing) => {
                        let town = session.name(day_trips.remove(outing).name);
                        let visit = self.activity(town, true, ("10:00", "17:00"));
                        (Some(session.pick("A day trip", "Поездка на день")), vec![Some(visit)])
                    }
                    None => (None, vec![next(("10:00", "12:30")), next(("14:30", "17:00"))]),
                };
                days.push(json!({"date": date, "place": place, "title": title, "activities": activities}));
            }
        }
        days.extend(self.stops.last().map(|stop| {
            let title = session.pick("The flight home", "Вылет домой");
            json!({"date": stop.check_out, "place": session.name(stop.town.name), "title": title})
        }));
        days
    }

    fn activity(&self, title: &str, is_sight: bool, (start, end): (&str, &str)) -> Value {
        let (place, cost) = is_sight.then(|| (title, self.cost(TICKET[self.thrift], 1, true))).unzip();
        json!({"title": title, "place": place, "start": start, "end": end, "cost": cost})
    }
}
