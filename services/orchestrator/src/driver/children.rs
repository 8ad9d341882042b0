//! Sub-agents. A child is a run of its own, whose id is made from its call's, so asking twice starts it once.
//!
//! The parent follows it as any reader would, passes its questions up and the answers down, and takes its ending as the
//! call's result. Whatever replicas the two are on, and whichever dies, the parent's next owner simply follows again.

use super::scope::Scope;
use super::{Beginning, start};
use crate::history::is_blank;
use crate::run::{Outcome, ToolOrder};
use crate::stream::watch;
use caravan_chassis::money::parse_usd;
use caravan_chassis::retry::until_answered;
use caravan_chassis::{now_ms, prefix, telemetry};
use caravan_project::{Agent, Project};
use caravan_proto::common::{Artifact, CallStatus, Decision};
use caravan_proto::conversations::{
    Approval, Cancel, Caps, ChildRun, Claim, DeliverRequest, Entry, FindRunRequest, Lineage, Mail, OpenRunRequest,
    Question, Run, RunKey, RunStarted, RunStatus, StoredRun, ToolResult, entry, mail,
};
use caravan_proto::orchestrator::{ProgressEvent, event::Kind};
use caravan_proto::{name_of, unix_ms};
use futures::TryStreamExt;
use serde::Deserialize;
use std::pin::pin;
use tonic::{Code, Response, Status};

const CUT: &str = "\n[The answer was cut here.]";

#[derive(Deserialize)]
struct Task {
    subagent_type: String,
    prompt: String,
}

/// What the parent keeps of a child's stream.
#[derive(Default)]
struct Seen {
    artifact: Option<Artifact>,
    has_unknown_call: bool,
}

impl Scope {
    pub(super) async fn delegate(&self, order: &ToolOrder) -> Result<Outcome, Status> {
        // A child that has begun is past every check, whatever today's rules say.
        let mut child = match self.find_child(order).await? {
            Some(child) => child,
            None => match self.begin_child(order).await? {
                Ok(child) => child,
                Err(Outcome::Result(refusal)) => return self.close_child(order, *refusal).await,
                Err(questions) => return Ok(questions),
            },
        };
        for (_, decision) in &order.answers {
            let call_id = decision.call_id.split_once('.').map_or("", |(_, below)| below).to_owned();
            if run_of(&child).pending().any(|approval| approval.call_id == call_id) {
                child = self.tell(child, mail::Kind::Decision(Decision { call_id, ..decision.clone() })).await?;
            }
        }
        self.follow(order, child, is_waiting).await
    }

    /// Cancels the child, or sees to it that there never is one.
    pub(super) async fn close_child(&self, order: &ToolOrder, if_unsent: ToolResult) -> Result<Outcome, Status> {
        let child = self.open(&self.child_opening(order, RunStarted::default(), true)).await?;
        if child.first_position.is_none() {
            return Ok(Outcome::Result(Box::new(if_unsent)));
        }
        let child = self.tell(child, mail::Kind::Cancel(Cancel::default())).await?;
        self.follow(order, child, |_| false).await
    }

    async fn begin_child(&self, order: &ToolOrder) -> Result<Result<StoredRun, Outcome>, Status> {
        let input = match self.vet(order).await? {
            Ok(input) => input,
            Err(outcome) => return Ok(Err(outcome)),
        };
        let setups = self.replica.setups();
        let (agent, prompt) = match self.read_task(&setups.project, order, &input) {
            Ok(task) => task,
            Err(refusal) => return Ok(Err(Outcome::Result(refusal))),
        };
        let (ancestors, parent) = (self.child_lineage().agents, Some(&self.setup.setup));
        let setup = || async { setups.current(&self.caller, agent, &ancestors, parent).await.map(Response::new) };
        let setup = match until_answered("GetToolset", setup).await {
            Ok(setup) => setup,
            Err(error) => return Ok(Err(Outcome::saying(CallStatus::Error, error.message()))),
        };
        let max_turns = self.caps.max_turns.min(agent.max_turns.unwrap_or(u32::MAX));
        let started = RunStarted {
            agent: agent.name.clone(),
            setup_hash: setup.hash.clone(),
            input: Some(prompt),
            context: self.context.clone(),
            caps: Some(Caps { max_turns, max_work_ms: order.work_left_ms, ..self.caps }),
            metadata: self.metadata.clone(),
            traceparent: telemetry::current_traceparent().unwrap_or_default(),
            ..RunStarted::default()
        };
        let request = self.child_opening(order, started, false);
        let child = self.open(&request).await?;
        if child.owner == self.replica.id && child.next_position == Some(1) {
            let key = RunKey { tenant_id: self.key.tenant_id.clone(), run_id: request.conversation_id.clone() };
            let claim = Claim { key: Some(key), conversation_id: request.conversation_id, epoch: 1, lost_owners: 0 };
            start(&self.replica, claim, Beginning { setup, whole_log: request.opening, slot: None });
        }
        Ok(Ok(child))
    }

