//! Sends a call that is not read-only at most once: claim its key, send, store the result.
//!
//! A claimant proves that it lives by renewing a short lease. Whoever repeats the call meanwhile waits on its row.

use crate::result;
use crate::send::Ready;
use crate::store::{Key, Record, Standing, Store, until_stored};
use crate::tasks::Tasks;
use caravan_chassis::grpc::detached;
use caravan_chassis::grpc::status::unavailable;
use caravan_chassis::ids;
use caravan_chassis::telemetry::metrics;
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::tools::{Call, CallResult, Verdict};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tonic::Status;

const RENEW_EVERY: Duration = Duration::from_millis(750);
const RENEW_RETRY: Duration = Duration::from_millis(50);
/// A renewal that hangs on a dead connection must not hold up the next.
const RENEW_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_EVERY: Duration = Duration::from_millis(100);
/// An outage of the database lapses every lease. So a waiter must see one stay lapsed for this long, with the database
/// answering, before it takes the claimant for dead.
const LAPSE_GRACE: Duration = Duration::from_millis(1500);
/// How long closing a call in flight waits for its real result.
const CLOSE_WAIT: Duration = Duration::from_millis(250);
/// So that an idempotent call which kills its sender does not go round all the replicas.
const MAX_ATTEMPTS: i64 = 3;

static UNKNOWN_CALLS: LazyLock<Counter> =
    LazyLock::new(|| metrics::counter("unknown_tool_calls", "Tool calls that were sent and reported as unknown"));

#[derive(Clone)]
pub struct Claims {
    store: Store,
    /// The claims whose leases this process renews.
    held: Arc<Mutex<HashSet<String>>>,
    in_flight: TaskTracker,
    tasks: Tasks,
}

/// What has become of a key, once nobody is at work on it.
pub enum Past {
    Unclaimed,
    Ended(CallResult),
    Orphaned(Orphan),
}

/// A call whose claimant died, perhaps after sending it.
pub struct Orphan {
    claim: String,
    /// False once it was closed, or has been sent too often.
    pub may_resend: bool,
}

struct Lease {
    claim: String,
    held: Arc<Mutex<HashSet<String>>>,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.held.lock().remove(&self.claim);
    }
}

pub fn orphaned() -> CallResult {
    result::unknown("the process that sent it stopped before the result came")
}

impl Claims {
    pub fn start(store: Store, tasks: &Tasks) -> Self {
        LazyLock::force(&UNKNOWN_CALLS);
        let claims = Self { store, held: Arc::default(), in_flight: TaskTracker::new(), tasks: tasks.clone() };
        tasks.spawn(claims.clone().renew_leases());
        claims
    }

    async fn renew_leases(self) {
        loop {
            let held: Vec<_> = self.held.lock().iter().cloned().collect();
            let is_renewed =
                held.is_empty() || matches!(timeout(RENEW_TIMEOUT, self.store.renew(&held)).await, Ok(Ok(())));
            sleep(if is_renewed { RENEW_EVERY } else { RENEW_RETRY }).await;
        }
    }

    /// Refuses new claims from now on, and waits for those that are held.
    pub async fn drain(&self) {
        self.in_flight.close();
        self.in_flight.wait().await;
    }

