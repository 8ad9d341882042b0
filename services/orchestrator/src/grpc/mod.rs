//! The two gRPC services.

mod peer;
mod runs;

pub use peer::Peer;
pub use runs::Runs;

use crate::stream::Cursor;
use caravan_chassis::grpc::status::invalid;
use tonic::Status;

/// `None` for the start of the stream.
fn cursor(after: &str) -> Result<Option<Cursor>, Status> {
    let id = Some(after).filter(|id| !id.is_empty());
    id.map(str::parse).transpose().map_err(|()| invalid("after", "is not the id of an event"))
}
