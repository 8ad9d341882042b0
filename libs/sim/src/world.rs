//! The small world that the travel simulators share: its cities, its calendar and its dice.

use std::hash::{DefaultHasher, Hash, Hasher};

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;

/// An airport's IATA code and name.
pub(crate) type Airport = (&'static str, &'static str);

#[derive(Debug)]
pub(crate) struct City {
    pub name: &'static str,
    /// The IATA city code.
    pub code: &'static str,
    pub country: &'static str,
    pub country_code: &'static str,
    pub latitude: f64,
    pub longitude: f64,
    pub time_zone: &'static str,
    /// Rough daily highs in January and July, in °C.
    pub highs: (i8, i8),
    /// Never empty; the main one is first.
    pub airports: &'static [Airport],
}

impl City {
    /// The city with this city or airport code.
    pub(crate) fn with_code(code: &str) -> Option<&'static Self> {
        CITIES.iter().find(|city| city.code == code || city.airports.iter().any(|airport| airport.0 == code))
    }

    pub(crate) fn zone(&self) -> TimeZone {
        TimeZone::get(self.time_zone).unwrap_or(TimeZone::UTC)
    }

    /// The great-circle distance to a point.
    pub(crate) fn km_to(&self, latitude: f64, longitude: f64) -> f64 {
        let (from, to) = (self.latitude.to_radians(), latitude.to_radians());
        let cosine = from.sin() * to.sin() + from.cos() * to.cos() * (self.longitude - longitude).to_radians().cos();
        6371.0 * cosine.clamp(-1.0, 1.0).acos()
    }
}

/// The simulators' date: the real one in UTC, unless a test fixes it.
#[derive(Clone, Copy)]
pub(crate) struct Calendar(pub Option<Date>);

impl Calendar {
    pub(crate) fn today(self) -> Date {
        self.0.unwrap_or_else(|| TimeZone::UTC.to_datetime(Timestamp::now()).date())
    }
}

/// A number below `sides` that depends only on `seed`, so the same question always has the same answer.
pub(crate) fn roll(seed: impl Hash, sides: u32) -> u32 {
    let mut hasher = DefaultHasher::new();
    seed.hash(&mut hasher);
    (hasher.finish() % u64::from(sides)) as u32
}

const fn city(
    name: &'static str,
    code: &'static str,
    (country, country_code): (&'static str, &'static str),
    (latitude, longitude): (f64, f64),
    time_zone: &'static str,
    highs: (i8, i8),
    airports: &'static [Airport],
) -> City {
    City { name, code, country, country_code, latitude, longitude, time_zone, highs, airports }
}

