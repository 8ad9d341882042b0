//! The background work that finishes erasures, and begins them for what has outlived the retention setting.
//!
//! Every step is safe to repeat, and a job's row goes last. A run's row goes only after the other services have answered,
//! since they know its records by its id.

use crate::store::{Job, Store};
use crate::webhooks::sender::GIVE_UP_MS;
use caravan_chassis::grpc::{Peers, with_timeout};
use caravan_chassis::retry::backoff;
use caravan_proto::billing::{self, ForgetRequest};
use caravan_proto::tools::{self, EraseRecordsRequest};
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::Notify;
use tokio::time::{sleep, timeout};
use tonic::Status;

const WAITING_POLL: Duration = Duration::from_millis(100);
const IDLE_POLL: Duration = Duration::from_secs(5);
const MAX_RETRY: Duration = Duration::from_secs(30);
const EXPIRE_EVERY: Duration = Duration::from_secs(60 * 60);
/// Writers wait while SQLite is scrubbed, so that may take only a small share of the time, however often people erase.
const SCRUB_REST_FACTOR: u32 = 50;
const MAX_SCRUB_REST: Duration = Duration::from_secs(60 * 60);
const SCRUB_TIMEOUT: Duration = Duration::from_secs(10 * 60);

#[derive(Clone)]
pub struct Eraser {
    store: Arc<Store>,
    peers: Peers,
    job_stored: Arc<Notify>,
    rows_removed: Arc<Notify>,
}

impl Eraser {
    /// A conversation that has been idle for `retention` is erased.
    pub fn start(store: Arc<Store>, peers: Peers, retention: Option<Duration>) -> Self {
        let eraser = Self { store, peers, job_stored: Arc::default(), rows_removed: Arc::default() };
        let own = eraser.clone();
        tokio::spawn(
            async move { tokio::join!(own.keep_removing(), own.keep_scrubbing(), own.keep_expiring(retention)) },
        );
        eraser
    }

    /// Tells of a job that this replica has just stored.
    pub fn wake(&self) {
        self.job_stored.notify_one();
    }

    async fn keep_removing(&self) {
        loop {
            let pause = persist("remove erased rows", || self.remove_due()).await;
            let _ = timeout(pause, self.job_stored.notified()).await;
        }
    }

    /// Returns how long to rest.
    async fn remove_due(&self) -> Result<Duration, Status> {
        let Some(mut jobs) = self.store.claim_erasures().await? else { return Ok(IDLE_POLL) };
        jobs.sort();
        for together in jobs.chunk_by(|a, b| a.tenant_id == b.tenant_id && !a.is_for_user() && !b.is_for_user()) {
            self.remove(together).await?;
            self.rows_removed.notify_one();
        }
        Ok(if jobs.is_empty() { WAITING_POLL } else { Duration::ZERO })
    }

    /// Takes one user's last job, or conversations of one tenant.
    async fn remove(&self, jobs: &[Job]) -> Result<(), Status> {
        let (tenant_id, user) = (&jobs[0].tenant_id, jobs[0].is_for_user().then(|| jobs[0].user.clone()));
        let mut run_ids = self.store.runs_to_erase(jobs).await?;
        let forget = ForgetRequest { tenant_id: tenant_id.clone(), run_ids: run_ids.clone(), user: user.clone() };
        self.peers.privacy().forget(forget).await?;
        let erase = EraseRecordsRequest { tenant_id: tenant_id.clone(), run_ids: run_ids.clone(), user };
        let busy = self.peers.records().erase_records(erase).await?.into_inner().busy_run_ids;
        run_ids.retain(|run_id| !busy.contains(run_id));
        Ok(self.store.remove(tenant_id, jobs, &run_ids).await?)
    }

    async fn keep_scrubbing(&self) {
        loop {
            let took = persist("scrub the files", || self.scrub()).await;
            match took {
                Some(took) => sleep(MAX_SCRUB_REST.min(took * SCRUB_REST_FACTOR)).await,
                None => drop(timeout(IDLE_POLL, self.rows_removed.notified()).await),
            }
        }
    }

    /// Returns how long it took, if there was anything to do.
    async fn scrub(&self) -> Result<Option<Duration>, Status> {
        let Some(began_ms) = self.store.scrub_wanted_at().await? else { return Ok(None) };
        let began = Instant::now();
        self.peers.records().scrub(with_timeout(tools::ScrubRequest {}, SCRUB_TIMEOUT)).await?;
        self.peers.privacy().scrub(with_timeout(billing::ScrubRequest {}, SCRUB_TIMEOUT)).await?;
        self.store.scrub(began_ms).await?;
        Ok(Some(began.elapsed()))
    }

    /// Also drops the uploads and the webhooks that were never sent, and the work that chats have done.
    async fn keep_expiring(&self, retention: Option<Duration>) {
        let once = || async {
            self.store.remove_old_uploads().await?;
            self.store.remove_webhooks_overdue_by(GIVE_UP_MS).await?;
            self.store.forget_old_chat_work().await?;
            let mut place = Some(Default::default());
            while let Some((kept, after)) = retention.zip(place) {
                place = self.store.expire(kept.as_millis() as i64, after).await?;
                self.wake();
            }
            Ok(())
        };
        loop {
            persist("apply the retention", once).await;
            sleep(EXPIRE_EVERY).await;
        }
    }
}

pub async fn persist<T, F: Future<Output = Result<T, Status>>>(task: &'static str, attempt: impl Fn() -> F) -> T {
    let mut failures = 0;
    loop {
        match attempt().await {
            Ok(outcome) => return outcome,
            Err(error) => tracing::warn!(task, error = error.message(), "background work will be tried again"),
        }
        sleep(backoff(Duration::from_secs(1), MAX_RETRY, failures)).await;
        failures += 1;
    }
}
