//! `HistoryService`: forks, artifacts and timelines.

use super::{Answer, part, whole};
use crate::extract::{Body, Mesh, Path, Query};
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::{
    Conversation, ForkConversationRequest, GetCalendarRequest, ListArtifactsRequest, ListArtifactsResponse,
    ListStepsRequest, ListStepsResponse, ReuseAttachmentsRequest, ReuseAttachmentsResponse,
};
use http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(fork_conversation))
        .routes(routes!(reuse_attachments))
        .routes(routes!(list_artifacts))
        .routes(routes!(get_calendar))
        .routes(routes!(list_steps))
}

/// Fork a conversation before one of its user's messages
///
/// To edit or regenerate, fork before the message and then send it to the fork.
#[utoipa::path(post, path = "/v1/conversations/{conversation_id}/fork", tag = "conversations",
    request_body = ForkConversationRequest,
    responses((status = 200, description = "The new conversation.", body = Conversation)))]
async fn fork_conversation(
    mesh: Mesh,
    Path(conversation_id): Path<String>,
    Body(request): Body<ForkConversationRequest>,
) -> Answer<Conversation> {
    let request = mesh.request(ForkConversationRequest { conversation_id, ..request });
    part(mesh.peers.history().fork_conversation(request).await, |reply| reply.conversation)
}

/// Upload a message's files again, for another run's `attachments`
#[utoipa::path(post, path = "/v1/conversations/{conversation_id}/messages/{message_id}/attachments",
    tag = "conversations", responses((status = 200, description = "The uploads.", body = ReuseAttachmentsResponse)))]
async fn reuse_attachments(
    mesh: Mesh,
    Path((conversation_id, message_id)): Path<(String, String)>,
) -> Answer<ReuseAttachmentsResponse> {
    let request = mesh.request(ReuseAttachmentsRequest { conversation_id, message_id });
    whole(mesh.peers.history().reuse_attachments(request).await)
}

/// List every version of a conversation's artifacts, newest first
#[utoipa::path(get, path = "/v1/conversations/{conversation_id}/artifacts", tag = "conversations",
    params(ListArtifactsRequest),
    responses((status = 200, description = "A page of artifacts.", body = ListArtifactsResponse)))]
async fn list_artifacts(
    mesh: Mesh,
    Path(conversation_id): Path<String>,
    Query(page): Query<ListArtifactsRequest>,
) -> Answer<ListArtifactsResponse> {
    whole(mesh.peers.history().list_artifacts(mesh.request(ListArtifactsRequest { conversation_id, ..page })).await)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Version {
    /// Default: the latest artifact that has events.
    artifact_id: Option<String>,
}

/// Download an artifact's events as iCalendar
#[utoipa::path(get, path = "/v1/conversations/{conversation_id}/calendar.ics", tag = "conversations", params(Version),
    responses((status = 200, description = "The calendar.", body = String, content_type = "text/calendar")))]
async fn get_calendar(
    mesh: Mesh,
    Path(conversation_id): Path<String>,
    Query(Version { artifact_id }): Query<Version>,
) -> Result<Response, Problem> {
    let request = mesh.request(GetCalendarRequest { conversation_id, artifact_id });
    Ok(calendar_file(mesh.peers.history().get_calendar(request).await?.into_inner().icalendar))
}

pub(super) fn calendar_file(icalendar: String) -> Response {
    let headers = [
        (CONTENT_TYPE, "text/calendar; charset=utf-8"),
        (CONTENT_DISPOSITION, "attachment; filename=\"calendar.ics\""),
        (CACHE_CONTROL, "no-store"),
    ];
    (headers, icalendar).into_response()
}

/// List a run's model attempts, summaries, tool calls, waits and sub-agents
#[utoipa::path(get, path = "/v1/runs/{run_id}/steps", tag = "runs", params(ListStepsRequest),
    responses((status = 200, description = "A page of steps.", body = ListStepsResponse)))]
async fn list_steps(
    mesh: Mesh,
    Path(run_id): Path<String>,
    Query(page): Query<ListStepsRequest>,
) -> Answer<ListStepsResponse> {
    whole(mesh.peers.history().list_steps(mesh.request(ListStepsRequest { run_id, ..page })).await)
}
