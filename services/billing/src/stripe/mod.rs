//! Exports usage to a Stripe meter. Entries become events in an outbox, and each event is sent until Stripe has it.

mod client;
pub mod outbox;

use caravan_chassis::db::{Db, DbError};
use caravan_chassis::error_chain;
use caravan_chassis::telemetry::metrics;
use caravan_project::{Environment, Settings};
use client::{Client, Delivery};
use prometheus_client::metrics::counter::Counter;
use std::sync::LazyLock;
use std::time::Duration;

const API_KEY: &str = "CARAVAN_STRIPE_API_KEY";
const BASE_URL: &str = "CARAVAN_STRIPE_BASE_URL";

static FAILURES: LazyLock<Counter> =
    LazyLock::new(|| metrics::counter("stripe_export_failures", "Tries that did not deliver a meter event to Stripe"));

#[derive(Debug, thiserror::Error)]
pub enum ExportError {
    #[error("caravan.toml has a [stripe] table, so {API_KEY} must be set")]
    NoKey,
    #[error("{BASE_URL} must be a URL, and {API_KEY} must fit in a header")]
    Client(#[from] reqwest::Error),
}

pub struct Exporter {
    db: Db,
    client: Client,
    unit_nanos: i64,
    interval: Duration,
}

/// Starts exporting, if the project has a meter, for as long as the process runs.
pub fn export_to_stripe(db: Db, settings: &Settings, environment: &Environment) -> Result<(), ExportError> {
    LazyLock::force(&FAILURES);
    if let Some(exporter) = Exporter::of(db, settings, environment)? {
        tokio::spawn(exporter.run());
    }
    Ok(())
}

impl Exporter {
    pub fn of(db: Db, settings: &Settings, environment: &Environment) -> Result<Option<Self>, ExportError> {
        let Some(meter) = &settings.stripe else { return Ok(None) };
        let base_url = environment.get(BASE_URL).unwrap_or("https://api.stripe.com");
        let client = Client::new(base_url, environment.get(API_KEY).ok_or(ExportError::NoKey)?, &meter.event_name)?;
        let interval = Duration::from_secs(meter.interval_seconds.get().into());
        Ok(Some(Self { db, client, unit_nanos: meter.unit_usd.nanos, interval }))
    }

    /// Safe to stop at any point, and to run on every replica.
    async fn run(self) {
        loop {
            if let Err(error) = self.export().await {
                tracing::warn!(error = error_chain(&error), "usage could not be exported");
            }
            tokio::time::sleep(self.interval).await;
        }
    }

    /// Sends one event at a time, as Stripe takes only one call at once for a customer.
    pub async fn export(&self) -> Result<(), DbError> {
        outbox::collect(&self.db, self.unit_nanos).await?;
        while let Some(claim) = outbox::claim(&self.db).await? {
            let delivery =
                if claim.is_past_repeating { Delivery::Unknown } else { self.client.send(&claim.event).await };
            outbox::record(&self.db, &claim, &delivery).await?;
            if delivery != Delivery::Sent {
                FAILURES.inc();
                tracing::warn!(
                    event = claim.event.id,
                    problem = delivery.problem(),
                    "Stripe did not get a meter event"
                );
            }
            if matches!(delivery, Delivery::NotTaken(_) | Delivery::InDoubt(_)) {
                break;
            }
        }
        Ok(())
    }
}
