//! Runs one hook: a program that reads its message on standard input, or an address that it is posted to.

use super::answer::Answer;
use crate::mcp::{Dialer, Endpoint, Process, Route};
use crate::tasks::Tasks;
use caravan_chassis::error_chain;
use caravan_project::{Hook, event_name};
use parking_lot::Mutex;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::process::Command;
use tokio::sync::Semaphore;
use tracing::Instrument;

/// Further ones wait, within their timeout.
const MAX_PROCESSES: usize = 64;
const MAX_ANSWER_BYTES: usize = 16 << 20;
const MAX_STDERR_BYTES: usize = 64 << 10;
const BLOCKING_STATUS: i32 = 2;

pub struct Launcher {
    dialer: Arc<Dialer>,
    processes: Semaphore,
    tasks: Tasks,
}

impl Launcher {
    pub fn new(dialer: Arc<Dialer>, tasks: &Tasks) -> Arc<Self> {
        Arc::new(Self { dialer, processes: Semaphore::new(MAX_PROCESSES), tasks: tasks.clone() })
    }

    /// `None` if it failed, which is logged. Dropping the future ends its processes.
    pub(super) async fn ask(self: &Arc<Self>, hook: &Hook, message: Value) -> Option<Answer> {
        let (launcher, limit, place, event) =
            (self.clone(), hook.timeout, hook.place.to_string(), event_name(hook.event));
        let transport = hook.resolve(self.dialer.environment()).map_err(|error| error.to_string());
        let endpoint = transport.and_then(|transport| self.dialer.reach(&place, transport));
        let span = tracing::info_span!("hook", otel.name = format!("hook {event}"), caravan.hook.place = place);
        let work = async move {
            let answer = async { launcher.run(endpoint?, message.to_string(), limit).await };
            answer.await.inspect_err(|error| tracing::warn!(hook = place, event, error, "a hook failed")).ok()
        };
        if hook.is_async {
            self.tasks.spawn(async move { drop(work.instrument(span).await) });
            return Some(Answer::default());
        }
        work.instrument(span).await
    }

    async fn run(&self, endpoint: Endpoint, message: String, limit: Duration) -> Result<Answer, String> {
        let endpoint = Arc::new(endpoint);
        let work = async {
            match &endpoint.route {
                Route::Http(address) => post(address.post(), message).await,
                Route::Stdio(program) => {
                    let _seat = self.processes.acquire().await;
                    execute(program.command(), endpoint.clone(), message).await
                }
            }
        };
        let answer = tokio::time::timeout(limit, work).await;
        answer.unwrap_or_else(|_| Err(format!("it gave no answer in {limit:?}"))).map_err(|it| endpoint.redact(&it))
    }
}

fn too_long() -> String {
    format!("its answer is longer than {} MiB", MAX_ANSWER_BYTES >> 20)
}

async fn execute(command: Command, endpoint: Arc<Endpoint>, message: String) -> Result<Answer, String> {
    let stderr = Arc::<Mutex<String>>::default();
    let kept = stderr.clone();
    let keep = move |line: &str| {
        // A hook may repeat what it was told, and that is conversation content.
        tracing::debug!(hook = endpoint.server, line = endpoint.redact(line), "a hook wrote to its standard error");
        let mut kept = kept.lock();
        if kept.len() < MAX_STDERR_BYTES {
            *kept += &format!("{line}\n");
        }
        String::new()
    };
    let (mut process, (stdout, mut stdin)) =
        Process::spawn(command, keep).map_err(|error| format!("it could not be started: {error}"))?;
    // A hook need not read its input.
    let feed = async move {
        let _ = stdin.write_all(format!("{message}\n").as_bytes()).await;
        Ok(())
    };
    let collect = async {
        let mut printed = Vec::new();
        stdout.take(MAX_ANSWER_BYTES as u64 + 1).read_to_end(&mut printed).await.map_err(|error| error.to_string())?;
        if printed.len() > MAX_ANSWER_BYTES { Err(too_long()) } else { Ok(printed) }
    };
    // Whatever it left running is ended with it, which also closes the pipes.
    let finish = async move {
        process.exited().await;
        Ok(process.end().await.status)
    };
    let ((), printed, status) = tokio::try_join!(feed, collect, finish)?;
    let printed = String::from_utf8_lossy(&printed);
    match status.and_then(|status| status.code()) {
        Some(0) => Answer::read(&printed),
        Some(BLOCKING_STATUS) => Ok(Answer::of_refusal(&printed, &stderr.lock())),
        // JSON is read whatever the status, but a hook that failed can only block.
        Some(code) => Answer::read(&printed)
            .ok()
            .filter(|answer| answer.block.is_some() || answer.halt.is_some())
            .ok_or_else(|| format!("it exited with status {code}")),
        None => Err("a signal ended it".to_owned()),
    }
}

async fn post(request: reqwest::RequestBuilder, message: String) -> Result<Answer, String> {
    let failed = |error: reqwest::Error| error_chain(&error.without_url());
    let mut response = request.header("content-type", "application/json").body(message).send().await.map_err(failed)?;
    if !response.status().is_success() {
        return Err(format!("it answered with HTTP {}", response.status()));
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(failed)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_ANSWER_BYTES {
            return Err(too_long());
        }
    }
    Answer::read(&String::from_utf8_lossy(&body))
}
