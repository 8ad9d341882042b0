//! Reads a project's parts, and checks what they say of each other.

use crate::claude_settings::ClaudeSettings;
use crate::home::Home;
use crate::reader::Reader;
use crate::{Folder, Level, Place, Project, ProjectError, Settings, agent, context, quoted, servers, settings, skill};
use std::collections::{BTreeMap, BTreeSet};

impl Project {
    pub fn load(folder: &Folder) -> Result<Self, ProjectError> {
        Self::survey(folder).unless_broken(folder)
    }

    /// Reads all that can be read. One with errors among its `problems` must not be served.
    pub fn survey(folder: &Folder) -> Self {
        let reader = &mut Reader::new(folder);
        if folder.path().is_some() && !reader.has_folder("") {
            reader.error(&Place::file("."), "the project's folder cannot be read");
        }
        let (settings, plugins) = Settings::load(reader);
        let homes = Home::all(reader, &plugins);
        let claude = ClaudeSettings::load(reader, &homes);
        let mut project = Self {
            version: String::new(),
            root: folder.path().map(Into::into),
            servers: servers::load(reader, &homes),
            agents: agent::load_all(reader, &homes),
            skills: skill::load_all(reader, &homes),
            context: context::load(reader),
            plugins: homes.iter().filter_map(|home| home.plugin.clone()).collect(),
            permissions: claude.permissions,
            hooks: claude.hooks,
            settings,
            default_agent: None,
            own_plugin: reader.own_plugin.clone(),
            problems: Vec::new(),
            patterns: std::mem::take(&mut reader.patterns),
            footprint: Default::default(),
        };
        project.servers.retain(|name, _| !claude.disabled_servers.contains(name));
        for hooks in project.agents.values_mut().map(|agent| &mut agent.hooks).chain([&mut project.hooks]) {
            if claude.has_hooks_disabled {
                hooks.drain(..).for_each(|hook| reader.ignored(&hook.place, "`disableAllHooks` turns this hook off"));
            }
            for hook in hooks {
                hook.env = claude.env.clone().into_iter().chain(std::mem::take(&mut hook.env)).collect();
            }
        }
        project.choose_default_agent(reader, claude.agent);
        project.find_preloaded_skills(reader);
        project.tell_of_absent_tools(reader);
        reader.problems.sort();
        reader.problems.dedup();
        let (problems, footprint) = (std::mem::take(&mut reader.problems), std::mem::take(&mut reader.footprint));
        Self { version: reader.version(), problems, footprint, ..project }
    }

    pub fn unless_broken(mut self, folder: &Folder) -> Result<Self, ProjectError> {
        let errors: Vec<_> = self.problems.extract_if(.., |problem| problem.level == Level::Error).collect();
        if errors.is_empty() { Ok(self) } else { Err(ProjectError { root: folder.name().to_owned(), errors }) }
    }

    fn choose_default_agent(&mut self, reader: &mut Reader, in_settings: Option<(Place, String)>) {
        let named = self.settings.default_agent.clone().map(|name| (Place::file(settings::FILE), name));
        let own: Vec<_> = self.agents.values().filter(|agent| agent.plugin.is_none()).collect();
        self.default_agent = match (named.or(in_settings), &own[..]) {
            (Some((place, name)), _) => {
                let found = self.find_agent(&name).map(|agent| agent.name.clone());
                if found.is_none() {
                    reader.error(&place, format!("the default agent is `{name}`, but no agent has that name"));
                }
                found
            }
            (None, [only]) => Some(only.name.clone()),
            (None, _) => {
                let text = "there are several agents and no `default_agent`, so each run must name one";
                reader.degraded(&Place::file(settings::FILE), text);
                None
            }
        };
    }

    fn find_preloaded_skills(&mut self, reader: &mut Reader) {
        let mut agents = std::mem::take(&mut self.agents);
        for agent in agents.values_mut() {
            let find = |name: String| {
                let sibling = agent.plugin.as_ref().and_then(|plugin| self.skill(&format!("{plugin}:{name}")));
                let found = sibling.or_else(|| self.skill(&name));
                if let (None, Some(place)) = (found, &agent.place) {
                    reader.degraded(place, format!("it starts without the skill `{name}`, which the project lacks"));
                }
                found.map(|skill| skill.name.clone())
            };
            agent.skills = agent.skills.clone().into_iter().filter_map(find).collect();
        }
        self.agents = agents;
    }

    fn tell_of_absent_tools(&self, reader: &mut Reader) {
        let mut foreign = BTreeMap::<&str, (&Place, BTreeSet<&str>)>::new();
        for (place, pattern) in &self.patterns {
            if pattern.is_foreign() {
                foreign.entry(&place.file).or_insert((place, BTreeSet::new())).1.insert(&pattern.name);
            } else if pattern.is_mcp() && !self.servers.keys().any(|server| pattern.may_be_of(server)) {
                reader.ignored(place, format!("`{pattern}` names no server of this project"));
            }
        }
        for (place, names) in foreign.into_values() {
            reader.ignored(place, format!("Caravan has no {}: its tools are named `mcp__server__tool`", quoted(names)));
        }
    }
}
