//! Invented villas for demos and evaluations, in the tenant `default`. The user `admin` owns one, and it has a request.

use caravan_chassis::db::{Db, DbError, Sql};
use jiff::ToSpan;
use jiff::civil::Date;

use super::bookings::{Booking, REQUESTED};
use super::calendar::Nights;
use super::villa::Villa;
use super::{documents, listings};

const TENANT: &str = "default";
/// The name, the owner, the place, the description, the guests, and the price in euros.
const VILLAS: [(&str, &str, &str, &str, i64, i64); 3] = [
    (
        "Lotus",
        "sample-owner",
        "Bophut, Koh Samui, Thailand",
        "Three bedrooms and a private pool, near the beach.",
        6,
        250,
    ),
    (
        "Monsoon",
        "sample-owner",
        "Lamai, Koh Samui, Thailand",
        "Five bedrooms on a hill, with a sea view and a cook.",
        10,
        620,
    ),
    ("Frangipani", "admin", "Srithanu, Koh Phangan, Thailand", "Two bedrooms in a garden.", 4, 140),
];
const RULES: &str = "Check-in is from 15:00, and check-out by 11:00. Dogs are welcome, but cats are not. \
    Smoking is allowed only outdoors. Quiet hours begin at 22:00.";
const ARRIVAL: &str = "The gate code is 4071. The Wi-Fi password is mango-season.";

/// Adds nothing to a database that has a villa.
pub(super) async fn add(db: &Db, today: Date) -> Result<(), DbError> {
    let mut tx = db.begin().await?;
    if tx.fetch_first(Sql::new("SELECT id FROM villas LIMIT 1")).await?.is_some() {
        return Ok(());
    }
    for (name, owner, place, description, max_guests, price) in VILLAS {
        let villa = Villa {
            id: format!("villa_{}", name.to_lowercase()),
            owner: owner.to_owned(),
            name: format!("Villa {name}"),
            place: place.to_owned(),
            description: format!("{description} This is sample data."),
            max_guests,
            min_nights: 2,
            nightly_price: price.into(),
            currency: "EUR".to_owned(),
            is_listed: true,
            ..Villa::default()
        };
        tx.execute(listings::save(TENANT, &villa)).await?;
        tx.execute(documents::add(TENANT, &villa.id, ["House rules", RULES], true)).await?;
        tx.execute(documents::add(TENANT, &villa.id, ["Arrival", ARRIVAL], false)).await?;
        if owner == "admin" {
            let request = Booking {
                id: "stay_sample".to_owned(),
                guest: "sample-guest".to_owned(),
                guest_name: "Grace Hill".to_owned(),
                guests: 2,
                nights: Nights { start: today + 30.days(), end: today + 37.days() },
                total: villa.money((price * 7).into()),
                status: REQUESTED.to_owned(),
                guest_note: None,
                reason: None,
                fee_percent: 0,
                villa_id: villa.id,
                villa_name: villa.name,
            };
            tx.execute(request.save(TENANT)).await?;
        }
    }
    tx.commit().await
}
