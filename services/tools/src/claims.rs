//! Sends a call that is not read-only at most once: claim its key, send, store the result.
//!
//! A claimant proves that it lives by renewing a short lease. Whoever repeats the call meanwhile waits on its row.
//! A call that asks for input is claimed once for each round. If its server is waiting in mid-call, the claim is kept
//! instead, and the answer reaches the claimant by way of the row.

use crate::send::{Held, Ready, Sent};
use crate::store::{Claim, Key, Record, Standing, Store, until_stored};
use crate::tasks::Tasks;
use crate::{result, rounds};
use caravan_chassis::grpc::status::{internal, unavailable};
use caravan_chassis::ids;
use caravan_chassis::telemetry::metrics;
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::tools::call_tool_response::Outcome;
use caravan_proto::tools::{Call, CallResult, Verdict};
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use serde_json::Value;
use std::collections::HashSet;
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};
use tokio_util::task::TaskTracker;
use tonic::Status;
use tracing::Instrument;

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
/// The same for a call whose question is withdrawn, which its server must first be told.
const WITHDRAWAL_WAIT: Duration = Duration::from_secs(3);
const ANSWER_POLL_EVERY: Duration = Duration::from_millis(250);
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
    /// `is_new` unless an earlier round was sent.
    Unclaimed {
        is_new: bool,
    },
    Ended(Outcome),
    Orphaned(Orphan),
}

/// A call whose claimant died, perhaps after sending it.
pub struct Orphan {
    claim: String,
    /// False once it was closed, or has been sent too often.
    pub may_resend: bool,
}

/// What a claim is taken for.
pub enum Work {
    Send(Box<Ready>),
    /// A read-only call, which needs a row only once its server is waiting for an answer.
    Hold(Box<Held>),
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

    /// Waits for as long as a living claimant is at work on the key. `answer` is for a server that waits in mid-call.
    pub async fn past(&self, key: &Key, round: u32, answer: Option<&Value>) -> Result<Past, Status> {
        if let Some(answer) = answer {
            self.store.hand_over(key, round, answer).await?;
        }
        let mut lapsed_since = None;
        loop {
            match self.store.standing(key).await? {
                None => return Ok(Past::Unclaimed { is_new: true }),
                Some(Standing::Ended(result)) => return Ok(Past::Ended(Outcome::Result(result))),
                Some(Standing::Parked { round: sent, .. }) if sent < round => {
                    return Ok(Past::Unclaimed { is_new: false });
                }
                Some(
                    Standing::Parked { question, .. }
                    | Standing::InFlight(Claim { question: Some(question), has_lapsed: false, .. }),
                ) => return Ok(Past::Ended(Outcome::Question(question))),
                Some(Standing::InFlight(Claim { id, has_lapsed: true, attempts, was_unknown, .. })) => {
                    if lapsed_since.get_or_insert_with(Instant::now).elapsed() >= LAPSE_GRACE {
                        let may_resend = !was_unknown && attempts < MAX_ATTEMPTS;
                        return Ok(Past::Orphaned(Orphan { claim: id, may_resend }));
                    }
                }
                Some(Standing::InFlight(_)) => lapsed_since = None,
            }
            sleep(POLL_EVERY).await;
        }
    }

    /// Ends an orphan as `unknown`. `None` if its claimant turned out to live.
    pub async fn abandon(&self, key: &Key, orphan: &Orphan) -> Result<Option<CallResult>, Status> {
        let unknown = orphaned();
        Ok(self.store.abandon(key, &orphan.claim, &unknown).await?.then(|| reported(unknown)))
    }

    /// Claims the key, or takes over `orphan`, and does the work up to a result or a question. `None` if someone else
    /// was first. Dropping the future stops nothing.
    pub async fn send(
        &self,
        record: Record<'_>,
        orphan: Option<Orphan>,
        work: Work,
    ) -> Result<Option<Outcome>, Status> {
        // Taken before the check, so that a drain which begins in between still waits for this call.
        let tracked = self.in_flight.token();
        if self.in_flight.is_closed() {
            return Err(unavailable("this replica is stopping"));
        }
        let (claims, caller, call, verdict) =
            (self.clone(), record.caller.clone(), record.call.clone(), record.verdict);
        let (tell, told) = oneshot::channel();
        let task = async move {
            let _tracked = tracked;
            let lease = match claims.claim(&Record { caller: &caller, call: &call, verdict }, orphan).await {
                Ok(Some(lease)) => lease,
                lost => return drop(tell.send(lost.map(|_| None))),
            };
            let mut tell = Some(tell);
            let tell_first = |outcome| drop(tell.take().map(|tell| tell.send(Ok(Some(outcome)))));
            claims.see_through(&caller, &call, &lease, work, tell_first).await;
        };
        tokio::spawn(task.in_current_span());
        told.await.map_err(|error| internal(&error))?
    }

