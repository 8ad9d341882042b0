//! A scripted model behind the Anthropic Messages API, and OpenAI's Chat Completions and Responses.
//!
//! It is as strict as the real providers, so a client that corrupts a conversation fails here first.

mod answer;
mod anthropic;
mod cache;
mod openai;
mod reply;
mod request;
mod responses;
mod rules;
mod signature;
mod stream;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{AppendHeaders, IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use bytes::Bytes;
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use self::answer::Answer;
use self::cache::PromptCache;
pub use self::reply::{Fault, Reply};
pub use self::request::{Protocol, Request, ToolResult};
use self::stream::OpenStream;
use crate::server::Server;

const BYTES_PER_TOKEN: usize = 4;
const REQUEST_BYTES_MAX: usize = 32 * 1024 * 1024;

/// The provider's count of one attempt's tokens. The five counts do not overlap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Bill {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write_5m: u64,
    pub cache_write_1h: u64,
    /// For a stream that is open or broke, what was sent so far.
    pub output: u64,
}

impl Bill {
    /// The size of the whole prompt.
    pub fn prompt(&self) -> u64 {
        self.input + self.cache_read + self.cache_write_5m + self.cache_write_1h
    }
}

type Script = Arc<dyn Fn(&Request) -> Reply + Send + Sync>;

/// A running model. It stops, and ends its open streams, when dropped.
pub struct Model {
    server: Server,
    shared: Arc<Shared>,
}

struct Shared {
    script: Mutex<Script>,
    cache: Mutex<PromptCache>,
    records: Mutex<Records>,
    open_streams: watch::Sender<usize>,
    stop: CancellationToken,
}

#[derive(Default)]
struct Records {
    limit: Option<usize>,
    requests: VecDeque<Arc<Request>>,
    refusals: VecDeque<String>,
    bills: VecDeque<Arc<Mutex<Bill>>>,
}

impl Model {
    /// Answers every acceptable request with `script(request)`.
    pub async fn start(script: impl Fn(&Request) -> Reply + Send + Sync + 'static) -> io::Result<Self> {
        let shared = Arc::new(Shared {
            script: Mutex::new(Arc::new(script)),
            cache: Mutex::default(),
            records: Mutex::default(),
            open_streams: watch::Sender::new(0),
            stop: CancellationToken::new(),
        });
        let route = |protocol| {
            post(move |State(shared): State<Arc<Shared>>, headers: HeaderMap, body: Bytes| async move {
                shared.respond(protocol, headers, body)
            })
        };
        let router = Router::new()
            .route("/v1/messages", route(Protocol::Anthropic))
            .route("/v1/chat/completions", route(Protocol::OpenAi))
            .route("/v1/responses", route(Protocol::Responses))
            .layer(DefaultBodyLimit::max(REQUEST_BYTES_MAX))
            .with_state(shared.clone());
        Ok(Self { server: Server::start(router, shared.stop.clone()).await?, shared })
    }

    /// `http://127.0.0.1:PORT`, which is `ANTHROPIC_BASE_URL`. Append `/v1` for `OPENAI_BASE_URL`.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Replaces the script for later requests.
    pub fn set_script(&self, script: impl Fn(&Request) -> Reply + Send + Sync + 'static) {
        *self.shared.script.lock() = Arc::new(script);
    }

    /// Keeps only the newest `count` requests, refusals and bills. By default all are kept.
    pub fn keep_last(&self, count: usize) {
        self.shared.record(|records| records.limit = Some(count));
    }

    /// The requests that reached the script, oldest first.
    pub fn requests(&self) -> Vec<Arc<Request>> {
        self.shared.records.lock().requests.iter().cloned().collect()
    }

    /// Why requests were refused before they reached the script. A correct client leaves this empty.
    pub fn refusals(&self) -> Vec<String> {
        self.shared.records.lock().refusals.iter().cloned().collect()
    }

    /// One bill for each stream that was started, oldest first.
    pub fn bills(&self) -> Vec<Bill> {
        self.shared.records.lock().bills.iter().map(|bill| *bill.lock()).collect()
    }

    /// How many streams have neither ended nor lost their client.
    pub fn open_streams(&self) -> usize {
        *self.shared.open_streams.borrow()
    }

    /// Waits until exactly `count` streams are open.
    pub async fn wait_for_open_streams(&self, count: usize) {
        // The sender lives in `self`, so the channel cannot close.
        _ = self.shared.open_streams.subscribe().wait_for(|open| *open == count).await;
    }
}

impl Shared {
    fn respond(&self, protocol: Protocol, headers: HeaderMap, body: Bytes) -> Response {
        let request = match admit(protocol, headers, body) {
            Ok(request) => Arc::new(request),
            Err((status, reason)) => {
                self.record(|records| records.refusals.push_back(reason.clone()));
                return error(protocol, status, &reason);
            }
        };
        self.record(|records| records.requests.push_back(request.clone()));
        // Cloned out of the lock, so that a slow script delays only its own request.
        let script = self.script.lock().clone();
        let reply = script(&request);
        let response = match &reply.error {
            Some((status, message)) => error(protocol, *status, message),
            None => self.stream(&request, &reply),
        };
        (AppendHeaders(reply.headers), response).into_response()
    }

    fn stream(&self, request: &Request, reply: &Reply) -> Response {
        let prompt = reply.prompt_usage.unwrap_or_else(|| self.cache.lock().charge(request));
        let answer = Answer::new(request, reply, prompt);
        let bill = Arc::new(Mutex::new(Bill { output: answer.bill.output.min(1), ..prompt }));
        self.record(|records| records.bills.push_back(bill.clone()));
        let body = stream::body(request, reply, &answer, bill, OpenStream::new(&self.open_streams));
        let body = Body::from_stream(body.take_until(self.stop.clone().cancelled_owned()));
        ([("content-type", "text/event-stream")], body).into_response()
    }

    fn record(&self, change: impl FnOnce(&mut Records)) {
        fn trim<T>(items: &mut VecDeque<T>, limit: usize) {
            items.drain(..items.len().saturating_sub(limit));
        }
        let mut records = self.records.lock();
        change(&mut records);
        if let Some(limit) = records.limit {
            trim(&mut records.requests, limit);
            trim(&mut records.refusals, limit);
            trim(&mut records.bills, limit);
        }
    }
}

fn admit(protocol: Protocol, headers: HeaderMap, body: Bytes) -> Result<Request, (u16, String)> {
    // Local OpenAI-compatible servers take no key, so only Anthropic asks for one.
    if protocol == Protocol::Anthropic && !headers.contains_key("x-api-key") && !headers.contains_key("authorization") {
        return Err((401, "x-api-key header is required".to_owned()));
    }
    let request = Request::parse(protocol, headers, body).map_err(|error| (400, format!("invalid JSON: {error}")))?;
    rules::check(&request).map_err(|reason| (400, reason))?;
    Ok(request)
}

fn error(protocol: Protocol, status: u16, message: &str) -> Response {
    let body = match protocol {
        Protocol::Anthropic => anthropic::error(status, message),
        Protocol::OpenAi | Protocol::Responses => openai::error(status, message),
    };
    (StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR), Json(body)).into_response()
}

fn tokens_in(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}
