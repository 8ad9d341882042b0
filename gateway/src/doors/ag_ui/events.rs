//! A run's events as AG-UI's. Its client insists that whatever is opened is closed before the run finishes.

use super::{RunAgentInput, role_of};
use crate::doors::follow::{End, Shortfall, Step, Stretch};
use crate::doors::get_run;
use crate::doors::question::{Question, form_of, wording};
use crate::extract::Mesh;
use caravan_proto::common::{Artifact, CallStatus};
use caravan_proto::conversations::{Approval, RunStatus, ToolCall};
use caravan_proto::name_of;
use caravan_proto::orchestrator::{DoneEvent, Event, ProgressEvent, ToolResultEvent, event::Kind};
use futures::Stream;
use serde_json::{Value, json};

/// The data of each frame.
pub fn of(mesh: Mesh, input: RunAgentInput, stretch: Result<Stretch, Shortfall>) -> impl Stream<Item = String> {
    let mut thread = Thread {
        mesh,
        run_id: stretch.as_ref().map(|stretch| stretch.run_id.clone()).unwrap_or_default(),
        input,
        answer: None,
        reasoning_id: None,
        sub_agents: Vec::new(),
        unsent: Vec::new(),
    };
    let stretch = stretch.map(|mut stretch| {
        stretch.cancel_on_hang_up();
        stretch
    });
    async_stream::stream! {
        yield thread.run_event("RUN_STARTED", json!({"metadata": {"run_id": thread.run_id}})).to_string();
        let mut stretch = match stretch {
            Ok(stretch) => stretch,
            Err(refusal) => {
                yield run_error(refusal).to_string();
                return;
            }
        };
        let mut has_ended = false;
        while !has_ended {
            match stretch.next().await {
                Step::Event(event) => thread.add(event).await,
                Step::End(end) => {
                    thread.end(end);
                    has_ended = true;
                }
            }
            for event in std::mem::take(&mut thread.unsent) {
                yield event.to_string();
            }
        }
    }
}

/// The run that made a message, if this door gave it its id.
pub fn run_of(message_id: &str) -> Option<&str> {
    let is_run_id = |id: &&str| id.strip_prefix("run_").is_some_and(|rest| rest.bytes().all(|b| b.is_ascii_hexdigit()));
    Some(message_id.split_once('~')?.0).filter(is_run_id)
}

struct Thread {
    mesh: Mesh,
    run_id: String,
    /// Its messages and its state are kept as the client has them by now.
    input: RunAgentInput,
    /// The id and the text of the message that is open.
    answer: Option<(String, String)>,
    reasoning_id: Option<String>,
    /// Each one's run, and whether it is still open.
    sub_agents: Vec<(String, bool)>,
    unsent: Vec<Value>,
}

impl Thread {
    async fn add(&mut self, Event { id, kind }: Event) {
        let id = self.id(&id);
        match kind {
            Some(Kind::Turn(_)) => self.close_turn(),
            Some(Kind::Thinking(more)) => self.reason(id, more.text),
            Some(Kind::Text(more)) => self.say(id, more.text),
            Some(Kind::Reset(_)) => self.take_back(),
            Some(Kind::ToolCall(call)) => self.call(id, call),
            Some(Kind::Progress(progress)) => self.progress(progress).await,
            Some(Kind::ToolResult(result)) => self.result(id, result).await,
            Some(Kind::Artifact(artifact)) => self.artifact(artifact),
            Some(other) => self.send("CUSTOM", json!({"name": format!("caravan.{}", other.name()), "value": other})),
            None => {}
        }
    }

    /// Unique in the thread, which may span conversations.
    fn id(&self, in_run: &str) -> String {
        format!("{}~{in_run}", self.run_id)
    }

    fn send(&mut self, kind: &str, fields: Value) {
        self.unsent.push(event(kind, fields));
    }

