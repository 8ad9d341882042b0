//! What keeps calls from piling up on one server: a limit on those in flight, and a circuit breaker.

use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::{Instant, timeout};

const FAILURES_TO_OPEN: u32 = 5;
const REST: Duration = Duration::from_secs(10);

pub struct Throttle {
    room: Arc<Semaphore>,
    breaker: Mutex<Breaker>,
}

struct Breaker {
    failures_in_a_row: u32,
    rests_until: Instant,
}

/// One call's place among those in flight.
pub type Pass = OwnedSemaphorePermit;

#[derive(Debug, PartialEq)]
pub enum Refusal {
    Failing,
    Crowded,
}

impl Throttle {
    pub fn new(max_in_flight: u32) -> Self {
        let breaker = Mutex::new(Breaker { failures_in_a_row: 0, rests_until: Instant::now() });
        Self { room: Arc::new(Semaphore::new(max_in_flight as usize)), breaker }
    }

    /// Calls get their turn in the order that they came. A failing server is tried with one call after each rest.
    pub async fn admit(&self, patience: Duration) -> Result<Pass, Refusal> {
        let pass = timeout(patience, self.room.clone().acquire_owned()).await.ok().and_then(Result::ok);
        let pass = pass.ok_or(Refusal::Crowded)?;
        let mut breaker = self.breaker.lock();
        if breaker.failures_in_a_row >= FAILURES_TO_OPEN {
            if Instant::now() < breaker.rests_until {
                return Err(Refusal::Failing);
            }
            breaker.rests_until = Instant::now() + REST;
        }
        Ok(pass)
    }

    /// An error that the server itself gave is an answer.
    pub fn record(&self, was_answered: bool) {
        let mut breaker = self.breaker.lock();
        if was_answered {
            breaker.failures_in_a_row = 0;
        } else {
            *breaker = Breaker { failures_in_a_row: breaker.failures_in_a_row + 1, rests_until: Instant::now() + REST };
        }
    }

    pub fn is_failing(&self) -> bool {
        self.breaker.lock().failures_in_a_row >= FAILURES_TO_OPEN
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_failing_server_rests_and_is_then_tried_with_one_call() {
        let throttle = Throttle::new(8);
        let refusal = async || throttle.admit(REST).await.err();
        [false, false, false, false, true, false, false, false, false].into_iter().for_each(|it| throttle.record(it));
        assert_eq!(refusal().await, None);
        throttle.record(false);
        assert_eq!(refusal().await, Some(Refusal::Failing));

        throttle.breaker.lock().rests_until = Instant::now();
        assert_eq!([refusal().await, refusal().await], [None, Some(Refusal::Failing)]);
        throttle.record(true);
        assert_eq!([refusal().await, refusal().await], [None, None]);
    }
}
