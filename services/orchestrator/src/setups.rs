//! What a model is given before the messages: computed for an agent, stored once by hash, and kept ready to send.

use crate::builtins::{self, Reach};
use crate::model::{Choice, Models, Prepared};
use caravan_chassis::grpc::Peers;
use caravan_chassis::grpc::status::refuse;
use caravan_chassis::ids::content_hash;
use caravan_chassis::retry::{twice, until_answered};
use caravan_project::{Agent, Project};
use caravan_proto::common::Caller;
use caravan_proto::conversations::{GetSetupRequest, SaveSetupRequest, Setup};
use caravan_proto::tools::GetToolsetRequest;
use parking_lot::Mutex;
use prost::Message;
use std::collections::{HashMap, HashSet, VecDeque};
use std::sync::Arc;
use tonic::{Code, Status};

const MAX_TOOLSETS: usize = 16;

/// For one version of the project.
pub struct Setups {
    pub project: Arc<Project>,
    pub models: Arc<Models>,
    peers: Peers,
    /// The latest first. Users with accounts at a server may each have other tools.
    current: Mutex<HashMap<Variant, VecDeque<Arc<Current>>>>,
}

/// What a set-up depends on, besides the project and the servers' tools.
#[derive(PartialEq, Eq, Hash)]
struct Variant {
    agent: String,
    ancestors: Vec<String>,
    model: Choice,
    role: i32,
    is_self_registered: bool,
}

struct Current {
    toolset_version: String,
    prepared: Arc<Prepared>,
    saved_for_tenants: Mutex<HashSet<String>>,
}

impl Setups {
    pub fn new(peers: &Peers, project: Arc<Project>, models: Arc<Models>) -> Self {
        Self { project, models, peers: peers.clone(), current: Mutex::default() }
    }

    /// Today's set-up for a new run, stored for the caller's tenant. A sub-agent may inherit its `parent`'s model.
    pub async fn current(
        &self,
        caller: &Caller,
        agent: &Agent,
        ancestors: &[String],
        parent: Option<&Setup>,
    ) -> Result<Arc<Prepared>, Status> {
        let model = self.models.of(agent, parent);
        let model = model.map_err(|error| refuse(Code::FailedPrecondition, "NO_PROVIDER", error.to_string()))?;
        let variant = Variant {
            agent: agent.name.clone(),
            ancestors: ancestors.to_vec(),
            model,
            role: caller.role,
            is_self_registered: caller.self_registered,
        };
        let known = self.current.lock().get(&variant).cloned().unwrap_or_default();
        let request = GetToolsetRequest {
            caller: Some(caller.clone()),
            agent: agent.name.clone(),
            ancestors: ancestors.to_vec(),
            known_version: known.front().map(|known| known.toolset_version.clone()).unwrap_or_default(),
        };
        let mut toolset = twice(|| async { self.peers.bridge().get_toolset(request.clone()).await }).await?;
        let current = known.into_iter().find(|known| known.toolset_version == toolset.version).unwrap_or_else(|| {
            toolset.tools.extend(Reach { project: &self.project, caller, agent: &agent.name, ancestors }.definitions());
            let fallback = self.models.fallback_of(&variant.model).unwrap_or_default();
            let prepared = self.prepare(Setup {
                provider: variant.model.provider.clone(),
                model: variant.model.model.clone(),
                system_prompt: builtins::system_prompt(&self.project, agent),
                tools: toolset.tools,
                effort: agent.effort.clone().unwrap_or_default(),
                fallback_provider: fallback.provider,
                fallback_model: fallback.model,
            });
            let fresh =
                Arc::new(Current { toolset_version: toolset.version, prepared, saved_for_tenants: Mutex::default() });
            let mut all = self.current.lock();
            let recent = all.entry(variant).or_default();
            recent.push_front(fresh.clone());
            recent.truncate(MAX_TOOLSETS);
            fresh
        });
        if !current.saved_for_tenants.lock().contains(&caller.tenant_id) {
            let Prepared { hash, setup, .. } = &*current.prepared;
            let request = SaveSetupRequest {
                tenant_id: caller.tenant_id.clone(),
                hash: hash.clone(),
                setup: Some(setup.clone()),
            };
            twice(|| async { self.peers.log().save_setup(request.clone()).await }).await?;
            current.saved_for_tenants.lock().insert(caller.tenant_id.clone());
        }
        Ok(current.prepared.clone())
    }

    /// The set-up that a run began with.
    pub async fn stored(&self, tenant_id: &str, hash: &str) -> Result<Arc<Prepared>, Status> {
        if let Some(current) = self.current.lock().values().flatten().find(|current| current.prepared.hash == hash) {
            return Ok(current.prepared.clone());
        }
        let request = GetSetupRequest { tenant_id: tenant_id.to_owned(), hash: hash.to_owned() };
        let found = until_answered("GetSetup", || async { self.peers.log().get_setup(request.clone()).await }).await?;
        Ok(self.prepare(found.setup.unwrap_or_default()))
    }

    fn prepare(&self, setup: Setup) -> Arc<Prepared> {
        self.models.prepare(content_hash(setup.encode_to_vec()), setup)
    }
}