    /// `tell` hears of each outcome once it is stored.
    async fn see_through(
        &self,
        caller: &Caller,
        call: &Call,
        lease: &Lease,
        work: Work,
        mut tell: impl FnMut(Outcome),
    ) {
        let (key, claim) = (Key::of(caller, call), &lease.claim);
        let mut sent = match work {
            Work::Send(ready) => ready.send(caller, call, self.still_holds(&key, lease)).await,
            Work::Hold(held) => Sent::Held(held),
        };
        let mut result = loop {
            match sent {
                Sent::Ended(result) => break result,
                Sent::Asks(question) => {
                    if until_stored("a call's question", || self.store.park(&key, claim, &question)).await {
                        return tell(Outcome::Question(question));
                    }
                    // Or it was stored, and only the reply was lost: then the row has no claim, and keeps the question.
                    if let Ok(Some(Standing::Parked { question, .. })) = self.store.standing(&key).await {
                        return tell(Outcome::Question(question));
                    }
                    break result::with_text(
                        CallStatus::Cancelled,
                        "The tool asked for input after its run had ended.",
                    );
                }
                Sent::Held(held) => {
                    let is_wanted =
                        until_stored("a call's question", || self.store.ask(&key, claim, &held.question)).await;
                    if is_wanted {
                        tell(Outcome::Question(held.question.clone()));
                    }
                    sent = Box::pin(held.resume(caller, call, self.answer(&key, lease))).await;
                }
            }
        };
        if let Some(whole) = result::cap(&mut result, call) {
            until_stored("a whole result", || self.store.save_whole(caller, call, &whole)).await;
        }
        until_stored("a call's result", || self.store.finish(&key, claim, &result)).await;
        tell(Outcome::Result(reported(result)));
    }

    /// `None` once nobody will answer, or this replica is stopping and cannot wait.
    async fn answer(&self, key: &Key, lease: &Lease) -> Option<Value> {
        while !self.in_flight.is_closed() {
            match self.store.standing(key).await {
                Ok(Some(Standing::InFlight(claim))) if claim.id == lease.claim && claim.question.is_some() => {}
                Ok(Some(Standing::InFlight(claim))) if claim.id == lease.claim => return claim.answer,
                Ok(_) => return None,
                Err(_) => {}
            }
            sleep(ANSWER_POLL_EVERY).await;
        }
        None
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
    async fn still_holds(&self, key: &Key, lease: &Lease) -> bool {
        let standing = self.store.standing(key).await;
        matches!(standing, Ok(Some(Standing::InFlight(Claim { id, was_unknown: false, .. }))) if id == lease.claim)
    }

    /// Frees the server of a read-only call, in case it is waiting for an answer.
    pub fn withdraw(&self, caller: &Caller, call: &Call) {
        let (store, key, round) = (self.store.clone(), Key::of(caller, call), rounds::number(call) + 1);
        self.tasks.spawn(async move { drop(store.hand_over(&key, round, &rounds::cancel()).await) });
    }

    /// Makes sure that the call is not sent from now on, and says what became of it without waiting long.
    pub async fn close(&self, caller: &Caller, call: &Call, if_unsent: CallResult) -> Result<CallResult, Status> {
        let (key, began, mut wait) = (Key::of(caller, call), Instant::now(), CLOSE_WAIT);
        loop {
            match self.store.standing(&key).await? {
                Some(Standing::Ended(result)) => return Ok(result),
                None | Some(Standing::Parked { .. }) => {
                    if self.store.close(&Record { caller, call, verdict: Verdict::Closed }, &if_unsent).await? {
                        return Ok(reported(if_unsent));
                    }
                }
                Some(Standing::InFlight(Claim { question: Some(_), round, .. })) => {
                    self.store.hand_over(&key, round + 1, &rounds::cancel()).await?;
                    wait = WITHDRAWAL_WAIT;
                }
                Some(Standing::InFlight(_)) if began.elapsed() < wait => sleep(POLL_EVERY).await,
                Some(Standing::InFlight(_)) => {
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
