//! Every server's tools at one moment: the name table, and each agent's toolset, worked out once.

use super::{Tool, names};
use crate::mcp::{Kind, Upstream};
use crate::{builtins, policy};
use caravan_chassis::ids;
use caravan_project::{Agent, Project};
use caravan_proto::tools::{GetToolsetResponse, SetAsideTool};
use parking_lot::Mutex;
use prost::Message;
use serde_json::Value;
use std::borrow::Cow;
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

const MAX_VARIANTS: usize = 256;

/// A server, and the hash of what it listed to one user.
type OwnList = (String, String);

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
    /// By their names as commands.
    pub prompts: BTreeMap<String, Arc<Tool>>,
    pub set_aside: Vec<SetAsideTool>,
    /// By agent.
    toolsets: HashMap<String, GetToolsetResponse>,
    /// By server.
    pub(super) listings: BTreeMap<String, Arc<Listing>>,
    /// This table as users with accounts have it. Those who were listed the same share one.
    variants: Mutex<HashMap<Vec<OwnList>, Arc<Table>>>,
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
        let (mut tools, mut prompts) = (BTreeMap::new(), BTreeMap::new());
        for tool in listings.values().flat_map(|listing| &listing.tools).filter(|tool| tool.exists_in(&project)) {
            let named = if tool.kind == Kind::Prompt { &mut prompts } else { &mut tools };
            match named.entry(tool.definition.name.clone()) {
                Entry::Vacant(free) => drop(free.insert(tool.clone())),
                Entry::Occupied(taken) => set_aside.push(SetAsideTool {
                    server: tool.upstream.name.clone(),
                    server_tool: tool.server_tool.clone(),
                    reason: format!("another tool has the name `{}`", taken.key()),
                }),
            }
        }
        let mut table =
            Self { project, tools, prompts, set_aside, toolsets: HashMap::new(), listings, variants: Mutex::default() };
        table.toolsets = table.project.agents.keys().map(|name| (name.clone(), table.work_out(name, &[]))).collect();
        table
    }

    pub fn known_variant(self: &Arc<Self>, lists: &[OwnList]) -> Option<Arc<Self>> {
        if lists.is_empty() { Some(self.clone()) } else { self.variants.lock().get(lists).cloned() }
    }

    /// With one user's own listings in place of the shared ones.
    pub fn variant(&self, own: Vec<(OwnList, Listing)>) -> Arc<Self> {
        let (lists, mut listings) = (own.iter().map(|(list, _)| list.clone()).collect(), self.listings.clone());
        listings.extend(own.into_iter().map(|((server, _), listing)| (server, Arc::new(listing))));
        let (table, mut variants) = (Arc::new(Self::new(self.project.clone(), listings)), self.variants.lock());
        if variants.len() >= MAX_VARIANTS {
            variants.clear();
        }
        variants.insert(lists, table.clone());
        table
    }

    /// The tools that `agent` may know of under `ancestors`. An ancestor that is gone has no rights to pass on.
    pub fn shown(&self, agent: &str, ancestors: &[String]) -> Vec<&Tool> {
        let names = ancestors.iter().map(String::as_str).chain([agent]);
        let Some(line) = names.map(|name| self.project.agent(name)).collect::<Option<Vec<&Agent>>>() else {
            return Vec::new();
        };
        let tools = self.tools.values().map(Arc::as_ref);
        tools.filter(|tool| line.iter().all(|agent| policy::shows(&self.project, agent, tool))).collect()
    }

    /// What the model of `agent` is given.
    pub fn toolset(&self, agent: &str, ancestors: &[String]) -> Option<Cow<'_, GetToolsetResponse>> {
        let own = self.toolsets.get(agent)?;
        Some(if ancestors.is_empty() { Cow::Borrowed(own) } else { Cow::Owned(self.work_out(agent, ancestors)) })
    }

    fn work_out(&self, agent: &str, ancestors: &[String]) -> GetToolsetResponse {
        let tools = builtins::definitions(&self.project, &self.shown(agent, ancestors));
        let toolset = GetToolsetResponse { version: String::new(), tools };
        GetToolsetResponse { version: ids::content_hash(toolset.encode_to_vec()), ..toolset }
    }
}
