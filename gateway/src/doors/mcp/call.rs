//! `tools/call`: one message to an agent, its progress, and the questions that its run has for a person.

use super::message::Message;
use crate::doors::follow::{End, Shortfall, Step, Stretch, cancel};
use crate::doors::question::{Question, form_of, invitation, wording};
use crate::doors::{get_run, labels, recent_runs};
use crate::extract::Mesh;
use crate::{Site, sse};
use axum::Json;
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::status::{invalid, not_found};
use caravan_chassis::ids::content_hash;
use caravan_chassis::problem::Problem;
use caravan_chassis::telemetry::{TRACEPARENT, continue_trace};
use caravan_proto::common::{Artifact, Caller, Role};
use caravan_proto::conversations::{Approval, Run};
use caravan_proto::name_of;
use caravan_proto::orchestrator::{StreamRunRequest, event::Kind};
use futures::Stream;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use tonic::{Code, Status};
use tracing::Instrument;

/// Labels a run with the older client's request that it serves, which is all that a cancel names.
const REQUEST: &str = "mcp_request";
const MAX_ANSWERS: usize = 200;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    message: String,
    conversation_id: Option<String>,
}

pub struct Call {
    pub mesh: Mesh,
    pub site: Site,
    pub caller: Caller,
    pub message: Message,
}

impl Call {
    pub async fn respond(self, agent: String) -> Response {
        let span = tracing::info_span!(
            "tools/call",
            otel.name = format!("tools/call {agent}"),
            otel.kind = "server",
            mcp.method.name = "tools/call",
            gen_ai.tool.name = agent
        );
        if let Some(parent) = self.message.meta(TRACEPARENT).as_str() {
            continue_trace(&span, parent);
        }
        let begun = match self.message.params["requestState"].as_str() {
            Some(state) => self.resume(state).instrument(span).await,
            None => self.start(agent).instrument(span).await,
        };
        match begun {
            Ok(mut stretch) => {
                if self.message.is_modern {
                    stretch.cancel_on_hang_up();
                }
                sse::respond_with_data(self.messages(stretch))
            }
            Err(refusal) => Json(self.message.reply(failure(Problem::from(refusal).detail))).into_response(),
        }
    }

    async fn start(&self, agent: String) -> Result<Stretch, Status> {
        let arguments = Arguments::deserialize(&self.message.params["arguments"]);
        let rule = |_| invalid("arguments", "must have the text `message`, and besides it only `conversation_id`");
        let Arguments { message, conversation_id } = arguments.map_err(rule)?;
        let request = StreamRunRequest {
            agent: Some(agent),
            input: Some(message),
            // Models like to fill in an optional field with nothing.
            conversation_id: conversation_id.filter(|id| !id.is_empty()),
            metadata: labels([("door", "mcp"), (REQUEST, &request_label(&self.message, &self.message.id))]),
            unlisted: true,
            ..Default::default()
        };
        Stretch::start(&self.mesh, request).await
    }

    /// The state is the id of a question. One that is left unanswered is asked again.
    async fn resume(&self, state: &str) -> Result<Stretch, Status> {
        let Question { run_id, after, .. } = Question::parse(state).ok_or_else(|| not_found("`requestState`"))?;
        let mut settled = Vec::new();
        for (id, result) in self.message.params["inputResponses"].as_object().into_iter().flatten().take(MAX_ANSWERS) {
            if let Some(question) = Question::parse(id).filter(|question| question.run_id == run_id) {
                answer(&self.mesh, &question, result).await?;
                settled.push(question.call_id);
            }
        }
        Stretch::resume(&self.mesh, &run_id, &after, settled).await
    }

