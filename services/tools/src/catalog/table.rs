//! Every server's tools at one moment: the name table, and each agent's toolset, worked out once.

use super::{Tool, names};
use crate::mcp::Upstream;
use crate::policy;
use caravan_chassis::ids;
use caravan_project::Project;
use caravan_proto::tools::{GetToolsetResponse, SetAsideTool};
use prost::Message;
use serde_json::Value;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

/// One server's tools, vetted.
#[derive(Default)]
pub struct Listing {
    tools: Vec<Arc<Tool>>,
    set_aside: Vec<SetAsideTool>,
}

pub struct Table {
    /// By the name that models see.
    pub tools: BTreeMap<String, Arc<Tool>>,
    pub set_aside: Vec<SetAsideTool>,
    /// By agent.
    pub toolsets: HashMap<String, GetToolsetResponse>,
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
    pub(super) fn new(project: &Project, listings: BTreeMap<String, Arc<Listing>>) -> Self {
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
        let toolset = |agent| {
            let shown = tools.values().filter(|tool| policy::shows(project, agent, tool));
            let mut toolset = GetToolsetResponse {
                version: String::new(),
                tools: shown.map(|tool| tool.definition.clone()).collect(),
            };
            toolset.version = ids::content_hash(toolset.encode_to_vec());
            toolset
        };
        let toolsets = project.agents.iter().map(|(name, agent)| (name.clone(), toolset(agent))).collect();
        Self { tools, set_aside, toolsets, listings }
    }
}
