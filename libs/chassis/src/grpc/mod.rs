//! gRPC between the roles and from internal clients, over sockets or in memory.

mod auth;
mod balance;
mod channel;
mod health;
mod mesh_key;
mod open_streams;
mod peers;
mod server;
pub mod status;

pub use auth::{Access, Authenticator, USER_HEADER, caller};
pub use channel::{BadAddress, Channel, InMemory};
pub use mesh_key::MeshKey;
pub use peers::Peers;
pub use server::Server;

use tonic::Status;
use tracing::Instrument;

/// The largest message between roles. Clients' messages keep tonic's limit of 4 MiB.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// What a handler returns.
pub type Reply<T> = Result<tonic::Response<T>, Status>;

/// A request with a deadline of its own, in place of the default.
pub fn with_timeout<T>(message: T, timeout: std::time::Duration) -> tonic::Request<T> {
    let mut request = tonic::Request::new(message);
    request.set_timeout(timeout);
    request
}

/// Runs `work` to its end even if the caller goes away.
pub async fn detached<T: Send + 'static>(
    work: impl Future<Output = Result<T, Status>> + Send + 'static,
) -> Result<T, Status> {
    tokio::spawn(work.in_current_span()).await.map_err(|error| status::internal(&error))?
}
