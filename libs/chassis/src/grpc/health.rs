//! Whether this process can serve, for gRPC health clients and for `/readyz`.

use super::status::not_found;
use futures::future::BoxFuture;
use futures::stream::BoxStream;
use std::sync::Arc;
use std::time::Duration;
use tonic::{Request, Response, Status};
use tonic_health::pb::health_check_response::ServingStatus;
use tonic_health::pb::{HealthCheckRequest, HealthCheckResponse, health_server};

const WATCH_EVERY: Duration = Duration::from_secs(1);

/// Says why its role cannot serve.
pub(super) type Probe = Box<dyn Fn() -> BoxFuture<'static, Result<(), String>> + Send + Sync>;

/// Each role's probe, with the gRPC services that it speaks for.
#[derive(Clone)]
pub(super) struct Health(pub(super) Arc<Vec<(Vec<&'static str>, Probe)>>);

impl Health {
    /// The empty name stands for the whole process. `None` for a service that is not here.
    pub(super) async fn of(&self, service: &str) -> Option<Result<(), String>> {
        let probes = self.0.iter().filter(|(services, _)| service.is_empty() || services.contains(&service));
        let answers = futures::future::join_all(probes.map(|(_, probe)| probe())).await;
        (!answers.is_empty()).then(|| answers.into_iter().collect())
    }

    async fn status(&self, service: &str) -> ServingStatus {
        match self.of(service).await {
            Some(Ok(())) => ServingStatus::Serving,
            Some(Err(_)) => ServingStatus::NotServing,
            None => ServingStatus::ServiceUnknown,
        }
    }
}

#[tonic::async_trait]
impl health_server::Health for Health {
    async fn check(&self, request: Request<HealthCheckRequest>) -> Result<Response<HealthCheckResponse>, Status> {
        match self.status(&request.get_ref().service).await {
            ServingStatus::ServiceUnknown => Err(not_found("service")),
            status => Ok(Response::new(HealthCheckResponse { status: status.into() })),
        }
    }

    type WatchStream = BoxStream<'static, Result<HealthCheckResponse, Status>>;

    async fn watch(&self, request: Request<HealthCheckRequest>) -> Result<Response<Self::WatchStream>, Status> {
        let (health, service) = (self.clone(), request.into_inner().service);
        Ok(Response::new(Box::pin(async_stream::stream! {
            let mut last = None;
            loop {
                let status = health.status(&service).await;
                if last.replace(status) != Some(status) {
                    yield Ok(HealthCheckResponse { status: status.into() });
                }
                tokio::time::sleep(WATCH_EVERY).await;
            }
        })))
    }
}