    fn messages(self, mut stretch: Stretch) -> impl Stream<Item = String> {
        async_stream::stream! {
            let (mut reports, mut artifact) = (0, None);
            let result = loop {
                let report = match stretch.next().await {
                    Step::Event(event) => match event.kind {
                        Some(Kind::Turn(turn)) => format!("Turn {}", turn.turn),
                        Some(Kind::ToolCall(call)) => format!("Calling {}", call.tool),
                        Some(Kind::Progress(progress)) => progress.text,
                        Some(Kind::Artifact(latest)) => {
                            artifact = Some(latest);
                            continue;
                        }
                        _ => continue,
                    },
                    Step::End(End::Waiting(run, open)) => match self.requests(&open) {
                        None => break outcome(&run, invitation(&self.site, &run), artifact),
                        Some(requests) if self.message.is_modern => {
                            let state = open.first().map(|(question, _)| question.to_string());
                            break json!({
                                "resultType": "input_required", "inputRequests": requests, "requestState": state,
                            });
                        }
                        Some(requests) => {
                            stretch.wait_out(open.into_iter().map(|(question, _)| question.call_id));
                            for (id, mut request) in requests {
                                (request["jsonrpc"], request["id"]) = (json!("2.0"), json!(id));
                                yield request.to_string();
                            }
                            continue;
                        }
                    },
                    Step::End(end) => break self.ending(&stretch.run_id, end, artifact).await,
                };
                let token = self.message.meta("progressToken");
                if token.is_string() || token.is_number() {
                    reports += 1;
                    let params = json!({"progressToken": token, "progress": reports, "message": report});
                    yield json!({"jsonrpc": "2.0", "method": "notifications/progress", "params": params}).to_string();
                }
            };
            yield self.message.reply(result).to_string();
        }
    }

    /// By the ids of the questions. `None` unless this client can ask all of them, and its user may decide them.
    fn requests(&self, open: &[(Question, Approval)]) -> Option<Map<String, Value>> {
        let request = |(question, asked): &(Question, Approval)| {
            let (id, url) = (question.to_string(), asked.request.as_ref().and_then(|request| request.url.as_ref()));
            let (mode, mut params) = match url {
                Some(url) => ("url", json!({"url": url, "elicitationId": id})),
                None => ("form", json!({"requestedSchema": form_of(asked)?})),
            };
            (params["mode"], params["message"]) = (json!(mode), json!(wording(asked)));
            let may_decide = asked.approver() < Role::Staff || self.caller.role() >= asked.approver();
            (may_decide && self.message.can_ask(mode))
                .then(|| (id, json!({"method": "elicitation/create", "params": params})))
        };
        open.iter().map(request).collect()
    }

    async fn ending(&self, run_id: &str, end: End, artifact: Option<Artifact>) -> Value {
        let (End::Done(done), Ok(run)) = (end, get_run(&self.mesh, run_id).await) else {
            return failure(Shortfall::lost(run_id).message);
        };
        let Some(shortfall) = Shortfall::of(&done) else { return outcome(&run, run.output.clone(), artifact) };
        let mut result = outcome(&run, format!("{}\n\n{}", shortfall.message, run.output).trim_end().into(), artifact);
        result["isError"] = json!(true);
        result
    }
}

/// Some clients show a model only the text, and some only the structured content, so each has it all.
fn outcome(run: &Run, answer: String, artifact: Option<Artifact>) -> Value {
    let sequel = format!("conversation_id: {}", run.conversation_id);
    let mut result = json!({
        "content": [{"type": "text", "text": answer}, {"type": "text", "text": sequel}],
        "structuredContent": {
            "answer": answer, "status": name_of(run.status()), "conversation_id": run.conversation_id, "run_id": run.id,
        },
    });
    if let Some(artifact) = artifact {
        result["_meta"] = json!({"caravan/artifact": artifact});
    }
    result
}

fn failure(text: String) -> Value {
    json!({"content": [{"type": "text", "text": text}], "isError": true})
}

/// A question that has expired, or was decided elsewhere, is no error: the run has gone on, and its answer tells how.
async fn answer(mesh: &Mesh, question: &Question, result: &Value) -> Result<(), Status> {
    match question.answer(mesh, (result["action"] == "accept").then(|| &result["content"])).await {
        Err(late) if matches!(late.code(), Code::NotFound | Code::AlreadyExists | Code::FailedPrecondition) => Ok(()),
        answered => answered,
    }
}

/// An older client's response to `elicitation/create`. The call's own stream, on whichever replica, sees the run go on.
pub async fn take_answer(mesh: &Mesh, response: &Message) -> Result<(), Problem> {
    let Some(question) = response.id.as_str().and_then(Question::parse) else { return Ok(()) };
    Ok(answer(mesh, &question, &response.result).await?)
}

pub async fn take_cancel(mesh: &Mesh, caller: &Caller, notice: &Message) -> Result<(), Problem> {
    for run in recent_runs(mesh, caller, REQUEST, &request_label(notice, &notice.params["requestId"])).await? {
        cancel(mesh, run.id).await?;
    }
    Ok(())
}

/// Empty without a session, where ids do not tell clients apart.
fn request_label(message: &Message, request_id: &Value) -> String {
    if message.session.is_empty() { String::new() } else { content_hash(format!("{} {request_id}", message.session)) }
}
