//! The process's Prometheus metrics.

use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::{Metric, Registry};
use std::sync::LazyLock;
use std::time::Duration;
use tonic::Code;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

type Labels = [(&'static str, String); 2];

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| Mutex::new(Registry::with_prefix("caravan")));

static RPC_SECONDS: LazyLock<Family<Labels, Histogram>> =
    LazyLock::new(|| durations("rpc_duration_seconds", "Time until a gRPC call was answered, or its stream opened"));
static HTTP_SECONDS: LazyLock<Family<Labels, Histogram>> =
    LazyLock::new(|| durations("http_duration_seconds", "Time until a request was answered, or its stream opened"));

fn durations(name: &str, help: &str) -> Family<Labels, Histogram> {
    let family =
        Family::<Labels, Histogram>::new_with_constructor(|| Histogram::new(exponential_buckets(0.001, 4.0, 9)));
    register(name, help, family)
}

/// Registers a counter, which appears as `caravan_<name>_total`.
pub fn counter(name: &str, help: &str) -> Counter {
    register(name, help, Counter::default())
}

fn register<M: Metric + Clone>(name: &str, help: &str, metric: M) -> M {
    REGISTRY.lock().register(name, help, metric.clone());
    metric
}

pub(crate) fn observe_rpc(method: &str, code: Code, elapsed: Duration) {
    RPC_SECONDS
        .get_or_create(&[("method", method.to_owned()), ("code", format!("{code:?}"))])
        .observe(elapsed.as_secs_f64());
}

/// `route` must be one of a fixed set, never a client's own words.
pub fn observe_http(route: &str, status: u16, elapsed: Duration) {
    HTTP_SECONDS
        .get_or_create(&[("route", route.to_owned()), ("status", status.to_string())])
        .observe(elapsed.as_secs_f64());
}

pub(crate) fn render() -> String {
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &REGISTRY.lock());
    text
}
