//! Serves one client over a pair of byte streams.

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Server;
use super::access::Access;
use crate::ServeError;

/// Returns when the input ends.
pub(crate) async fn serve(
    mut server: Server,
    streams: (impl AsyncRead + Send + Unpin + 'static, impl AsyncWrite + Send + Unpin + 'static),
) -> Result<(), ServeError> {
    server.access = Access::operator();
    match server.serve(streams).await {
        Ok(session) => session.waiting().await.map(drop).map_err(|error| ServeError::Session(error.into())),
        // A client may leave before it has said anything.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(ServeError::Session(error.into())),
    }
}
