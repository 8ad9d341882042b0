//! AG-UI 1.0. A thread needs no table here: each message that this door makes has its run's id in its own.

mod events;

use super::chat::Chat;
use super::follow::{Shortfall, Stretch};
use super::question::Question;
use super::{Routes, agents, get_run, is_labelled, labels};
use crate::extract::{BodyWithFiles, Mesh, Path, bad_request};
use crate::sse;
use axum::Extension;
use axum::response::Response;
use caravan_chassis::grpc::status::{invalid, not_found};
use caravan_chassis::ids::is_name;
use caravan_chassis::prefix;
use caravan_chassis::problem::Problem;
use caravan_proto::common::Caller;
use caravan_proto::conversations::Run;
use caravan_proto::orchestrator::{MessageInput, Speaker, StreamRunRequest};
use serde::Deserialize;
use serde_json::Value;
use tonic::{Code, Status};
use utoipa::ToSchema;
use utoipa_axum::routes;

const THREAD: &str = "thread_id";
/// Labels a run with the client's id for the message that it answers.
const MESSAGE: &str = "message_id";
const MAX_RESUMED: usize = 200;

pub fn routes() -> Routes {
    Routes::new().routes(routes!(run_agent))
}

/// `tools` are ignored: an agent uses its own.
#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(examples(json!({"threadId": "t", "runId": "r",
    "messages": [{"id": "1", "role": "user", "content": "Rome in April?"}]})))]
struct RunAgentInput {
    thread_id: String,
    run_id: String,
    /// The whole thread, each `{id, role, content}`.
    #[schema(value_type = Vec<Object>)]
    messages: Vec<Value>,
    /// Comes back with `artifacts` added: the latest of each kind.
    #[serde(default)]
    state: Value,
    /// Each `{description, value}` is told to the model with the message.
    #[schema(value_type = Option<Vec<Object>>)]
    context: Option<Vec<Value>>,
    /// `locale` and `time_zone`, as for any run.
    #[serde(default)]
    forwarded_props: Value,
    /// An answer to each open interrupt.
    resume: Option<Vec<ResumeEntry>>,
}

#[derive(Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
struct ResumeEntry {
    interrupt_id: String,
    /// `resolved` or `cancelled`.
    status: String,
    /// `{approved, reason?}`, or the form of an input request.
    #[serde(default)]
    payload: Value,
}

/// Run an agent over AG-UI
///
/// Closing the stream cancels the run. An approval ends it with an interrupt, which the next request resumes.
#[utoipa::path(post, path = "/v1/agents/{name}/ag-ui", tag = "doors", request_body = RunAgentInput,
    responses((status = 200, description = "One AG-UI event in each frame.", body = Object,
        content_type = "text/event-stream")))]
async fn run_agent(
    mesh: Mesh,
    Extension(caller): Extension<Caller>,
    Path(name): Path<String>,
    BodyWithFiles(input): BodyWithFiles<RunAgentInput>,
) -> Result<Response, Problem> {
    if !agents(&mesh).await?.iter().any(|agent| agent.name == name) {
        return Err(not_found("agent").into());
    }
    if !is_name(&input.thread_id) {
        return Err(bad_request("invalid_argument", "`threadId` must be one line of 1 to 256 bytes"));
    }
    let stretch = match resume(&mesh, &input).await {
        Ok(Some(stretch)) => Ok(stretch),
        Ok(None) => start(&mesh, &caller, name, &input).await?,
        Err(refusal) => Err(refusal),
    };
    // The protocol has a wrong resume told as an event.
    let stretch = stretch.map_err(Problem::from).map_err(|it| Shortfall { code: it.code, message: it.detail });
    Ok(sse::respond_with_data(events::of(mesh, input, stretch)))
}

async fn start(
    mesh: &Mesh,
    caller: &Caller,
    agent: String,
    input: &RunAgentInput,
) -> Result<Result<Stretch, Status>, Problem> {
    let chat = Chat::read(input.messages.iter().map(|message| (role_of(message), &message["content"])))?;
    let previous = previous_run(mesh, input).await?.filter(|run| run.user == caller.user);
    if input.resumed().is_empty() && previous.as_ref().is_some_and(|run| run.pending().next().is_some()) {
        return Ok(Err(invalid("resume", "must answer the thread's open interrupts")));
    }
    let told = input.context.iter().flatten().map(|item| MessageInput {
        role: Speaker::System.into(),
        text: format!("{}:\n{}", plain(&item["description"]), plain(&item["value"])),
        files: Vec::new(),
    });
    let forwarded = |name| input.forwarded_props[name].as_str().map(str::to_owned);
    let request = StreamRunRequest {
        agent: Some(agent),
        history: told.collect(),
        locale: forwarded("locale"),
        time_zone: forwarded("time_zone"),
        metadata: labels([("door", "ag-ui"), (THREAD, &input.thread_id), (MESSAGE, input.new_message_id())]),
        ..Default::default()
    };
    Ok(Ok(chat.start(mesh, request, previous).await?))
}

