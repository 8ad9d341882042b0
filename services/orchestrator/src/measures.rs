//! The orchestrator's metrics. Nothing here is touched for each token, and no label is a client's or a model's own word.

use crate::run::Outcome;
use caravan_chassis::telemetry::metrics::{self, Counter, Histogram, Labelled, slow_seconds};
use caravan_proto::common::Usage;
use caravan_proto::conversations::RunStatus;
use caravan_proto::name_of;
use std::sync::LazyLock;
use std::time::Duration;

pub static MEASURES: LazyLock<Measures> = LazyLock::new(|| {
    let (count, time) = (Counter::default, slow_seconds);
    Measures {
        runs_recovered: metrics::counter("runs_recovered", "Runs taken over from an owner that was lost"),
        runs: Labelled::new("runs_ended", "Runs that this replica ended", ["agent", "status"], count),
        work: Labelled::new("run_work_seconds", "A run's time, less its waiting for people", ["agent"], time),
        attempts: Labelled::new("model_attempts", "Requests to a model", ["model", "outcome"], count),
        first_token: Labelled::new("model_first_token_seconds", "Time until a model's output began", ["model"], time),
        tokens: Labelled::new("tokens", "Tokens, in four kinds that do not overlap", ["model", "kind"], count),
        calls: Labelled::new("tool_calls", "Tool calls that got a result", ["tool", "status"], count),
        call_time: Labelled::new("tool_duration_seconds", "Time until a tool call's result", ["tool"], time),
    }
});

pub struct Measures {
    pub runs_recovered: Counter,
    runs: Labelled<Counter, 2>,
    work: Labelled<Histogram, 1>,
    attempts: Labelled<Counter, 2>,
    first_token: Labelled<Histogram, 1>,
    tokens: Labelled<Counter, 2>,
    calls: Labelled<Counter, 2>,
    call_time: Labelled<Histogram, 1>,
}

impl Measures {
    pub fn run_ended(&self, agent: &str, status: RunStatus, worked_ms: i64) {
        self.runs.with([agent, &name_of(status)]).inc();
        self.work.with([agent]).observe(worked_ms as f64 / 1000.0);
    }

    pub fn attempt_ended(&self, model: &str, outcome: &str, usage: Usage, first_token: Option<Duration>) {
        self.attempts.with([model, outcome]).inc();
        if let Some(wait) = first_token {
            self.first_token.with([model]).observe(wait.as_secs_f64());
        }
        let counts = [usage.input_tokens, usage.cache_read_tokens, usage.cache_write_tokens, usage.output_tokens];
        for (kind, count) in ["input", "cache_read", "cache_write", "output"].into_iter().zip(counts) {
            self.tokens.with([model, kind]).inc_by(count.max(0) as u64);
        }
    }

    /// `tool` is `None` for a name that the model was never given.
    pub fn call_answered(&self, tool: Option<&str>, outcome: &Outcome, elapsed: Duration) {
        let (Outcome::Result(result), tool) = (outcome, tool.unwrap_or("unlisted")) else { return };
        self.calls.with([tool, &name_of(result.status())]).inc();
        self.call_time.with([tool]).observe(elapsed.as_secs_f64());
    }
}
