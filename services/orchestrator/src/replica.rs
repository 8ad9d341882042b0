//! What the runs and the requests of one orchestrator share.

use crate::Options;
use crate::beat::Beats;
use crate::fleet::{Fleet, Signal};
use crate::lease::TRUSTED_FOR;
use crate::model::Models;
use crate::owners::Owners;
use crate::setups::Setups;
use crate::slots::Slots;
use async_stream::try_stream;
use caravan_chassis::brake::Brake;
use caravan_chassis::grpc::Peers;
use caravan_chassis::ids::new_id;
use caravan_chassis::retry::until_answered;
use caravan_project::{Current, Environment};
use caravan_proto::conversations::{Entry, ReadLogRequest, RunStatus, StoredRun};
use caravan_proto::orchestrator::NudgeRequest;
use futures::Stream;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::Instant;
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tonic::Status;
use tracing::Instrument;

pub struct Replica {
    /// New with each process, so that a restarted one never passes for its former self.
    pub id: String,
    pub url: String,
    pub is_demo: bool,
    pub project: Current,
    environment: Environment,
    pub peers: Peers,
    pub owners: Owners,
    pub brake: Brake,
    setups: Mutex<Arc<Setups>>,
    pub fleet: Arc<Fleet>,
    pub beats: Beats,
    pub drivers: TaskTracker,
    pub run_slots: Slots,
    pub stream_slots: Slots,
    pub renewed_at: Mutex<Option<Instant>>,
    /// Brings the next renewal forward, as some run wants an owner.
    pub unowned_run: Notify,
    /// No new run starts here.
    pub draining: CancellationToken,
    /// No run and no stream goes on here.
    pub stopped: CancellationToken,
}

impl Replica {
    pub fn new(peers: &Peers, options: Options, models: Models) -> Self {
        // An alert misses the first rise of a counter that was never scraped as zero.
        std::sync::LazyLock::force(&crate::measures::MEASURES);
        Self {
            id: new_id("orchestrator"),
            url: options.advertise_url,
            is_demo: options.demo,
            peers: peers.clone(),
            owners: Owners::new(peers.mesh_key().clone()),
            brake: Brake::new(peers),
            setups: Mutex::new(Arc::new(Setups::new(peers, options.project.get(), Arc::new(models)))),
            fleet: Arc::new(Fleet::new()),
            beats: Beats::new(),
            drivers: TaskTracker::new(),
            run_slots: Slots::default(),
            stream_slots: Slots::default(),
            renewed_at: Mutex::default(),
            unowned_run: Notify::new(),
            draining: CancellationToken::new(),
            stopped: CancellationToken::new(),
            project: options.project,
            environment: options.environment,
        }
    }

    /// For the project as it is now. If a reload has broken the providers' settings, the last good ones stay.
    pub fn setups(&self) -> Arc<Setups> {
        let (project, mut setups) = (self.project.get(), self.setups.lock());
        if !Arc::ptr_eq(&setups.project, &project) {
            let models = Models::new(&project, &self.environment, self.is_demo).map(Arc::new);
            let models = models.inspect_err(|error| tracing::error!(%error, "the providers stay as they were"));
            *setups = Arc::new(Setups::new(&self.peers, project, models.unwrap_or_else(|_| setups.models.clone())));
        }
        setups.clone()
    }

    pub fn readiness(&self) -> Result<(), String> {
        if self.draining.is_cancelled() {
            Err("the orchestrator is shutting down".to_owned())
        } else if self.renewed_at.lock().is_none_or(|renewed_at| renewed_at.elapsed() > TRUSTED_FOR) {
            Err("the orchestrator cannot renew its lease".to_owned())
        } else {
            Ok(())
        }
    }

    /// Tells a run's owner that it has mail, or finds it an owner. If the word is lost, the next renewal brings it.
    pub fn nudge(&self, stored: &StoredRun) {
        let Some(run) = stored.run.as_ref().filter(|run| run.status() == RunStatus::Running) else { return };
        if stored.owner.is_empty() {
            self.unowned_run.notify_one();
        } else if stored.owner == self.id {
            self.fleet.signal(&run.id, Signal::Mail(i64::MAX));
        } else if let Some(mut owner) = self.owners.at(&stored.owner_url) {
            let request = NudgeRequest { run_id: run.id.clone() };
            tokio::spawn(async move { owner.nudge(request).await }.in_current_span());
        }
    }

    /// A conversation's entries to its present end, each with its position. With none to start from, it gives those that
    /// the next prompt depends on. It reads in pages, and waits out an outage.
    pub fn read_log(
        &self,
        tenant_id: &str,
        conversation_id: &str,
        from_position: Option<i64>,
    ) -> impl Stream<Item = Result<(i64, Entry), Status>> {
        let (tenant_id, conversation_id) = (tenant_id.to_owned(), conversation_id.to_owned());
        let mut request = ReadLogRequest { tenant_id, conversation_id, from_position };
        try_stream! {
            loop {
                let page = until_answered("ReadLog", || async { self.peers.log().read_log(request.clone()).await }).await?;
                request.from_position = Some(page.first_position + page.entries.len() as i64);
                for placed in (page.first_position..).zip(page.entries) {
                    yield placed;
                }
                if !page.more {
                    return;
                }
            }
        }
    }
}
