//! Owners list villas, and change them.

use caravan_chassis::db::Sql;
use caravan_chassis::prefix;
use schemars::JsonSchema;
use serde::Deserialize;

use super::errand::{Answer, Errand};
use super::market::{Visit, one_line, short_id};
use super::villa::Villa;
use crate::kit::ToolError;
use crate::kit::schema::{Id, Line, Paragraph};
use crate::money::Money;

const LABEL_BYTES_MAX: usize = 40;
const VILLAS_PER_OWNER_MAX: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SaveVilla {
    /// Leave out to list a new villa. Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Option<Id>")]
    villa_id: Option<String>,
    /// Example: "Villa Lotus".
    #[schemars(with = "Option<Line>")]
    name: Option<String>,
    /// The area and the country. Everybody sees it, so give no street. Example: "Bophut, Koh Samui, Thailand".
    #[schemars(with = "Option<Line>")]
    place: Option<String>,
    /// Example: "Three bedrooms, a private pool, five minutes from the beach."
    #[schemars(with = "Option<Paragraph>")]
    description: Option<String>,
    /// Example: 6.
    #[schemars(range(min = 1, max = 100))]
    max_guests: Option<u8>,
    /// The shortest stay; 1 if never set. Example: 3.
    #[schemars(range(min = 1, max = 90))]
    min_nights: Option<u8>,
    /// The usual price of a night. Its currency cannot be changed later. Example: {"amount": "250", "currency": "EUR"}.
    nightly_price: Option<Money>,
    /// The manager's share of each stay confirmed from now on. Example: 15.
    #[schemars(range(max = 100))]
    manager_fee_percent: Option<u8>,
    /// False takes it off the market; its bookings stand. Example: true.
    is_listed: Option<bool>,
}

impl Errand for SaveVilla {
    const NAME: &str = "save_villa";
    const TITLE: &str = "List or change a villa";
    const DESCRIPTION: &str = "Lists a villa with the user as its owner, which needs name, place, max_guests and \
        nightly_price. With villa_id, changes only the given fields, for its owner alone. Returns the villa.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let mut villa = match &self.villa_id {
            Some(id) => visit.owned_villa(id).await?,
            None => self.new_villa(visit).await?,
        };
        if let Some(price) = self.nightly_price {
            villa.check_price(&price)?;
            villa.nightly_price = price.amount;
        }
        villa.name = self.name.as_deref().map_or(villa.name, one_line);
        villa.place = self.place.as_deref().map_or(villa.place, one_line);
        villa.description = self.description.unwrap_or(villa.description);
        villa.max_guests = self.max_guests.map_or(villa.max_guests, i64::from);
        villa.min_nights = self.min_nights.map_or(villa.min_nights, i64::from);
        villa.fee_percent = self.manager_fee_percent.map_or(villa.fee_percent, i64::from);
        villa.is_listed = self.is_listed.unwrap_or(villa.is_listed);
        visit.run(save(&visit.tenant, &villa)).await?;
        let Villa { name, max_guests, fee_percent, .. } = &villa;
        let (price, state) = (villa.money(villa.nightly_price), if villa.is_listed { "on" } else { "off" });
        let terms = format!("{price} a night, up to {max_guests} guests, your fee {fee_percent}%, {state} the market");
        visit.tell(&villa.manager, &format!("The owner has changed {name}: {terms}."));
        Ok(villa.shown_to(&visit.user))
    }
}

impl SaveVilla {
    async fn new_villa(&self, visit: &mut Visit<'_>) -> Result<Villa, ToolError> {
        ToolError::unless(visit.may_list(), "The operator has not made this user an owner. Do not retry.")?;
        let (Some(name), Some(_), Some(_), Some(price)) =
            (&self.name, &self.place, self.max_guests, &self.nightly_price)
        else {
            return Err(ToolError::new("A new villa needs `name`, `place`, `max_guests` and `nightly_price`."));
        };
        let own = visit.sql("SELECT id, name FROM villas WHERE tenant_id = ? AND owner = ?").bind(&visit.user);
        let own = visit.run(own).await?;
        for row in &own {
            let refusal = format!("The user has a villa of this name. To change it, give {}.", row.get::<&str>("id")?);
            ToolError::unless(row.get::<&str>("name")? != one_line(name), refusal)?;
        }
        ToolError::unless(
            own.len() < VILLAS_PER_OWNER_MAX,
            format!("An owner may list {VILLAS_PER_OWNER_MAX} villas."),
        )?;
        // An approval shows only the id, which should say which villa it is.
        let words = name.split(|letter: char| !letter.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
        let label = Vec::from_iter(words).join("_").to_lowercase();
        let label = if label.is_empty() { "villa" } else { prefix(&label, LABEL_BYTES_MAX) };
        let (id, owner, currency) = (short_id(label), visit.user.clone(), price.currency.clone());
        Ok(Villa { id, owner, currency, min_nights: 1, is_listed: true, ..Villa::default() })
    }
}

pub(super) fn save(tenant: &str, villa: &Villa) -> Sql {
    let Villa { name, place, description, .. } = villa;
    let sql = Sql::new(
        "INSERT INTO villas VALUES (?, ?, ?, NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL) \
         ON CONFLICT (tenant_id, id) DO UPDATE SET name = excluded.name, place = excluded.place, \
         description = excluded.description, words = excluded.words, max_guests = excluded.max_guests, \
         min_nights = excluded.min_nights, nightly_price = excluded.nightly_price, \
         fee_percent = excluded.fee_percent, is_listed = excluded.is_listed",
    );
    let sql = sql.bind(tenant).bind(&villa.id).bind(&villa.owner).bind(name).bind(place).bind(description);
    let sql = sql.bind(format!("{name} {place} {description}").to_lowercase()).bind(villa.max_guests);
    let sql = sql.bind(villa.min_nights).bind(villa.nightly_price.to_string()).bind(&villa.currency);
    sql.bind(villa.fee_percent).bind(villa.is_listed)
}
