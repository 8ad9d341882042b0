//! Waiting for things to happen, on a machine of any speed.

use std::time::Duration;
use tokio::time::{sleep, timeout};

/// Reached only when something is broken.
pub const PATIENCE: Duration = Duration::from_secs(60);
const TICK: Duration = Duration::from_millis(20);

pub async fn patiently<T>(what: &str, work: impl Future<Output = T>) -> T {
    timeout(PATIENCE, work).await.unwrap_or_else(|_| panic!("gave up waiting for {what}"))
}

pub async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    patiently(what, async {
        while !holds().await {
            sleep(TICK).await;
        }
    })
    .await;
}