    /// Waits for as long as a living claimant holds the key.
    pub async fn past(&self, key: &Key) -> Result<Past, Status> {
        let mut lapsed_since = None;
        loop {
            match self.store.standing(key).await? {
                None => return Ok(Past::Unclaimed),
                Some(Standing::Ended(result)) => return Ok(Past::Ended(result)),
                Some(Standing::InFlight { claim, has_lapsed: true, attempts, was_unknown }) => {
                    if lapsed_since.get_or_insert_with(Instant::now).elapsed() >= LAPSE_GRACE {
                        return Ok(Past::Orphaned(Orphan {
                            claim,
                            may_resend: !was_unknown && attempts < MAX_ATTEMPTS,
                        }));
                    }
                }
                Some(Standing::InFlight { .. }) => lapsed_since = None,
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Ends an orphan as `unknown`. `None` if its claimant turned out to live.
    pub async fn abandon(&self, key: &Key, orphan: &Orphan) -> Result<Option<CallResult>, Status> {
        let unknown = orphaned();
        Ok(self.store.abandon(key, &orphan.claim, &unknown).await?.then(|| reported(unknown)))
    }

    /// Claims the key, or takes over `orphan`, and sends the call. `None` if someone else was first.
    /// Dropping the future stops nothing.
    pub async fn send(
        &self,
        record: Record<'_>,
        orphan: Option<Orphan>,
        ready: Ready,
    ) -> Result<Option<CallResult>, Status> {
        // Taken before the check, so that a drain which begins in between still waits for this call.
        let tracked = self.in_flight.token();
        if self.in_flight.is_closed() {
            return Err(unavailable("this replica is stopping"));
        }
        let (claims, caller, call, verdict) =
            (self.clone(), record.caller.clone(), record.call.clone(), record.verdict);
        detached(async move {
            let _tracked = tracked;
            let Some(lease) = claims.claim(&Record { caller: &caller, call: &call, verdict }, orphan).await? else {
                return Ok(None);
            };
            let mut result = ready.send(&caller, &call, claims.still_holds(Key::of(&caller, &call), &lease)).await;
            claims.keep(&caller, &call, &lease, &mut result).await;
            Ok(Some(reported(result)))
        })
        .await
    }

    async fn claim(&self, record: &Record<'_>, orphan: Option<Orphan>) -> Result<Option<Lease>, Status> {
        let (key, claim) = (Key::of(record.caller, record.call), ids::new_id("claim"));
        let claimed = match orphan {
            Some(orphan) => self.store.reclaim(&key, &orphan.claim, &claim).await,
            None => self.store.claim(record, &claim).await,
        };
        match claimed {
            Ok(true) => {
                self.held.lock().insert(claim.clone());
                Ok(Some(Lease { claim, held: self.held.clone() }))
            }
            Ok(false) => Ok(None),
            Err(error) => {
                // Only the reply may have been lost. Left there, the claim would make an unsent call `unknown`.
                let store = self.store.clone();
                self.tasks.spawn(async move { until_stored("an unused claim", || store.release(&key, &claim)).await });
                Err(error.into())
            }
        }
    }

    /// False once the run has been told `unknown`, or the claim has passed on, or if neither can be ruled out.
    async fn still_holds(&self, key: Key, lease: &Lease) -> bool {
        let standing = self.store.standing(&key).await;
        matches!(standing, Ok(Some(Standing::InFlight { claim, was_unknown: false, .. })) if claim == lease.claim)
    }

    async fn keep(&self, caller: &Caller, call: &Call, lease: &Lease, result: &mut CallResult) {
        if let Some(whole) = result::cap(result, call) {
            until_stored("a whole result", || self.store.save_whole(caller, call, &whole)).await;
        }
        let key = Key::of(caller, call);
        until_stored("a call's result", || self.store.finish(&key, &lease.claim, result)).await;
    }

    /// Makes sure that the call is not sent from now on, and says what became of it without waiting long.
    pub async fn close(&self, caller: &Caller, call: &Call, if_unsent: CallResult) -> Result<CallResult, Status> {
        let (key, began) = (Key::of(caller, call), Instant::now());
        loop {
            match self.store.standing(&key).await? {
                Some(Standing::Ended(result)) => return Ok(result),
                None => {
                    if self.store.close(&Record { caller, call, verdict: Verdict::Closed }, &if_unsent).await? {
                        return Ok(if_unsent);
                    }
                }
                Some(Standing::InFlight { .. }) if began.elapsed() < CLOSE_WAIT => sleep(POLL_EVERY).await,
                Some(Standing::InFlight { .. }) => {
                    if self.store.stop_waiting(&key).await? {
                        return Ok(reported(result::unknown("the run was stopped before the result came")));
                    }
                }
            }
        }
    }
}

fn reported(result: CallResult) -> CallResult {
    if result.status() == CallStatus::Unknown {
        UNKNOWN_CALLS.inc();
        tracing::warn!("a tool call's outcome is unknown: it is in the audit log");
    }
    result
}
