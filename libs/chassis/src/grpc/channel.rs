//! The client side of a call: the same for a peer in this process and for one across the network.

use super::MeshKey;
use super::balance::Balancer;
use super::status::{refuse, unavailable};
use crate::telemetry;
use axum::Router;
use futures::future::BoxFuture;
use http::header::AUTHORIZATION;
use http::{HeaderMap, HeaderValue, Request, Response};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;
use tokio::sync::SetOnce;
use tonic::body::Body;
use tonic::{Code, Status};
use tower::{Service, ServiceExt};

const TIMEOUT_HEADER: &str = "grpc-timeout";
const DEFAULT_TIMEOUT: HeaderValue = HeaderValue::from_static("10S");
const START_GRACE: Duration = Duration::from_secs(1);

#[derive(Debug, thiserror::Error)]
#[error("`{0}` is not an address of the form http://host:port or https://host:port")]
pub struct BadAddress(pub(super) String);

/// This process's own routes. They are set last, as the services that they reach hold channels to them.
#[derive(Clone, Default)]
pub struct InMemory(Arc<SetOnce<Router>>);

impl InMemory {
    pub fn set(&self, routes: Router) {
        // The first routes stand.
        let _ = self.0.set(routes);
    }

    /// A role's background work begins a moment before the routes are set, and that is no outage.
    async fn routes(&self) -> Result<Router, Status> {
        let routes = tokio::time::timeout(START_GRACE, self.0.wait()).await;
        routes.cloned().map_err(|_| unavailable("still starting"))
    }
}

#[derive(Clone)]
enum Transport {
    InMemory(InMemory),
    Network(Arc<Balancer>),
}

/// Adds the trace context and a deadline to each call. The deadline covers a stream only until it opens.
#[derive(Clone)]
pub struct Channel {
    transport: Transport,
    credential: Option<HeaderValue>,
}

impl Channel {
    pub fn in_memory(routes: &InMemory) -> Self {
        Self { transport: Transport::InMemory(routes.clone()), credential: None }
    }

    /// Balances over a comma list of `http://host:port` or `https://host:port`, and over every address of each host.
    pub fn network(urls: &str) -> Result<Self, BadAddress> {
        Ok(Self { transport: Transport::Network(Balancer::start(urls)?), credential: None })
    }

    pub fn as_mesh(&self, key: &MeshKey) -> Self {
        Self { transport: self.transport.clone(), credential: Some(key.header()) }
    }
}

impl Service<Request<Body>> for Channel {
    type Response = Response<Body>;
    type Error = Status;
    type Future = BoxFuture<'static, Result<Response<Body>, Status>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Status>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, mut request: Request<Body>) -> Self::Future {
        let headers = request.headers_mut();
        if let Some(credential) = &self.credential {
            headers.insert(AUTHORIZATION, credential.clone());
        }
        // With no context, a call between this process's roles runs in its caller's span, which is enough for the logs.
        let is_inner = matches!(self.transport, Transport::InMemory(_)) && self.credential.is_some();
        if (!is_inner || telemetry::is_exporting())
            && let Some(context) = telemetry::current_traceparent().and_then(|text| text.try_into().ok())
        {
            headers.insert(telemetry::TRACEPARENT, context);
        }
        headers.entry(TIMEOUT_HEADER).or_insert(DEFAULT_TIMEOUT);
        match &self.transport {
            Transport::InMemory(own) => {
                let own = own.clone();
                Box::pin(async move {
                    let Ok(response) = own.routes().await?.oneshot(request).await;
                    Ok(response.map(Body::new))
                })
            }
            Transport::Network(balancer) => {
                let balancer = balancer.clone();
                Box::pin(async move { within(timeout(request.headers()), balancer.call(request)).await? })
            }
        }
    }
}

/// The time that a request's `grpc-timeout` allows.
pub(super) fn timeout(headers: &HeaderMap) -> Option<Duration> {
    let text = headers.get(TIMEOUT_HEADER)?.to_str().ok()?;
    let (count, unit) = text.split_at_checked(text.len().checked_sub(1)?)?;
    let unit = match unit {
        "H" => Duration::from_secs(3600),
        "M" => Duration::from_secs(60),
        "S" => Duration::from_secs(1),
        "m" => Duration::from_millis(1),
        "u" => Duration::from_micros(1),
        "n" => Duration::from_nanos(1),
        _ => return None,
    };
    unit.checked_mul(count.parse().ok()?)
}

pub(super) async fn within<T>(timeout: Option<Duration>, work: impl Future<Output = T>) -> Result<T, Status> {
    let Some(timeout) = timeout else { return Ok(work.await) };
    let late = |_| refuse(Code::DeadlineExceeded, "DEADLINE_EXCEEDED", "the call's deadline passed");
    tokio::time::timeout(timeout, work).await.map_err(late)
}
