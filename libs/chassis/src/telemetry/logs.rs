//! Writes each event as one line of JSON, with the ids of its trace.

use opentelemetry::trace::TraceContextExt;
use parking_lot::Mutex;
use serde_json::{Map, Value};
use std::fmt::Debug;
use std::io::Write;
use tracing::field::{Field, Visit};
use tracing::{Event, Span, Subscriber};
use tracing_opentelemetry::OpenTelemetrySpanExt;
use tracing_subscriber::layer::{Context, Layer};

pub(super) struct JsonLines(Mutex<Box<dyn Write + Send>>);

impl JsonLines {
    pub(super) fn new(output: Box<dyn Write + Send>) -> Self {
        Self(Mutex::new(output))
    }
}

impl<S: Subscriber> Layer<S> for JsonLines {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut line = Line(Map::new());
        line.set("time", format!("{:.3}", jiff::Timestamp::now()));
        line.set("level", event.metadata().level().as_str());
        line.set("target", event.metadata().target());
        event.record(&mut line);
        let context = Span::current().context();
        let span = context.span();
        if span.span_context().is_valid() {
            line.set("trace_id", span.span_context().trace_id().to_string());
            line.set("span_id", span.span_context().span_id().to_string());
        }
        // There is nowhere to report that the log cannot be written.
        let _ = self.0.lock().write_all(format!("{}\n", Value::Object(line.0)).as_bytes());
    }
}

struct Line(Map<String, Value>);

impl Line {
    fn set(&mut self, name: &str, value: impl Into<Value>) {
        self.0.insert(name.to_owned(), value.into());
    }
}

impl Visit for Line {
    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.set(field.name(), format!("{value:?}"));
    }

    fn record_str(&mut self, field: &Field, value: &str) {
        self.set(field.name(), value);
    }

    fn record_i64(&mut self, field: &Field, value: i64) {
        self.set(field.name(), value);
    }

    fn record_u64(&mut self, field: &Field, value: u64) {
        self.set(field.name(), value);
    }

    fn record_bool(&mut self, field: &Field, value: bool) {
        self.set(field.name(), value);
    }
}
