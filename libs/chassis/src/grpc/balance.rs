//! Spreads calls over a role's replicas, and follows them as they come, go and stall.

use super::channel::BadAddress;
use super::status::unavailable;
use crate::error_chain;
use crate::tls::Tls;
use futures::future::join_all;
use http::{Request, Response, Uri};
use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::time::Duration;
use tokio::sync::watch;
use tonic::Status;
use tonic::body::Body;
use tonic::transport::{Channel, ClientTlsConfig, Endpoint};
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
    /// A refused certificate does not pass by itself, so the first failed probe over TLS is logged.
    should_warn: AtomicBool,
}

struct Host {
    name_and_port: String,
    tls: Option<ClientTlsConfig>,
}

impl Balancer {
    pub(super) fn start(urls: &str) -> Result<Arc<Self>, BadAddress> {
        let hosts = urls.split(',').map(host).collect::<Result<_, _>>()?;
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

fn host(url: &str) -> Result<Host, BadAddress> {
    let read = || {
        let uri = url.trim().parse::<Uri>().ok()?;
        let (port, tls) = match uri.scheme_str()? {
            "http" => (80, None),
            "https" => (443, Some(Tls::of_process().ok()?.towards(uri.host()?))),
            _ => return None,
        };
        Some(Host { name_and_port: format!("{}:{}", uri.host()?, uri.port_u16().unwrap_or(port)), tls })
    };
    read().ok_or_else(|| BadAddress(url.to_owned()))
}

async fn refresh(balancer: Weak<Balancer>, hosts: Vec<Host>) {
    let mut replicas: Vec<Arc<Replica>> = Vec::new();
    loop {
        let found = join_all(hosts.iter().map(|host| tokio::net::lookup_host(&host.name_and_port))).await;
        let mut addresses = BTreeMap::new();
        for (found, host) in found.into_iter().zip(&hosts) {
            addresses.extend(found.into_iter().flatten().map(|address| (address, host)));
        }
        // A failed lookup must not drop replicas that still answer.
        if !addresses.is_empty() {
            let known = |address| replicas.iter().find(|replica| replica.address == address).cloned();
            replicas = addresses
                .into_iter()
                .filter_map(|(address, host)| known(address).or_else(|| connect(address, host)))
                .collect();
        }
        join_all(replicas.iter().map(|replica| probe(replica))).await;
        let Some(balancer) = balancer.upgrade() else { return };
        balancer.replicas.send_replace(Some(replicas.clone()));
        drop(balancer);
        tokio::time::sleep(REFRESH_EVERY).await;
    }
}

fn connect(address: SocketAddr, host: &Host) -> Option<Arc<Replica>> {
    let endpoint = match &host.tls {
        Some(tls) => Endpoint::from_shared(format!("https://{address}")).and_then(|to| to.tls_config(tls.clone())),
        None => Endpoint::from_shared(format!("http://{address}")),
    };
    let channel = endpoint
        .inspect_err(|error| tracing::warn!(peer = %address, error = error_chain(error), "a peer cannot be called"))
        .ok()?
        .connect_timeout(PROBE_TIMEOUT)
        .http2_keep_alive_interval(KEEP_ALIVE)
        .keep_alive_timeout(KEEP_ALIVE)
        .initial_stream_window_size(STREAM_WINDOW)
        .initial_connection_window_size(CONNECTION_WINDOW)
        .connect_lazy();
    Some(Arc::new(Replica { address, channel, is_healthy: false.into(), should_warn: host.tls.is_some().into() }))
}

async fn probe(replica: &Replica) {
    let mut health = HealthClient::new(replica.channel.clone());
    let answer = tokio::time::timeout(PROBE_TIMEOUT, health.check(HealthCheckRequest::default())).await;
    if let Ok(Err(status)) = &answer
        && let error = error_chain(status)
        && !error.contains("tcp connect error")
        && replica.should_warn.swap(false, Relaxed)
    {
        tracing::warn!(peer = %replica.address, error, "a peer cannot be reached over TLS");
    }
    let is_serving = matches!(answer, Ok(Ok(answer)) if answer.get_ref().status() == ServingStatus::Serving);
    replica.is_healthy.store(is_serving, Relaxed);
}