/// Of two cities with one name, the better known comes first.
#[rustfmt::skip]
pub(crate) static CITIES: &[City] = &[
    city("Amsterdam", "AMS", ("Netherlands", "NL"), (52.37, 4.90), "Europe/Amsterdam", (6, 22),
        &[("AMS", "Schiphol")]),
    city("Athens", "ATH", ("Greece", "GR"), (37.98, 23.73), "Europe/Athens", (13, 33),
        &[("ATH", "Eleftherios Venizelos")]),
    city("Bangkok", "BKK", ("Thailand", "TH"), (13.75, 100.50), "Asia/Bangkok", (32, 33),
        &[("BKK", "Suvarnabhumi")]),
    city("Barcelona", "BCN", ("Spain", "ES"), (41.39, 2.17), "Europe/Madrid", (14, 29),
        &[("BCN", "El Prat")]),
    city("Berlin", "BER", ("Germany", "DE"), (52.52, 13.40), "Europe/Berlin", (3, 25),
        &[("BER", "Brandenburg")]),
    city("Bratislava", "BTS", ("Slovakia", "SK"), (48.15, 17.11), "Europe/Bratislava", (3, 28),
        &[("BTS", "Ivanka")]),
    city("Buenos Aires", "BUE", ("Argentina", "AR"), (-34.60, -58.38), "America/Argentina/Buenos_Aires", (30, 15),
        &[("EZE", "Ezeiza")]),
    city("Cairo", "CAI", ("Egypt", "EG"), (30.04, 31.24), "Africa/Cairo", (19, 35),
        &[("CAI", "Cairo International")]),
    city("Cape Town", "CPT", ("South Africa", "ZA"), (-33.92, 18.42), "Africa/Johannesburg", (27, 18),
        &[("CPT", "Cape Town International")]),
    city("Chicago", "CHI", ("United States", "US"), (41.88, -87.63), "America/Chicago", (0, 29),
        &[("ORD", "O'Hare")]),
    city("Copenhagen", "CPH", ("Denmark", "DK"), (55.68, 12.57), "Europe/Copenhagen", (4, 22),
        &[("CPH", "Kastrup")]),
    city("Delhi", "DEL", ("India", "IN"), (28.61, 77.21), "Asia/Kolkata", (21, 36),
        &[("DEL", "Indira Gandhi")]),
    city("Dubai", "DXB", ("United Arab Emirates", "AE"), (25.20, 55.27), "Asia/Dubai", (24, 41),
        &[("DXB", "Dubai International")]),
    city("Dublin", "DUB", ("Ireland", "IE"), (53.35, -6.26), "Europe/Dublin", (8, 20),
        &[("DUB", "Dublin Airport")]),
    city("Edinburgh", "EDI", ("United Kingdom", "GB"), (55.95, -3.19), "Europe/London", (7, 19),
        &[("EDI", "Edinburgh Airport")]),
    city("Frankfurt", "FRA", ("Germany", "DE"), (50.11, 8.68), "Europe/Berlin", (4, 26),
        &[("FRA", "Frankfurt Airport")]),
    city("Hong Kong", "HKG", ("Hong Kong", "HK"), (22.32, 114.17), "Asia/Hong_Kong", (19, 32),
        &[("HKG", "Chek Lap Kok")]),
    city("Istanbul", "IST", ("Türkiye", "TR"), (41.01, 28.98), "Europe/Istanbul", (9, 29),
        &[("IST", "Istanbul Airport")]),
    city("Lisbon", "LIS", ("Portugal", "PT"), (38.72, -9.14), "Europe/Lisbon", (15, 28),
        &[("LIS", "Humberto Delgado")]),
    city("London", "LON", ("United Kingdom", "GB"), (51.51, -0.13), "Europe/London", (8, 24),
        &[("LHR", "Heathrow"), ("LGW", "Gatwick"), ("STN", "Stansted"), ("LTN", "Luton")]),
    city("London", "YXU", ("Canada", "CA"), (42.98, -81.25), "America/Toronto", (-2, 27),
        &[("YXU", "London International")]),
    city("Los Angeles", "LAX", ("United States", "US"), (34.05, -118.24), "America/Los_Angeles", (20, 28),
        &[("LAX", "Los Angeles International")]),
    city("Madrid", "MAD", ("Spain", "ES"), (40.42, -3.70), "Europe/Madrid", (10, 33),
        &[("MAD", "Barajas")]),
    city("Mauritius", "MRU", ("Mauritius", "MU"), (-20.16, 57.50), "Indian/Mauritius", (30, 25),
        &[("MRU", "Plaisance")]),
    city("Mexico City", "MEX", ("Mexico", "MX"), (19.43, -99.13), "America/Mexico_City", (22, 24),
        &[("MEX", "Benito Juárez")]),
    city("Miami", "MIA", ("United States", "US"), (25.76, -80.19), "America/New_York", (24, 33),
        &[("MIA", "Miami International")]),
    city("Milan", "MIL", ("Italy", "IT"), (45.46, 9.19), "Europe/Rome", (7, 30),
        &[("MXP", "Malpensa"), ("LIN", "Linate")]),
    city("Moscow", "MOW", ("Russia", "RU"), (55.76, 37.62), "Europe/Moscow", (-4, 24),
        &[("SVO", "Sheremetyevo"), ("DME", "Domodedovo")]),
    city("Munich", "MUC", ("Germany", "DE"), (48.14, 11.58), "Europe/Berlin", (3, 24),
        &[("MUC", "Munich Airport")]),
    city("New York", "NYC", ("United States", "US"), (40.71, -74.01), "America/New_York", (4, 29),
        &[("JFK", "John F. Kennedy"), ("EWR", "Newark")]),
    city("Osaka", "OSA", ("Japan", "JP"), (34.69, 135.50), "Asia/Tokyo", (10, 32),
        &[("KIX", "Kansai")]),
    city("Paris", "PAR", ("France", "FR"), (48.86, 2.35), "Europe/Paris", (7, 26),
        &[("CDG", "Charles de Gaulle"), ("ORY", "Orly")]),
    city("Porto", "OPO", ("Portugal", "PT"), (41.15, -8.61), "Europe/Lisbon", (14, 25),
        &[("OPO", "Francisco Sá Carneiro")]),
    city("Prague", "PRG", ("Czechia", "CZ"), (50.08, 14.44), "Europe/Prague", (2, 25),
        &[("PRG", "Václav Havel")]),
    city("Praia", "RAI", ("Cabo Verde", "CV"), (14.93, -23.51), "Atlantic/Cape_Verde", (26, 28),
        &[("RAI", "Nelson Mandela")]),
    city("Providence", "PVD", ("United States", "US"), (41.82, -71.41), "America/New_York", (3, 28),
        &[("PVD", "T. F. Green")]),
    city("Reykjavik", "REK", ("Iceland", "IS"), (64.15, -21.94), "Atlantic/Reykjavik", (3, 14),
        &[("KEF", "Keflavík")]),
    city("Rio de Janeiro", "RIO", ("Brazil", "BR"), (-22.91, -43.17), "America/Sao_Paulo", (31, 25),
        &[("GIG", "Galeão")]),
    city("Rome", "ROM", ("Italy", "IT"), (41.90, 12.50), "Europe/Rome", (12, 31),
        &[("FCO", "Fiumicino")]),
    city("San Francisco", "SFO", ("United States", "US"), (37.77, -122.42), "America/Los_Angeles", (14, 20),
        &[("SFO", "San Francisco International")]),
    city("Seoul", "SEL", ("South Korea", "KR"), (37.57, 126.98), "Asia/Seoul", (2, 29),
        &[("ICN", "Incheon")]),
    city("Singapore", "SIN", ("Singapore", "SG"), (1.35, 103.82), "Asia/Singapore", (30, 31),
        &[("SIN", "Changi")]),
    city("Stockholm", "STO", ("Sweden", "SE"), (59.33, 18.07), "Europe/Stockholm", (1, 23),
        &[("ARN", "Arlanda")]),
    city("Sydney", "SYD", ("Australia", "AU"), (-33.87, 151.21), "Australia/Sydney", (27, 18),
        &[("SYD", "Kingsford Smith")]),
    city("Tokyo", "TYO", ("Japan", "JP"), (35.68, 139.69), "Asia/Tokyo", (10, 30),
        &[("HND", "Haneda"), ("NRT", "Narita")]),
    city("Toronto", "YTO", ("Canada", "CA"), (43.65, -79.38), "America/Toronto", (-1, 27),
        &[("YYZ", "Pearson")]),
    city("Vienna", "VIE", ("Austria", "AT"), (48.21, 16.37), "Europe/Vienna", (4, 27),
        &[("VIE", "Schwechat")]),
    city("Zurich", "ZRH", ("Switzerland", "CH"), (47.38, 8.54), "Europe/Zurich", (3, 25),
        &[("ZRH", "Kloten")]),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_city_has_a_real_zone_and_codes_of_its_own() {
        for city in CITIES {
            assert_eq!(city.zone().iana_name(), Some(city.time_zone));
            for code in [city.code].into_iter().chain(city.airports.iter().map(|airport| airport.0)) {
                assert!(std::ptr::eq(City::with_code(code).unwrap(), city), "{code}");
            }
        }
    }
}
