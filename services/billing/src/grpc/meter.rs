//! Holds and settles for the orchestrators.

use crate::meter::{Ending, Family, Meter, Refusal, Settled, Spender};
use caravan_chassis::grpc::Reply;
use caravan_chassis::grpc::status::{fenced, refuse};
use caravan_chassis::now_ms;
use caravan_proto::billing::hold_response::Outcome;
use caravan_proto::billing::meter_service_server::MeterService;
use caravan_proto::billing::*;
use std::sync::Arc;
use std::time::Duration;
use tokio::time::Instant;
use tonic::{Code, Request, Response, Status};

/// Well inside a call's deadline.
const LONG_POLL: Duration = Duration::from_secs(3);

pub struct Metering(pub Meter);

#[tonic::async_trait]
impl MeterService for Metering {
    async fn hold(&self, request: Request<HoldRequest>) -> Reply<HoldResponse> {
        let mut request = request.into_inner();
        if request.waiting_since_ms == 0 {
            request.waiting_since_ms = now_ms();
        }
        let HoldId { tenant_id, run_id, epoch, attempt, child_run_id } = request.id.take().unwrap_or_default();
        let spender = Spender { family: Family { tenant_id, run_id, user: request.user.clone() }, child_run_id };
        let request = Arc::new(request);
        let held = self.0.hold(&spender, (epoch, attempt), request.clone(), Instant::now() + LONG_POLL).await?;
        let outcome = match held.outcome {
            Ok(grant) => Outcome::Granted(grant),
            Err(Refusal::Crowded(budget)) => Outcome::Crowded(budget.into()),
            Err(Refusal::Exhausted(budget)) => Outcome::Exhausted(budget.into()),
            Err(Refusal::Fenced) => return Err(fenced()),
            Err(Refusal::NoPrice) => return Err(no_price(&request)),
        };
        Ok(Response::new(HoldResponse { outcome: Some(outcome), input_nanos_a_million: held.input_rate }))
    }

    async fn settle(&self, request: Request<SettleRequest>) -> Reply<SettleResponse> {
        let SettleRequest { tenant_id, run_id, user, charge, child_run_id } = request.into_inner();
        let spender = Spender { family: Family { tenant_id, user, run_id }, child_run_id };
        let Settled { total, warnings, .. } = self.0.end(spender, Ending::Settle(charge.unwrap_or_default())).await?;
        Ok(Response::new(SettleResponse { total: Some(total), warnings }))
    }

    async fn fence(&self, request: Request<FenceRequest>) -> Reply<FenceResponse> {
        let FenceRequest { tenant_id, run_id, user, epoch, logged, child_run_id } = request.into_inner();
        let spender = Spender { family: Family { tenant_id, user, run_id }, child_run_id };
        let Settled { total, warnings, .. } = self.0.end(spender, Ending::Fence { epoch, logged }).await?;
        Ok(Response::new(FenceResponse { total: Some(total), warnings }))
    }
}

fn no_price(HoldRequest { model, tool, .. }: &HoldRequest) -> Status {
    let advice = if tool.is_empty() {
        format!("no price is known for the model `{model}`: add [prices.\"{model}\"] to caravan.toml")
    } else {
        format!("billing knows no price for the tool `{tool}`: every role needs the same caravan.toml")
    };
    refuse(Code::FailedPrecondition, "NO_PRICE", advice)
}
