//! A run's Server-Sent Events, read strictly and kept.

use super::{Answer, Value, column, json, patiently, text};
use reqwest::{RequestBuilder, Response};

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    pub id: String,
    pub data: Value,
}

impl Event {
    pub fn kind(&self) -> &str {
        text(&self.data["type"])
    }
}

pub struct Stream {
    /// Those read so far.
    pub events: Vec<Event>,
    pub heartbeats: usize,
    pub response: Response,
    unread: Vec<u8>,
}

impl Stream {
    pub async fn open(request: RequestBuilder) -> Self {
        Self::try_open(request).await.unwrap().unwrap_or_else(|refusal| panic!("no stream: {refusal:?}"))
    }

    /// The outer error is the connection's, and the inner one the server's.
    pub async fn try_open(request: RequestBuilder) -> reqwest::Result<Result<Self, Answer>> {
        let response = request.header("accept", "text/event-stream").send().await?;
        Ok(match response.status().as_u16() {
            200 => Ok(Self { events: Vec::new(), heartbeats: 0, response, unread: Vec::new() }),
            _ => Err(Answer::read(response).await?),
        })
    }

    /// Makes this the continuation of a stream that broke.
    pub fn after(self, events: Vec<Event>) -> Self {
        Self { events, ..self }
    }

    /// Reads one event or heartbeat. Returns false once the stream has ended or broken.
    pub async fn advance(&mut self) -> bool {
        let mut searched = 0;
        let end = loop {
            if let Some(at) = self.unread[searched..].windows(2).position(|pair| pair == b"\n\n") {
                break searched + at + 2;
            }
            searched = self.unread.len().saturating_sub(1);
            let Ok(Some(chunk)) = self.response.chunk().await else { return false };
            self.unread.extend_from_slice(&chunk);
        };
        let frame = String::from_utf8(self.unread.drain(..end).collect()).expect("a frame is UTF-8");
        if frame.starts_with(':') {
            self.heartbeats += 1;
            return true;
        }
        let field = |name| frame.lines().find_map(|line| line.strip_prefix(name)).expect("a frame has every field");
        let event = Event { id: field("id: ").to_owned(), data: serde_json::from_str(field("data: ")).unwrap() };
        assert_eq!(event.kind(), field("event: "));
        self.events.push(event);
        true
    }

    /// Reads up to the next event of this kind, and returns it.
    pub async fn until(&mut self, kind: &str) -> Value {
        let known = self.events.len();
        patiently(&format!("a `{kind}` event"), async {
            while self.events[known..].last().is_none_or(|event| event.kind() != kind) {
                assert!(self.advance().await, "no `{kind}` event came after {:?}", self.events.last());
            }
        })
        .await;
        self.events.last().unwrap().data.clone()
    }

    pub async fn finish(mut self) -> Self {
        self.until("done").await;
        self
    }

    /// Reads to the end, which must be `completed`.
    pub async fn complete(self) -> Self {
        let finished = self.finish().await;
        assert_eq!(finished.ending(), "completed", "{}", finished.done());
        finished
    }

    pub fn of(&self, kind: &str) -> Vec<&Value> {
        self.events.iter().filter(|event| event.kind() == kind).map(|event| &event.data).collect()
    }

    pub fn done(&self) -> &Value {
        self.of("done")[0]
    }

    /// The status, and any reason: `completed`, `stopped: max_turns`.
    pub fn ending(&self) -> String {
        let status = text(&self.done()["status"]);
        self.done()["reason"].as_str().map_or_else(|| status.to_owned(), |reason| format!("{status}: {reason}"))
    }

    /// The status of each tool result.
    pub fn results(&self) -> Vec<&str> {
        column(self.of("tool_result"), "status")
    }

    pub fn shown(&self) -> String {
        shown(&self.events, "text")
    }

    pub fn run_id(&self) -> String {
        text(&self.of("run")[0]["run_id"]).to_owned()
    }

    pub fn conversation_id(&self) -> String {
        text(&self.of("run")[0]["conversation_id"]).to_owned()
    }

    pub fn last_id(&self) -> &str {
        self.events.last().map_or("", |event| &event.id)
    }

    pub fn approval_path(&self) -> String {
        format!("/v1/runs/{}/approvals/{}", self.run_id(), text(&self.of("approval").last().unwrap()["call_id"]))
    }

    /// The request for another message in this run's conversation.
    pub fn then(&self, input: &str) -> Value {
        json!({"conversation_id": self.conversation_id(), "input": input})
    }
}

/// What is on a client's screen after these events. `kind` is `text` or `thinking`.
pub fn shown(events: &[Event], kind: &str) -> String {
    let (mut screen, mut turn_start) = (String::new(), 0);
    for event in events {
        match event.kind() {
            "turn" => turn_start = screen.len(),
            "reset" => screen.truncate(turn_start),
            other if other == kind => screen.push_str(text(&event.data["text"])),
            _ => {}
        }
    }
    screen
}
