//! What every role is built on: storage, gRPC on both transports, telemetry and a few shared formats.

pub mod batch;
pub mod brake;
pub mod db;
pub mod files;
pub mod grpc;
pub mod http_client;
pub mod http_server;
pub mod ids;
pub mod jwt;
pub mod money;
pub mod page;
pub mod problem;
pub mod retry;
pub mod telemetry;
pub mod tls;

use std::error::Error;

/// Here and not in the binary's own crate, which a release build leaves unoptimized.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// An environment variable. An empty one counts as unset, as `${NAME:-}` and Compose files produce them.
pub fn env_var(name: &str) -> Option<String> {
    std::env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

pub fn now_ms() -> i64 {
    jiff::Timestamp::now().as_millisecond()
}

/// An error and its causes, on one line.
pub fn error_chain(error: &(dyn Error + 'static)) -> String {
    let mut line = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let text = cause.to_string();
        if !line.contains(&text) {
            line = format!("{line}: {text}");
        }
    }
    line
}

/// The longest start of `text` that fits in `max_bytes`.
pub fn prefix(text: &str, max_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(max_bytes)]
}
