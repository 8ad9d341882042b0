//! The terminal client: `run`, `chat`, `eval` and `admin`. It speaks only the public HTTP API.

mod admin;
mod api;
mod connect;
mod eval;
mod events;
mod form;
mod keyboard;
mod screen;
mod seed;
mod session;
mod text;

pub use admin::{AdminArgs, admin};
pub use api::Api;
pub use connect::host;
pub use eval::{EvalArgs, eval};
pub use events::{Source, events};
pub use seed::seed;
pub use text::{inert, shell_word};

use crate::cli::{ChatArgs, RunArgs};
use crate::signals::Signals;
use anyhow::{Context, Result};
use caravan_chassis::error_chain;
use session::Session;
use std::io::{Write, stderr, stdin};
use std::process::ExitCode;

pub async fn run(args: RunArgs) -> Result<ExitCode> {
    let text = match args.text.as_deref() {
        Some("-") => Some(std::io::read_to_string(stdin()).context("cannot read the message from standard input")?),
        _ => args.text,
    };
    in_session(args.chat, async |session| session.run(text).await).await
}

pub async fn chat(args: ChatArgs) -> Result<ExitCode> {
    in_session(args, async |session| session.chat().await).await
}

async fn in_session(args: ChatArgs, work: impl AsyncFnOnce(&mut Session) -> Result<ExitCode>) -> Result<ExitCode> {
    let mut signals = Signals::catch()?;
    let Some(connection) = signals.unless_stopped(connect::find_or_host(&args)).await else {
        return Ok(session::INTERRUPTED.into());
    };
    let (api, hosted) = connection?;
    let outcome = work(&mut Session::new(&api, &args, &mut signals, hosted.is_some())).await;
    if let Some(mesh) = hosted {
        mesh.stop(&mut signals).await;
    }
    outcome
}

/// An error may quote a server, so it is made safe like any other text.
pub fn report(error: &anyhow::Error) {
    // There is nowhere to report that an error cannot be written.
    let _ = writeln!(stderr(), "error: {}", text::inert(&error_chain(error.as_ref())));
}
