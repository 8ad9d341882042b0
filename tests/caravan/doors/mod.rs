//! The doors for other protocols, through their official clients where those can show it.

mod ag_ui;
mod browsers;
mod fuzzing;
mod mcp;
mod openai;
mod seeds;

use crate::harness::*;
use reqwest::{RequestBuilder, Response};
use std::process::Stdio;
use tokio::process::Command;

const FOLDER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/caravan/doors");
/// `\x89PNG\r\n\x1a\nPIXELS`.
const PNG: &str = "iVBORw0KGgpQSVhFTFM=";

/// A program that `cargo xtask test` has put on `PATH`, told of this Caravan and of nothing else.
fn program(name: &str, world: &World, caravan: &Client) -> Command {
    let mut command = Command::new(name);
    let searched = ["PATH", "NODE_PATH"].map(|name| (name, std::env::var_os(name).unwrap_or_default()));
    command.env_clear().envs(searched).env("HOME", world.folder()).current_dir(world.folder());
    command.env("CARAVAN_URL", &caravan.url).env("CARAVAN_KEY", &caravan.key).stdin(Stdio::null()).kill_on_drop(true);
    command
}

/// What a program prints, which must be JSON.
async fn printed(command: &mut Command) -> Value {
    let ended = patiently("a client", command.output()).await.expect("use `cargo xtask test`");
    let [output, errors] = [&ended.stdout, &ended.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(ended.status.success(), "{output}{errors}");
    serde_json::from_str(&output).unwrap()
}

/// A stream whose frames have only data.
struct Frames {
    response: Response,
    unread: String,
}

impl Frames {
    async fn open(request: RequestBuilder) -> Self {
        let response = request.send().await.unwrap();
        assert_eq!(response.headers()["content-type"], "text/event-stream", "{:?}", response.status());
        Self { response, unread: String::new() }
    }

    /// `None` at the end. Data that is not JSON comes as a string.
    async fn next(&mut self) -> Option<Value> {
        loop {
            let Some(end) = self.unread.find("\n\n") else {
                self.unread += str::from_utf8(&self.response.chunk().await.unwrap()?).unwrap();
                continue;
            };
            if let Some(data) = String::from_iter(self.unread.drain(..end + 2)).trim().strip_prefix("data: ") {
                return Some(serde_json::from_str(data).unwrap_or_else(|_| json!(data)));
            }
        }
    }

    async fn until(&mut self, words: &str) -> Value {
        loop {
            let frame = self.next().await.unwrap_or_else(|| panic!("the stream ended before {words}"));
            if frame.to_string().contains(words) {
                return frame;
            }
        }
    }

    async fn rest(mut self) -> Vec<Value> {
        let mut frames = Vec::new();
        while let Some(frame) = self.next().await {
            frames.push(frame);
        }
        frames
    }
}

async fn latest_run(caravan: &Client) -> Value {
    caravan.get("/v1/runs").await.ok()["items"][0].take()
}

async fn until_cancelled(caravan: &Client) {
    until("the run to be cancelled", async || latest_run(caravan).await["status"] == "cancelled").await;
}
