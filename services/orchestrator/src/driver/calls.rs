//! Sends each call where it belongs: to the tools service, to a sub-agent or to a skill.

use super::scope::Scope;
use crate::builtins::{AGENT, SKILL};
use crate::run::{Outcome, ToolOrder};
use caravan_chassis::grpc::status::invalid;
use caravan_chassis::grpc::with_timeout;
use caravan_chassis::retry::until_answered;
use caravan_proto::common::CallStatus;
use caravan_proto::conversations::{Approval, Question, ToolResult};
use caravan_proto::tools::{
    ApprovalNeeded, Call, CallResult, CallToolRequest, CloseCallRequest, VetCallRequest, call_tool_response,
    vet_call_response,
};
use std::time::Duration;
use tonic::Status;

/// The tools service times each call and each hook out by its own limit.
pub(super) const CALL_DEADLINE: Duration = Duration::from_secs(24 * 60 * 60);

impl Scope {
    /// The rare paths are boxed, so that an ordinary call's task stays small.
    pub(super) async fn call(&self, order: &ToolOrder) -> Result<Outcome, Status> {
        if let Some(attempt) = order.fee_attempt
            && let Some(refusal) = Box::pin(self.hold_for_call(&order.request.tool, attempt)).await?
        {
            return Box::pin(self.close(order, ToolResult::saying(CallStatus::Denied, refusal))).await;
        }
        match order.request.tool.as_str() {
            AGENT => Box::pin(self.delegate(order)).await,
            SKILL => Box::pin(self.load_skill(order)).await,
            _ => self.call_tool(order).await,
        }
    }

    pub(super) async fn close(&self, order: &ToolOrder, if_unsent: ToolResult) -> Result<Outcome, Status> {
        match order.request.tool.as_str() {
            AGENT => Box::pin(self.close_child(order, if_unsent)).await,
            SKILL => Ok(Outcome::Result(Box::new(if_unsent))),
            _ => {
                let if_unsent = CallResult { status: if_unsent.status, text: if_unsent.text, ..CallResult::default() };
                let request = CloseCallRequest { call: Some(self.describe(order)), if_unsent: Some(if_unsent) };
                let close = || async { self.replica.peers.bridge().close_call(request.clone()).await };
                Ok(ended(until_answered("CloseCall", close).await?.result.unwrap_or_default()))
            }
        }
    }

    /// The input that a call of `Agent` or `Skill` may run with, or else what comes of the call instead.
    pub(super) async fn vet(&self, order: &ToolOrder) -> Result<Result<String, Outcome>, Status> {
        if order.decision.is_none() && !self.replica.project.get().needs_vetting(&order.request.tool) {
            return Ok(Ok(order.request.input.clone()));
        }
        let request = || with_timeout(VetCallRequest { call: Some(self.describe(order)) }, CALL_DEADLINE);
        let vetted = until_answered("VetCall", || async { self.replica.peers.bridge().vet_call(request()).await });
        Ok(match vetted.await?.outcome.ok_or_else(|| invalid("outcome", "is missing"))? {
            vet_call_response::Outcome::AllowedInput(input) => Ok(input),
            vet_call_response::Outcome::Denied(result) => Err(ended(result)),
            vet_call_response::Outcome::ApprovalNeeded(needed) => Err(needs_approval(order, needed)),
        })
    }

    async fn call_tool(&self, order: &ToolOrder) -> Result<Outcome, Status> {
        let request = || with_timeout(CallToolRequest { call: Some(self.describe(order)) }, CALL_DEADLINE);
        let answer =
            until_answered("CallTool", || async { self.replica.peers.bridge().call_tool(request()).await }).await;
        match answer.map(|answer| answer.outcome) {
            Ok(Some(call_tool_response::Outcome::Result(result))) => Ok(ended(result)),
            Ok(Some(call_tool_response::Outcome::ApprovalNeeded(needed))) => Ok(needs_approval(order, needed)),
            // Only closing the call tells whether it went out.
            failed => {
                let text = format!("The call could not be made: {}", failed.err().as_ref().map_or("", Status::message));
                Box::pin(self.close(order, ToolResult::saying(CallStatus::Error, text))).await
            }
        }
    }

    fn describe(&self, order: &ToolOrder) -> Call {
        Call {
            caller: Some(self.caller.clone()),
            agent: self.agent.clone(),
            ancestors: self.lineage.agents.clone(),
            conversation_id: self.lineage.conversation_id.clone(),
            run_id: self.key.run_id.clone(),
            call_id: order.request.call_id.clone(),
            tool: order.request.tool.clone(),
            input: order.request.input.clone(),
            max_result_bytes: order.max_result_bytes,
            decision: order.decision.clone(),
            skills: order.skills.clone(),
        }
    }
}

fn ended(CallResult { status, text, artifact }: CallResult) -> Outcome {
    Outcome::Result(Box::new(ToolResult { status, text, artifact, ..ToolResult::default() }))
}

fn needs_approval(order: &ToolOrder, ApprovalNeeded { approver, input }: ApprovalNeeded) -> Outcome {
    let (call_id, tool) = (order.request.call_id.clone(), order.request.tool.clone());
    let approval = Approval { call_id, tool, input, approver, ..Approval::default() };
    Outcome::Questions(vec![Question { approval: Some(approval), state: Vec::new() }])
}
