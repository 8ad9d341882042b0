//! Reads a trip out of the user's messages. Each message changes only the details that it names.

use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::Date;
use regex::Regex;

use super::{dates, pattern};
use crate::world::{CITIES, City, Spot};

/// Airlines price children by age, so one is assumed when none is given.
const ASSUMED_CHILD_AGE: u8 = 8;
const NUMBERS: [&str; 10] = ["no", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"];
/// A sign, an amount and a currency's name.
pub(super) const MONEY: &str =
    r"([€$£]?)\s*([0-9]+(?:[\s,][0-9]{3})*)\s*(EUR|USD|GBP|RUB|JPY|dollar|pound|ro?uble|yen)?";
const COUNT: &str = "([0-9]{1,2}|an?|no|one|two|three|four|five|six|seven|eight|nine)";

/// A country that stands for a round of its towns.
#[derive(Debug, PartialEq)]
pub(super) struct Tour {
    pub country: &'static str,
    pub russian: &'static str,
    pub towns: &'static [&'static str],
}

pub(super) static TOURS: [Tour; 4] = [
    Tour { country: "Japan", russian: "Япония", towns: &["Tokyo", "Kyoto", "Osaka"] },
    Tour { country: "Italy", russian: "Италия", towns: &["Rome", "Florence", "Milan"] },
    Tour { country: "Portugal", russian: "Португалия", towns: &["Lisbon", "Porto"] },
    Tour { country: "Spain", russian: "Испания", towns: &["Madrid", "Barcelona"] },
];

static FAMILY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\bfamily of {COUNT}\b")));
static BUDGET: LazyLock<Regex> =
    LazyLock::new(|| pattern(&format!(r"\b(?:budget|under|within|up to)\D{{0,12}}?{MONEY}")));
static CHEAPER: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:cheaper|less expensive|save money)\b"));
static SHIFT: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\b{COUNT} (day|week)s? (later|earlier)\b")));
static DAY_TRIP: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\badd\b[^.,]*?\b({})\b", towns())));
static ADULTS: LazyLock<Regex> = LazyLock::new(|| {
    pattern(&format!(r"\b{COUNT}\s+(?:adults?|people|persons?|passengers?|travell?ers?|tickets?|seats?|pax|of us)\b"))
});
static COUPLE: LazyLock<Regex> = LazyLock::new(|| {
    let partner = "my (?:wife|husband|partner|(?:boy|girl)?friend)";
    pattern(&format!(r"\b(?:for a couple\s*(?:[,.?!]|$)|(?:me and|with) {partner}\b|{partner} and (?:I|me)\b)"))
});
static CHILDREN: LazyLock<Regex> = LazyLock::new(|| {
    let ages = r"(?:[\s,(]*(?:aged|ages?)\s+([0-9]{1,2}(?:\s*(?:,|and|&)\s*[0-9]{1,2}\b)*))?";
    pattern(&format!(r"\b{COUNT}\s+(?:child(?:ren)?|kids?)\b{ages}"))
});
static STAY: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\b{COUNT}[\s-]+(night|day|week)s?\b")));
static FOR_PARTY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bfor\s+([1-9]|one|two|three|four|five|six)\b"));
static ONE_WAY: LazyLock<Regex> = LazyLock::new(|| pattern(r"\bone[\s-]?way\b"));
static COMING_BACK: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:back|return(?:ing)?|until)\b"));
static CABIN: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"\b(?:(premium)(?: economy)?|(economy)|(business|first)[\s-]class|in (business))\b"));

/// A place and the word before it. Names outside the simulated world are known only by their capitals.
static PLACE: LazyLock<Regex> = LazyLock::new(|| {
    let known = towns();
    let capitalised = r"(?-i:\p{Lu}\p{L}{2,}(?: \p{Lu}\p{Ll}+)*)";
    pattern(&format!(r"\b(?:(?<before>from|to|in|about|visit)\s+)?(?:(?<known>{known})|(?<other>{capitalised}))\b"))
});
static LEAVING: LazyLock<Regex> = LazyLock::new(|| pattern(r"\b(?:leav(?:e|ing)|depart(?:ing)?|out of)(?:\s+from)?\b"));
static KNOWN: LazyLock<Regex> = LazyLock::new(|| pattern(&format!(r"\b(?:{})\b", towns())));
/// Words that are often capitalised where a place could stand.
static NOT_A_PLACE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^(?:flights?|fly(?:ing)?|go(?:ing)?|get|trip|travel(?:ling)?|tickets?|plan|find|search|show|book
        |(?:mon|tues|wednes|thurs|fri|satur|sun)day|return(?:ing)?|weather|what|how|and|but|now|also|actually|instead|please|hello|want|need|change
        |make|compare|cancel|refresh|thanks|switch|cheap(?:est)?|weekend|holiday|the|january|february|march|april|may|june|july|august|september|october
        |november|december)\b"
            .replace(char::is_whitespace, "")
            .as_str(),
    )
});

