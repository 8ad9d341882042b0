//! Rewrites an export's dates in ISO 8601, so that they sort and no model has to guess what 03/04 means.

use std::str::FromStr;
use std::sync::LazyLock;

use jiff::civil::{Date, DateTime, Time, date};
use jiff::{SignedDuration, Timestamp};
use regex::{Captures, Regex};

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// Three parts of a date, then perhaps a time and a zone.
static WRITTEN: LazyLock<Regex> = LazyLock::new(|| {
    let (part, gap) = (r"([0-9]{1,4}|[a-z]{3,9})", r"[-./,\s]{1,2}");
    let time = r"(?<hour>[0-9]{1,2}):(?<minute>[0-9]{2})(?::(?<second>[0-9]{2})(?:\.[0-9]+)?)?\s?(?<half>[ap]m)?";
    let zone = r"(?<zone>z|utc|gmt|[-+][0-9]{2}:?[0-9]{2})";
    Regex::new(&format!(r"(?i)^{part}(?<gap>{gap}){part}{gap}{part}(?:(?:t|,?\s+){time}\s?{zone}?)?$"))
        .expect("the pattern is valid")
});

/// Which comes first in a date such as 03/04/2027.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    DayFirst,
    MonthFirst,
}

impl FromStr for Order {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        match text.to_lowercase().as_str() {
            "dmy" => Ok(Self::DayFirst),
            "mdy" => Ok(Self::MonthFirst),
            _ => Err(()),
        }
    }
}

impl Order {
    /// The one order in which all of a file's dates can be read, if only one can.
    pub(super) fn shown_by<'a>(dates: impl Iterator<Item = &'a str>) -> Option<Self> {
        let mut proofs = dates.filter_map(|text| match readings(text) {
            [Some(_), None] => Some(Self::DayFirst),
            [None, Some(_)] => Some(Self::MonthFirst),
            _ => None,
        });
        proofs.next().filter(|first| proofs.all(|other| other == *first))
    }
}

/// What is no date that we know stays as it was written. It is an error only if it could be either of two.
pub(super) fn in_iso(text: &str, order: Option<Order>) -> Result<String, String> {
    match (readings(text), order) {
        ([Some(one), Some(other)], None) if one != other => {
            Err(format!("`{text}` could have the day or the month first. Set TICKETS_DATE_ORDER to dmy or mdy"))
        }
        ([_, Some(month_first)], Some(Order::MonthFirst)) => Ok(month_first),
        ([day_first, month_first], _) => Ok(day_first.or(month_first).unwrap_or_else(|| text.to_owned())),
    }
}

/// With the day first, and with the month first.
fn readings(text: &str) -> [Option<String>; 2] {
    match WRITTEN.captures(text) {
        Some(parts) => [Order::DayFirst, Order::MonthFirst].map(|order| with_time(day(&parts, order)?, &parts)),
        None => [counted(text), counted(text)],
    }
}

fn day(parts: &Captures, order: Order) -> Option<Date> {
    let [first, second, third] = [&parts[1], &parts[3], &parts[4]];
    let named =
        |part: &str| MONTHS.iter().position(|month| part.to_lowercase().starts_with(month)).map(|at| at as i8 + 1);
    let (year, month, day) = match order {
        _ if first.len() == 4 && named(first).is_none() => (first, second, third),
        _ if named(first).is_some() => (third, first, second),
        // Where dates are written with dots, the day comes first.
        Order::MonthFirst if named(second).is_none() && &parts["gap"] != "." => (third, first, second),
        _ => (third, second, first),
    };
    let year = year.parse::<i16>().ok()? + if year.len() == 2 { 2000 } else { 0 };
    Date::new(year, named(month).or(month.parse().ok())?, day.parse().ok()?).ok().filter(|_| year >= 1970)
}

/// A time with a zone is given in UTC.
fn with_time(day: Date, parts: &Captures) -> Option<String> {
    let number = |name| parts.name(name).and_then(|digits| digits.as_str().parse::<i8>().ok());
    let word = |name| parts.name(name).map(|word| word.as_str().to_lowercase());
    let Some(hour) = number("hour") else { return Some(day.to_string()) };
    let hour = word("half").map_or(hour, |half| hour % 12 + if half == "pm" { 12 } else { 0 });
    let time = day.to_datetime(Time::new(hour, number("minute")?, number("second").unwrap_or(0), 0).ok()?);
    match word("zone") {
        Some(zone) if zone.starts_with(['+', '-']) => {
            format!("{time}{zone}").parse().ok().map(|it: Timestamp| it.to_string())
        }
        Some(_) => Some(format!("{time}Z")),
        None => Some(time.to_string()),
    }
}

/// A spreadsheet's count of days, or Unix time in seconds or milliseconds.
fn counted(text: &str) -> Option<String> {
    let count: f64 = text.replace(',', ".").parse().ok()?;
    match count {
        30_000.0..80_000.0 => {
            let time =
                DateTime::from(date(1899, 12, 30)) + SignedDuration::from_secs((count * 86_400.0).round() as i64);
            Some(if count.fract() == 0.0 { time.date().to_string() } else { time.to_string() })
        }
        1e9..4e9 => Timestamp::from_second(count as i64).ok().map(|time| time.to_string()),
        1e12..4e12 => Timestamp::from_second((count / 1e3) as i64).ok().map(|time| time.to_string()),
        _ => None,
    }
}
