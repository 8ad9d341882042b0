//! `agents/*.md`: front matter, then the system prompt.

use crate::front_matter::Markdown;
use crate::home::{Candidate, Home, settle_names};
use crate::hooks::{self, Hook};
use crate::node::{Fields, Shape};
use crate::pattern::{Callee, Pattern, ToolName, short};
use crate::reader::Reader;
use crate::{Place, quoted};
use caravan_proto::common::{Caller, Role};
use std::collections::BTreeMap;

/// The agent that a project with none of its own is given.
const GENERAL_AGENT: &str = "general-purpose";
const GENERAL_PROMPT: &str = "You are a helpful assistant. Use the tools, skills and agents that you are given where \
    they help, say so when you cannot do something, and never make up a result.";

const KEYS: [&str; 12] = [
    "name",
    "description",
    "model",
    "effort",
    "maxTurns",
    "tools",
    "allowed-tools",
    "disallowedTools",
    "skills",
    "roles",
    "hooks",
    "mcpServers",
];
const HARMLESS: [&str; 6] = ["color", "author", "category", "license", "tags", "version"];
const EFFORTS: [&str; 5] = ["low", "medium", "high", "xhigh", "max"];

#[derive(Default)]
pub struct Agent {
    /// `plugin:name` for a plugin's.
    pub name: String,
    pub description: String,
    /// An alias or an id, with or without `provider/`. `None` takes the default.
    pub model: Option<String>,
    /// `low`, `medium`, `high`, `xhigh` or `max`.
    pub effort: Option<String>,
    pub max_turns: Option<u32>,
    pub system_prompt: String,
    /// The skills that it starts with, each a key of `Project::skills`.
    pub skills: Vec<String>,
    /// `None` if it names none.
    pub roles: Option<Vec<Role>>,
    /// `None` for the supplied one.
    pub place: Option<Place>,
    pub plugin: Option<String>,
    pub(crate) hooks: Vec<Hook>,
    /// `None` means every tool, and an empty list none.
    tools: Option<Vec<Pattern>>,
    disallowed_tools: Vec<Pattern>,
}

impl Agent {
    /// The operator may use any agent, and people who signed themselves up only one that names their role.
    pub fn is_open_to(&self, caller: &Caller) -> bool {
        match &self.roles {
            _ if caller.role() == Role::Admin => true,
            Some(roles) => roles.contains(&caller.role()),
            None => !caller.self_registered,
        }
    }

    pub fn may_use(&self, tool: ToolName) -> bool {
        self.may_reach(tool.into())
    }

    /// By its tool list alone: the project's rules have their own say.
    pub fn may_use_skill(&self, name: &str) -> bool {
        self.may_reach(Callee::Skill(name))
    }

    /// For a tool that stands for all that its server may turn out to have.
    pub fn may_use_server_of(&self, tool: ToolName) -> bool {
        self.tools.as_ref().is_none_or(|tools| tools.iter().any(|listed| listed.may_be_of(tool.server)))
            && !self.disallowed_tools.iter().any(|listed| listed.withholds(tool.into()))
    }

    pub fn may_reach(&self, callee: Callee) -> bool {
        // A plugin's files may leave out its prefix.
        let is_sibling = |name: &str| self.plugin.as_ref().is_some_and(|it| name.starts_with(&format!("{it}:")));
        let familiar = match callee {
            Callee::Agent(name) if is_sibling(name) => Callee::Agent(short(name)),
            Callee::Skill(name) if is_sibling(name) => Callee::Skill(short(name)),
            other => other,
        };
        let is_listed = |tools: &Vec<Pattern>| tools.iter().any(|tool| tool.lists(callee) || tool.lists(familiar));
        self.tools.as_ref().is_none_or(is_listed) && !self.disallowed_tools.iter().any(|tool| tool.withholds(callee))
    }

