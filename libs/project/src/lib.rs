//! A project folder: MCP servers, agents, skills, commands, rules and hooks in Claude Code's formats, and
//! `caravan.toml`. It reads them, and runs nothing.

mod agent;
mod arguments;
mod claude_settings;
mod context;
mod current;
mod environment;
pub mod evals;
mod folder;
mod front_matter;
mod home;
mod hooks;
pub mod identity;
mod load;
mod models;
mod node;
mod pattern;
mod permissions;
mod prices;
mod problem;
mod programs;
mod reader;
mod servers;
mod settings;
mod skill;
mod variables;

pub use agent::Agent;
pub use arguments::words;
pub use caravan_proto::tools::HookEvent;
pub use current::Current;
pub use environment::Environment;
pub use folder::{Folder, read_text};
pub use home::Roots;
pub use hooks::{Hook, event_name};
pub use models::{Api, ModelSettings, ProviderSettings};
pub use pattern::{AGENT_TOOL, Callee, Input, SKILL_TOOL, ToolName};
pub use permissions::{Permissions, Rule};
pub use prices::{DatedPrice, ModelPrices, RateSettings};
pub use problem::{Level, Place, Problem, ProjectError, quoted};
pub use reader::Footprint;
pub use servers::{OAuthSettings, ServerEntry, Transport};
pub use settings::{Limits, Settings, Usd};
pub use skill::Skill;
pub use variables::EntryError;

use pattern::{Pattern, short};
use std::collections::BTreeMap;
use std::path::PathBuf;

pub struct Project {
    /// A hash of its files, the same on every replica.
    pub version: String,
    /// `None` for a built-in app.
    pub root: Option<PathBuf>,
    pub servers: BTreeMap<String, ServerEntry>,
    /// Never empty.
    pub agents: BTreeMap<String, Agent>,
    /// Commands too.
    pub skills: BTreeMap<String, Skill>,
    /// `CLAUDE.md` with its imports, for every agent. It may be empty.
    pub context: String,
    pub plugins: Vec<String>,
    pub permissions: Permissions,
    pub settings: Settings,
    /// The worst first.
    pub problems: Vec<Problem>,
    pub footprint: Footprint,
    hooks: Vec<Hook>,
    default_agent: Option<String>,
    own_plugin: Option<String>,
    patterns: Vec<(Place, Pattern)>,
}

/// A message that starts with `/name`, as the model is to see it.
pub struct Expansion<'a> {
    pub skill: &'a Skill,
    pub text: String,
}

impl Project {
    pub fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.get(name)
    }

    /// An agent as a prompt may name it: with or without its plugin, if only one fits.
    pub fn find_agent(&self, name: &str) -> Option<&Agent> {
        let name = self.without_own_plugin(name);
        self.agent(name).or_else(|| only(self.agents.values().filter(|agent| short(&agent.name) == name)))
    }

    /// The agent that the settings name, or else the project's only one.
    pub fn default_agent(&self) -> Option<&Agent> {
        self.agent(self.default_agent.as_ref()?)
    }

    /// A skill or a command by its name or its file's, with or without its plugin, if only one fits.
    pub fn skill(&self, name: &str) -> Option<&Skill> {
        let name = self.without_own_plugin(name.strip_prefix('/').unwrap_or(name));
        let fits = |skill: &&Skill| [short(&skill.name), &skill.file_name, short(&skill.file_name)].contains(&name);
        self.skills.get(name).or_else(|| only(self.skills.values().filter(fits)))
    }

    /// `None` for any other message, such as one that starts with a path.
    pub fn expand_command(&self, input: &str) -> Option<Expansion<'_>> {
        let typed = input.trim_start();
        let (name, arguments) = typed.split_once(char::is_whitespace).unwrap_or((typed, ""));
        let skill = self.skill(name).filter(|skill| name.starts_with('/') && skill.is_for_user)?;
        Some(Expansion { skill, text: skill.render(arguments) })
    }

    /// The hooks of the project, and those that `agents` have of their own.
    pub fn hooks<'a>(&'a self, event: HookEvent, agents: &[&'a Agent]) -> Vec<&'a Hook> {
        let own = agents.iter().flat_map(|agent| &agent.hooks);
        self.hooks.iter().chain(own).filter(|hook| hook.event == event).collect()
    }

    pub fn all_hooks(&self) -> impl Iterator<Item = &Hook> {
        self.hooks.iter().chain(self.agents.values().flat_map(|agent| &agent.hooks))
    }

    pub fn has_hooks(&self, event: HookEvent) -> bool {
        self.all_hooks().any(|hook| hook.event == event)
    }

    /// Whether a rule, a skill or a hook could stop or change a call of `Agent` or `Skill`.
    pub fn needs_vetting(&self, tool: &str) -> bool {
        let callee = match tool {
            AGENT_TOOL => Callee::Agent(""),
            SKILL_TOOL => Callee::Skill(""),
            _ => return false,
        };
        self.permissions.may_restrict(callee)
            || self.settings.may_reserve(callee)
            || self.skills.values().any(|skill| skill.may_withhold(callee))
            || self.all_hooks().any(|hook| hook.event == HookEvent::PreToolUse && hook.may_match(callee))
    }

    /// The rules and tool lists that are about `server`, and mean none of its `tools`.
    pub fn patterns_without_tool(&self, server: &str, tools: &[&str]) -> Vec<Problem> {
        let is_about = |pattern: &Pattern| {
            only(self.servers.keys().filter(|name| pattern.may_be_of(name))).is_some_and(|name| name == server)
        };
        let is_idle = |pattern: &Pattern| !tools.iter().any(|tool| pattern.names(ToolName { server, tool }.into()));
        let idle =
            self.patterns.iter().filter(|(_, pattern)| pattern.is_mcp() && is_about(pattern) && is_idle(pattern));
        let problem = |(place, pattern): &(Place, Pattern)| Problem {
            level: Level::Ignored,
            place: place.clone(),
            text: format!("`{pattern}` matches no tool of the server `{server}`"),
        };
        idle.map(problem).collect()
    }

    fn without_own_plugin<'a>(&self, name: &'a str) -> &'a str {
        name.split_once(':').filter(|(plugin, _)| Some(*plugin) == self.own_plugin.as_deref()).map_or(name, |it| it.1)
    }
}

fn only<T>(mut found: impl Iterator<Item = T>) -> Option<T> {
    found.next().filter(|_| found.next().is_none())
}

#[cfg(test)]
mod tests;
