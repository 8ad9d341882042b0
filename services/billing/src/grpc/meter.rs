//! Holds and settles for the orchestrators.

use crate::meter::{Action, Meter, Payer};
use crate::prices::Price;
use caravan_chassis::grpc::Reply;
use caravan_chassis::grpc::status::{fenced, refuse};
use caravan_project::Project;
use caravan_proto::billing::meter_service_server::MeterService;
use caravan_proto::billing::*;
use std::sync::Arc;
use tonic::{Code, Request, Response};

pub struct Metering {
    pub meter: Meter,
    pub project: Arc<Project>,
}

#[tonic::async_trait]
impl MeterService for Metering {
    async fn hold(&self, request: Request<HoldRequest>) -> Reply<HoldResponse> {
        let mut request = request.into_inner();
        let Some(price) = Price::of(&request.model, request.keyless, &self.project.settings.prices) else {
            let advice =
                format!("no price is known for the model `{0}`: add [prices.\"{0}\"] to caravan.toml", request.model);
            return Err(refuse(Code::FailedPrecondition, "NO_PRICE", advice));
        };
        let HoldId { tenant_id, run_id, epoch, attempt, .. } = request.id.take().unwrap_or_default();
        let payer = Payer { tenant_id, run_id, user: request.user.clone() };
        let metered = self.meter.apply(payer, Action::Hold((epoch, attempt), Box::new(request), price)).await?;
        Ok(Response::new(HoldResponse { outcome: Some(metered.outcome.ok_or_else(fenced)?) }))
    }

    async fn settle(&self, request: Request<SettleRequest>) -> Reply<SettleResponse> {
        let SettleRequest { tenant_id, run_id, user, charge, .. } = request.into_inner();
        let metered =
            self.meter.apply(Payer { tenant_id, user, run_id }, Action::Settle(charge.unwrap_or_default())).await?;
        Ok(Response::new(SettleResponse { total: Some(metered.total), warnings: Vec::new() }))
    }

    async fn fence(&self, request: Request<FenceRequest>) -> Reply<FenceResponse> {
        let FenceRequest { tenant_id, run_id, user, epoch, logged, .. } = request.into_inner();
        let metered = self.meter.apply(Payer { tenant_id, user, run_id }, Action::Fence { epoch, logged }).await?;
        Ok(Response::new(FenceResponse { total: Some(metered.total), warnings: Vec::new() }))
    }
}
