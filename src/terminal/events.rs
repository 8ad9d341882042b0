//! A run's events as one stream, across broken connections.

use super::api::{Api, PATIENCE, send};
use anyhow::{Context, Result, anyhow};
use caravan_chassis::ids::new_id;
use caravan_proto::orchestrator::{CreateRunRequest, event::Kind};
use futures::{Stream, StreamExt};
use reqwest::Method;
use reqwest::header::ACCEPT;
use sse_stream::SseByteStream;
use std::time::Duration;

/// Long enough for a restart or a deployment.
const RESUME_PATIENCE: Duration = Duration::from_secs(60);
const RESUME_DELAY: Duration = Duration::from_millis(250);
const MAX_EMPTY_STREAMS: u32 = 40;

pub enum Source {
    New(Box<CreateRunRequest>),
    Existing { run_id: String },
}

pub struct Frame {
    pub json: String,
    /// `None` for an event that this release does not know.
    pub kind: Option<Kind>,
}

/// Ends after `done`, or with an error.
pub fn events(api: &Api, mut source: Source) -> impl Stream<Item = Result<Frame>> {
    // With it, a request whose answer was lost can be sent again.
    let idempotency_key = new_id("cli");
    async_stream::try_stream! {
        let (mut last_id, mut empty_streams) = (String::new(), 0);
        while empty_streams < MAX_EMPTY_STREAMS {
            let response = match &source {
                Source::New(run) => {
                    let request = api.request(Method::POST, &["runs"]).header("idempotency-key", &idempotency_key);
                    send(request.header(ACCEPT, "text/event-stream").json(run), PATIENCE).await?
                }
                Source::Existing { run_id } => {
                    let request = api.request(Method::GET, &["runs", run_id, "events"]).query(&[("after", &last_id)]);
                    send(request, RESUME_PATIENCE).await.with_context(|| format!("lost sight of {run_id}"))?
                }
            };
            empty_streams += 1;
            let mut frames = std::pin::pin!(SseByteStream::new(response.bytes_stream()));
            while let Some(Ok(frame)) = frames.next().await {
                let (Some(id), Some(json)) = (frame.id, frame.data) else { continue };
                (last_id, empty_streams) = (id, 0);
                let kind = parse(&json);
                if let Some(Kind::Run(run)) = &kind {
                    source = Source::Existing { run_id: run.run_id.clone() };
                }
                let is_last = matches!(kind, Some(Kind::Done(_)));
                yield Frame { json, kind };
                if is_last {
                    return;
                }
            }
            tokio::time::sleep(RESUME_DELAY).await;
        }
        Err(anyhow!("the event stream keeps ending before the run does"))?;
    }
}

/// Takes a call's input as it was written: parsed, a long number in it would be rounded.
fn parse(json: &str) -> Option<Kind> {
    #[derive(serde::Deserialize)]
    struct Written<'a> {
        #[serde(borrow)]
        input: &'a serde_json::value::RawValue,
    }
    let mut kind = serde_json::from_str(json).ok()?;
    if let Kind::Approval(approval) = &mut kind {
        approval.input = serde_json::from_str::<Written>(json).ok()?.input.get().to_owned();
    }
    Some(kind)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_approval_keeps_its_exact_input() {
        let input = r#"{"b":123456789012345678901234567890,"a":1.10}"#;
        let json = format!(r#"{{"type":"approval","call_id":"c","tool":"t","input":{input},"approver":"user"}}"#);
        assert!(matches!(parse(&json), Some(Kind::Approval(approval)) if approval.input == input));
    }

    #[test]
    fn an_unknown_event_is_passed_over() {
        assert!(parse(r#"{"type":"from_the_future"}"#).is_none());
    }
}