    fn reason(&mut self, id: String, delta: String) {
        if self.reasoning_id.is_none() {
            self.send("REASONING_START", json!({"messageId": id}));
            self.send("REASONING_MESSAGE_START", json!({"messageId": id, "role": "reasoning"}));
            self.reasoning_id = Some(id);
        }
        self.send("REASONING_MESSAGE_CONTENT", json!({"messageId": self.reasoning_id, "delta": delta}));
    }

    fn close_reasoning(&mut self) {
        if let Some(id) = self.reasoning_id.take() {
            self.send("REASONING_MESSAGE_END", json!({"messageId": id}));
            self.send("REASONING_END", json!({"messageId": id}));
        }
    }

    fn say(&mut self, id: String, delta: String) {
        self.close_reasoning();
        if self.answer.is_none() {
            self.send("TEXT_MESSAGE_START", json!({"messageId": id, "role": "assistant"}));
        }
        let (id, text) = self.answer.get_or_insert((id, String::new()));
        text.push_str(&delta);
        self.unsent.push(event("TEXT_MESSAGE_CONTENT", json!({"messageId": id, "delta": delta})));
    }

    fn close_turn(&mut self) {
        self.close_reasoning();
        if let Some((id, text)) = self.answer.take() {
            self.send("TEXT_MESSAGE_END", json!({"messageId": id}));
            self.input.messages.push(json!({"id": id, "role": "assistant", "content": text}));
        }
    }

    /// Only a snapshot of the whole thread removes a message.
    fn take_back(&mut self) {
        let had_text = self.answer.is_some();
        self.close_turn();
        if had_text {
            self.input.messages.pop();
            // With no reasoning in it, the client keeps its own.
            self.input.messages.retain(|message| role_of(message) != "reasoning");
            self.send("MESSAGES_SNAPSHOT", json!({"messages": self.input.messages}));
        }
    }

    fn call(&mut self, new_id: String, ToolCall { call_id, tool, input }: ToolCall) {
        self.close_turn();
        let (id, messages) = (self.id(&call_id), &mut self.input.messages);
        let is_own = |message: &Value| message["id"].as_str().and_then(run_of) == Some(&self.run_id);
        if !messages.last().is_some_and(|last| role_of(last) == "assistant" && is_own(last)) {
            messages.push(json!({"id": new_id, "role": "assistant"}));
        }
        let Some(parent) = messages.last_mut() else { return };
        let kept = json!({"id": id, "type": "function", "function": {"name": tool, "arguments": input}});
        match &mut parent["toolCalls"] {
            Value::Array(calls) => calls.push(kept),
            none => *none = json!([kept]),
        }
        let start = json!({"toolCallId": id, "toolCallName": tool, "parentMessageId": parent["id"]});
        self.send("TOOL_CALL_START", start);
        self.send("TOOL_CALL_ARGS", json!({"toolCallId": id, "delta": input}));
        self.send("TOOL_CALL_END", json!({"toolCallId": id}));
    }

    async fn progress(&mut self, ProgressEvent { call_id, text, fraction, child_run_id }: ProgressEvent) {
        let (message_id, call) = (self.id(&format!("{call_id}~progress")), self.id(&call_id));
        if let Some(child) = &child_run_id {
            self.open_sub_agent(child, &call).await;
        }
        let content = json!({"toolCallId": call, "text": text, "fraction": fraction});
        let fields = json!({"messageId": message_id, "activityType": "progress", "content": content,
            "subagentRunId": child_run_id});
        self.send("ACTIVITY_SNAPSHOT", fields);
    }

    async fn result(&mut self, id: String, result: ToolResultEvent) {
        let (call, status) = (self.id(&result.call_id), name_of(result.status()));
        if let Some(child) = &result.child_run_id {
            // Progress is not stored, so this may be the first that is heard of it.
            self.open_sub_agent(child, &call).await;
            self.sub_agents.iter_mut().for_each(|(run_id, is_open)| *is_open &= run_id != child);
            match result.status() {
                CallStatus::Ok => self.finish_sub_agent(child, "success"),
                _ => {
                    self.send("SUBAGENT_ERROR", json!({"subagentRunId": child, "message": result.text, "code": status}))
                }
            }
        }
        let (content, metadata) = (result.text, json!({"status": status}));
        self.send(
            "TOOL_CALL_RESULT",
            json!({"messageId": id, "toolCallId": call, "content": content, "metadata": metadata}),
        );
        self.input
            .messages
            .push(json!({"id": id, "role": "tool", "toolCallId": call, "content": content, "metadata": metadata}));
    }

