//! Writes a run's events as Server-Sent Events.

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use caravan_proto::orchestrator::Event;
use futures::{Stream, StreamExt, stream};
use http::header::{ACCEPT, CACHE_CONTROL, CONTENT_TYPE};
use http::{HeaderMap, HeaderName};
use std::task::Poll;
use std::time::Duration;
use tokio::time::{Instant, MissedTickBehavior};

const MEDIA_TYPE: &str = "text/event-stream";
const HEARTBEAT: &[u8] = b":\n\n";
const HEARTBEAT_EVERY: Duration = Duration::from_secs(10);
/// Frames stop being gathered at this size, so a slow reader holds little.
const FULL_WRITE_BYTES: usize = 32 << 10;

pub fn is_wanted(headers: &HeaderMap) -> bool {
    let accepted = headers.get_all(ACCEPT).iter().filter_map(|value| value.to_str().ok());
    accepted.flat_map(|list| list.split([',', ';'])).any(|item| item.trim().eq_ignore_ascii_case(MEDIA_TYPE))
}

pub fn respond(events: impl Stream<Item = Event> + Send + 'static) -> Response {
    streaming(Body::from_stream(writes(events, write_frame, HEARTBEAT_EVERY)))
}

/// Frames that have only data. Each item is one line.
pub fn respond_with_data(lines: impl Stream<Item = String> + Send + 'static) -> Response {
    let write = |frames: &mut Vec<u8>, line: &String| {
        ["data: ", line, "\n\n"].into_iter().for_each(|part| frames.extend_from_slice(part.as_bytes()));
        Ok(())
    };
    streaming(Body::from_stream(writes(lines.boxed(), write, HEARTBEAT_EVERY)))
}

fn streaming(body: Body) -> Response {
    let headers = [
        (CONTENT_TYPE, MEDIA_TYPE),
        // `no-transform` asks proxies not to compress, which would hold frames back.
        (CACHE_CONTROL, "no-cache, no-transform"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, body).into_response()
}

/// Each item is one write: every frame that is ready, or else a comment when one is due.
fn writes<T>(
    events: impl Stream<Item = T>,
    write: fn(&mut Vec<u8>, &T) -> serde_json::Result<()>,
    beat: Duration,
) -> impl Stream<Item = serde_json::Result<Bytes>> {
    let mut events = Box::pin(events.fuse());
    // The timer is not reset by frames: a spare comment costs less than touching it for each token.
    let mut heartbeat = tokio::time::interval_at(Instant::now() + beat, beat);
    heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let mut is_first = true;
    stream::poll_fn(move |context| {
        let mut frames = Vec::new();
        while frames.len() < FULL_WRITE_BYTES {
            match events.poll_next_unpin(context) {
                Poll::Ready(Some(event)) => write(&mut frames, &event)?,
                Poll::Ready(None) if frames.is_empty() => return Poll::Ready(None),
                Poll::Ready(None) | Poll::Pending => break,
            }
        }
        // Some proxies hold the headers back until the body begins.
        let must_write = std::mem::take(&mut is_first);
        if !frames.is_empty() {
            Poll::Ready(Some(Ok(frames.into())))
        } else if must_write || heartbeat.poll_tick(context).is_ready() {
            Poll::Ready(Some(Ok(Bytes::from_static(HEARTBEAT))))
        } else {
            Poll::Pending
        }
    })
}

fn write_frame(frames: &mut Vec<u8>, event: &Event) -> serde_json::Result<()> {
    // A newer orchestrator may send a kind that this gateway does not know.
    let Some(kind) = &event.kind else { return Ok(()) };
    frames.reserve(256);
    for part in ["id: ", &event.id, "\nevent: ", kind.name(), "\ndata: "] {
        frames.extend_from_slice(part.as_bytes());
    }
    let data_start = frames.len();
    serde_json::to_writer(&mut *frames, kind)
        .inspect_err(|error| tracing::error!(%error, event = kind.name(), "an event has no JSON form"))?;
    // Embedded JSON is copied as it was written. A line break in it is only spacing, but would end the frame.
    for byte in frames[data_start..].iter_mut().filter(|byte| matches!(byte, b'\n' | b'\r')) {
        *byte = b' ';
    }
    frames.extend_from_slice(b"\n\n");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use caravan_proto::conversations::ToolCall;
    use caravan_proto::orchestrator::{TextEvent, event::Kind};

    fn text(id: &str, text: &str) -> Event {
        Event { id: id.to_owned(), kind: Some(Kind::Text(TextEvent { text: text.to_owned() })) }
    }

    async fn first_writes(count: usize, events: impl Stream<Item = Event>) -> Vec<String> {
        let writes = writes(events, write_frame, Duration::from_millis(5)).take(count);
        writes.map(|write| String::from_utf8(write.unwrap().into()).unwrap()).collect().await
    }

    #[tokio::test]
    async fn frames_that_are_ready_together_are_one_write() {
        let events = [text("1", "a\n"), Event { id: "2".to_owned(), kind: None }, text("3", "b")];
        let expected = "id: 1\nevent: text\ndata: {\"type\":\"text\",\"text\":\"a\\n\"}\n\n\
            id: 3\nevent: text\ndata: {\"type\":\"text\",\"text\":\"b\"}\n\n";
        assert_eq!(first_writes(9, stream::iter(events)).await, [expected]);
    }

    #[tokio::test]
    async fn a_silent_stream_gets_comments() {
        let writes = first_writes(3, stream::iter([text("1", "a")]).chain(stream::pending())).await;
        assert_eq!(writes[1..], [":\n\n", ":\n\n"]);
    }

    #[tokio::test]
    async fn a_backlog_is_written_in_bounded_pieces() {
        let writes = first_writes(2, stream::repeat(text("1", "word"))).await;
        assert!(writes.iter().all(|write| write.len() < FULL_WRITE_BYTES + 100 && write.ends_with("\n\n")));
    }

    #[tokio::test]
    async fn embedded_json_stays_on_one_line() {
        let call = ToolCall { input: "{\r\n\"q\": \"a\\nb\"\n}".to_owned(), ..Default::default() };
        let event = Event { id: "1".to_owned(), kind: Some(Kind::ToolCall(call)) };
        let frame = first_writes(1, stream::iter([event])).await.remove(0);
        let data = frame.lines().find_map(|line| line.strip_prefix("data: ")).unwrap();
        assert_eq!(serde_json::from_str::<serde_json::Value>(data).unwrap()["input"]["q"], "a\nb");
    }

    #[test]
    fn the_stream_is_wanted_only_by_name() {
        let wants = |accept: &str| is_wanted(&HeaderMap::from_iter([(ACCEPT, accept.parse().unwrap())]));
        assert!(wants("application/json, Text/Event-Stream;q=0.9"));
        assert!(!wants("*/*"));
    }
}
