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
    pub russian: &'static str,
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

    /// The city whose zone, country and climate a point shares.
    pub(crate) fn nearest(latitude: f64, longitude: f64) -> &'static Self {
        let distance = |city: &Self| city.km_to(latitude, longitude);
        CITIES.iter().min_by(|a, b| distance(a).total_cmp(&distance(b))).unwrap_or(&CITIES[0])
    }

    pub(crate) fn zone(&self) -> TimeZone {
        TimeZone::get(self.time_zone).unwrap_or(TimeZone::UTC)
    }

    /// The great-circle distance to a point.
    pub(crate) fn km_to(&self, latitude: f64, longitude: f64) -> f64 {
        km((self.latitude, self.longitude), (latitude, longitude))
    }
}

fn km(from: (f64, f64), to: (f64, f64)) -> f64 {
    let (start, end) = (from.0.to_radians(), to.0.to_radians());
    let cosine = start.sin() * end.sin() + start.cos() * end.cos() * (from.1 - to.1).to_radians().cos();
    6371.0 * cosine.clamp(-1.0, 1.0).acos()
}

/// Anything that the geocoder knows: a city, a town with no airport, or a sight.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Spot {
    pub name: &'static str,
    pub russian: &'static str,
    pub latitude: f64,
    pub longitude: f64,
    pub is_town: bool,
}

impl Spot {
    /// Cities first.
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let cities = CITIES.iter().map(|city| (city.name, city.russian, city.latitude, city.longitude));
        let towns = cities.chain(TOWNS.iter().copied()).map(|spot| (spot, true));
        let spots = towns.chain(SIGHTS.iter().map(|spot| (*spot, false)));
        spots.map(|((name, russian, latitude, longitude), is_town)| Self {
            name,
            russian,
            latitude,
            longitude,
            is_town,
        })
    }

    pub(crate) fn named(english: &str) -> Option<Self> {
        Self::all().find(|spot| spot.name.eq_ignore_ascii_case(english))
    }

    pub(crate) fn sights(self) -> impl Iterator<Item = Self> {
        Self::all().filter(move |spot| !spot.is_town && spot.km_to(self) < 15.0)
    }

    pub(crate) fn km_to(self, other: Self) -> f64 {
        km((self.latitude, self.longitude), (other.latitude, other.longitude))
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
    (name, russian): (&'static str, &'static str),
    code: &'static str,
    (country, country_code): (&'static str, &'static str),
    (latitude, longitude): (f64, f64),
    time_zone: &'static str,
    highs: (i8, i8),
    airports: &'static [Airport],
) -> City {
    City { name, russian, code, country, country_code, latitude, longitude, time_zone, highs, airports }
}