/// The run of this thread whose output comes right before the user's new message.
async fn previous_run(mesh: &Mesh, input: &RunAgentInput) -> Result<Option<Run>, Status> {
    let mut said = input.said();
    let last_answer = match (said.next(), said.next()) {
        (Some(new), Some(before)) if role_of(new) == "user" => before,
        _ => return Ok(None),
    };
    let Some(run_id) = last_answer["id"].as_str().and_then(events::run_of) else { return Ok(None) };
    match get_run(mesh, run_id).await {
        Err(erased) if erased.code() == Code::NotFound => Ok(None),
        run => Ok(Some(run?).filter(|run| is_labelled(run, THREAD, &input.thread_id))),
    }
}

/// `None` if the request is for a new run.
async fn resume(mesh: &Mesh, input: &RunAgentInput) -> Result<Option<Stretch>, Status> {
    let entries = input.resumed();
    let unknown = || not_found("interrupt in this thread");
    let questions = entries.iter().map(|entry| Question::parse(&entry.interrupt_id)).collect::<Option<Vec<_>>>();
    let questions = questions.filter(|all| all.len() <= MAX_RESUMED).ok_or_else(unknown)?;
    let Some(Question { run_id, after, .. }) = questions.first() else { return Ok(None) };
    let run = get_run(mesh, run_id).await?;
    if !is_labelled(&run, THREAD, &input.thread_id) || questions.iter().any(|question| question.run_id != run.id) {
        return Err(unknown());
    }
    let forms = entries.iter().zip(&questions).map(|(entry, question)| entry.form(question));
    let forms = forms.collect::<Result<Vec<_>, _>>()?;
    let settled = Vec::from_iter(questions.iter().map(|question| question.call_id.clone()));
    if !run.pending().all(|asked| settled.contains(&asked.call_id))
        && run.pending().any(|it| settled.contains(&it.call_id))
    {
        return Err(invalid("resume", "must answer all of the open interrupts"));
    }
    if !input.new_message_id().is_empty() && !is_labelled(&run, MESSAGE, input.new_message_id()) {
        // The new message cancels the run that waits.
        let rule = || invalid("resume", "must cancel every interrupt when it comes with a new message");
        return if forms.iter().all(Option::is_none) { Ok(None) } else { Err(rule()) };
    }
    for (question, form) in questions.iter().zip(forms) {
        match question.answer(mesh, form).await {
            // Cancelling is the client's way past an interrupt that has expired, or was decided elsewhere.
            Err(late) if form.is_none() && Problem::from(late.clone()).status < 429 => {}
            answered => answered?,
        }
    }
    Stretch::resume(mesh, run_id, after, settled).await.map(Some)
}

impl RunAgentInput {
    fn resumed(&self) -> &[ResumeEntry] {
        self.resume.as_deref().unwrap_or_default()
    }

    /// Newest first.
    fn said(&self) -> impl Iterator<Item = &Value> {
        self.messages.iter().rev().filter(|message| matches!(role_of(message), "user" | "assistant" | "tool"))
    }

    /// Empty unless the thread ends with the user.
    fn new_message_id(&self) -> &str {
        let last = self.said().next().filter(|message| role_of(message) == "user");
        prefix(last.and_then(|message| message["id"].as_str()).unwrap_or_default(), 256)
    }
}

impl ResumeEntry {
    fn form(&self, question: &Question) -> Result<Option<&Value>, Status> {
        match self.status.as_str() {
            "cancelled" => Ok(None),
            "resolved" if question.is_input => Ok(Some(&self.payload)),
            "resolved" if !self.payload["editedArgs"].is_null() => Err(invalid(
                "editedArgs",
                "is not supported: refuse the call, with a `reason` that says what to change",
            )),
            "resolved" if self.payload["approved"].is_boolean() => Ok(Some(&self.payload)),
            "resolved" => Err(invalid("payload.approved", "must be true or false")),
            _ => Err(invalid("status", "must be `resolved` or `cancelled`")),
        }
    }
}

fn role_of(message: &Value) -> &str {
    message["role"].as_str().unwrap_or_default()
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
