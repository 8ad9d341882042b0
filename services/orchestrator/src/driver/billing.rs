//! A run's holds and settlements. A sub-agent's are in the books of the run that a person started.

use super::scope::Scope;
use crate::model::{Plan, Prepared};
use crate::run::{Admission, Ending, Input};
use caravan_chassis::grpc::status::{self, FENCED};
use caravan_chassis::retry::until_answered;
use caravan_proto::billing::hold_response::Outcome;
use caravan_proto::billing::{self, Budget, Charge, FenceRequest, HoldId, HoldRequest, RunTotal, SettleRequest};
use caravan_proto::conversations::BudgetWarning;
use caravan_proto::name_of;
use std::sync::Arc;
use tonic::{Code, Response, Status};

impl Scope {
    pub(super) async fn fence(self: Arc<Self>, logged: Vec<Charge>) -> Result<Input, Status> {
        let HoldId { tenant_id, run_id, epoch, child_run_id, .. } = self.hold_id(0);
        let request = FenceRequest { tenant_id, run_id, user: self.caller.user.clone(), epoch, logged, child_run_id };
        let fenced =
            until_answered("Fence", || async { self.replica.peers.meter().fence(request.clone()).await }).await?;
        Ok(settled(fenced.total, &fenced.warnings))
    }

    pub(super) async fn settle(self: Arc<Self>, charge: Charge) -> Result<Input, Status> {
        let HoldId { tenant_id, run_id, child_run_id, .. } = self.hold_id(0);
        let user = self.caller.user.clone();
        let request = SettleRequest { tenant_id, run_id, user, charge: Some(charge), child_run_id };
        self.billing_beat().await;
        let answer =
            until_answered("Settle", || async { self.replica.peers.meter().settle(request.clone()).await }).await?;
        Ok(settled(answer.total, &answer.warnings))
    }

    pub(super) fn hold_for_model(
        self: Arc<Self>,
        plan: &Plan,
        attempt: i64,
        waiting_since_ms: i64,
    ) -> impl Future<Output = Result<Input, Status>> + use<> {
        let setup = plan.setup.clone();
        let request = HoldRequest {
            provider: setup.setup.provider.clone(),
            model: setup.setup.model.clone(),
            keyless: setup.is_keyless(),
            max_input_tokens: plan.input.most,
            likely_input_tokens: plan.input.likely,
            max_output_tokens: plan.max_output_tokens,
            ..self.hold_request(attempt, waiting_since_ms)
        };
        async move {
            let is_paused = || async { self.replica.brake.is_paused(&self.caller, None).await.map(Response::new) };
            let is_paused = until_answered("GetPauses", is_paused).await?;
            Ok(Input::Held(if is_paused { Admission::Paused } else { self.hold(&request, Some(&setup)).await? }))
        }
    }

    /// Waits for other holds. Returns why the call cannot be paid for, if it cannot.
    pub(super) async fn hold_for_call(&self, tool: &str, attempt: i64) -> Result<Option<&'static str>, Status> {
        let request = HoldRequest { tool: tool.to_owned(), ..self.hold_request(attempt, caravan_chassis::now_ms()) };
        loop {
            return Ok(match self.hold(&request, None).await? {
                Admission::Billing(Outcome::Granted(_)) => None,
                Admission::Billing(Outcome::Crowded(_)) => continue,
                Admission::Billing(Outcome::Exhausted(_)) => {
                    Some("Too little of the budget is left for this tool's price.")
                }
                _ => Some("This tool's price could not be set aside."),
            });
        }
    }

    async fn hold(&self, request: &HoldRequest, setup: Option<&Prepared>) -> Result<Admission, Status> {
        self.billing_beat().await;
        let held = until_answered("Hold", || async { self.replica.peers.meter().hold(request.clone()).await }).await;
        match held {
            Ok(held) => {
                let is_rate_new = setup.is_some_and(|setup| setup.note_input_rate(held.input_nanos_a_million));
                Ok(Admission::Billing(match held.outcome.ok_or_else(|| status::invalid("outcome", "is missing"))? {
                    // Planned again with the price in mind, the attempt may be a summary that the cap can bear.
                    Outcome::Exhausted(budget) if is_rate_new && budget == Budget::Run as i32 => {
                        Outcome::Crowded(budget)
                    }
                    outcome => outcome,
                }))
            }
            Err(refusal) => match status::reason(&refusal).unwrap_or_default() {
                reason if reason == FENCED => Ok(Admission::Fenced),
                reason if refusal.code() == Code::FailedPrecondition => {
                    Ok(Admission::Impossible(Ending::failed(&reason.to_lowercase(), refusal.message())))
                }
                _ => Err(refusal),
            },
        }
    }

    async fn billing_beat(&self) {
        self.replica.beats.billing.wait(self.replica.run_slots.in_use()).await;
    }

    fn hold_request(&self, attempt: i64, waiting_since_ms: i64) -> HoldRequest {
        HoldRequest {
            id: Some(self.hold_id(attempt)),
            user: self.caller.user.clone(),
            agent: self.agent.clone(),
            run_cap_nanos: self.caps.max_cost_nanos,
            metadata: self.metadata.clone(),
            waiting_since_ms,
            ..HoldRequest::default()
        }
    }

    fn hold_id(&self, attempt: i64) -> HoldId {
        HoldId {
            tenant_id: self.key.tenant_id.clone(),
            run_id: self.lineage.root_run_id.clone(),
            child_run_id: if self.is_root() { String::new() } else { self.key.run_id.clone() },
            epoch: self.epoch,
            attempt,
        }
    }
}

/// The amounts are left out: a tenant's are not its users' business.
fn settled(total: Option<RunTotal>, warnings: &[billing::BudgetWarning]) -> Input {
    let shown = |warning: &billing::BudgetWarning| BudgetWarning {
        budget: if warning.budget() == Budget::User { "user" } else { "tenant" }.to_owned(),
        kind: name_of(warning.kind()),
    };
    Input::Settled(total.unwrap_or_default(), warnings.iter().map(shown).collect())
}
