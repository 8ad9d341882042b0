//! Serves one client over a pair of byte streams.

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, AsyncWrite};

use super::Server;
use crate::ServeError;

/// Returns when the input ends.
pub(crate) async fn serve(
    server: Server,
    streams: (impl AsyncRead + Send + Unpin + 'static, impl AsyncWrite + Send + Unpin + 'static),
) -> Result<(), ServeError> {
    // Whoever holds our stdin started this process, and so already holds its keys.
    match server.believing_callers(true).serve(streams).await {
        Ok(session) => session.waiting().await.map(drop).map_err(|error| ServeError::Session(error.into())),
        // A client may leave before it has said anything.
        Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
        Err(error) => Err(ServeError::Session(error.into())),
    }
}
