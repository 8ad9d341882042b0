//! The process's Prometheus metrics. Each name appears after `caravan_`, and a counter's before `_total`.

use parking_lot::Mutex;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::exponential_buckets;
use prometheus_client::metrics::{TypedMetric, counter, gauge};
use prometheus_client::registry::{Metric, Registry};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::Duration;
use tonic::Code;

pub use prometheus_client::metrics::{counter::Counter, histogram::Histogram};

pub type FloatCounter = counter::Counter<f64, AtomicU64>;
pub type Gauge = gauge::Gauge<f64, AtomicU64>;

pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

const MAX_SERIES: usize = 500;
const MAX_LABEL_BYTES: usize = 128;

static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(|| Mutex::new(Registry::with_prefix("caravan")));

static RPC_SECONDS: LazyLock<Labelled<Histogram, 2>> = LazyLock::new(|| {
    let help = "Time until a gRPC call was answered, or its stream opened";
    Labelled::new("rpc_duration_seconds", help, ["method", "code"], quick_seconds)
});
static HTTP_SECONDS: LazyLock<Labelled<Histogram, 2>> = LazyLock::new(|| {
    let help = "Time until a request was answered, or its stream opened";
    Labelled::new("http_duration_seconds", help, ["route", "status"], quick_seconds)
});

static TASKS: LazyLock<Gauge> = LazyLock::new(|| gauge("tasks", "Tasks alive in this process"));

type Labels<const N: usize> = [(&'static str, String); N];

/// A metric with labels. Once it has [`MAX_SERIES`] sets of values, further ones are counted together as `other`.
pub struct Labelled<M, const N: usize> {
    names: [&'static str; N],
    family: Family<Labels<N>, M>,
    series: AtomicUsize,
}

impl<M: Metric + TypedMetric + Clone, const N: usize> Labelled<M, N> {
    pub fn new(name: &str, help: &str, names: [&'static str; N], make: fn() -> M) -> Self {
        Self { names, family: register(name, help, Family::new_with_constructor(make)), series: 0.into() }
    }

    /// It allocates and takes a shared lock, so it is for each call or turn, never for each token.
    pub fn with(&self, values: [&str; N]) -> M {
        let mut labels: Labels<N> = std::array::from_fn(|at| (self.names[at], label(values[at])));
        if let Some(known) = self.family.get(&labels) {
            return known.clone();
        }
        if self.series.fetch_add(1, Relaxed) >= MAX_SERIES {
            labels = self.names.map(|name| (name, "other".to_owned()));
        }
        self.family.get_or_create_owned(&labels)
    }
}

/// One odd name must not make the whole page unreadable.
fn label(value: &str) -> String {
    crate::prefix(value, MAX_LABEL_BYTES).replace(['"', '\\', '\n'], "_")
}

/// From 1 ms to a minute.
fn quick_seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.001, 4.0, 9))
}

/// From 50 ms to 14 minutes.
pub fn slow_seconds() -> Histogram {
    Histogram::new(exponential_buckets(0.05, 2.0, 15))
}

pub fn counter(name: &str, help: &str) -> Counter {
    register(name, help, Counter::default())
}

pub fn gauge(name: &str, help: &str) -> Gauge {
    register(name, help, Gauge::default())
}

fn register<M: Metric + Clone>(name: &str, help: &str, metric: M) -> M {
    REGISTRY.lock().register(name, help, metric.clone());
    metric
}

pub(crate) fn observe_rpc(method: &str, code: Code, elapsed: Duration) {
    RPC_SECONDS.with([method, &format!("{code:?}")]).observe(elapsed.as_secs_f64());
}

/// `route` must be one of a fixed set, never a client's own words.
pub fn observe_http(route: &str, status: u16, elapsed: Duration) {
    HTTP_SECONDS.with([route, &status.to_string()]).observe(elapsed.as_secs_f64());
}

pub(crate) fn render() -> String {
    if let Ok(runtime) = tokio::runtime::Handle::try_current() {
        TASKS.set(runtime.metrics().num_alive_tasks() as f64);
    }
    let mut text = String::new();
    // Writing to a string cannot fail.
    let _ = prometheus_client::encoding::text::encode(&mut text, &REGISTRY.lock());
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_are_bounded_and_nothing_goes_uncounted() {
        let metric: Labelled<Counter, 1> = Labelled::new("flood", "", ["tool"], Counter::default);
        for number in (0..2 * MAX_SERIES).chain([0]) {
            metric.with([&format!("\"tool\n{number}")]).inc();
        }
        let page = render();
        assert_eq!(page.lines().filter(|line| line.starts_with("caravan_flood_total")).count(), MAX_SERIES + 1);
        assert!(page.contains(r#"{tool="_tool_0"} 2"#) && page.contains(&format!(r#"{{tool="other"}} {MAX_SERIES}"#)));
    }
}
