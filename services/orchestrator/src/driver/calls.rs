//! Sends each call where it belongs: to the tools service, to a sub-agent or to a skill.

use super::scope::Scope;
use crate::builtins::{AGENT, SKILL};
use crate::run::{Outcome, ToolOrder};
use caravan_chassis::grpc::status::invalid;
use caravan_chassis::grpc::{Reply, with_timeout};
use caravan_chassis::now_ms;
use caravan_chassis::retry::until_answered;
use caravan_proto::common::{CallStatus, Role};
use caravan_proto::conversations::{Approval, InputRequest, Question, ToolResult};
use caravan_proto::orchestrator::ProgressEvent;
use caravan_proto::tools::{
    self, Answer, ApprovalNeeded, Call, CallResult, CallToolRequest, CloseCallRequest, VetCallRequest,
    call_tool_response, vet_call_response,
};
use caravan_proto::unix_ms;
use std::time::Duration;
use tonic::{Response, Status};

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
        match until_answered("CallTool", || self.follow_call(order)).await {
            Ok(Some(call_tool_response::Outcome::Result(result))) => Ok(ended(result)),
            Ok(Some(call_tool_response::Outcome::ApprovalNeeded(needed))) => Ok(needs_approval(order, needed)),
            Ok(Some(call_tool_response::Outcome::Question(question))) => Ok(self.needs_input(order, question)),
            // Only closing the call tells whether it went out.
            failed => {
                let text = format!("The call could not be made: {}", failed.err().as_ref().map_or("", Status::message));
                Box::pin(self.close(order, ToolResult::saying(CallStatus::Error, text))).await
            }
        }
    }

    /// Passes the call's progress on to the run's readers until its outcome comes.
    async fn follow_call(&self, order: &ToolOrder) -> Reply<Option<call_tool_response::Outcome>> {
        let request = with_timeout(CallToolRequest { call: Some(self.describe(order)) }, CALL_DEADLINE);
        let (mut news, mut outcome) = (self.replica.peers.bridge().call_tool(request).await?.into_inner(), None);
        while let Some(message) = news.message().await? {
            outcome = message.outcome;
            if let Some(tools::Progress { text, fraction }) = message.progress {
                let call_id = order.request.call_id.clone();
                self.live.report(ProgressEvent { call_id, text, fraction, child_run_id: None });
            }
        }
        Ok(Response::new(outcome))
    }

    fn needs_input(&self, order: &ToolOrder, question: tools::Question) -> Outcome {
        let tools::Question { message, schema, url, state, expires_at } = question;
        let patience_ms = i64::from(self.replica.project.get().settings.limits.approval_seconds.get()) * 1000;
        let approval = Approval {
            call_id: format!("{}.{}", order.request.call_id, order.answers.len() + 1),
            tool: order.request.tool.clone(),
            input: order.request.input.clone(),
            approver: Role::User.into(),
            expires_at: expires_at.filter(|time| unix_ms(*time) < now_ms() + patience_ms),
            request: Some(InputRequest { message, schema, url }),
            agent: None,
        };
        Outcome::Questions(vec![Question { approval: Some(approval), state }])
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
            answer: order.answers.last().map(|(state, decision)| Answer {
                round: order.answers.len() as u32,
                state: state.clone(),
                decision: Some(decision.clone()),
            }),
        }
    }
}

fn ended(CallResult { status, text, artifact, media, notices }: CallResult) -> Outcome {
    let (attachments, artifact) = (media.iter().map(Into::into).collect(), artifact.map(|boxed| *boxed));
    Outcome::Result(Box::new(ToolResult {
        status,
        text,
        artifact,
        media,
        attachments,
        notices,
        ..ToolResult::default()
    }))
}

fn needs_approval(order: &ToolOrder, ApprovalNeeded { approver, input }: ApprovalNeeded) -> Outcome {
    let (call_id, tool) = (order.request.call_id.clone(), order.request.tool.clone());
    let approval = Approval { call_id, tool, input, approver, ..Approval::default() };
    Outcome::Questions(vec![Question { approval: Some(approval), state: Vec::new() }])
}
