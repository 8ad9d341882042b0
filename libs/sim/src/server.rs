//! A loopback HTTP server that lives as long as its handle.

use std::io;
use std::net::Ipv4Addr;

use axum::Router;
use axum::serve::ListenerExt;
use tokio::net::TcpListener;
use tokio_util::sync::{CancellationToken, DropGuard};

pub(crate) struct Server {
    url: String,
    _stop: DropGuard,
}

impl Server {
    /// Serves `router` on a free port. Dropping the server cancels `stop`, which endless responses must watch.
    pub(crate) async fn start(router: Router, stop: CancellationToken) -> io::Result<Self> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let url = format!("http://{}", listener.local_addr()?);
        // Nagle's algorithm would hold small deltas back. Failing to turn it off only costs latency.
        let listener = listener.tap_io(|socket| _ = socket.set_nodelay(true));
        tokio::spawn(
            axum::serve(listener, router).with_graceful_shutdown(stop.clone().cancelled_owned()).into_future(),
        );
        Ok(Self { url, _stop: stop.drop_guard() })
    }

    pub(crate) fn url(&self) -> &str {
        &self.url
    }
}
