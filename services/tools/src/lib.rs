//! The tools service: the bridge to MCP servers, the permission rules, hooks, and the claims that keep a side effect from
//! happening twice. It knows nothing of models or prompts.

mod accounts;
mod bridge;
mod builtins;
mod catalog;
mod claims;
mod grpc;
mod hooks;
mod listing;
mod mcp;
mod oauth;
mod policy;
mod prompts;
mod records;
mod result;
mod rounds;
mod send;
mod store;
mod survey;
mod tasks;
mod vetting;

pub use accounts::{PUBLIC_URL, TOKEN_KEY};
pub use policy::Ruling;
pub use store::SCHEMA;
pub use survey::{ServerSurvey, ToolSurvey, survey};

use bridge::Bridge;
use caravan_chassis::brake::Brake;
use caravan_chassis::db::Db;
use caravan_chassis::grpc::{Access, MAX_MESSAGE_BYTES, Peers, Server};
use caravan_project::{Current, Environment};
use caravan_proto::common::Role;
use caravan_proto::tools::bridge_service_server::BridgeServiceServer;
use caravan_proto::tools::record_service_server::RecordServiceServer;
use caravan_proto::tools::tool_service_server::ToolServiceServer;
use catalog::Catalog;
use claims::Claims;
use std::sync::Arc;
use std::time::Duration;
use store::Store;
use tasks::Tasks;

const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
/// For calls that the end of their connection cut short to record that.
const LAST_WRITES_TIMEOUT: Duration = Duration::from_secs(1);

/// The running service.
pub struct Tools {
    claims: Claims,
    tasks: Tasks,
}

/// Adds the service's routes, and starts connecting to the project's MCP servers. Call it inside the runtime.
pub fn register(server: &mut Server, db: Db, peers: &Peers, project: Current, environment: Environment) -> Tools {
    let (tasks, store) = (Tasks::default(), Store::new(db.clone()));
    let dialer = Arc::new(mcp::Dialer::new(environment, project.get().root.clone()));
    let launcher = hooks::Launcher::new(dialer.clone(), &tasks);
    let catalog = Catalog::start(project, dialer.clone(), &store, &tasks);
    let accounts = accounts::Accounts::new(catalog.clone(), store.clone(), dialer.environment(), &tasks);
    let claims = Claims::start(store.clone(), &tasks);
    let bridge =
        Arc::new(Bridge { catalog, accounts, launcher, store, claims: claims.clone(), brake: Brake::new(peers) });
    server
        .add(
            Access::Mesh,
            BridgeServiceServer::new(grpc::Mesh(bridge.clone())).max_decoding_message_size(MAX_MESSAGE_BYTES),
        )
        .add(Access::Mesh, RecordServiceServer::from_arc(bridge.clone()))
        .add(Access::Key(Role::User), ToolServiceServer::from_arc(bridge))
        .ready_when(move || {
            let db = db.clone();
            // By way of a status, which leaves out what the public must not read.
            async move { db.check().await.map_err(|error| tonic::Status::from(error).message().to_owned()) }
        });
    Tools { claims, tasks }
}

impl Tools {
    /// Claims no more calls, lets the claimed ones finish for up to 25 s, then ends every connection and child process.
    pub async fn shutdown(self) {
        if tokio::time::timeout(DRAIN_TIMEOUT, self.claims.drain()).await.is_err() {
            tracing::warn!("stopping with tool calls in flight: their outcome will be unknown");
        }
        let _ = tokio::join!(self.tasks.stop(), tokio::time::timeout(LAST_WRITES_TIMEOUT, self.claims.drain()));
    }
}

#[cfg(test)]
mod tests;