#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Trip {
    pub origin: Option<String>,
    pub destination: Option<String>,
    pub start: Option<Date>,
    pub end: Option<Date>,
    pub one_way: bool,
    pub adults: Option<u8>,
    pub children_ages: Vec<u8>,
    pub cabin: Option<&'static str>,
    /// Set if the destination is a country, whose first town is then `destination`.
    pub tour: Option<&'static Tour>,
    pub day_trips: Vec<Spot>,
    /// An amount and its currency.
    pub budget: Option<(String, &'static str)>,
    /// How often a cheaper plan was asked for.
    pub thrift: usize,
}

impl Trip {
    /// Applies one message, and tells whether anything in it was understood.
    pub(super) fn read(&mut self, message: &str, today: Date) -> bool {
        let mut text = message.replace(['–', '—', '−', '‑'], "-").replace("->", " to ").replace('→', " to ");
        // Each step removes what it has read, so that the 2 of "May 10 - 2 adults" is not taken for a day.
        let revised = self.read_revision(&mut text);
        let party = self.read_party(&mut text);
        let dates = self.read_dates(&mut text, today);
        let for_party = take(&FOR_PARTY, &mut text).map(|found| self.adults = Some(count(&found[0]))).is_some();
        let cabin = take(&CABIN, &mut text).map(|found| self.cabin = cabin_named(&found.concat())).is_some();
        self.read_places(&text) || revised || party || dates || for_party || cabin
    }

    fn read_revision(&mut self, text: &mut String) -> bool {
        let budget = take(&BUDGET, text).map(|found| self.budget = Some(money(&found)));
        let cheaper = take(&CHEAPER, text).map(|_| self.thrift += 1);
        let day_trip = take(&DAY_TRIP, text).map(|found| self.day_trips.extend(Spot::named(&found[0])));
        let shift = take(&SHIFT, text).map(|found| {
            let days = i32::from(count(&found[0])) * if found[1] == "week" { 7 } else { 1 };
            let days = if found[2] == "later" { days } else { -days };
            [&mut self.start, &mut self.end].into_iter().flatten().for_each(|it| *it = it.saturating_add(days.days()));
        });
        budget.or(cheaper).or(day_trip).or(shift).is_some()
    }

    fn read_party(&mut self, text: &mut String) -> bool {
        let family = take(&FAMILY, text).map(|found| {
            self.adults = Some(2);
            self.children_ages = vec![ASSUMED_CHILD_AGE; count(&found[0]).saturating_sub(2).into()];
        });
        let adults = take(&ADULTS, text).map(|found| self.adults = Some(count(&found[0])));
        let adults = adults.or_else(|| take(&COUPLE, text).map(|_| self.adults = Some(2)));
        let children = take(&CHILDREN, text).map(|found| {
            let ages = found[1].split(|c: char| !c.is_ascii_digit()).filter_map(|age| age.parse().ok());
            self.children_ages =
                ages.chain(std::iter::repeat(ASSUMED_CHILD_AGE)).take(count(&found[0]).into()).collect();
        });
        adults.or(children).or(family).is_some()
    }

    fn read_dates(&mut self, text: &mut String, today: Date) -> bool {
        let stay = take(&STAY, text);
        let one_way = take(&ONE_WAY, text).is_some();
        let mentions = dates::take(text, today);
        match (&mentions[..], self.start) {
            ([], _) => {}
            ([end], Some(start)) if COMING_BACK.is_match(text) => self.end = end.on_or_after(start),
            ([start], _) => (self.start, self.end) = (start.on_or_after(today), None),
            ([start, end, ..], _) => (self.start, self.end) = start.until(*end, today).unzip(),
        }
        if let Some(stay) = stay.as_ref().filter(|_| mentions.len() < 2) {
            let days = i32::from(count(&stay[0])) * if stay[1] == "week" { 7 } else { 1 };
            self.end = self.start.and_then(|start| start.checked_add(days.days()).ok());
        }
        let understood = one_way || stay.is_some() || !mentions.is_empty();
        if understood {
            self.one_way = one_way;
        }
        understood
    }

