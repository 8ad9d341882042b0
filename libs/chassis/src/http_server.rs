//! Serves HTTP/1.1 and HTTP/2, and so gRPC too, on one port.

use axum::Router;
use hyper_util::rt::{TokioExecutor, TokioIo, TokioTimer};
use hyper_util::server::conn::auto::Builder;
use hyper_util::service::TowerToHyperService;
use std::convert::Infallible;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;
use tokio::net::{TcpListener, TcpSocket, TcpStream};

const BACKLOG: u32 = 4096;
/// Every stream that a gateway relays shares one connection.
const MAX_STREAMS_PER_CONNECTION: u32 = 100_000;
const HEADERS_TIMEOUT: Duration = Duration::from_secs(75);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Accepts connections until it is dropped. Open connections outlive it.
pub async fn serve(listener: TcpListener, router: Router) -> Infallible {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEADERS_TIMEOUT);
    builder.http2().timer(TokioTimer::new()).max_concurrent_streams(MAX_STREAMS_PER_CONNECTION);
    // Without this, every request would rebuild the handler that it reaches.
    let router = router.with_state(());
    loop {
        match listener.accept().await.and_then(|(stream, _)| tune(stream)) {
            Ok(stream) => {
                let service = TowerToHyperService::new(router.clone());
                tokio::spawn(builder.serve_connection(TokioIo::new(stream), service).into_owned());
            }
            Err(error) => {
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

fn tune(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    // The kernel drops a reader that takes nothing for this long. It can resume by event id.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(Duration::from_secs(30)))?;
    Ok(stream)
}
