//! Revenue, and the plans' prices.

use jiff::ToSpan;
use serde_json::json;

use super::cases::cells;
use super::{Stop, Talk, table};
use crate::demo::history::items;
use crate::demo::{pattern, today};

/// For each pair of dates in the message, as the weekly review has. Else for the days up to yesterday.
pub(super) fn revenue(talk: &Talk) -> Result<String, Stop> {
    let dates = pattern("[0-9]{4}-[0-9]{2}-[0-9]{2}");
    let mut dates = Vec::from_iter(dates.find_iter(talk.said).map(|date| date.as_str().to_owned()));
    if dates.len() < 2 {
        let days = talk.mention(r"([0-9]{1,3}) (?:days|дн)").or(talk.mention("(month|месяц)").map(|_| "30"));
        let days = days.and_then(|days| days.parse().ok()).unwrap_or(7);
        dates = [days, 1].map(|ago: i32| (today(talk.request) - ago.days()).to_string()).into();
    }
    let heading = talk.pick(
        "Currency | Payments | Gross | Refunds | Fees | Net",
        "Валюта | Платежи | Выручка | Возвраты | Комиссии | Итого",
    );
    let reports = dates.chunks_exact(2).map(|days| {
        let report = talk.call("", "get_revenue_report", json!({"start_date": days[0], "end_date": days[1]}))?;
        let columns = ["currency", "payments", "gross", "refunds", "fees", "net"];
        let totals = table(heading, items(&report["totals"]).iter().map(|total| cells(total, columns)));
        let [start, end, note] = cells(&report, ["start_date", "end_date", "note"]);
        Ok(format!("**{start} – {end}** {note}\n\n{totals}"))
    });
    Ok(reports.collect::<Result<Vec<_>, _>>()?.join("\n\n"))
}

pub(super) fn plans(talk: &Talk) -> Result<String, Stop> {
    let found = talk.call("", "read_resource", json!({"uri": "product://plans"}))?;
    let heading = talk.pick("Plan | Price | Currency | Every", "Тариф | Цена | Валюта | Период");
    Ok(table(heading, items(&found["plans"]).iter().map(|plan| cells(plan, ["name", "price", "currency", "interval"]))))
}
