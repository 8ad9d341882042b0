//! Serves HTTP/1.1 and HTTP/2, and so gRPC too, on one port.

use crate::grpc::status::unauthenticated;
use crate::problem::Problem;
use crate::tls::Acceptor;
use axum::Router;
use axum::extract::Request;
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use futures::future::BoxFuture;
use http::header::CONTENT_TYPE;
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
    serve_over(None, listener, router).await
}

/// As [`serve`], and only inside TLS if that is given.
pub fn serve_over(tls: Option<Acceptor>, listener: TcpListener, router: Router) -> BoxFuture<'static, Infallible> {
    // Boxed, so that the server is compiled here, once and optimized, whoever awaits it.
    Box::pin(accept(tls, listener, router))
}

async fn accept(tls: Option<Acceptor>, listener: TcpListener, router: Router) -> Infallible {
    let mut builder = Builder::new(TokioExecutor::new());
    builder.http1().timer(TokioTimer::new()).header_read_timeout(HEADERS_TIMEOUT);
    builder.http2().timer(TokioTimer::new()).max_concurrent_streams(MAX_STREAMS_PER_CONNECTION);
    // Without this, every request would rebuild the handler that it reaches.
    let router = router.with_state(());
    let service = TowerToHyperService::new(router.clone());
    let tls = tls.map(|tls| (tls, TowerToHyperService::new(router.layer(from_fn(probes_only)))));
    loop {
        match (listener.accept().await.and_then(|(stream, _)| tune(stream)), tls.clone()) {
            (Ok(stream), None) => {
                tokio::spawn(builder.serve_connection(TokioIo::new(stream), service.clone()).into_owned());
            }
            (Ok(stream), Some((tls, for_strangers))) => {
                let (builder, service) = (builder.clone(), service.clone());
                tokio::spawn(async move {
                    let (stream, is_welcome) = tls.accept(stream).await?;
                    builder
                        .serve_connection(TokioIo::new(stream), if is_welcome { service } else { for_strangers })
                        .await
                });
            }
            (Err(error), _) => {
                tracing::warn!(%error, "could not accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn probes_only(request: Request, next: Next) -> Response {
    if matches!(request.uri().path(), "/healthz" | "/readyz") {
        return next.run(request).await;
    }
    let refusal = unauthenticated("this port needs a client certificate");
    let is_grpc =
        request.headers().get(CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"application/grpc"));
    if is_grpc { refusal.into_http() } else { Problem::from(refusal).into_response() }
}

fn tune(stream: TcpStream) -> io::Result<TcpStream> {
    stream.set_nodelay(true)?;
    // The kernel drops a reader that takes nothing for this long. It can resume by event id.
    #[cfg(target_os = "linux")]
    socket2::SockRef::from(&stream).set_tcp_user_timeout(Some(Duration::from_secs(30)))?;
    Ok(stream)
}