    fn read_task<'a>(
        &self,
        project: &'a Project,
        order: &ToolOrder,
        input: &str,
    ) -> Result<(&'a Agent, String), Box<ToolResult>> {
        let refuse = |status, text: String| Box::new(ToolResult::saying(status, text));
        let task = serde_json::from_str::<Task>(input).ok().filter(|task| !is_blank(&task.prompt));
        let task =
            task.ok_or_else(|| refuse(CallStatus::Error, "Give `subagent_type` and `prompt` as text.".to_owned()))?;
        let (reach, limit) = (self.reach(project), project.settings.limits.max_sub_agents);
        match project.find_agent(&task.subagent_type).filter(|agent| reach.may_call(agent)) {
            _ if order.children_before >= limit => {
                Err(refuse(CallStatus::Denied, format!("A run may start at most {limit} sub-agents.")))
            }
            Some(agent) => Ok((agent, task.prompt)),
            None => {
                let names = Vec::from_iter(reach.children().map(|agent| agent.name.as_str())).join(", ");
                Err(refuse(CallStatus::Denied, format!("You may not call that sub-agent. You may call: [{names}].")))
            }
        }
    }

    /// Reads the child's events until it ends, or until `stops_at` says that it needs a person.
    async fn follow(&self, order: &ToolOrder, child: StoredRun, stops_at: fn(&Run) -> bool) -> Result<Outcome, Status> {
        let (mut child, mut seen) = (child, Seen::default());
        let Run { id, agent, .. } = run_of(&child).clone();
        let report = |text: String| {
            let (call_id, child_run_id) = (order.request.call_id.clone(), Some(id.clone()));
            self.live.report(ProgressEvent { call_id, text, fraction: None, child_run_id });
        };
        report(agent.clone());
        while !stops_at(run_of(&child)) {
            let mut events = pin!(watch(self.replica.clone(), self.caller.clone(), child, None, None, stops_at));
            while let Some(event) = events.try_next().await? {
                match event.kind {
                    Some(Kind::ToolCall(call)) => report(format!("{agent}: {}", call.tool)),
                    Some(Kind::Progress(below)) => report(format!("{agent}: {}", below.text)),
                    Some(Kind::Artifact(artifact)) => seen.artifact = Some(artifact),
                    Some(Kind::ToolResult(result)) => seen.has_unknown_call |= result.status() == CallStatus::Unknown,
                    _ => {}
                }
            }
            child = self.find_child(order).await?.unwrap_or_default();
            if !matches!(run_of(&child).status(), RunStatus::Running | RunStatus::Waiting) {
                return Ok(Outcome::Result(Box::new(result_of(run_of(&child), seen, order.max_result_bytes as usize))));
            }
        }
        let relay = |approval: &Approval| Approval {
            call_id: format!("{}.{}", order.request.call_id, approval.call_id),
            agent: approval.agent.clone().or_else(|| Some(agent.clone())),
            ..approval.clone()
        };
        let questions =
            run_of(&child).pending().map(|asked| Question { approval: Some(relay(asked)), state: Vec::new() });
        Ok(Outcome::Questions(questions.collect()))
    }

    async fn tell(&self, child: StoredRun, mail: mail::Kind) -> Result<StoredRun, Status> {
        let decider = if let mail::Kind::Decision(decision) = &mail { decision.decider.as_ref() } else { None };
        let request = DeliverRequest {
            caller: Some(decider.unwrap_or(&self.caller).clone()),
            run_id: run_of(&child).id.clone(),
            mail: Some(Mail { kind: Some(mail), ..Mail::default() }),
            from_run_id: Some(self.key.run_id.clone()),
        };
        match until_answered("Deliver", || async { self.replica.peers.log().deliver(request.clone()).await }).await {
            Ok(delivered) => Ok(delivered.run.inspect(|child| self.replica.nudge(child)).unwrap_or(child)),
            // The question expired on the way, and the child goes on without it.
            Err(late) if matches!(late.code(), Code::FailedPrecondition | Code::NotFound) => Ok(child),
            Err(other) => Err(other),
        }
    }

    async fn open(&self, request: &OpenRunRequest) -> Result<StoredRun, Status> {
        let open = || async { self.replica.peers.log().open_run(request.clone()).await };
        Ok(until_answered("OpenRun", open).await?.run.unwrap_or_default())
    }

    async fn find_child(&self, order: &ToolOrder) -> Result<Option<StoredRun>, Status> {
        let request = FindRunRequest { caller: Some(self.caller.clone()), run_id: self.child_id(order) };
        match until_answered("FindRun", || async { self.replica.peers.log().find_run(request.clone()).await }).await {
            Err(missing) if missing.code() == Code::NotFound => Ok(None),
            found => found.map(|found| found.run),
        }
    }

    fn child_opening(&self, order: &ToolOrder, started: RunStarted, prevents: bool) -> OpenRunRequest {
        let started = RunStarted { caller: Some(self.caller.clone()), lineage: Some(self.child_lineage()), ..started };
        let (run_id, kind) = (self.child_id(order), Some(entry::Kind::Started(started)));
        OpenRunRequest {
            conversation_id: run_id.clone(),
            opening: Some(Entry { run_id, at_ms: now_ms(), worked_ms: 0, kind }),
            new_conversation: true,
            owner: self.replica.id.clone(),
            prevents,
            ..OpenRunRequest::default()
        }
    }

    fn child_id(&self, order: &ToolOrder) -> String {
        format!("{}.{}", self.key.run_id, order.request.call_id)
    }

    fn child_lineage(&self) -> Lineage {
        let agents = self.lineage.agents.iter().chain([&self.agent]).cloned().collect();
        Lineage { parent_run_id: self.key.run_id.clone(), agents, ..self.lineage.clone() }
    }
}

