//! What every effect of one run needs.

use crate::Replica;
use crate::builtins::Reach;
use crate::model::Prepared;
use crate::stream::Live;
use caravan_project::Project;
use caravan_proto::common::Caller;
use caravan_proto::conversations::{Caps, Claim, Lineage, RunKey, RunStarted};
use std::collections::BTreeMap;
use std::sync::Arc;

pub(super) struct Scope {
    pub replica: Arc<Replica>,
    pub key: RunKey,
    pub epoch: i64,
    pub caller: Caller,
    pub agent: String,
    pub caps: Caps,
    /// For a run that a person started, it names that run itself and no agent.
    pub lineage: Lineage,
    pub context: String,
    pub metadata: BTreeMap<String, String>,
    pub output_schema: Option<String>,
    pub setup: Arc<Prepared>,
    pub live: Arc<Live>,
}

impl Scope {
    pub fn new(
        replica: Arc<Replica>,
        claim: Claim,
        started: RunStarted,
        setup: Arc<Prepared>,
        live: Arc<Live>,
    ) -> Self {
        let key = claim.key.unwrap_or_default();
        let own = || Lineage {
            root_run_id: key.run_id.clone(),
            conversation_id: claim.conversation_id,
            ..Lineage::default()
        };
        Self {
            replica,
            lineage: started.lineage.unwrap_or_else(own),
            key,
            epoch: claim.epoch,
            caller: started.caller.unwrap_or_default(),
            agent: started.agent,
            caps: started.caps.unwrap_or_default(),
            context: started.context,
            metadata: started.metadata,
            output_schema: started.output_schema,
            setup,
            live,
        }
    }

    pub fn is_root(&self) -> bool {
        self.lineage.agents.is_empty()
    }

    pub fn reach<'a>(&'a self, project: &'a Project) -> Reach<'a> {
        Reach { project, caller: &self.caller, agent: &self.agent, ancestors: &self.lineage.agents }
    }
}
