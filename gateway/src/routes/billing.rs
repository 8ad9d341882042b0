//! `BillingService`: what has been spent.

use super::{Answer, whole};
use crate::extract::{Mesh, Query};
use caravan_chassis::grpc::Peers;
use caravan_proto::billing::{GetBalanceRequest, GetBalanceResponse, ListLedgerRequest, ListLedgerResponse};
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new().routes(routes!(get_balance)).routes(routes!(list_ledger))
}

/// Read the tenant's balance
///
/// A `user` gets their own figures.
#[utoipa::path(get, path = "/v1/billing/balance", tag = "billing",
    responses((status = 200, description = "The balance.", body = GetBalanceResponse)))]
async fn get_balance(mesh: Mesh) -> Answer<GetBalanceResponse> {
    whole(mesh.peers.billing().get_balance(mesh.request(GetBalanceRequest {})).await)
}

/// List the cost of each model attempt, the newest run first
#[utoipa::path(get, path = "/v1/billing/ledger", tag = "billing", params(ListLedgerRequest),
    responses((status = 200, description = "A page of entries.", body = ListLedgerResponse)))]
async fn list_ledger(mesh: Mesh, Query(request): Query<ListLedgerRequest>) -> Answer<ListLedgerResponse> {
    whole(mesh.peers.billing().list_ledger(mesh.request(request)).await)
}
