//! The two tools that the orchestrator answers itself, and which agents and skills each run may reach through them.

use caravan_project::{Agent, Callee, Project, Skill};
use caravan_proto::common::{Caller, ToolDefinition};
use serde_json::json;

pub use caravan_project::{AGENT_TOOL as AGENT, SKILL_TOOL as SKILL};

/// An agent at work for a caller. It has no right that an agent above it lacks.
#[derive(Clone, Copy)]
pub struct Reach<'a> {
    pub project: &'a Project,
    pub caller: &'a Caller,
    pub agent: &'a str,
    /// The root's first.
    pub ancestors: &'a [String],
}

impl Reach<'_> {
    pub fn may_call(&self, child: &Agent) -> bool {
        self.ancestors.len() < self.project.settings.limits.max_agent_depth as usize
            && self.line().all(|name| name != child.name)
            && child.is_open_to(self.caller)
            && self.permits(Callee::Agent(&child.name))
    }

    pub fn may_load(&self, skill: &Skill) -> bool {
        skill.is_for_model && self.permits(Callee::Skill(&skill.name))
    }

    pub fn children(&self) -> impl Iterator<Item = &Agent> {
        self.project.agents.values().filter(|child| self.may_call(child))
    }

    pub fn skills(&self) -> impl Iterator<Item = &Skill> {
        self.project.skills.values().filter(|skill| self.may_load(skill))
    }

    /// A tool with nothing to reach is left out.
    pub fn definitions(&self) -> impl Iterator<Item = ToolDefinition> {
        let agents = listing(self.children().map(|agent| (&agent.name, &agent.description))).map(|agents| ToolDefinition {
            name: AGENT.to_owned(),
            description: format!(
                "Hands a task to a sub-agent, and returns its answer. It sees only `prompt`, so put all that it needs \
                 there. Calls in one turn run at the same time. The sub-agents:{agents}"
            ),
            input_schema: json!({"type": "object", "required": ["subagent_type", "prompt"], "properties": {
                "subagent_type": {"type": "string", "description": "The sub-agent's name."},
                "prompt": {"type": "string", "description": "The whole task."},
            }})
            .to_string(),
        });
        let skills = listing(self.skills().map(|skill| (&skill.name, &skill.description))).map(|skills| ToolDefinition {
            name: SKILL.to_owned(),
            description: format!(
                "Loads a skill's instructions. When a task fits one, load it first and follow it. The skills:{skills}"
            ),
            input_schema: json!({"type": "object", "required": ["skill"], "properties": {
                "skill": {"type": "string", "description": "The skill's name."},
                "args": {"type": "string", "description": "Its arguments, if it takes any."},
                "file": {"type": "string", "description": "One of its reference files, to read instead."},
                "offset": {"type": "integer", "description": "Where to go on in a text that was cut."},
            }})
            .to_string(),
        });
        agents.into_iter().chain(skills)
    }

    fn line(&self) -> impl Iterator<Item = &str> {
        self.ancestors.iter().map(String::as_str).chain([self.agent])
    }

    fn permits(&self, callee: Callee) -> bool {
        let lists = |name| self.project.agent(name).is_some_and(|agent| agent.may_reach(callee));
        self.line().all(lists) && !self.project.permissions.denies(callee)
    }
}

fn listing<'a>(items: impl Iterator<Item = (&'a String, &'a String)>) -> Option<String> {
    let lines: String = items.map(|(name, description)| format!("\n- {name}: {description}")).collect();
    Some(lines).filter(|lines| !lines.is_empty())
}

/// A skill's text, and the names of its files.
pub fn skill_text(skill: &Skill, rendered: String) -> String {
    match skill.files.as_slice() {
        [] => rendered,
        files => format!("{rendered}\n\nFiles that `{SKILL}` can read for `{}`: {}", skill.name, files.join(", ")),
    }
}

/// The agent's own prompt, then the project's context, then the skills that the agent starts with.
pub fn system_prompt(project: &Project, agent: &Agent) -> String {
    let skills = agent.skills.iter().filter_map(|name| project.skills.get(name));
    let skills = skills.map(|skill| format!("# The skill `{}`\n\n{}", skill.name, skill_text(skill, skill.render(""))));
    let parts = [agent.system_prompt.clone(), project.context.clone()].into_iter().chain(skills);
    Vec::from_iter(parts.filter(|part| !part.trim().is_empty())).join("\n\n")
}
