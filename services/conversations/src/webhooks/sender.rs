//! Empties the outbox. Each address has its own task, so that one that is down holds up no other.

use super::{Address, Webhooks};
use crate::eraser::persist;
use crate::store::{Delivery, Store};
use caravan_chassis::retry::backoff;
use caravan_chassis::telemetry::metrics::{Counter, Labelled};
use caravan_chassis::{error_chain, http_client, now_ms};
use futures::future::join_all;
use reqwest::header::CONTENT_TYPE;
use std::sync::{Arc, LazyLock};
use std::time::Duration;
use tonic::Status;

const POLL: Duration = Duration::from_millis(250);
const AT_ONCE: i64 = 64;
const TIMEOUT: Duration = Duration::from_secs(15);
/// An attempt whose replica has died is made again after this long.
const CLAIM_MS: i64 = 20_000;
const FIRST_DELAY: Duration = Duration::from_secs(2);
const MAX_DELAY: Duration = Duration::from_hours(1);
pub const GIVE_UP_MS: i64 = 72 * 3_600_000;

static ATTEMPTS: LazyLock<Labelled<Counter, 1>> =
    LazyLock::new(|| Labelled::new("webhook_attempts", "Attempts to deliver a webhook", ["outcome"], Counter::default));

struct Sender {
    store: Arc<Store>,
    webhooks: Webhooks,
    address: Address,
    client: reqwest::Client,
}

pub fn start(store: &Arc<Store>, webhooks: &Webhooks) {
    for address in webhooks.addresses.iter().cloned() {
        let client = http_client::builder().timeout(TIMEOUT).build().expect("the client's settings are valid");
        let sender = Sender { store: store.clone(), webhooks: webhooks.clone(), address, client };
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(persist("send webhooks", || sender.send_due()).await).await;
            }
        });
    }
}

impl Sender {
    /// Returns how long to rest.
    async fn send_due(&self) -> Result<Duration, Status> {
        let due = self.store.claim_webhooks(&self.address.hash, AT_ONCE, CLAIM_MS).await?;
        if due.is_empty() {
            return Ok(POLL);
        }
        let tried = join_all(due.into_iter().map(|delivery| self.attempt(delivery))).await;
        self.store.settle_webhooks(&self.address.hash, &tried).await?;
        Ok(Duration::ZERO)
    }

    async fn attempt(&self, delivery: Delivery) -> (Delivery, Option<i64>) {
        let Err(error) = self.post(&delivery).await else {
            ATTEMPTS.with(["delivered"]).inc();
            return (delivery, None);
        };
        let (id, host) = (&delivery.id, self.address.url.host_str());
        if now_ms() - delivery.created_at_ms > GIVE_UP_MS {
            ATTEMPTS.with(["abandoned"]).inc();
            tracing::error!(id, host, error, "a webhook was given up");
            return (delivery, None);
        }
        ATTEMPTS.with(["failed"]).inc();
        tracing::warn!(id, host, error, attempts = delivery.attempts, "a webhook will be tried again");
        let delay = backoff(FIRST_DELAY, MAX_DELAY, delivery.attempts as u32 - 1);
        (delivery, Some(delay.as_millis() as i64))
    }

    async fn post(&self, Delivery { id, body, .. }: &Delivery) -> Result<(), String> {
        let (seconds, body) = (now_ms() / 1000, body.to_string());
        let request = (self.client.post(self.address.url.clone()))
            .header(CONTENT_TYPE, "application/json")
            .header("webhook-id", id)
            .header("webhook-timestamp", seconds)
            .header("webhook-signature", self.webhooks.signatures(id, seconds, &body));
        let status = request.body(body).send().await.map_err(|error| error_chain(&error.without_url()))?.status();
        if status.is_success() { Ok(()) } else { Err(format!("the answer was {status}")) }
    }
}
