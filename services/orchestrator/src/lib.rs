//! The orchestrator: the run state machine, its driver, and the model providers.

mod admission;
mod beat;
mod builtins;
mod driver;
mod fleet;
mod grpc;
mod history;
mod lease;
mod measures;
mod model;
mod output;
mod owners;
mod replica;
mod run;
mod setups;
mod slots;
mod stream;

pub use model::SetupError;

use caravan_chassis::files::MAX_UPLOAD_BYTES;
use caravan_chassis::grpc::{Access, Peers, Server};
use caravan_project::{Current, Environment, Project};
use caravan_proto::common::Role;
use caravan_proto::orchestrator::peer_service_server::PeerServiceServer;
use caravan_proto::orchestrator::run_service_server::RunServiceServer;
use replica::Replica;
use std::sync::Arc;
use tokio::task::JoinHandle;

pub struct Options {
    pub project: Current,
    pub environment: Environment,
    /// How other replicas reach this one.
    pub advertise_url: String,
    /// No other orchestrator uses this database, so unfinished runs are resumed without waiting for a lease to lapse.
    pub alone: bool,
    pub demo: bool,
}

pub struct Orchestrator {
    replica: Arc<Replica>,
    lease: JoinHandle<()>,
}

/// Checks that each of the project's agents has a provider.
pub fn vet(project: &Project, environment: &Environment, is_demo: bool) -> Result<(), SetupError> {
    vetted_models(project, environment, is_demo).map(drop)
}

fn vetted_models(project: &Project, environment: &Environment, is_demo: bool) -> Result<model::Models, SetupError> {
    let models = model::Models::new(project, environment, is_demo)?;
    project.agents.values().try_for_each(|agent| models.of(agent, None).map(drop))?;
    Ok(models)
}

pub fn register(server: &mut Server, peers: &Peers, options: Options) -> Result<Orchestrator, SetupError> {
    let (models, alone) = (vetted_models(&options.project.get(), &options.environment, options.demo)?, options.alone);
    let replica = Arc::new(Replica::new(peers, options, models));
    let probed = replica.clone();
    server
        .add(
            Access::Key(Role::User),
            RunServiceServer::new(grpc::Runs(replica.clone())).max_decoding_message_size(MAX_UPLOAD_BYTES),
        )
        .add(Access::Mesh, PeerServiceServer::new(grpc::Peer(replica.clone())))
        .ready_when(move || std::future::ready(probed.readiness()));
    Ok(Orchestrator { lease: tokio::spawn(lease::keep(replica.clone(), alone)), replica })
}

impl Orchestrator {
    /// Turns unready, and gives every run back for another replica to take at once.
    pub async fn shutdown(self) {
        self.replica.draining.cancel();
        // A renewal on its way could otherwise land after the release, and undo it.
        let _ = self.lease.await;
        lease::hand_over(&self.replica).await;
    }
}
