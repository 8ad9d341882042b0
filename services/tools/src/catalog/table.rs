//! Every server's tools at one moment: the name table, and each agent's toolset, worked out once.

use super::{Tool, names};
use crate::mcp::Upstream;
use crate::policy;
use caravan_chassis::ids;
use caravan_project::Project;
use caravan_proto::tools::{GetToolsetResponse, SetAsideTool};
use prost::Message;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// One server's tools, vetted.
#[derive(Default)]
pub struct Listing {
    pub tools: Vec<Arc<Tool>>,
    pub set_aside: Vec<SetAsideTool>,
}

pub struct Table {
    /// The one that the toolsets follow.
    pub project: Arc<Project>,
    /// By the name that models see.
    pub tools: BTreeMap<String, Arc<Tool>>,
    pub set_aside: Vec<SetAsideTool>,
    /// By agent.
    toolsets: HashMap<String, GetToolsetResponse>,
    /// By server.
    pub(super) listings: BTreeMap<String, Arc<Listing>>,
}

impl Listing {
    pub fn vet(project: &Project, upstream: &Arc<Upstream>, definitions: &[Value]) -> Self {
        let mut listing = Self::default();
        for listed in definitions {
            let (server, server_tool) = (&upstream.name, listed["name"].as_str().unwrap_or_default());
            let name = names::alias(server, server_tool, project.servers.keys().map(String::as_str));
            match Tool::vet(upstream, name, listed) {
                Ok(tool) => listing.tools.push(Arc::new(tool)),
                Err(reason) => {
                    tracing::warn!(server, tool = server_tool, reason, "a tool is set aside");
                    listing.set_aside.push(SetAsideTool {
                        server: server.clone(),
                        server_tool: server_tool.into(),
                        reason,
                    });
                }
            }
        }
        listing
    }
}

impl Table {
    pub(super) fn new(project: Arc<Project>, listings: BTreeMap<String, Arc<Listing>>) -> Self {
        let mut set_aside: Vec<_> = listings.values().flat_map(|listing| listing.set_aside.clone()).collect();
        let mut tools = BTreeMap::new();
        for tool in listings.values().flat_map(|listing| &listing.tools) {
            match tools.entry(tool.definition.name.clone()) {
                Entry::Vacant(free) => drop(free.insert(tool.clone())),
                Entry::Occupied(taken) => set_aside.push(SetAsideTool {
                    server: tool.upstream.name.clone(),
                    server_tool: tool.server_tool.clone(),
                    reason: format!("another tool has the name `{}`", taken.key()),
                }),
            }
        }
        let shown = |agent| toolset(tools.values().filter(|tool| policy::shows(&project, agent, tool)));
        let toolsets = project.agents.iter().map(|(name, agent)| (name.clone(), shown(agent))).collect();
        Self { project, tools, set_aside, toolsets, listings }
    }

    /// What `agent` is shown under `ancestors`. An ancestor that is gone has no rights to pass on.
    pub fn toolset(&self, agent: &str, ancestors: &[String]) -> Option<Cow<'_, GetToolsetResponse>> {
        let own = self.toolsets.get(agent)?;
        if ancestors.is_empty() {
            return Some(Cow::Borrowed(own));
        }
        let may_use =
            |name: &String, tool: &Tool| self.project.agent(name).is_some_and(|it| it.may_use(tool.real_name()));
        let tools = own.tools.iter().filter_map(|definition| self.tools.get(&definition.name));
        Some(Cow::Owned(toolset(tools.filter(|tool| ancestors.iter().all(|name| may_use(name, tool))))))
    }
}

fn toolset<'a>(tools: impl Iterator<Item = &'a Arc<Tool>>) -> GetToolsetResponse {
    let tools = tools.map(|tool| tool.definition.clone()).collect();
    let toolset = GetToolsetResponse { version: String::new(), tools };
    GetToolsetResponse { version: ids::content_hash(toolset.encode_to_vec()), ..toolset }
}