/// Of two cities with one name, the better known comes first.
#[rustfmt::skip]
pub(crate) static CITIES: &[City] = &[
    city(("Amsterdam", "Амстердам"), "AMS", ("Netherlands", "NL"), (52.37, 4.90), "Europe/Amsterdam",
        (6, 22), &[("AMS", "Schiphol")]),
    city(("Athens", "Афины"), "ATH", ("Greece", "GR"), (37.98, 23.73), "Europe/Athens",
        (13, 33), &[("ATH", "Eleftherios Venizelos")]),
    city(("Bangkok", "Бангкок"), "BKK", ("Thailand", "TH"), (13.75, 100.50), "Asia/Bangkok",
        (32, 33), &[("BKK", "Suvarnabhumi")]),
    city(("Barcelona", "Барселона"), "BCN", ("Spain", "ES"), (41.39, 2.17), "Europe/Madrid",
        (14, 29), &[("BCN", "El Prat")]),
    city(("Berlin", "Берлин"), "BER", ("Germany", "DE"), (52.52, 13.40), "Europe/Berlin",
        (3, 25), &[("BER", "Brandenburg")]),
    city(("Bratislava", "Братислава"), "BTS", ("Slovakia", "SK"), (48.15, 17.11), "Europe/Bratislava",
        (3, 28), &[("BTS", "Ivanka")]),
    city(("Buenos Aires", "Буэнос-Айрес"), "BUE", ("Argentina", "AR"), (-34.60, -58.38),
        "America/Argentina/Buenos_Aires", (30, 15), &[("EZE", "Ezeiza")]),
    city(("Cairo", "Каир"), "CAI", ("Egypt", "EG"), (30.04, 31.24), "Africa/Cairo",
        (19, 35), &[("CAI", "Cairo International")]),
    city(("Cape Town", "Кейптаун"), "CPT", ("South Africa", "ZA"), (-33.92, 18.42), "Africa/Johannesburg",
        (27, 18), &[("CPT", "Cape Town International")]),
    city(("Chicago", "Чикаго"), "CHI", ("United States", "US"), (41.88, -87.63), "America/Chicago",
        (0, 29), &[("ORD", "O'Hare")]),
    city(("Copenhagen", "Копенгаген"), "CPH", ("Denmark", "DK"), (55.68, 12.57), "Europe/Copenhagen",
        (4, 22), &[("CPH", "Kastrup")]),
    city(("Delhi", "Дели"), "DEL", ("India", "IN"), (28.61, 77.21), "Asia/Kolkata",
        (21, 36), &[("DEL", "Indira Gandhi")]),
    city(("Dubai", "Дубай"), "DXB", ("United Arab Emirates", "AE"), (25.20, 55.27), "Asia/Dubai",
        (24, 41), &[("DXB", "Dubai International")]),
    city(("Dublin", "Дублин"), "DUB", ("Ireland", "IE"), (53.35, -6.26), "Europe/Dublin",
        (8, 20), &[("DUB", "Dublin Airport")]),
    city(("Edinburgh", "Эдинбург"), "EDI", ("United Kingdom", "GB"), (55.95, -3.19), "Europe/London",
        (7, 19), &[("EDI", "Edinburgh Airport")]),
    city(("Frankfurt", "Франкфурт"), "FRA", ("Germany", "DE"), (50.11, 8.68), "Europe/Berlin",
        (4, 26), &[("FRA", "Frankfurt Airport")]),
    city(("Hong Kong", "Гонконг"), "HKG", ("Hong Kong", "HK"), (22.32, 114.17), "Asia/Hong_Kong",
        (19, 32), &[("HKG", "Chek Lap Kok")]),
    city(("Istanbul", "Стамбул"), "IST", ("Türkiye", "TR"), (41.01, 28.98), "Europe/Istanbul",
        (9, 29), &[("IST", "Istanbul Airport")]),
    city(("Lisbon", "Лиссабон"), "LIS", ("Portugal", "PT"), (38.72, -9.14), "Europe/Lisbon",
        (15, 28), &[("LIS", "Humberto Delgado")]),
    city(("London", "Лондон"), "LON", ("United Kingdom", "GB"), (51.51, -0.13), "Europe/London",
        (8, 24), &[("LHR", "Heathrow"), ("LGW", "Gatwick"), ("STN", "Stansted"), ("LTN", "Luton")]),
    city(("London", "Лондон"), "YXU", ("Canada", "CA"), (42.98, -81.25), "America/Toronto",
        (-2, 27), &[("YXU", "London International")]),
    city(("Los Angeles", "Лос-Анджелес"), "LAX", ("United States", "US"), (34.05, -118.24), "America/Los_Angeles",
        (20, 28), &[("LAX", "Los Angeles International")]),
    city(("Madrid", "Мадрид"), "MAD", ("Spain", "ES"), (40.42, -3.70), "Europe/Madrid",
        (10, 33), &[("MAD", "Barajas")]),
    city(("Mauritius", "Маврикий"), "MRU", ("Mauritius", "MU"), (-20.16, 57.50), "Indian/Mauritius",
        (30, 25), &[("MRU", "Plaisance")]),
    city(("Mexico City", "Мехико"), "MEX", ("Mexico", "MX"), (19.43, -99.13), "America/Mexico_City",
        (22, 24), &[("MEX", "Benito Juárez")]),
    city(("Miami", "Майами"), "MIA", ("United States", "US"), (25.76, -80.19), "America/New_York",
        (24, 33), &[("MIA", "Miami International")]),
    city(("Milan", "Милан"), "MIL", ("Italy", "IT"), (45.46, 9.19), "Europe/Rome",
        (7, 30), &[("MXP", "Malpensa"), ("LIN", "Linate")]),
    city(("Moscow", "Москва"), "MOW", ("Russia", "RU"), (55.76, 37.62), "Europe/Moscow",
        (-4, 24), &[("SVO", "Sheremetyevo"), ("DME", "Domodedovo")]),
    city(("Munich", "Мюнхен"), "MUC", ("Germany", "DE"), (48.14, 11.58), "Europe/Berlin",
        (3, 24), &[("MUC", "Munich Airport")]),
    city(("New York", "Нью-Йорк"), "NYC", ("United States", "US"), (40.71, -74.01), "America/New_York",
        (4, 29), &[("JFK", "John F. Kennedy"), ("EWR", "Newark")]),
    city(("Osaka", "Осака"), "OSA", ("Japan", "JP"), (34.69, 135.50), "Asia/Tokyo",
        (10, 32), &[("KIX", "Kansai"), ("ITM", "Itami")]),
    city(("Paris", "Париж"), "PAR", ("France", "FR"), (48.86, 2.35), "Europe/Paris",
        (7, 26), &[("CDG", "Charles de Gaulle"), ("ORY", "Orly")]),
    city(("Porto", "Порту"), "OPO", ("Portugal", "PT"), (41.15, -8.61), "Europe/Lisbon",
        (14, 25), &[("OPO", "Francisco Sá Carneiro")]),
    city(("Prague", "Прага"), "PRG", ("Czechia", "CZ"), (50.08, 14.44), "Europe/Prague",
        (2, 25), &[("PRG", "Václav Havel")]),
    city(("Praia", "Прая"), "RAI", ("Cabo Verde", "CV"), (14.93, -23.51), "Atlantic/Cape_Verde",
        (26, 28), &[("RAI", "Nelson Mandela")]),
    city(("Providence", "Провиденс"), "PVD", ("United States", "US"), (41.82, -71.41), "America/New_York",
        (3, 28), &[("PVD", "T. F. Green")]),
    city(("Reykjavik", "Рейкьявик"), "REK", ("Iceland", "IS"), (64.15, -21.94), "Atlantic/Reykjavik",
        (3, 14), &[("KEF", "Keflavík")]),
    city(("Rio de Janeiro", "Рио-де-Жанейро"), "RIO", ("Brazil", "BR"), (-22.91, -43.17), "America/Sao_Paulo",
        (31, 25), &[("GIG", "Galeão")]),
    city(("Rome", "Рим"), "ROM", ("Italy", "IT"), (41.90, 12.50), "Europe/Rome",
        (12, 31), &[("FCO", "Fiumicino")]),
    city(("San Francisco", "Сан-Франциско"), "SFO", ("United States", "US"), (37.77, -122.42), "America/Los_Angeles",
        (14, 20), &[("SFO", "San Francisco International")]),
    city(("Seoul", "Сеул"), "SEL", ("South Korea", "KR"), (37.57, 126.98), "Asia/Seoul",
        (2, 29), &[("ICN", "Incheon")]),
    city(("Singapore", "Сингапур"), "SIN", ("Singapore", "SG"), (1.35, 103.82), "Asia/Singapore",
        (30, 31), &[("SIN", "Changi")]),
    city(("Stockholm", "Стокгольм"), "STO", ("Sweden", "SE"), (59.33, 18.07), "Europe/Stockholm",
        (1, 23), &[("ARN", "Arlanda")]),
    city(("Sydney", "Сидней"), "SYD", ("Australia", "AU"), (-33.87, 151.21), "Australia/Sydney",
        (27, 18), &[("SYD", "Kingsford Smith")]),
    city(("Tokyo", "Токио"), "TYO", ("Japan", "JP"), (35.68, 139.69), "Asia/Tokyo",
        (10, 30), &[("HND", "Haneda"), ("NRT", "Narita")]),
    city(("Toronto", "Торонто"), "YTO", ("Canada", "CA"), (43.65, -79.38), "America/Toronto",
        (-1, 27), &[("YYZ", "Pearson")]),
    city(("Vienna", "Вена"), "VIE", ("Austria", "AT"), (48.21, 16.37), "Europe/Vienna",
        (4, 27), &[("VIE", "Schwechat")]),
    city(("Zurich", "Цюрих"), "ZRH", ("Switzerland", "CH"), (47.38, 8.54), "Europe/Zurich",
        (3, 25), &[("ZRH", "Kloten")]),
];