    fn read_places(&mut self, text: &str) -> bool {
        let text = LEAVING.replace_all(text, "from");
        // Known names are set apart first, or "Plan Lisbon" would read as one capitalised name.
        let text = KNOWN.replace_all(&text, "\t$0\t");
        let (mut origin, mut destination, mut unmarked) = (None, None, Vec::new());
        for found in PLACE.captures_iter(&text) {
            let Some(written) = found.name("known").or(found.name("other")) else { continue };
            let known = Spot::named(written.as_str());
            let name = known.map_or(written.as_str(), |city| city.name);
            let is_known = known.is_some() || City::with_code(name).is_some();
            let before = found.name("before").map(|word| word.as_str().to_lowercase());
            let after = text[written.end()..].split_whitespace().next().map(str::to_lowercase);
            match (before.as_deref(), after.as_deref()) {
                _ if !is_known && NOT_A_PLACE.is_match(name) => {}
                (Some("from"), _) => _ = origin.get_or_insert(name),
                (Some("to"), _) => _ = destination.get_or_insert(name),
                (_, Some("to")) => _ = origin.get_or_insert(name),
                // In "Lisbon, Portugal from London" the country is not a second place.
                _ if !is_known && CITIES.iter().any(|city| city.country == name) => {}
                (Some(_), _) | (_, Some("from")) => unmarked.push(name),
                _ if is_known => unmarked.push(name),
                _ => {}
            }
        }
        match (origin, destination, &unmarked[..]) {
            (None, None, [from, to, ..]) => (origin, destination) = (Some(*from), Some(*to)),
            (_, None, [to, ..]) => destination = Some(*to),
            (None, Some(to), [from, ..]) if *from != to => origin = Some(*from),
            _ => {}
        }
        let is_named = |tour: &&Tour| text.to_lowercase().contains(&tour.country.to_lowercase());
        let tour = TOURS.iter().find(is_named).filter(|tour| {
            // In "Lisbon, Portugal" the country only says which Lisbon.
            [origin, destination].iter().flatten().all(|town| !tour.towns.contains(town))
        });
        destination = tour.map(|tour| tour.towns[0]).or(destination);
        if destination.is_some_and(|name| tour.is_some() || self.destination.as_deref() != Some(name)) {
            (self.tour, self.day_trips) = (tour, Vec::new());
        }
        self.origin = origin.map(str::to_owned).or(self.origin.take());
        self.destination = destination.map(str::to_owned).or(self.destination.take());
        origin.or(destination).is_some()
    }
}

fn towns() -> String {
    Spot::all().filter(|spot| spot.is_town).map(|spot| spot.name).collect::<Vec<_>>().join("|")
}

/// Reads the groups of [`MONEY`]. With no currency it is euros.
pub(super) fn money(found: &[String]) -> (String, &'static str) {
    (found[1].replace(|it: char| !it.is_ascii_digit(), ""), currency(&format!("{}{}", found[0], found[2])))
}

pub(super) fn currency(written: &str) -> &'static str {
    match written {
        "$" | "usd" | "dollar" => "USD",
        "£" | "gbp" | "pound" => "GBP",
        "rub" | "ruble" | "rouble" => "RUB",
        "jpy" | "yen" => "JPY",
        _ => "EUR",
    }
}

/// Removes the first match from `text` and gives its groups in lower case; an absent group is empty.
pub(super) fn take(pattern: &Regex, text: &mut String) -> Option<Vec<String>> {
    let found = pattern.captures(text)?;
    let groups = found.iter().skip(1).map(|group| group.map_or("", |group| group.as_str()).to_lowercase()).collect();
    text.replace_range(found.get(0)?.range(), " , ");
    Some(groups)
}

fn count(word: &str) -> u8 {
    let spelled = NUMBERS.iter().position(|number| *number == word);
    // What is neither digits nor a number word is "a" or "an".
    word.parse().ok().or(spelled.map(|number| number as u8)).unwrap_or(1)
}

fn cabin_named(word: &str) -> Option<&'static str> {
    ["economy", "premium_economy", "business", "first"].into_iter().find(|cabin| cabin.starts_with(word))
}
