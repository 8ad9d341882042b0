//! A project folder: MCP servers, agents and permission rules in Claude Code's formats, and `caravan.toml`.

mod agent;
mod environment;
mod folder;
pub mod identity;
mod permissions;
mod prices;
mod servers;
mod settings;

pub use agent::Agent;
pub use environment::Environment;
pub use folder::{Folder, ProjectError};
pub use permissions::{Permissions, Rule, ToolName};
pub use prices::{DatedPrice, ModelPrices, RateSettings};
pub use servers::{ServerEntry, ServerError, Transport};
pub use settings::{Api, Limits, ProviderSettings, Settings, Usd};

use std::collections::BTreeMap;
use std::path::PathBuf;

pub struct Project {
    /// `None` for a built-in app.
    pub root: Option<PathBuf>,
    pub servers: BTreeMap<String, ServerEntry>,
    pub agents: BTreeMap<String, Agent>,
    pub permissions: Permissions,
    pub settings: Settings,
}

impl Project {
    pub fn load(folder: &Folder) -> Result<Self, ProjectError> {
        let project = Self {
            root: folder.path().map(PathBuf::from),
            servers: servers::load(folder)?,
            agents: agent::load_all(folder)?,
            permissions: Permissions::load(folder)?,
            settings: Settings::load(folder)?,
        };
        match &project.settings.default_agent {
            Some(name) if project.agent(name).is_none() => {
                Err(folder.problem(settings::FILE, format!("`default_agent` is `{name}`, but no agent has that name")))
            }
            _ => Ok(project),
        }
    }

    pub fn agent(&self, name: &str) -> Option<&Agent> {
        self.agents.get(name)
    }

    /// The agent that `caravan.toml` names, or else the only one.
    pub fn default_agent(&self) -> Option<&Agent> {
        match &self.settings.default_agent {
            Some(name) => self.agent(name),
            None => self.agents.values().next().filter(|_| self.agents.len() == 1),
        }
    }
}

#[cfg(test)]
mod tests;
