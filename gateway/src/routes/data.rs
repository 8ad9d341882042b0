//! `DataService`: exporting and erasing.

use super::{Answer, part, whole};
use crate::extract::{Mesh, Path, Query};
use axum::body::Body;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::{BoxError, Json};
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::{
    EraseConversationRequest, EraseConversationResponse, EraseUserRequest, Erasure, ExportUserRequest,
    ExportUserResponse, GetErasureRequest,
};
use futures::StreamExt;
use http::header::{CACHE_CONTROL, CONTENT_DISPOSITION, CONTENT_TYPE};
use serde::Deserialize;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(erase_conversation))
        .routes(routes!(export_user, erase_user))
        .routes(routes!(get_erasure))
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct Tenant {
    /// Default: the caller's. Only an admin may name another.
    tenant_id: Option<String>,
}

/// Erase a conversation
///
/// It and its shares vanish at once, and its runs are cancelled.
#[utoipa::path(delete, path = "/v1/conversations/{conversation_id}", tag = "conversations",
    responses((status = 200, description = "It is gone.", body = EraseConversationResponse)))]
async fn erase_conversation(mesh: Mesh, Path(conversation_id): Path<String>) -> Answer<EraseConversationResponse> {
    whole(mesh.peers.data().erase_conversation(mesh.request(EraseConversationRequest { conversation_id })).await)
}

/// Export all of a user's data
///
/// For the user, and for `service`, `staff` and `admin`.
#[utoipa::path(get, path = "/v1/users/{user}/data", tag = "users", params(Tenant),
    responses((status = 200, description = "One record on each line.", body = ExportUserResponse,
        content_type = "application/x-ndjson")))]
async fn export_user(
    mesh: Mesh,
    Path(user): Path<String>,
    Query(Tenant { tenant_id }): Query<Tenant>,
) -> Result<Response, Problem> {
    let records =
        mesh.peers.data().export_user(mesh.request(ExportUserRequest { user, tenant_id })).await?.into_inner();
    // A failure breaks the connection, so that no client takes a part for the whole.
    let lines = records.map(|record| Ok::<_, BoxError>(serde_json::to_string(&record?)? + "\n"));
    let headers = [
        (CONTENT_TYPE, "application/x-ndjson"),
        (CONTENT_DISPOSITION, "attachment; filename=\"caravan.jsonl\""),
        (CACHE_CONTROL, "no-store"),
    ];
    Ok((headers, Body::from_stream(lines)).into_response())
}

/// Erase all of a user's data
///
/// For the user, and for `service`, `staff` and `admin`. Their keys, budget and ledger amounts stay.
#[utoipa::path(delete, path = "/v1/users/{user}/data", tag = "users", params(Tenant),
    responses((status = 202, description = "It has vanished, and is being removed.", body = Erasure)))]
async fn erase_user(
    mesh: Mesh,
    Path(user): Path<String>,
    Query(Tenant { tenant_id }): Query<Tenant>,
) -> Result<(StatusCode, Json<Erasure>), Problem> {
    let reply = mesh.peers.data().erase_user(mesh.request(EraseUserRequest { user, tenant_id })).await;
    Ok((StatusCode::ACCEPTED, part(reply, |reply| reply.erasure)?))
}

/// Read how far the erasing of a user's data has come
#[utoipa::path(get, path = "/v1/users/{user}/erasure", tag = "users", params(Tenant),
    responses((status = 200, description = "What is left to remove.", body = Erasure)))]
async fn get_erasure(
    mesh: Mesh,
    Path(user): Path<String>,
    Query(Tenant { tenant_id }): Query<Tenant>,
) -> Answer<Erasure> {
    part(mesh.peers.data().get_erasure(mesh.request(GetErasureRequest { user, tenant_id })).await, |reply| {
        reply.erasure
    })
}
