//! A busy replica works in beats, so that many runs share a transaction and many tokens a system call.
//!
//! See docs/adr/0004-a-busy-orchestrator-works-in-beats.md.

use parking_lot::Mutex;
use std::time::Duration;
use tokio::time::{Instant, sleep_until};

/// With fewer in flight, a wait would gather too little to pay for itself.
const LEAST_COMPANY: u32 = 8;
const PERIOD_FOR_EACH: Duration = Duration::from_micros(500);
const LONGEST_WRITE_PERIOD: Duration = Duration::from_millis(20);
const LONGEST_TEXT_PERIOD: Duration = Duration::from_millis(100);

/// Writes to the log and to billing alternate, so on separate beats neither waits a whole period for the other.
pub struct Beats {
    pub log: Beat,
    pub billing: Beat,
    pub text: Beat,
}

impl Beats {
    pub fn new() -> Self {
        let [log, billing, text] = [LONGEST_WRITE_PERIOD, LONGEST_WRITE_PERIOD, LONGEST_TEXT_PERIOD].map(Beat::new);
        Self { log, billing, text }
    }
}

pub struct Beat {
    longest_period: Duration,
    /// The coming beat, or the last if nobody is waiting.
    due: Mutex<Instant>,
}

impl Beat {
    fn new(longest_period: Duration) -> Self {
        Self { longest_period, due: Mutex::new(Instant::now()) }
    }

    /// Waits for the next beat. `company` is how many may be waiting with this one.
    pub async fn wait(&self, company: u32) {
        let now = Instant::now();
        let due = self.next(company, now);
        if due > now {
            sleep_until(due).await;
        }
    }

    /// It is `now` if the last beat was a period ago.
    fn next(&self, company: u32, now: Instant) -> Instant {
        if company < LEAST_COMPANY {
            return now;
        }
        let mut due = self.due.lock();
        if *due <= now {
            *due = now.max(*due + (PERIOD_FOR_EACH * company).min(self.longest_period));
        }
        *due
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// When each of those who come at these times goes on, in milliseconds.
    fn departures<const N: usize>(company: u32, arrivals: [u64; N]) -> [u128; N] {
        let beat = Beat::new(LONGEST_WRITE_PERIOD);
        let start = *beat.due.lock();
        arrivals.map(|arrival| (beat.next(company, start + Duration::from_millis(arrival)) - start).as_millis())
    }

    #[test]
    fn only_a_crowd_waits_and_never_longer_than_a_period() {
        assert_eq!(departures(7, [1, 2, 3]), [1, 2, 3]);
        assert_eq!(departures(20, [1, 9, 11, 100, 101]), [10, 10, 20, 100, 110]);
        assert_eq!(departures(100_000, [1, 19, 21]), [20, 20, 40]);
    }
}
