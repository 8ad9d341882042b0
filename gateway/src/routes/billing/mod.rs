//! `BillingService`: accounts, their budgets, and what is paid into them.

mod csv;
mod reports;

use super::{Answer, part, whole};
use crate::extract::{Body, Mesh, Path, Query, idempotency_key};
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use caravan_proto::billing::{
    Balance, CorrectRequest, GetBalanceRequest, LedgerEntry, ListBalancesRequest, ListBalancesResponse,
    ListMeterEventsRequest, ListMeterEventsResponse, MeterEvent, ResolveMeterEventRequest, SetBudgetRequest,
    SetTermsRequest, SetUserDefaultsRequest, TopUpRequest,
};
use http::HeaderMap;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(get_balance))
        .routes(routes!(list_balances))
        .routes(routes!(set_budget))
        .routes(routes!(set_user_defaults))
        .routes(routes!(set_terms))
        .routes(routes!(top_up))
        .routes(routes!(correct))
        .routes(routes!(list_meter_events))
        .routes(routes!(resolve_meter_event))
        .merge(reports::routes())
}

/// Read a balance
///
/// The caller's tenant's. A `user`, and a `service` key with `caravan-user`, get that user's.
#[utoipa::path(get, path = "/v1/billing/balance", tag = "billing",
    params(
        ("tenant_id" = Option<String>, Query, description = "Another tenant, for an `admin`."),
        ("user" = Option<String>, Query, description = "One of the tenant's users.")),
    responses((status = 200, description = "The balance.", body = Balance)))]
async fn get_balance(mesh: Mesh, Query(request): Query<GetBalanceRequest>) -> Answer<Balance> {
    part(mesh.peers.billing().get_balance(mesh.request(request)).await, |reply| reply.balance)
}

/// List the balances of a tenant and its users
#[utoipa::path(get, path = "/v1/billing/balances", tag = "billing", params(ListBalancesRequest),
    responses((status = 200, description = "A page of balances.", body = ListBalancesResponse)))]
async fn list_balances(mesh: Mesh, Query(request): Query<ListBalancesRequest>) -> Answer<ListBalancesResponse> {
    whole(mesh.peers.billing().list_balances(mesh.request(request)).await)
}

/// Set an account's daily and monthly limits
///
/// A `service` key may set its users'. A tenant's takes an `admin`.
#[utoipa::path(post, path = "/v1/billing/budget", tag = "billing", request_body = SetBudgetRequest,
    responses((status = 200, description = "The account.", body = Balance)))]
async fn set_budget(mesh: Mesh, Body(request): Body<SetBudgetRequest>) -> Answer<Balance> {
    part(mesh.peers.billing().set_budget(mesh.request(request)).await, |reply| reply.balance)
}

/// Set the limits for a tenant's users who have none of their own
///
/// Takes a `service` key or an `admin`.
#[utoipa::path(post, path = "/v1/billing/user-defaults", tag = "billing", request_body = SetUserDefaultsRequest,
    responses((status = 200, description = "The tenant's account.", body = Balance)))]
async fn set_user_defaults(mesh: Mesh, Body(request): Body<SetUserDefaultsRequest>) -> Answer<Balance> {
    part(mesh.peers.billing().set_user_defaults(mesh.request(request)).await, |reply| reply.balance)
}

/// Set a tenant's markup, or an account's Stripe customer
///
/// Takes an `admin`.
#[utoipa::path(post, path = "/v1/billing/terms", tag = "billing", request_body = SetTermsRequest,
    responses((status = 200, description = "The account.", body = Balance)))]
async fn set_terms(mesh: Mesh, Body(request): Body<SetTermsRequest>) -> Answer<Balance> {
    part(mesh.peers.billing().set_terms(mesh.request(request)).await, |reply| reply.balance)
}

/// Add prepaid credit
///
/// A `service` key may top up its users. A tenant takes an `admin`.
#[utoipa::path(post, path = "/v1/billing/top-ups", tag = "billing", request_body = TopUpRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "In place of `idempotency_key`.")),
    responses((status = 200, description = "The entry.", body = LedgerEntry)))]
async fn top_up(mesh: Mesh, headers: HeaderMap, Body(mut request): Body<TopUpRequest>) -> Answer<LedgerEntry> {
    request.idempotency_key = required_key(&headers, request.idempotency_key)?;
    part(mesh.peers.billing().top_up(mesh.request(request)).await, |reply| reply.entry)
}

/// Correct an account's spend or credit
///
/// Takes an `admin`.
#[utoipa::path(post, path = "/v1/billing/corrections", tag = "billing", request_body = CorrectRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "In place of `idempotency_key`.")),
    responses((status = 200, description = "The entry.", body = LedgerEntry)))]
async fn correct(mesh: Mesh, headers: HeaderMap, Body(mut request): Body<CorrectRequest>) -> Answer<LedgerEntry> {
    request.idempotency_key = required_key(&headers, request.idempotency_key)?;
    part(mesh.peers.billing().correct(mesh.request(request)).await, |reply| reply.entry)
}

/// List the events for Stripe, newest first
///
/// Takes an `admin`.
#[utoipa::path(get, path = "/v1/billing/meter-events", tag = "billing", params(ListMeterEventsRequest),
    responses((status = 200, description = "A page of events.", body = ListMeterEventsResponse)))]
async fn list_meter_events(
    mesh: Mesh,
    Query(request): Query<ListMeterEventsRequest>,
) -> Answer<ListMeterEventsResponse> {
    whole(mesh.peers.billing().list_meter_events(mesh.request(request)).await)
}

/// Decide an event that Stripe refused, or may have
///
/// Takes an `admin`.
#[utoipa::path(post, path = "/v1/billing/meter-events/{id}/resolve", tag = "billing",
    request_body = ResolveMeterEventRequest,
    responses((status = 200, description = "The event.", body = MeterEvent)))]
async fn resolve_meter_event(
    mesh: Mesh,
    Path(id): Path<String>,
    Body(request): Body<ResolveMeterEventRequest>,
) -> Answer<MeterEvent> {
    let request = ResolveMeterEventRequest { id, ..request };
    part(mesh.peers.billing().resolve_meter_event(mesh.request(request)).await, |reply| reply.event)
}

/// Billing refuses an empty one.
fn required_key(headers: &HeaderMap, in_body: String) -> Result<String, Problem> {
    Ok(idempotency_key(headers, Some(in_body).filter(|key| !key.is_empty()))?.unwrap_or_default())
}
