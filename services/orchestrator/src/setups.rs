//! What a model is given before the messages: computed for an agent, stored once by hash, and kept ready to send.

use crate::model::{Models, Prepared};
use caravan_chassis::grpc::Peers;
use caravan_chassis::ids::content_hash;
use caravan_chassis::retry::{twice, until_answered};
use caravan_project::Agent;
use caravan_proto::common::Caller;
use caravan_proto::conversations::{GetSetupRequest, SaveSetupRequest, Setup};
use caravan_proto::tools::GetToolsetRequest;
use parking_lot::Mutex;
use prost::Message;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use tonic::Status;

pub struct Setups {
    peers: Peers,
    models: Models,
    /// By agent and role.
    current: Mutex<HashMap<(String, i32), Arc<Current>>>,
}

struct Current {
    toolset_version: String,
    prepared: Arc<Prepared>,
    saved_for_tenants: Mutex<HashSet<String>>,
}

impl Setups {
    pub fn new(peers: &Peers, models: Models) -> Self {
        Self { peers: peers.clone(), models, current: Mutex::default() }
    }

    pub fn model_of(&self, agent: &Agent) -> &str {
        &self.models.of(agent).model
    }

    /// Today's set-up for a new run, stored for the caller's tenant.
    pub async fn current(&self, caller: &Caller, agent: &Agent) -> Result<Arc<Prepared>, Status> {
        let key = (agent.name.clone(), caller.role);
        let known = self.current.lock().get(&key).cloned();
        let known_version = known.as_ref().map(|known| known.toolset_version.clone()).unwrap_or_default();
        let request = GetToolsetRequest {
            caller: Some(caller.clone()),
            agent: agent.name.clone(),
            known_version,
            ancestors: Vec::new(),
        };
        let toolset = twice(|| async { self.peers.bridge().get_toolset(request.clone()).await }).await?;
        let current = known.filter(|known| known.toolset_version == toolset.version).unwrap_or_else(|| {
            let choice = self.models.of(agent);
            let (provider, model) = (choice.provider.clone(), choice.model.clone());
            let prepared = self.prepare(Setup {
                provider,
                model,
                system_prompt: agent.system_prompt.clone(),
                tools: toolset.tools,
            });
            let fresh =
                Arc::new(Current { toolset_version: toolset.version, prepared, saved_for_tenants: Mutex::default() });
            self.current.lock().insert(key, fresh.clone());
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
        if let Some(current) = self.current.lock().values().find(|current| current.prepared.hash == hash) {
            return Ok(current.prepared.clone());
        }
        let request = GetSetupRequest { tenant_id: tenant_id.to_owned(), hash: hash.to_owned() };
        let found = until_answered("GetSetup", || async { self.peers.log().get_setup(request.clone()).await }).await?;
        Ok(self.prepare(found.setup.unwrap_or_default()))
    }

    fn prepare(&self, setup: Setup) -> Arc<Prepared> {
        Arc::new(self.models.prepare(content_hash(setup.encode_to_vec()), setup))
    }
}
