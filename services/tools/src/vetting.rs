//! What the project says of one call: its agents' tool lists, its active skills, the rules and the `PreToolUse` hooks.
//! MCP tools and the orchestrator's own go the same way.

use crate::catalog::Tool;
use crate::hooks::{self, Findings, Launcher};
use crate::policy::{self, Ruling};
use crate::result;
use caravan_chassis::prefix;
use caravan_project::{AGENT_TOOL, Agent, Callee, HookEvent, Input, Project, Rule, Skill};
use caravan_proto::common::{CallStatus, Caller, Role};
use caravan_proto::name_of;
use caravan_proto::tools::{ApprovalNeeded, Call, CallResult, Verdict};
use serde_json::Value;
use std::sync::Arc;

const MAX_QUOTED_NAME_BYTES: usize = 200;

pub struct Vetting<'a> {
    pub project: &'a Project,
    pub caller: &'a Caller,
    pub call: &'a Call,
    /// `None` for `Agent` and `Skill`.
    pub tool: Option<&'a Tool>,
}

/// A call that nothing denies.
pub struct Vetted {
    pub arguments: Input,
    /// The input's text, if a hook changed it.
    pub new_input: Option<String>,
    /// The least role that must approve it, if one must.
    pub approver: Option<Role>,
    pub notes: Vec<String>,
}

pub enum Clearance {
    Granted(Verdict),
    Pending(ApprovalNeeded),
}

pub fn quoted_name(call: &Call) -> &str {
    prefix(&call.tool, MAX_QUOTED_NAME_BYTES)
}

/// The result of a call that a person refused.
pub fn refusal(call: &Call) -> Option<CallResult> {
    let text = match call.decision.as_ref().filter(|decision| !decision.approve)?.reason.trim() {
        "" => "A person refused this call, so it was not sent.".to_owned(),
        reason => format!("A person refused this call, so it was not sent. Their reason: {reason}"),
    };
    Some(denied(text))
}

fn denied(text: String) -> CallResult {
    result::with_text(CallStatus::Denied, text)
}

impl Vetting<'_> {
    /// The error is the call's result. Dropping the future ends the hook that is running.
    pub async fn run(&self, launcher: &Arc<Launcher>) -> Result<Vetted, CallResult> {
        let Self { project, caller, call, tool } = *self;
        let mut arguments = self.admit(&call.input)?;
        // A person decided on the input that the hooks had left.
        let findings = if call.decision.is_none() && project.has_hooks(HookEvent::PreToolUse) {
            let callee = (self.callee(&arguments), tool.is_some_and(|tool| tool.is_destructive));
            Box::pin(hooks::before(launcher, project, (caller, call), callee, &arguments)).await.map_err(denied)?
        } else {
            Findings::default()
        };
        let new_input = findings.input.map(|input| Value::from(input).to_string());
        if let Some(input) = &new_input {
            arguments = self.admit(input)?;
        }
        let approver = self.approver(&arguments, findings.allows).or(findings.asks.then_some(Role::User));
        if approver == Some(Role::User) && project.permissions.never_asks {
            return Err(denied(format!("`{}` needs approval, and this project never asks.", quoted_name(call))));
        }
        Ok(Vetted { arguments, new_input, approver, notes: findings.notes })
    }

    /// Reads an input, and applies all that can deny it.
    fn admit(&self, input: &str) -> Result<Input, CallResult> {
        let arguments = match self.tool {
            Some(tool) => tool.arguments(input),
            None => serde_json::from_str(input).map_err(|_| "They must be a JSON object.".to_owned()),
        };
        let (name, none) = (quoted_name(self.call), Input::new());
        let callee = self.callee(arguments.as_ref().unwrap_or(&none));
        let lineage = || self.call.ancestors.iter().chain([&self.call.agent]).map(|name| self.project.agent(name));
        let may_reach =
            |agent| self.tool.map_or_else(|| Agent::may_reach(agent, callee), |tool| tool.is_open_to(agent));
        let is_permitted = lineage().all(|agent| agent.is_some_and(may_reach))
            // The agent that the run began with must still be open to its user.
            && lineage().next().flatten().is_some_and(|agent| agent.is_open_to(self.caller))
            && !self.project.permissions.denies(callee);
        if !is_permitted {
            return Err(denied(format!("This agent is not permitted to make this use of `{name}`.")));
        }
        if let Some(skill) = self.skills().find(|skill| skill.withholds(callee)) {
            return Err(denied(format!("The skill `{}` does not permit this use of `{name}`.", skill.name)));
        }
        if let Ok(arguments) = &arguments
            && self.project.permissions.rule_for(callee, false, Some(arguments)) == Some(Rule::Deny)
        {
            return Err(denied(format!("A rule denies `{name}` with these arguments.")));
        }
        arguments.map_err(|flaw| result::with_text(CallStatus::Error, format!("The arguments were not sent. {flaw}")))
    }

    fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.call.skills.iter().filter_map(|name| self.project.skill(name))
    }

    /// Rules see the full name of an agent or a skill, however the model spelt it.
    fn callee<'a>(&'a self, arguments: &'a Input) -> Callee<'a> {
        let named = |field| arguments.get(field).and_then(Value::as_str).unwrap_or_default().trim();
        match self.tool {
            Some(tool) => tool.real_name().into(),
            None if self.call.tool == AGENT_TOOL => {
                let name = named("subagent_type");
                Callee::Agent(self.project.find_agent(name).map_or(name, |agent| &agent.name))
            }
            None => Callee::Skill(self.project.skill(named("skill")).map_or(named("skill"), |skill| &skill.name)),
        }
    }

    fn approver(&self, arguments: &Input, is_allowed_by_hook: bool) -> Option<Role> {
        let Some(tool) = self.tool else {
            let callee = self.callee(arguments);
            let asks = self.project.permissions.rule_for(callee, false, Some(arguments)) == Some(Rule::Ask);
            return self.project.settings.approver_for(callee).or(asks.then_some(Role::User));
        };
        let is_waived = is_allowed_by_hook || self.skills().any(|it| it.allows(tool.real_name(), tool.is_destructive));
        match policy::ruling(self.project, tool, Some(arguments)) {
            Ruling::Ask(approver) => Some(approver),
            Ruling::Unruled => (!is_waived).then_some(Role::User),
            Ruling::Allow | Ruling::Deny => None,
        }
    }
}

impl Vetted {
    pub fn input<'a>(&'a self, call: &'a Call) -> &'a str {
        self.new_input.as_deref().unwrap_or(&call.input)
    }

    /// Sets the call's decision, if it has one, against the approval that it needs.
    pub fn clearance(&self, caller: &Caller, call: &Call) -> Result<Clearance, CallResult> {
        match (self.approver, &call.decision) {
            (None, None) => Ok(Clearance::Granted(Verdict::Allowed)),
            (Some(approver), None) => {
                Ok(Clearance::Pending(ApprovalNeeded { approver: approver.into(), input: self.input(call).to_owned() }))
            }
            // Asking again would hang the run, as the first decision stands.
            (Some(approver), Some(decision)) if !policy::may_approve(decision, caller, approver) => {
                Err(denied(format!("The approver lacks the standing of `{}` for this call.", name_of(approver))))
            }
            (_, Some(_)) => Ok(Clearance::Granted(Verdict::Approved)),
        }
    }
}
