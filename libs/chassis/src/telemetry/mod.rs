//! Traces, logs and metrics.

mod logs;
pub mod metrics;

use crate::env_var;
use opentelemetry::propagation::TextMapPropagator;
use opentelemetry::trace::{TraceContextExt, TracerProvider};
use opentelemetry_sdk::Resource;
use opentelemetry_sdk::propagation::TraceContextPropagator;
use opentelemetry_sdk::trace::{Sampler, SdkTracerProvider};
use std::collections::HashMap;
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::layer::SubscriberExt;

pub const TRACEPARENT: &str = "traceparent";

/// rmcp is off because its messages quote URLs and payloads; the tools service logs what matters of them.
const DEFAULT_LOG_FILTER: &str = "warn,caravan=info,rmcp=off";
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

static IS_EXPORTING: AtomicBool = AtomicBool::new(false);

#[derive(Debug, thiserror::Error)]
pub enum TelemetryError {
    #[error("RUST_LOG is not a list of `target=level`")]
    Filter(#[from] tracing_subscriber::filter::ParseError),
    #[error("the OTEL_EXPORTER_OTLP_* variables cannot be used")]
    Exporter(#[from] opentelemetry_otlp::ExporterBuildError),
    #[error(transparent)]
    Twice(#[from] tracing::subscriber::SetGlobalDefaultError),
}

/// Sends the spans that are still queued when it is dropped.
pub struct Telemetry(SdkTracerProvider);

impl Drop for Telemetry {
    fn drop(&mut self) {
        // A dead collector must not hold up the exit.
        let _ = self.0.shutdown_with_timeout(FLUSH_TIMEOUT);
    }
}

/// Sets up JSON logs, and OTLP export if an endpoint is set. Call it once, inside the runtime.
pub fn init(default_service_name: &str, logs: Box<dyn Write + Send>) -> Result<Telemetry, TelemetryError> {
    let wanted: Targets = env_var("RUST_LOG").as_deref().unwrap_or(DEFAULT_LOG_FILTER).parse()?;
    let filter = filter_fn(move |item| {
        if item.is_span() {
            item.target().starts_with("caravan")
        } else {
            wanted.would_enable(item.target(), item.level())
        }
    });
    let provider = tracer_provider(default_service_name)?;
    let spans = tracing_opentelemetry::layer()
        .with_tracer(provider.tracer("caravan"))
        .with_location(false)
        .with_threads(false)
        .with_target(false)
        .with_tracked_inactivity(false)
        .with_context_activation(false);
    let subscriber = tracing_subscriber::registry().with(spans).with(logs::JsonLines::new(logs)).with(filter);
    tracing::subscriber::set_global_default(subscriber)?;
    Ok(Telemetry(provider))
}

fn tracer_provider(default_service_name: &str) -> Result<SdkTracerProvider, TelemetryError> {
    let is = |name, value: &str| env_var(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    let has_endpoint =
        env_var("OTEL_EXPORTER_OTLP_ENDPOINT").or(env_var("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")).is_some();
    if !has_endpoint || is("OTEL_SDK_DISABLED", "true") || is("OTEL_TRACES_EXPORTER", "none") {
        // Spans still get ids, for the logs.
        return Ok(SdkTracerProvider::builder().with_sampler(Sampler::AlwaysOff).build());
    }
    IS_EXPORTING.store(true, Relaxed);
    crate::http_client::install_tls();
    let is_named = env_var("OTEL_SERVICE_NAME").is_some()
        || env_var("OTEL_RESOURCE_ATTRIBUTES").is_some_and(|attributes| attributes.contains("service.name="));
    let resource = Resource::builder();
    let resource = if is_named { resource } else { resource.with_service_name(default_service_name.to_owned()) };
    let exporter = opentelemetry_otlp::SpanExporter::builder().build()?;
    Ok(SdkTracerProvider::builder().with_resource(resource.build()).with_batch_exporter(exporter).build())
}

pub(crate) fn is_exporting() -> bool {
    IS_EXPORTING.load(Relaxed)
}

/// The current span, as a W3C `traceparent`.
pub fn current_traceparent() -> Option<String> {
    let context = Span::current().context();
    let span = context.span();
    let ids = span.span_context();
    ids.is_valid().then(|| format!("00-{}-{}-{:02x}", ids.trace_id(), ids.span_id(), ids.trace_flags()))
}

/// Makes a span that has not been entered yet a child of `traceparent`. A malformed one is ignored.
pub fn continue_trace(span: &Span, traceparent: &str) {
    // It fails only for a span that is not being recorded.
    let _ = span.set_parent(context_of(traceparent));
}

/// Records that the current span goes on because of something in another trace. A malformed one is ignored.
pub fn link_to(traceparent: &str) {
    Span::current().add_link(context_of(traceparent).span().span_context().clone());
}

fn context_of(traceparent: &str) -> opentelemetry::Context {
    TraceContextPropagator::new().extract(&HashMap::from([(TRACEPARENT.to_owned(), traceparent.to_owned())]))
}
