//! Checks a request for a run, stores the run, and starts driving it.

mod message;
mod request;
mod seeds;

use crate::Replica;
use crate::driver::{self, Beginning};
use crate::stream::Live;
use caravan_chassis::grpc::status::{forbidden, invalid, not_found, refuse, unavailable};
use caravan_chassis::ids::{new_id, sha256};
use caravan_chassis::retry::twice;
use caravan_chassis::{now_ms, telemetry};
use caravan_project::{Agent, HookEvent, Project};
use caravan_proto::common::Caller;
use caravan_proto::conversations::{
    Claim, Entry, FindConversationRequest, OpenRunRequest, RunKey, RunStarted, StoredRun, entry,
};
use caravan_proto::orchestrator::CreateRunRequest;
use prost::Message;
use std::sync::Arc;
use tonic::{Code, Status};

pub struct Admitted {
    pub stored: StoredRun,
    /// Set if the run has started here.
    pub live: Option<Arc<Live>>,
}

pub async fn admit(replica: Arc<Replica>, caller: Caller, mut request: CreateRunRequest) -> Result<Admitted, Status> {
    if request.attachments.len() + request.files.len() > 0 {
        request.input.get_or_insert_default();
    }
    request::check(&request)?;
    seeds::check(&request)?;
    let (context, setups) = (request::context(&request)?, replica.setups());
    let project = &setups.project;
    let events = hook_events(project, &request);
    // A hook must not be run for a conversation that is someone else's.
    let is_needed = !events.is_empty() || (request.agent.is_none() && project.agents.len() > 1);
    let last_agent = match request.conversation_id.as_ref().filter(|_| is_needed) {
        Some(id) => Some(agent_of(&replica, &caller, id).await?),
        None => None,
    };
    let agent = agent(project, &caller, request.agent.as_ref(), last_agent)?;
    let caps = request::caps(project, agent, request.limits.clone().unwrap_or_default())?;
    if replica.draining.is_cancelled() {
        return Err(unavailable("this orchestrator is shutting down"));
    }
    let slot = replica.run_slots.try_take(&caller.tenant_id, project.settings.limits.max_runs_in_flight.get());
    let slot = slot
        .ok_or_else(|| refuse(Code::Unavailable, "OVERLOADED", "too many runs are in flight (`max_runs_in_flight`)"))?;
    let (is_paused, setup) =
        tokio::try_join!(replica.brake.is_paused(&caller, None), setups.current(&caller, agent, &[], None))?;
    if is_paused {
        return Err(refuse(Code::Unavailable, "PAUSED", "an operator has paused this work"));
    }

    let request_digest = request.idempotency_key.as_ref().map(|_| sha256(request.encode_to_vec()).to_vec());
    let key = RunKey { tenant_id: caller.tenant_id.clone(), run_id: new_id("run") };
    let new_conversation = request.conversation_id.is_none();
    let conversation_id = request.conversation_id.unwrap_or_else(|| new_id("conv"));
    let mut started = RunStarted {
        caller: Some(caller),
        agent: agent.name.clone(),
        setup_hash: setup.hash.clone(),
        input: request.input,
        context,
        caps: Some(caps),
        metadata: request.metadata,
        traceparent: telemetry::current_traceparent().unwrap_or_default(),
        output_schema: request.output_schema,
        ..RunStarted::default()
    };
    message::expand_command(project, &mut started)?;
    message::attach(&replica, &mut started, request.attachments, request.files).await?;
    let ids = [conversation_id.as_str(), &key.run_id];
    if project.has_hooks(HookEvent::UserPromptSubmit) {
        seeds::run_hooks(&replica, &started, &request.history, ids).await?;
    }
    seeds::plant(&mut started, request.history, new_conversation).await?;
    message::run_hooks(&replica, &mut started, events, ids).await?;
    message::expand_prompt(&replica, &mut started).await?;
    message::ask_for_schema(&mut started);

    let opening =
        Entry { run_id: key.run_id.clone(), at_ms: now_ms(), worked_ms: 0, kind: Some(entry::Kind::Started(started)) };
    let open = OpenRunRequest {
        opening: Some(opening),
        new_conversation,
        conversation_id,
        on_busy: request.on_busy,
        owner: replica.id.clone(),
        idempotency_key: request.idempotency_key.unwrap_or_default(),
        request_digest: request_digest.unwrap_or_default(),
        prevents: false,
        unlisted: request.unlisted,
    };
    replica.beats.log.wait(replica.run_slots.in_use()).await;
    let opened = twice(|| async { replica.peers.log().open_run(open.clone()).await }).await?;
    opened.interrupted.iter().for_each(|run| replica.nudge(run));

    let stored = opened.run.unwrap_or_default();
    let is_mine = stored.owner == replica.id && stored.run.as_ref().is_some_and(|run| run.id == key.run_id);
    let beginning = Beginning { setup, whole_log: open.opening.filter(|_| new_conversation), slot: Some(slot) };
    let claim = Claim { key: Some(key), conversation_id: open.conversation_id, epoch: 1, lost_owners: 0 };
    Ok(Admitted { live: is_mine.then(|| driver::start(&replica, claim, beginning)).flatten(), stored })
}

fn hook_events(project: &Project, request: &CreateRunRequest) -> Vec<HookEvent> {
    let events = [
        (HookEvent::SessionStart, request.conversation_id.is_none()),
        (HookEvent::UserPromptSubmit, request.input.is_some()),
    ];
    events.into_iter().filter(|(event, is_due)| *is_due && project.has_hooks(*event)).map(|(event, _)| event).collect()
}

/// The agent of the latest run in the caller's own conversation.
async fn agent_of(replica: &Replica, caller: &Caller, conversation_id: &str) -> Result<String, Status> {
    let request = FindConversationRequest { caller: Some(caller.clone()), id: conversation_id.to_owned() };
    let found = twice(|| async { replica.peers.log().find_conversation(request.clone()).await }).await?;
    let conversation = found.conversation.ok_or_else(|| not_found("conversation"))?;
    if conversation.user == caller.user {
        Ok(conversation.agent)
    } else {
        Err(forbidden("only its own user may do this"))
    }
}

/// A conversation whose agent has left the project goes on with the default one.
fn agent<'a>(
    project: &'a Project,
    caller: &Caller,
    named: Option<&String>,
    last: Option<String>,
) -> Result<&'a Agent, Status> {
    let found = match named {
        Some(name) => project.agent(name),
        None => last.and_then(|name| project.agent(&name)).or_else(|| project.default_agent()),
    };
    found.filter(|agent| agent.is_open_to(caller)).ok_or_else(|| {
        let open = project.agents.values().filter(|agent| agent.is_open_to(caller));
        match Vec::from_iter(open.map(|agent| format!("`{}`", agent.name))).as_slice() {
            [] => forbidden("no agent is open to this user: an agent's `roles` say who may use it"),
            names => invalid("agent", format!("must be one of {}", names.join(", "))),
        }
    })
}
