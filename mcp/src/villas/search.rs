//! Finding villas, and seeing when they are free.

use jiff::ToSpan;
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::calendar::Nights;
use super::errand::{Answer, Errand};
use super::market::Visit;
use super::villa::Villa;
use crate::kit::schema::{Id, IsoDate, Line};
use crate::kit::{Limit, ToolError};

const DAYS_SHOWN: i32 = 180;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchVillas {
    /// Each word must be in the villa's name, place or description, so give few. Example: "samui pool".
    #[schemars(with = "Option<Line>")]
    words: Option<String>,
    /// Example: "2027-05-10".
    #[schemars(with = "Option<IsoDate>")]
    check_in: Option<Date>,
    /// Example: "2027-05-17".
    #[schemars(with = "Option<IsoDate>")]
    check_out: Option<Date>,
    /// Example: 4.
    #[schemars(range(min = 1, max = 100))]
    guests: Option<u8>,
    /// Only the villas that the user owns or manages. Example: true.
    #[serde(default)]
    mine: bool,
    /// `next_after` from the page before. Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Option<Id>")]
    after: Option<String>,
    #[serde(default)]
    limit: Limit<10, 30>,
}

impl Errand for SearchVillas {
    const NAME: &str = "search_villas";
    const TITLE: &str = "Search villas";
    const DESCRIPTION: &str = "Finds villas. With dates, finds only those that are free and take a stay of that \
        length. Returns them in no order of price, each with its `total` for the dates, and `next_after` if there are more.";
    const IS_CHANGE: bool = false;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let stay = stay(self.check_in, self.check_out, visit.today)?;
        let sql = visit.sql("SELECT * FROM villas WHERE tenant_id = ? AND");
        let mut sql = if self.mine { sql.append(visit.hosts("id")) } else { sql.push("is_listed = 1") };
        let words = self.words.unwrap_or_default().to_lowercase();
        for word in words.split(|it: char| it.is_whitespace() || it.is_ascii_punctuation()).filter(|it| !it.is_empty())
        {
            sql = sql.push("AND words LIKE ?").bind(format!("%{word}%"));
        }
        if let Some(stay) = stay {
            sql = sql
                .push("AND min_nights <= ? AND NOT EXISTS (SELECT 1 FROM villa_nights AS taken")
                .bind(stay.count() as i64);
            sql = sql.push("WHERE taken.tenant_id = villas.tenant_id AND villa_id = id AND night >= ? AND night < ?)");
            sql = sql.bind(stay.start.to_string()).bind(stay.end.to_string());
        }
        sql = sql.push_some("AND max_guests >= ?", self.guests.map(i64::from)).push_some("AND id > ?", self.after);
        let rows = visit.run(sql.push("ORDER BY id LIMIT ?").bind(self.limit.0 as i64 + 1)).await?;
        let mut villas = Vec::new();
        for row in rows.iter().take(self.limit.0) {
            let villa = Villa::read(row)?;
            let mut shown = villa.shown_to(&visit.user);
            if let Some(stay) = stay {
                shown["total"] = json!(visit.prices(&villa, stay).await?.total().map(|total| villa.money(total)));
            }
            villas.push(shown);
        }
        let next_after = villas.last().filter(|_| rows.len() > villas.len()).map(|last| &last["villa_id"]);
        Ok(json!({"villas": villas, "next_after": next_after}))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct GetVilla {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Id")]
    villa_id: String,
    /// Example: "2027-05-10".
    #[schemars(with = "Option<IsoDate>")]
    check_in: Option<Date>,
    /// Example: "2027-05-17".
    #[schemars(with = "Option<IsoDate>")]
    check_out: Option<Date>,
}

impl Errand for GetVilla {
    const NAME: &str = "get_villa";
    const TITLE: &str = "See a villa's availability";
    const DESCRIPTION: &str = "Returns a villa and its `calendar`: which nights are free, and at what price, for the \
        dates or else the next 180 days. With dates that are all free, `total` is the price of the stay.";
    const IS_CHANGE: bool = false;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let stay = stay(self.check_in, self.check_out, visit.today)?;
        let villa = visit.visible_villa(&self.villa_id).await?;
        let soon = Nights { start: visit.today, end: visit.today + DAYS_SHOWN.days() };
        let calendar = visit.prices(&villa, stay.unwrap_or(soon)).await?;
        let mut shown = villa.shown_to(&visit.user);
        shown["calendar"] = calendar.stretches().into();
        shown["total"] = json!(stay.and(calendar.total()).map(|total| villa.money(total)));
        Ok(shown)
    }
}

fn stay(check_in: Option<Date>, check_out: Option<Date>, today: Date) -> Result<Option<Nights>, ToolError> {
    ToolError::unless(check_in.is_some() == check_out.is_some(), "Give both `check_in` and `check_out`, or neither.")?;
    check_in.zip(check_out).map(|(start, end)| Nights::ahead(start, end, today)).transpose()
}
