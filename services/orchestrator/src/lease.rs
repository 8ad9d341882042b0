//! Keeps this replica's lease, takes on runs that have no owner, and at the end gives all of them back.

use crate::fleet::Signal;
use crate::{Replica, driver};
use caravan_chassis::grpc::with_timeout;
use caravan_chassis::retry::until_answered;
use caravan_proto::conversations::{ReleaseLeaseRequest, RenewLeaseRequest, RenewLeaseResponse};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::time::timeout;

const RENEW_EVERY: Duration = Duration::from_millis(500);
const RENEW_TIMEOUT: Duration = Duration::from_millis(2500);
/// A little less than the lease.
pub const TRUSTED_FOR: Duration = Duration::from_secs(4);
/// A full replica still takes some, since its own runs may be waiting for one of them as their sub-agent.
const MIN_CLAIMS: u32 = 10;
const MAX_CLAIMS: u32 = 1000;
/// For runs to log and settle the attempts that a handover breaks off.
const WIND_DOWN: Duration = Duration::from_secs(2);
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// Runs until the replica drains. `alone` says that earlier owners are dead, whatever their leases say.
pub async fn keep(replica: Arc<Replica>, mut alone: bool) {
    let (started, mut is_failing) = (Instant::now(), false);
    while !replica.draining.is_cancelled() {
        let max_runs = replica.project.get().settings.limits.max_runs_in_flight.get();
        let request = RenewLeaseRequest {
            owner: replica.id.clone(),
            owner_url: replica.url.clone(),
            driving: replica.fleet.run_ids(),
            capacity: max_runs.saturating_sub(replica.run_slots.in_use()).clamp(MIN_CLAIMS, MAX_CLAIMS),
            alone,
        };
        match replica.peers.log().renew_lease(with_timeout(request, RENEW_TIMEOUT)).await {
            Ok(renewed) => {
                (alone, is_failing) = (false, false);
                act_on(&replica, renewed.into_inner());
            }
            // Its peers may still be starting.
            Err(_) if replica.renewed_at.lock().is_none() && started.elapsed() < TRUSTED_FOR => {}
            Err(status) if !std::mem::replace(&mut is_failing, true) => {
                tracing::warn!(error = status.message(), "could not renew the lease");
            }
            Err(_) => {}
        }
        replica.owners.forget_unused();
        let pause = timeout(RENEW_EVERY, replica.unowned_run.notified());
        replica.draining.run_until_cancelled(pause).await;
    }
}

fn act_on(replica: &Arc<Replica>, renewed: RenewLeaseResponse) {
    if replica.renewed_at.lock().replace(Instant::now()).is_some_and(|before| before.elapsed() > TRUSTED_FOR) {
        replica.fleet.signal_all(Signal::Doubt);
    }
    for (run_id, size) in renewed.inbox_sizes {
        replica.fleet.signal(&run_id, Signal::Mail(size));
    }
    renewed.claims.into_iter().for_each(|claim| driver::take_over(replica, claim));
}

pub async fn hand_over(replica: &Replica) {
    replica.fleet.signal_all(Signal::HandOver);
    replica.drivers.close();
    // Whatever is left after this is recovered as after a crash.
    let _ = timeout(WIND_DOWN, replica.drivers.wait()).await;
    replica.stopped.cancel();
    let release =
        || async { replica.peers.log().release_lease(ReleaseLeaseRequest { owner: replica.id.clone() }).await };
    if !timeout(RELEASE_TIMEOUT, until_answered("ReleaseLease", release)).await.is_ok_and(|released| released.is_ok()) {
        tracing::warn!("could not release the lease, so others must wait for it to lapse");
    }
}
