//! Waiting out a peer that is away. Only calls that are safe to repeat come here.

use crate::grpc::status::is_transient;
use std::time::{Duration, Instant};
use tonic::{Response, Status};

const FIRST_DELAY: Duration = Duration::from_millis(25);
const MAX_DELAY: Duration = Duration::from_secs(1);

/// A delay that doubles from `first` up to `max`, less up to a quarter so that waiters spread out.
pub fn backoff(first: Duration, max: Duration, failures: u32) -> Duration {
    first.saturating_mul(1 << failures.min(16)).min(max).mul_f64(1.0 - fastrand::f64() / 4.0)
}

/// For a call that someone is waiting on: a quick failure is tried once more, as another replica may answer.
pub async fn twice<T, F>(mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let started = Instant::now();
    match call().await {
        Err(status) if is_transient(&status) && started.elapsed() < MAX_DELAY => call().await,
        answer => answer,
    }
    .map(Response::into_inner)
}

/// Repeats `call` until it gets an answer or a lasting refusal. Dropping the future stops it.
pub async fn until_answered<T, F>(what: &'static str, mut call: impl FnMut() -> F) -> Result<T, Status>
where
    F: Future<Output = Result<Response<T>, Status>>,
{
    let mut failures = 0;
    loop {
        match call().await {
            Err(status) if is_transient(&status) => {
                if failures == 0 {
                    tracing::warn!(call = what, error = status.message(), "waiting for a peer");
                }
                tokio::time::sleep(backoff(FIRST_DELAY, MAX_DELAY, failures)).await;
                failures += 1;
            }
            answer => return answer.map(Response::into_inner),
        }
    }
}
