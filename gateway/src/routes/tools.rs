//! `ToolService`: the catalogue, whole results, and the audit log.

use super::{Answer, part, whole};
use crate::extract::{Body, Mesh, Path, Query};
use caravan_chassis::grpc::Peers;
use caravan_proto::common::CallStatus;
use caravan_proto::tools::{
    AuditedCall, ListCallsRequest, ListCallsResponse, ListSkillsRequest, ListSkillsResponse, ListToolsRequest,
    ListToolsResponse, ReadResultRequest, ReadResultResponse, ResolveCallRequest,
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(list_tools))
        .routes(routes!(list_skills))
        .routes(routes!(read_result))
        .routes(routes!(list_calls))
        .routes(routes!(resolve_call))
        .merge(super::accounts::routes())
}

/// List tools, their servers' health, and the tools set aside
#[utoipa::path(get, path = "/v1/tools", tag = "tools", params(ListToolsRequest),
    responses((status = 200, description = "A page of tools.", body = ListToolsResponse)))]
async fn list_tools(mesh: Mesh, Query(request): Query<ListToolsRequest>) -> Answer<ListToolsResponse> {
    whole(mesh.peers.tools().list_tools(mesh.request(request)).await)
}

/// List skills and slash commands
#[utoipa::path(get, path = "/v1/skills", tag = "tools", params(ListSkillsRequest),
    responses((status = 200, description = "A page of skills.", body = ListSkillsResponse)))]
async fn list_skills(mesh: Mesh, Query(request): Query<ListSkillsRequest>) -> Answer<ListSkillsResponse> {
    whole(mesh.peers.tools().list_skills(mesh.request(request)).await)
}

/// Read the whole of a result that was cut before the model saw it
#[utoipa::path(get, path = "/v1/runs/{run_id}/calls/{call_id}/result", tag = "tools", params(ReadResultRequest),
    responses((status = 200, description = "A page of the result's text.", body = ReadResultResponse)))]
async fn read_result(
    mesh: Mesh,
    Path((run_id, call_id)): Path<(String, String)>,
    Query(page): Query<ReadResultRequest>,
) -> Answer<ReadResultResponse> {
    whole(mesh.peers.tools().read_result(mesh.request(ReadResultRequest { run_id, call_id, ..page })).await)
}

/// List the calls that are not read-only, newest first
///
/// The audit log. For staff.
#[utoipa::path(get, path = "/v1/calls", tag = "tools", params(ListCallsRequest),
    responses((status = 200, description = "A page of calls.", body = ListCallsResponse)))]
async fn list_calls(mesh: Mesh, Query(request): Query<ListCallsRequest>) -> Answer<ListCallsResponse> {
    whole(mesh.peers.tools().list_calls(mesh.request(request)).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct RealOutcome {
    /// `ok` if the call took effect, `error` if it did not.
    status: CallStatus,
    note: Option<String>,
}

/// Record what really became of an `unknown` call
///
/// For staff.
#[utoipa::path(post, path = "/v1/runs/{run_id}/calls/{call_id}/resolve", tag = "tools", request_body = RealOutcome,
    responses((status = 200, description = "The call.", body = AuditedCall)))]
async fn resolve_call(
    mesh: Mesh,
    Path((run_id, call_id)): Path<(String, String)>,
    Body(RealOutcome { status, note }): Body<RealOutcome>,
) -> Answer<AuditedCall> {
    let request = ResolveCallRequest { run_id, call_id, status: status.into(), note: note.unwrap_or_default() };
    part(mesh.peers.tools().resolve_call(mesh.request(request)).await, |reply| reply.call)
}
