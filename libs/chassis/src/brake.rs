//! Each role's view of the operator's emergency brake.

use crate::grpc::Peers;
use caravan_proto::billing::{GetPausesRequest, PauseScope};
use caravan_proto::common::Caller;
use parking_lot::Mutex;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tonic::Status;

const MAX_AGE: Duration = Duration::from_secs(1);

#[derive(Clone)]
pub struct Brake {
    peers: Peers,
    known: Arc<Mutex<Option<Known>>>,
}

struct Known {
    asked_at: Instant,
    scopes: Vec<PauseScope>,
}

impl Brake {
    pub fn new(peers: &Peers) -> Self {
        Self { peers: peers.clone(), known: Arc::default() }
    }

    /// Whether a pause covers this use of `tool`, or with no tool, all of the caller's work.
    /// It fails while billing is away, so that nothing slips past the brake.
    pub async fn is_paused(&self, caller: &Caller, tool: Option<&str>) -> Result<bool, Status> {
        let covers = |scope: &PauseScope| {
            scope.tenant_id.as_ref().is_none_or(|tenant| *tenant == caller.tenant_id)
                && scope.user.as_ref().is_none_or(|user| *user == caller.user)
                && scope.tool.as_deref().is_none_or(|paused| Some(paused) == tool)
        };
        if let Some(known) = self.known.lock().as_ref().filter(|known| known.asked_at.elapsed() < MAX_AGE) {
            return Ok(known.scopes.iter().any(covers));
        }
        let asked_at = Instant::now();
        let scopes = self.peers.identity().get_pauses(GetPausesRequest {}).await?.into_inner().scopes;
        let is_paused = scopes.iter().any(covers);
        *self.known.lock() = Some(Known { asked_at, scopes });
        Ok(is_paused)
    }
}