/// A name in English and in Russian, a latitude and a longitude.
type Named = (&'static str, &'static str, f64, f64);

static TOWNS: &[Named] = &[
    ("Florence", "Флоренция", 43.77, 11.26),
    ("Kamakura", "Камакура", 35.32, 139.55),
    ("Kyoto", "Киото", 35.02, 135.75),
    ("Nara", "Нара", 34.69, 135.80),
    ("Sintra", "Синтра", 38.80, -9.38),
    ("Toledo", "Толедо", 39.86, -4.02),
    ("Versailles", "Версаль", 48.80, 2.13),
];

static SIGHTS: &[Named] = &[
    ("Alfama", "Алфама", 38.712, -9.130),
    ("Arashiyama", "Арасияма", 35.009, 135.667),
    ("Asakusa", "Асакуса", 35.715, 139.797),
    ("Belém", "Белен", 38.697, -9.206),
    ("Colosseum", "Колизей", 41.890, 12.492),
    ("Dotonbori", "Дотонбори", 34.669, 135.501),
    ("Fushimi Inari", "Фусими Инари", 34.967, 135.773),
    ("Gion", "Гион", 35.004, 135.775),
    ("Louvre", "Лувр", 48.861, 2.336),
    ("Montmartre", "Монмартр", 48.887, 2.343),
    ("Odaiba", "Одайба", 35.627, 139.775),
    ("Osaka Castle", "Замок Осаки", 34.687, 135.526),
    ("Prado", "Прадо", 40.414, -3.692),
    ("Ribeira", "Рибейра", 41.141, -8.613),
    ("Sagrada Família", "Саграда Фамилия", 41.404, 2.174),
    ("Shibuya", "Сибуя", 35.660, 139.700),
    ("Trastevere", "Трастевере", 41.889, 12.470),
    ("Ueno", "Уэно", 35.714, 139.774),
    ("Uffizi", "Уффици", 43.768, 11.255),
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
