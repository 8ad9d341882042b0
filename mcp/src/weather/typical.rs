//! Stands in for a forecast where none exists, by averaging the same dates in past years.

use futures::future::join_all;
use jiff::ToSpan;
use jiff::civil::Date;
use serde::Serialize;

use crate::geo::Point;
use crate::kit::ToolError;
use crate::open_meteo::{OpenMeteo, Reading};

const YEARS: usize = 5;
/// Days added on each side, so that a short stay does not rest on a handful of readings.
const MARGIN_DAYS: i32 = 3;
/// The archive runs about five days behind.
const ARCHIVE_LAG_DAYS: i32 = 7;
/// The usual threshold in climate tables.
const WET_DAY_MM: f64 = 1.0;

#[derive(Serialize)]
pub(crate) struct Typical {
    pub start_date: Date,
    pub end_date: Date,
    pub high_c: f64,
    pub low_c: f64,
    pub wet_days_percent: Option<u8>,
    /// The years that were averaged.
    pub years: Vec<i16>,
}

pub(super) async fn look_up(
    source: &OpenMeteo,
    point: Point,
    (start, end): (Date, Date),
    today: Date,
) -> Result<Typical, ToolError> {
    let fetch = async |(year, first, last)| (year, source.archive(point, first, last).await);
    let (mut years, mut readings, mut failure) = (Vec::new(), Vec::new(), None);
    // A year that fails is left out, and `years` shows it.
    for (year, found) in join_all(windows(start, end, today).into_iter().map(fetch)).await {
        match found {
            Ok(found) if found.is_empty() => {}
            Ok(found) => {
                years.insert(0, year);
                readings.extend(found);
            }
            Err(error) => failure = Some(error),
        }
    }
    let mean = |value: fn(&Reading) -> Option<f64>| {
        let values: Vec<_> = readings.iter().filter_map(value).collect();
        (!values.is_empty()).then(|| (values.iter().sum::<f64>() / values.len() as f64 * 10.0).round() / 10.0)
    };
    let (Some(high_c), Some(low_c)) = (mean(|day| Some(day.high_c)), mean(|day| day.low_c)) else {
        return Err(failure.unwrap_or_else(|| ToolError::new("Open-Meteo has no past weather for this place.")));
    };
    let wet = mean(|day| day.precipitation_mm.map(|mm| if mm >= WET_DAY_MM { 100.0 } else { 0.0 }));
    let wet_days_percent = wet.map(|percent| percent.round() as u8);
    Ok(Typical { start_date: start, end_date: end, high_c, low_c, wet_days_percent, years })
}

/// The year, first day and last day of the newest windows that the archive holds whole, newest first.
pub(super) fn windows(start: Date, end: Date, today: Date) -> Vec<(i16, Date, Date)> {
    let earlier = |back: i16| {
        let (start, end) = (start - back.years(), end - back.years());
        (start.year(), start - MARGIN_DAYS.days(), end + MARGIN_DAYS.days())
    };
    (1..).map(earlier).filter(|(.., last)| *last <= today - ARCHIVE_LAG_DAYS.days()).take(YEARS).collect()
}
