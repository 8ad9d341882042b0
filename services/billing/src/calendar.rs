//! Days and months in UTC, and the numbers that the tables know them by.

use jiff::civil::Date;
use jiff::{Timestamp, tz::Offset};

pub fn date_of(unix_ms: i64) -> Date {
    Offset::UTC.to_datetime(Timestamp::from_millisecond(unix_ms).unwrap_or_default()).date()
}

/// Such as 20270104.
pub fn day_number(date: Date) -> i64 {
    month_number(date) + i64::from(date.day())
}

/// Such as 20270100.
pub fn month_number(date: Date) -> i64 {
    i64::from(date.year()) * 10_000 + i64::from(date.month()) * 100
}

pub fn spell_day(number: i64) -> String {
    format!("{:04}-{:02}-{:02}", number / 10_000, number / 100 % 100, number % 100)
}

pub fn days(first: Date, last: Date) -> impl Iterator<Item = Date> {
    std::iter::successors(Some(first), |day| day.tomorrow().ok()).take_while(move |day| *day <= last)
}

/// The fewest days and months that cover `first` to `last` exactly.
pub fn periods(first: Date, last: Date) -> Vec<i64> {
    let is_month_inside = |day: Date| first <= day.first_of_month() && day.last_of_month() <= last;
    let period = |day| if is_month_inside(day) { month_number(day) } else { day_number(day) };
    let mut periods: Vec<_> = days(first, last).map(period).collect();
    periods.dedup();
    periods
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::civil::date;

    #[test]
    fn whole_months_stand_for_their_days() {
        assert_eq!(periods(date(2027, 12, 30), date(2028, 3, 1)), [20271230, 20271231, 20280100, 20280200, 20280301]);
    }
}
