//! Spreads calls over a role's replicas, and follows them as they come, go and stall.

use super::channel::BadAddress;
use super::status::unavailable;
use crate::error_chain;
use futures::future::join_all;
use http::{Request, Response, Uri};
use std::collections::BTreeSet;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::watch;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::{Channel, Endpoint};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tower::ServiceExt;

const REFRESH_EVERY: Duration = Duration::from_secs(1);
const PROBE_TIMEOUT: Duration = Duration::from_secs(1);
/// A stalled peer's calls and streams fail after at most twice this.
const KEEP_ALIVE: Duration = Duration::from_secs(2);
/// A stream that nobody reads holds this much, and the connection's window is too large for such streams to fill.
const STREAM_WINDOW: u32 = 256 << 10;
const CONNECTION_WINDOW: u32 = i32::MAX as u32;

pub(super) struct Balancer {
    /// `None` until the names have first been resolved.
    replicas: watch::Sender<Option<Vec<Arc<Replica>>>>,
    turn: AtomicUsize,
}

struct Replica {
    address: SocketAddr,
    channel: Channel,
    is_healthy: AtomicBool,
}

impl Balancer {
    pub(super) fn start(urls: &str) -> Result<Arc<Self>, BadAddress> {
        let hosts = urls.split(',').map(host_and_port).collect::<Result<_, _>>()?;
        let balancer = Arc::new(Self { replicas: watch::Sender::new(None), turn: AtomicUsize::new(0) });
        tokio::spawn(refresh(Arc::downgrade(&balancer), hosts));
        Ok(balancer)
    }

    pub(super) async fn call(&self, request: Request<Body>) -> Result<Response<Body>, Status> {
        let replica = self.pick().await.ok_or_else(|| unavailable("a role's name resolves to no address"))?;
        replica.channel.clone().oneshot(request).await.map_err(|error| {
            if replica.is_healthy.swap(false, Relaxed) {
                tracing::warn!(peer = %replica.address, error = error_chain(&error), "a peer cannot be reached");
            }
            unavailable("a role of the mesh cannot be reached")
        })
    }

    async fn pick(&self) -> Option<Arc<Replica>> {
        let mut updates = self.replicas.subscribe();
        let replicas = updates.wait_for(Option::is_some).await.ok()?;
        let replicas = replicas.as_ref()?;
        let healthy = || replicas.iter().filter(|replica| replica.is_healthy.load(Relaxed));
        let turn = self.turn.fetch_add(1, Relaxed);
        // With none healthy, trying one is the quickest way to notice that it is back.
        let any = || replicas.get(turn.checked_rem(replicas.len())?);
        turn.checked_rem(healthy().count()).and_then(|nth| healthy().nth(nth)).or_else(any).cloned()
    }
}

fn host_and_port(url: &str) -> Result<String, BadAddress> {
    let uri = url.trim().parse::<Uri>().ok().filter(|uri| uri.scheme_str() == Some("http"));
    let host = uri.and_then(|uri| Some(format!("{}:{}", uri.host()?, uri.port_u16().unwrap_or(80))));
    host.ok_or_else(|| BadAddress(url.to_owned()))
}

async fn refresh(balancer: Weak<Balancer>, hosts: Vec<String>) {
    let mut replicas: Vec<Arc<Replica>> = Vec::new();
    loop {
        let found = join_all(hosts.iter().map(tokio::net::lookup_host)).await;
        let addresses: BTreeSet<SocketAddr> = found.into_iter().flatten().flatten().collect();
        // A failed lookup must not drop replicas that still answer.
        if !addresses.is_empty() {
            let known = |address| replicas.iter().find(|replica| replica.address == address).cloned();
            replicas =
                addresses.into_iter().filter_map(|address| known(address).or_else(|| connect(address))).collect();
        }
        join_all(replicas.iter().map(|replica| probe(replica))).await;
        let Some(balancer) = balancer.upgrade() else { return };
        balancer.replicas.send_replace(Some(replicas.clone()));
        drop(balancer);
        tokio::time::sleep(REFRESH_EVERY).await;
    }
}

fn connect(address: SocketAddr) -> Option<Arc<Replica>> {
    let channel = Endpoint::from_shared(format!("http://{address}"))
        .ok()?
        .connect_timeout(PROBE_TIMEOUT)
        .http2_keep_alive_interval(KEEP_ALIVE)
        .keep_alive_timeout(KEEP_ALIVE)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .connect_lazy();
    Some(Arc::new(Replica { address, channel, is_healthy: AtomicBool::new(false) }))
}

async fn probe(replica: &Replica) {
    let mut health = HealthClient::new(replica.channel.clone());
    let answer = tokio::time::timeout(PROBE_TIMEOUT, health.check(HealthCheckRequest::default())).await;
    let is_serving = matches!(answer, Ok(Ok(answer)) if answer.get_ref().status() == ServingStatus::Serving);
    replica.is_healthy.store(is_serving, Relaxed);
}
