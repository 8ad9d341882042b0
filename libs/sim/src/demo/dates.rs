//! Finds the dates in an English message.

use std::sync::LazyLock;

use jiff::ToSpan;
use jiff::civil::Date;
use regex::{Captures, Regex};

use super::pattern;

const MONTHS: [&str; 12] = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"];

/// One date or one range within a month: `2027-05-10`, `10-14 May`, `May 10th, 2027`, `10/5/2027`, `next week`.
static DATES: LazyLock<Regex> = LazyLock::new(|| {
    let month = "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?\
                 |oct(?:ober)?|nov(?:ember)?|dec(?:ember)?";
    let day = |name: &str| format!("(?<{name}>[0-9]{{1,2}})(?:st|nd|rd|th)?");
    let year = |name: &str| format!(r"(?:,?\s*(?<{name}>20[0-9]{{2}})\b)?");
    let until = r"\s*(?:-|to|and|until|till|through)\s*(?:the\s+)?";
    let forms = [
        "(?<iso_year>[0-9]{4})-(?<iso_month>[0-9]{2})-(?<iso_day>[0-9]{2})".to_owned(),
        format!(r"{}(?:{until}{})?\s*(?:of\s+)?(?<month>{month})\b{}", day("day"), day("end"), year("year")),
        format!(r"(?<us_month>{month})[.,]?\s*{}\b(?:{until}{}\b)?{}", day("us_day"), day("us_end"), year("us_year")),
        r"(?<left>[0-9]{1,2})[./](?<right>[0-9]{1,2})[./](?<short_year>20[0-9]{2})\b".to_owned(),
        r"(?<near>today|tomorrow|next week(?:end)?)\b".to_owned(),
    ];
    pattern(&format!(r"\b(?:{})", forms.join("|")))
});

/// A date as it was written, which may lack its year or not exist.
#[derive(Clone, Copy, Debug)]
pub(super) struct Mention {
    year: Option<i16>,
    month: i8,
    day: i8,
}

impl Mention {
    /// The date itself or, without a year, the first such date from `earliest` on.
    pub(super) fn on_or_after(self, earliest: Date) -> Option<Date> {
        let in_year = |year| Date::new(year, self.month, self.day).ok();
        match self.year {
            Some(year) => in_year(year),
            // Eight years hold a 29 February.
            None => (earliest.year()..=earliest.year() + 8).filter_map(in_year).find(|date| *date >= earliest),
        }
    }

    /// Resolves a range. A year written only at the end, as in `28 Dec - 3 Jan 2029`, dates the start too.
    pub(super) fn until(self, end: Self, today: Date) -> Option<(Date, Date)> {
        let crosses_new_year = (self.month, self.day) > (end.month, end.day);
        let year = self.year.or(end.year.map(|year| year - i16::from(crosses_new_year)));
        let start = Self { year, ..self }.on_or_after(today)?;
        Some((start, end.on_or_after(start)?))
    }
}

/// Takes the dates out of `text`, so that what is left can be read for places.
pub(super) fn take(text: &mut String, today: Date) -> Vec<Mention> {
    // `10/5/2027` is in May, unless a date such as `5/28/2027` shows that this writer puts the month first.
    let is_no_month =
        |found: Captures| found.name("right").is_some_and(|part| matches!(part.as_str().parse(), Ok(13_u8..)));
    let month_first = DATES.captures_iter(text).any(is_no_month);
    let mentions =
        DATES.captures_iter(text).filter_map(|found| mentions(&found, today, month_first)).flatten().collect();
    *text = DATES.replace_all(text, " , ").into_owned();
    mentions
}

fn mentions(found: &Captures, today: Date, month_first: bool) -> Option<Vec<Mention>> {
    let text = |names: &[&str]| names.iter().find_map(|name| found.name(name)).map(|part| part.as_str().to_lowercase());
    if let Some(word) = text(&["near"]) {
        let monday = 7 - today.weekday().to_monday_zero_offset();
        // On a Saturday or Sunday, the weekend that has begun is not the next one.
        let saturday = if monday > 2 { monday - 2 } else { monday + 5 };
        let days_ahead = match word.as_str() {
            "today" => vec![0],
            "tomorrow" => vec![1],
            "next week" => vec![monday, monday + 6],
            _ => vec![saturday, saturday + 1],
        };
        let mention = |date: Date| Mention { year: Some(date.year()), month: date.month(), day: date.day() };
        return days_ahead.into_iter().map(|days| today.checked_add(days.days()).ok().map(mention)).collect();
    }
    let (day_digits, month_digits) = if month_first { ("right", "left") } else { ("left", "right") };
    let month = match text(&["month", "us_month"]) {
        Some(name) => MONTHS.iter().position(|month| name.starts_with(month))? as i8 + 1,
        None => text(&["iso_month", month_digits])?.parse().ok()?,
    };
    let year = text(&["year", "us_year", "iso_year", "short_year"]).and_then(|year| year.parse().ok());
    let first = Mention { year, month, day: text(&["day", "us_day", "iso_day", day_digits])?.parse().ok()? };
    let Some(end) = text(&["end", "us_end"]) else { return Some(vec![first]) };
    let last = Mention { day: end.parse().ok()?, ..first };
    Some(match (first.day > last.day, found.name("month").is_some()) {
        (false, _) => vec![first, last],
        // `28-3 June` starts in May, and `May 28-3` ends in June.
        (true, true) => vec![Mention { year: None, month: (month + 10) % 12 + 1, ..first }, last],
        (true, false) => vec![first, Mention { year: None, month: month % 12 + 1, ..last }],
    })
}
