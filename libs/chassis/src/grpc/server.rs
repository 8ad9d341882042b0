//! Gathers the roles of one process into its routes, each service behind the same layers.

use super::auth::{self, Access, Authenticator};
use super::channel::{timeout, within};
use super::health::{Health, Probe};
use crate::db::{Db, DbError};
use crate::telemetry::{self, metrics};
use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use caravan_proto::common::Role;
use constant_time_eq::constant_time_eq;
use futures::future::{BoxFuture, join_all};
use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{HeaderMap, StatusCode};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tonic::server::NamedService;
use tonic::{Code, Status};
use tonic_health::pb::health_server::HealthServer;
use tower::{Service, ServiceBuilder};
use tracing::{Instrument, Span, field::Empty};

pub struct Server {
    keys: Authenticator,
    routes: Router,
    probes: Vec<(Vec<&'static str>, Probe)>,
    /// The services added since the last probe.
    unprobed: Vec<&'static str>,
    samplers: Vec<Sampler>,
    /// The `Authorization` of a scraper.
    scraper: Option<String>,
}

type Sampler = Box<dyn Fn() -> BoxFuture<'static, Result<(), DbError>> + Send + Sync>;

/// Less than a scraper waits, so that a slow database does not cost it the other metrics.
const SAMPLE_TIMEOUT: Duration = Duration::from_secs(3);

impl Server {
    pub fn new(keys: Authenticator) -> Self {
        Self {
            keys,
            routes: Router::new(),
            probes: Vec::new(),
            unprobed: Vec::new(),
            samplers: Vec::new(),
            scraper: None,
        }
    }

    pub fn add<S>(&mut self, access: Access, service: S) -> &mut Self
    where
        S: Service<Request, Error = Infallible, Response: IntoResponse, Future: Send> + NamedService,
        S: Clone + Send + Sync + 'static,
    {
        let layered = ServiceBuilder::new()
            // Outermost, so that refused calls are traced and counted too.
            .layer(from_fn_with_state(access, observe))
            .layer(from_fn(keep_deadline))
            .layer(from_fn_with_state((self.keys.clone(), access), auth::layer))
            .service(service);
        self.routes = std::mem::take(&mut self.routes).route_service(&format!("/{}/{{method}}", S::NAME), layered);
        self.unprobed.push(S::NAME);
        self
    }

    /// Ends a role's registration: `probe` says whether the services just added can serve.
    pub fn ready_when<F>(&mut self, probe: impl Fn() -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<(), String>> + Send + 'static,
    {
        self.probes.push((std::mem::take(&mut self.unprobed), Box::new(move || Box::pin(probe()))));
    }

    /// Ends the registration of a role that can serve whenever its database can.
    pub fn ready_with(&mut self, db: Db) {
        self.ready_when(move || {
            let db = db.clone();
            async move { db.check().await.map_err(|error| Status::from(error).message().to_owned()) }
        });
    }

    /// `sample` sets the gauges that only the database knows, before each scrape.
    pub fn sample_with<F>(&mut self, db: Db, sample: fn(Db) -> F) -> &mut Self
    where
        F: Future<Output = Result<(), DbError>> + Send + 'static,
    {
        self.samplers.push(Box::new(move || Box::pin(sample(db.clone()))));
        self
    }

    /// `metrics_key` opens `/metrics` and nothing else, so that a scraper needs no key with power.
    pub fn let_scrape(&mut self, metrics_key: &str) {
        self.scraper = Some(format!("Bearer {metrics_key}"));
    }

    /// The services, with health, reflection, `/healthz`, `/readyz` and `/metrics`.
    pub fn into_routes(mut self) -> Result<Router, tonic_reflection::server::Error> {
        let health = Health(Arc::new(std::mem::take(&mut self.probes)));
        let reflection = || {
            let builder = tonic_reflection::server::Builder::configure()
                .register_encoded_file_descriptor_set(caravan_proto::DESCRIPTORS)
                .register_encoded_file_descriptor_set(tonic_health::pb::FILE_DESCRIPTOR_SET)
                .with_service_name(HealthServer::<Health>::NAME);
            health
                .0
                .iter()
                .flat_map(|(services, _)| services)
                .fold(builder, |builder, name| builder.with_service_name(*name))
        };
        self.add(Access::MeshOrKey(Role::User), reflection().build_v1()?);
        self.add(Access::MeshOrKey(Role::User), reflection().build_v1alpha()?);

        let (routes, server) = (std::mem::take(&mut self.routes), Arc::new(self));
        Ok(routes
            .route_service(&format!("/{}/{{method}}", HealthServer::<Health>::NAME), HealthServer::new(health.clone()))
            .route("/healthz", get("ok\n"))
            .route("/readyz", get(move || readiness(health.clone())))
            .route("/metrics", get(move |headers| scrape(server.clone(), headers))))
    }
}

async fn readiness(health: Health) -> (StatusCode, String) {
    match health.of("").await {
        Some(Err(reason)) => (StatusCode::SERVICE_UNAVAILABLE, reason + "\n"),
        _ => (StatusCode::OK, "ok\n".to_owned()),
    }
}

async fn scrape(server: Arc<Server>, headers: HeaderMap) -> Response {
    let shown = server.scraper.as_ref().zip(headers.get(AUTHORIZATION));
    if !shown.is_some_and(|(wanted, shown)| constant_time_eq(wanted.as_bytes(), shown.as_bytes()))
        && let Err(status) = server.keys.admit(Access::MeshOrKey(Role::Admin), &headers).await
    {
        return crate::problem::Problem::from(status).into_response();
    }
    // On a failure the gauges keep their last values. Readiness reports a database that is away.
    let _ = tokio::time::timeout(SAMPLE_TIMEOUT, join_all(server.samplers.iter().map(|sample| sample()))).await;
    ([(CONTENT_TYPE, metrics::CONTENT_TYPE)], metrics::render()).into_response()
}

async fn observe(State(access): State<Access>, request: Request, next: Next) -> Response {
    let method = request.uri().path().trim_start_matches('/').to_owned();
    let parent = request.headers().get(telemetry::TRACEPARENT).and_then(|value| value.to_str().ok());
    // Lease renewals and the like belong to no request, and would each make a trace of their own.
    let span = if parent.is_none() && matches!(access, Access::Mesh) {
        Span::none()
    } else {
        tracing::info_span!(parent: None, "rpc", otel.name = method, otel.kind = "server", otel.status_code = Empty,
            rpc.system = "grpc", rpc.method = method, rpc.grpc.status_code = Empty)
    };
    if let Some(parent) = parent {
        telemetry::continue_trace(&span, parent);
    }
    let started = Instant::now();
    let response = next.run(request).instrument(span.clone()).await;
    // A call that fails before its first message has its status in the headers.
    let code = response.headers().get("grpc-status").map_or(Code::Ok, |code| Code::from_bytes(code.as_bytes()));
    span.record("rpc.grpc.status_code", code as i64);
    if matches!(code, Code::Internal | Code::Unavailable | Code::DeadlineExceeded | Code::Unknown) {
        span.record("otel.status_code", "error");
    }
    // Until a handler has answered, the method's name is whatever the client sent, and no label.
    let is_vetted = !matches!(code, Code::Unimplemented | Code::Unauthenticated | Code::PermissionDenied);
    metrics::observe_rpc(if is_vetted { &method } else { "refused" }, code, started.elapsed());
    response
}

async fn keep_deadline(request: Request, next: Next) -> Response {
    within(timeout(request.headers()), next.run(request)).await.unwrap_or_else(tonic::Status::into_http)
}
