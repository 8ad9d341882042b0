//! The project's hooks: what each is told, and what its answer means. They run one after another, in the order of
//! their files, so each sees what the one before it changed.

mod answer;
mod launch;

pub use launch::Launcher;

use crate::catalog::Tool;
use answer::{Answer, Permission};
use caravan_project::{Agent, Callee, Hook, HookEvent, Input, Project, event_name};
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::name_of;
use caravan_proto::tools::{Call, CallResult, RunHooksRequest, RunHooksResponse};
use serde_json::{Value, json};
use std::sync::Arc;

/// Where in the service a hook is run.
struct Scene<'a> {
    project: &'a Project,
    caller: &'a Caller,
    agent: &'a str,
    conversation_id: &'a str,
    run_id: &'a str,
}

/// What the `PreToolUse` hooks made of a call that none of them blocked.
#[derive(Default)]
pub struct Findings {
    /// If one changed it.
    pub input: Option<Input>,
    pub asks: bool,
    pub allows: bool,
    /// For the model, with the result.
    pub notes: Vec<String>,
}

/// What is left to do once a call has its result.
pub struct Aftermath {
    pub launcher: Arc<Launcher>,
    pub project: Arc<Project>,
    pub input: Input,
    pub notes: Vec<String>,
}

impl<'a> Scene<'a> {
    fn of_call(project: &'a Project, caller: &'a Caller, call: &'a Call) -> Self {
        Self { project, caller, agent: &call.agent, conversation_id: &call.conversation_id, run_id: &call.run_id }
    }

    /// Claude Code's common fields, ours, and the event's `own`.
    fn message(&self, event: HookEvent, own: Value) -> Value {
        let Caller { tenant_id, user, .. } = self.caller;
        let mut message = json!({
            "hook_event_name": event_name(event),
            "session_id": self.conversation_id,
            // Scripts open it without asking whether it is there.
            "transcript_path": "/dev/null",
            "cwd": self.project.root.as_ref().map_or(".".into(), |root| root.to_string_lossy()),
            "permission_mode": if self.project.permissions.never_asks { "dontAsk" } else { "default" },
            "agent_type": self.agent,
            "caravan": {"tenant": tenant_id, "user": user, "role": name_of(self.caller.role()), "run_id": self.run_id},
        });
        for (name, value) in own.as_object().into_iter().flatten() {
            message[name] = value.clone();
        }
        message
    }
}

/// A sub-agent is under the hooks of the agents above it too.
pub fn of_call<'a>(project: &'a Project, event: HookEvent, call: &Call) -> Vec<&'a Hook> {
    let mut agents: Vec<&Agent> = Vec::new();
    for agent in call.ancestors.iter().chain([&call.agent]).filter_map(|name| project.agent(name)) {
        if agents.iter().all(|known| known.name != agent.name) {
            agents.push(agent);
        }
    }
    project.hooks(event, &agents)
}

fn tool_fields(call: &Call, callee: Callee, input: &Input) -> Value {
    let [name, _] = callee.spellings();
    json!({"tool_name": name, "tool_input": input, "tool_use_id": call.call_id})
}

/// Runs the `PreToolUse` hooks. The error is why the call is blocked, for the model.
pub async fn before(
    launcher: &Arc<Launcher>,
    project: &Project,
    (caller, call): (&Caller, &Call),
    (callee, is_destructive): (Callee<'_>, bool),
    input: &Input,
) -> Result<Findings, String> {
    let (scene, mut findings) = (Scene::of_call(project, caller, call), Findings::default());
    for hook in of_call(project, HookEvent::PreToolUse, call) {
        let input = findings.input.as_ref().unwrap_or(input);
        if !hook.matches(callee, input) {
            continue;
        }
        let Some(answer) = launcher.ask(hook, scene.message(hook.event, tool_fields(call, callee, input))).await else {
            return Err("A hook that guards this tool failed, so the call was not sent.".to_owned());
        };
        if let Some(reason) = answer.halt.or(answer.block) {
            return Err(format!("A hook blocked this call, so it was not sent. {reason}").trim_end().to_owned());
        }
        findings.asks |= answer.permission == Some(Permission::Ask);
        // As with rules, no wildcard allows a destructive tool.
        findings.allows |= answer.permission == Some(Permission::Allow) && (!is_destructive || hook.spells_out(callee));
        findings.input = answer.input.or(findings.input);
        findings.notes.extend(answer.context);
    }
    Ok(findings)
}

impl Aftermath {
    /// Runs the `PostToolUse` hooks on a call that succeeded. One that fails changes nothing.
    pub async fn apply(mut self, caller: &Caller, call: &Call, tool: &Tool, result: &mut CallResult) {
        let (scene, callee) = (Scene::of_call(&self.project, caller, call), tool.real_name().into());
        for hook in of_call(&self.project, HookEvent::PostToolUse, call) {
            if result.status() != CallStatus::Ok || !hook.matches(callee, &self.input) {
                continue;
            }
            let mut fields = tool_fields(call, callee, &self.input);
            fields["tool_response"] = json!([{"type": "text", "text": result.text}]);
            let answer = self.launcher.ask(hook, scene.message(hook.event, fields)).await.unwrap_or_default();
            if let Some(output) = answer.output {
                // The artifact and the files hold the same data, and the hook has not seen them.
                (result.text, result.artifact, result.media) = (output, None, Vec::new());
            }
            self.notes.extend([answer.halt, answer.block, answer.context].into_iter().flatten());
        }
        // In front, where a cut cannot take them.
        let notes = self.notes.iter().filter(|note| !note.is_empty()).map(|note| format!("[A hook says: {note}]\n"));
        result.text.insert_str(0, &notes.collect::<String>());
    }
}

/// Runs the hooks of an event of the run. One that fails changes nothing. `None` for any other event.
pub async fn on_event(
    launcher: &Arc<Launcher>,
    project: &Project,
    caller: &Caller,
    request: &RunHooksRequest,
) -> Option<RunHooksResponse> {
    let RunHooksRequest { agent, conversation_id, run_id, text, stop_hook_active, .. } = request;
    let (scene, event) = (Scene { project, caller, agent, conversation_id, run_id }, request.event());
    let own = match event {
        HookEvent::SessionStart => json!({"source": "startup"}),
        HookEvent::UserPromptSubmit => json!({"prompt": text}),
        HookEvent::Stop => json!({"stop_hook_active": stop_hook_active, "last_assistant_message": text}),
        _ => return None,
    };
    let (message, mut contexts, mut blocks) = (scene.message(event, own), Vec::new(), Vec::new());
    for hook in project.hooks(event, project.agent(agent).as_slice()) {
        let Answer { block, halt, context, plain, .. } = launcher.ask(hook, message.clone()).await.unwrap_or_default();
        match (event, halt) {
            (HookEvent::Stop, Some(_)) => return Some(RunHooksResponse::default()),
            (HookEvent::Stop, None) => blocks.extend(block),
            (HookEvent::UserPromptSubmit, halt) if halt.is_some() || block.is_some() => {
                blocks.extend(halt.or(block));
                break;
            }
            _ => contexts.extend(context.or(plain)),
        }
    }
    let reason = |reason: String| if reason.is_empty() { "A hook blocked this.".to_owned() } else { reason };
    let block = blocks.into_iter().map(reason).reduce(|all, next| format!("{all}\n\n{next}"));
    Some(RunHooksResponse { block, context: contexts.join("\n\n") })
}