    fn read(reader: &mut Reader, home: &Home, file: &str, file_name: &str) -> Option<Candidate<Self>> {
        let markdown = Markdown::read(reader, file, &[&KEYS[..], &HARMLESS[..1]].concat())?;
        let fields = reader.fields(&markdown.head, &KEYS, &HARMLESS);
        let place = Place::file(file);
        // Either of these would otherwise make an agent with every tool.
        if markdown.body.is_empty() && KEYS.iter().all(|key| fields.named(key).is_none()) {
            reader.error(&place, "an agent needs a prompt or front matter");
        }
        for stray in markdown.head.stray_tool_lists(&KEYS) {
            reader.error(&stray.place, format!("tools go under `tools` or `disallowedTools`, not `{}`", stray.key));
        }
        // `allowed-tools` belongs to skills, but nobody who writes it here means "every tool".
        let listed = fields.named("tools").or(fields.named("allowed-tools"));
        let tools = listed.map(|node| reader.tool_patterns(Some(node)));
        if let Some((tools, node)) = tools.as_ref().zip(listed)
            && !tools.is_empty()
            && tools.iter().all(Pattern::is_foreign)
        {
            reader.degraded(&node.place, "this agent has no tools: it lists only ones that Caravan lacks");
        }
        if let Some(servers) = fields.get("mcpServers")
            && servers.items().iter().any(|server| matches!(server.shape, Shape::Map(_)))
        {
            reader.degraded(&servers.place, "servers are not started from an agent: move them to .mcp.json");
        }
        let hooks = match fields.get("hooks") {
            Some(node) if home.plugin.is_some() => {
                reader.ignored(&node.place, "a plugin's agent has no hooks of its own, as in Claude Code");
                Vec::new()
            }
            node => node.map(|node| hooks::read(reader, home, node)).unwrap_or_default(),
        };
        let agent = Self {
            name: String::new(),
            description: reader.word(&fields, "description").unwrap_or_default(),
            model: reader.word(&fields, "model").filter(|model| !model.eq_ignore_ascii_case("inherit")),
            effort: effort(reader, &fields),
            max_turns: reader.count(&fields, "maxTurns").map(Into::into),
            skills: reader.names(fields.get("skills")),
            roles: roles(reader, &fields),
            place: Some(place.clone()),
            plugin: home.plugin.clone(),
            hooks,
            tools,
            disallowed_tools: reader.tool_patterns(fields.get("disallowedTools")),
            system_prompt: markdown.body.clone(),
        };
        let file_name = home.qualified(file_name);
        let name = reader.word(&fields, "name").map_or(file_name.clone(), |name| home.qualified(&name));
        Some(Candidate { name, file_name, place, item: agent })
    }
}

fn effort(reader: &mut Reader, fields: &Fields) -> Option<String> {
    let effort = reader.word(fields, "effort")?.to_lowercase();
    if !EFFORTS.contains(&effort.as_str()) {
        reader.ignored(&fields.get("effort")?.place, format!("`effort` must be one of {}", quoted(EFFORTS)));
        return None;
    }
    Some(effort)
}

fn roles(reader: &mut Reader, fields: &Fields) -> Option<Vec<Role>> {
    let node = fields.named("roles")?;
    let names = reader.names(Some(node));
    let role = |name: &String| {
        let role = Role::from_str_name(&format!("ROLE_{}", name.to_uppercase())).filter(|it| *it != Role::Unspecified);
        if role.is_none() {
            reader.error(&node.place, format!("`{name}` is not a role: use `user`, `service`, `staff` or `admin`"));
        }
        role
    };
    Some(names.iter().filter_map(role).collect())
}

pub(crate) fn load_all(reader: &mut Reader, homes: &[Home]) -> BTreeMap<String, Agent> {
    let mut candidates = Vec::new();
    for home in homes {
        for path in home.paths(reader, "agents", home.places("agents")) {
            for (file, file_name) in reader.markdown_at(&path) {
                let file_name = file_name.rsplit(':').next().unwrap_or_default();
                candidates.extend(Agent::read(reader, home, &file, file_name));
            }
        }
    }
    let mut agents = settle_names(reader, candidates);
    // Beside the project's own agents, one with every tool would be a way round their lists and roles.
    if agents.iter().all(|(_, agent)| agent.plugin.is_some()) {
        let description = "A general assistant with every tool and skill of the project.".to_owned();
        let general = Agent { description, system_prompt: GENERAL_PROMPT.to_owned(), ..Agent::default() };
        agents.push((GENERAL_AGENT.to_owned(), general));
    }
    agents.into_iter().map(|(name, agent)| (name.clone(), Agent { name, ..agent })).collect()
}