fn run_of(stored: &StoredRun) -> &Run {
    static NONE: std::sync::LazyLock<Run> = std::sync::LazyLock::new(Run::default);
    stored.run.as_ref().unwrap_or(&NONE)
}

/// A child with a question past its deadline is about to go on by itself.
fn is_waiting(run: &Run) -> bool {
    let is_open = |approval: &Approval| approval.expires_at.is_some_and(|deadline| unix_ms(deadline) > now_ms());
    run.status() == RunStatus::Waiting && run.pending().next().is_some() && run.pending().all(is_open)
}

fn result_of(child: &Run, seen: Seen, max_bytes: usize) -> ToolResult {
    let why = Vec::from_iter([child.reason.as_deref(), child.message.as_deref()].into_iter().flatten()).join(": ");
    let unfinished = format!("[The sub-agent did not finish: {} {why}]\n", name_of(child.status()));
    let (status, notice) = match child.status() {
        _ if seen.has_unknown_call => {
            (CallStatus::Unknown, "[A call of the sub-agent may or may not have taken effect.]\n")
        }
        RunStatus::Completed => (CallStatus::Ok, ""),
        RunStatus::Cancelled => (CallStatus::Cancelled, unfinished.as_str()),
        _ => (CallStatus::Error, unfinished.as_str()),
    };
    let mut text = format!("{notice}{}", child.output);
    if text.len() > max_bytes {
        text = prefix(&text, max_bytes - CUT.len()).to_owned() + CUT;
    }
    let cost_nanos = parse_usd(&child.cost_usd).unwrap_or_default();
    let child = Some(ChildRun { run_id: child.id.clone(), usage: child.usage, cost_nanos });
    ToolResult { artifact: seen.artifact, child, ..ToolResult::saying(status, text) }
}