    async fn open_sub_agent(&mut self, child: &str, call: &str) {
        if self.sub_agents.iter().all(|(run_id, _)| run_id != child) {
            let name = get_run(&self.mesh, child).await.map_or_else(|_| "Agent".to_owned(), |run| run.agent);
            self.send("SUBAGENT_STARTED", json!({"subagentRunId": child, "name": name, "parentToolCallId": call}));
            self.sub_agents.push((child.to_owned(), true));
        }
    }

    fn finish_sub_agent(&mut self, child: &str, outcome: &str) {
        self.send("SUBAGENT_FINISHED", json!({"subagentRunId": child, "outcome": {"type": outcome}}));
    }

    fn artifact(&mut self, Artifact { kind, data }: Artifact) {
        let mut place = &mut self.input.state;
        for key in ["artifacts", &kind] {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[key];
        }
        *place = serde_json::from_str(&data).unwrap_or_default();
        self.send("STATE_SNAPSHOT", json!({"snapshot": self.input.state}));
    }

    fn end(&mut self, end: End) {
        self.close_turn();
        for (child, _) in std::mem::take(&mut self.sub_agents).into_iter().filter(|(_, is_open)| *is_open) {
            self.finish_sub_agent(&child, "suspended");
        }
        let finished =
            |outcome: Value, usage: Value| self.run_event("RUN_FINISHED", json!({"outcome": outcome, "usage": usage}));
        let last = match end {
            End::Lost => run_error(Shortfall::lost(&self.run_id)),
            End::Waiting(_, open) => {
                let interrupts = Value::from_iter(open.iter().map(|(question, asked)| self.interrupt(question, asked)));
                finished(json!({"type": "interrupt", "interrupts": interrupts}), Value::Null)
            }
            End::Done(done) => match Shortfall::of(&done) {
                None => finished(json!({"type": "success"}), usage(&done)),
                Some(_) if done.status() == RunStatus::Cancelled => {
                    finished(json!({"type": "cancelled"}), usage(&done))
                }
                Some(shortfall) => run_error(shortfall),
            },
        };
        self.unsent.push(last);
    }

    fn interrupt(&self, question: &Question, asked: &Approval) -> Value {
        let own_call = asked.call_id.split('.').next().unwrap_or_default();
        without_nulls(json!({
            "id": question.to_string(),
            "reason": if question.is_input { "input_required" } else { "tool_call" },
            "message": wording(asked),
            "toolCallId": self.id(own_call),
            "responseSchema": form_of(asked),
            "expiresAt": asked.expires_at.map(|time| time.to_string()),
            "metadata": asked,
        }))
    }

    fn run_event(&self, kind: &str, mut fields: Value) -> Value {
        (fields["threadId"], fields["runId"]) = (json!(self.input.thread_id), json!(self.input.run_id));
        event(kind, fields)
    }
}

fn event(kind: &str, mut fields: Value) -> Value {
    fields["type"] = json!(kind);
    without_nulls(fields)
}

/// The client refuses a null in the place of a field that is absent.
fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
    object
}

fn run_error(Shortfall { code, message }: Shortfall) -> Value {
    event("RUN_ERROR", json!({"message": message, "code": code}))
}

fn usage(done: &DoneEvent) -> Value {
    let usage = done.usage.unwrap_or_default();
    json!([{
        "inputTokens": usage.prompt_tokens(),
        "outputTokens": usage.output_tokens,
        "totalTokens": usage.prompt_tokens() + usage.output_tokens,
        "cachedInputTokens": usage.cache_read_tokens,
        "cacheWriteInputTokens": usage.cache_write_tokens,
    }])
}
