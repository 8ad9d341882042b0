//! Checks an answer against the run's output schema, and then asks the `Stop` hooks.

use super::calls::CALL_DEADLINE;
use super::scope::Scope;
use crate::output;
use caravan_chassis::grpc::status::invalid;
use caravan_chassis::grpc::with_timeout;
use caravan_chassis::retry::until_answered;
use caravan_project::{HookEvent, Project};
use caravan_proto::conversations::Review;
use caravan_proto::tools::RunHooksRequest;
use tonic::Status;

impl Scope {
    pub(super) fn reviews_answers(&self, project: &Project) -> bool {
        self.output_schema.is_some() || self.has_stop_hooks(project)
    }

    pub(super) async fn review(&self, answer: String, objections: Option<u32>) -> Result<Review, Status> {
        let validator = self.output_schema.as_deref().map(output::validator).transpose();
        let validator = validator.map_err(|problem| invalid("output_schema", problem))?;
        let review = validator.map(|validator| output::review(&validator, &answer)).unwrap_or_default();
        if review.misses_schema || objections.is_none() || !self.has_stop_hooks(&self.replica.project.get()) {
            return Ok(review);
        }
        let request = RunHooksRequest {
            caller: Some(self.caller.clone()),
            agent: self.agent.clone(),
            conversation_id: self.lineage.conversation_id.clone(),
            run_id: self.key.run_id.clone(),
            event: HookEvent::Stop.into(),
            text: answer,
            stop_hook_active: objections > Some(0),
        };
        let ask =
            || async { self.replica.peers.bridge().run_hooks(with_timeout(request.clone(), CALL_DEADLINE)).await };
        Ok(match until_answered("RunHooks", ask).await?.block {
            Some(reason) => Review { feedback: Some(format!("Do not stop yet: {reason}")), ..Review::default() },
            None => review,
        })
    }

    /// As in Claude Code, `Stop` is not about sub-agents.
    fn has_stop_hooks(&self, project: &Project) -> bool {
        self.is_root() && project.has_hooks(HookEvent::Stop)
    }
}
