//! `RunService`: runs, their events and their approvals.

use super::{Answer, part, whole};
use crate::extract::{Body, Mesh, Path, Query, header, idempotency_key};
use crate::{relay, sse};
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::Run;
use caravan_proto::orchestrator::{
    CancelRunRequest, CreateRunRequest, DecideApprovalRequest, GetRunRequest, ListAgentsRequest, ListAgentsResponse,
    ListRunsRequest, ListRunsResponse, WatchRunRequest, event::Kind,
};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(create_run, list_runs))
        .routes(routes!(get_run))
        .routes(routes!(watch_run))
        .routes(routes!(cancel_run))
        .routes(routes!(decide_approval))
        .routes(routes!(list_agents))
}

/// Start a run
///
/// With `Accept: text/event-stream` the answer is the run's events. Closing the stream does not cancel the run.
#[utoipa::path(post, path = "/v1/runs", tag = "runs", request_body = CreateRunRequest,
    params(("Idempotency-Key" = Option<String>, Header, description = "Repeating it gives the first run.")),
    responses(
        (status = 200, description = "One event in each frame.", body = Kind, content_type = "text/event-stream"),
        (status = 202, description = "The run is stored, and will finish.", body = Run)))]
async fn create_run(
    mesh: Mesh,
    headers: HeaderMap,
    Body(mut request): Body<CreateRunRequest>,
) -> Result<Response, Problem> {
    request.idempotency_key = idempotency_key(&headers, request.idempotency_key)?;
    if sse::is_wanted(&headers) {
        return Ok(sse::respond(relay::start(mesh, request.into()).await?));
    }
    let run = part(mesh.peers.runs().create_run(relay::for_new_run(&mesh, request)).await, |reply| reply.run)?;
    Ok((StatusCode::ACCEPTED, run).into_response())
}

/// List runs, newest first
#[utoipa::path(get, path = "/v1/runs", tag = "runs", params(ListRunsRequest),
    responses((status = 200, description = "A page of runs.", body = ListRunsResponse)))]
async fn list_runs(mesh: Mesh, Query(request): Query<ListRunsRequest>) -> Answer<ListRunsResponse> {
    whole(mesh.peers.runs().list_runs(mesh.request(request)).await)
}

/// Read a run
#[utoipa::path(get, path = "/v1/runs/{run_id}", tag = "runs",
    responses((status = 200, description = "The run.", body = Run)))]
async fn get_run(mesh: Mesh, Path(run_id): Path<String>) -> Answer<Run> {
    part(mesh.peers.runs().get_run(mesh.request(GetRunRequest { run_id })).await, |reply| reply.run)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Position {
    /// The id of the last event received.
    after: Option<String>,
}

/// Stream a run's events
///
/// From the start, or after an event id with no gap and no repeat.
#[utoipa::path(get, path = "/v1/runs/{run_id}/events", tag = "runs",
    params(Position, ("Last-Event-ID" = Option<String>, Header, description = "Takes the place of `after`.")),
    responses(
        (status = 200, description = "One event in each frame.", body = Kind, content_type = "text/event-stream")))]
async fn watch_run(
    mesh: Mesh,
    Path(run_id): Path<String>,
    Query(position): Query<Position>,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    // A client that reconnects repeats its first URL, so the header is the newer of the two.
    let after = header(&headers, "last-event-id")?.filter(|id| !id.is_empty()).or(position.after).unwrap_or_default();
    Ok(sse::respond(relay::watch(mesh, WatchRunRequest { run_id, after }).await?))
}

/// Cancel a run
///
/// Safe to repeat.
#[utoipa::path(post, path = "/v1/runs/{run_id}/cancel", tag = "runs",
    responses((status = 200, description = "The run, which may take a moment to end.", body = Run)))]
async fn cancel_run(mesh: Mesh, Path(run_id): Path<String>) -> Answer<Run> {
    part(mesh.peers.runs().cancel_run(mesh.request(CancelRunRequest { run_id })).await, |reply| reply.run)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct ApprovalDecision {
    approve: bool,
    /// Passed on to the model with a refusal.
    reason: Option<String>,
    /// The filled-in form of an input request.
    content: Option<serde_json::Value>,
}

/// Approve or refuse a tool call, or answer an input request
///
/// The first decision stands: the same again is 200, and the other is 409.
#[utoipa::path(post, path = "/v1/runs/{run_id}/approvals/{call_id}", tag = "runs", request_body = ApprovalDecision,
    responses((status = 200, description = "The run.", body = Run)))]
async fn decide_approval(
    mesh: Mesh,
    Path((run_id, call_id)): Path<(String, String)>,
    Body(ApprovalDecision { approve, reason, content }): Body<ApprovalDecision>,
) -> Answer<Run> {
    let (reason, content) = (reason.unwrap_or_default(), content.map(|form| form.to_string()));
    let request = DecideApprovalRequest { run_id, call_id, approve: Some(approve), reason, content };
    part(mesh.peers.runs().decide_approval(mesh.request(request)).await, |reply| reply.run)
}

/// List the agents that the caller may use
#[utoipa::path(get, path = "/v1/agents", tag = "runs",
    responses((status = 200, description = "Every agent.", body = ListAgentsResponse)))]
async fn list_agents(mesh: Mesh) -> Answer<ListAgentsResponse> {
    whole(mesh.peers.runs().list_agents(mesh.request(ListAgentsRequest {})).await)
}
