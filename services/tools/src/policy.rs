//! Whether a call may run, must wait for a person, or is denied. It is pure: the project's rules are its only source.

use crate::catalog::Tool;
use caravan_project::{Agent, Project, Rule};
use caravan_proto::common::{Caller, Decision, Role};
use serde_json::{Map, Value};

#[derive(Clone, Copy, PartialEq)]
pub enum Ruling {
    Deny,
    /// With the least role that may approve.
    Ask(Role),
    /// No rule speaks of it and it is not read-only, so it asks its user unless a skill or a hook allows it.
    Unruled,
    Allow,
}

/// With no `input`, rules on parameters are passed over.
pub fn ruling(project: &Project, tool: &Tool, input: Option<&Map<String, Value>>) -> Ruling {
    let rule = project.permissions.rule_for(tool.real_name(), tool.is_destructive, input);
    match (rule, project.settings.approver_for(tool.real_name()).max(tool.approver)) {
        (Some(Rule::Deny), _) => Ruling::Deny,
        (_, Some(approver)) => Ruling::Ask(approver),
        (Some(Rule::Allow), None) => Ruling::Allow,
        (None, None) if tool.is_read_only => Ruling::Allow,
        (Some(Rule::Ask), None) => Ruling::Ask(Role::User),
        (None, None) => Ruling::Unruled,
    }
}

/// Whether the agent's model is told of the tool.
pub fn shows(project: &Project, agent: &Agent, tool: &Tool) -> bool {
    tool.is_open_to(agent) && ruling(project, tool, None) != Ruling::Deny
}

/// Whether the person who decided had the standing to approve a call of `owner`.
pub fn may_approve(decision: &Decision, owner: &Caller, least: Role) -> bool {
    decision.decider.as_ref().is_some_and(|decider| {
        decider.tenant_id == owner.tenant_id && decider.sees(&owner.user) && decider.role() >= least
    })
}
