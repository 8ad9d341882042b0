//! `AdminService`: tenants, keys and the emergency brake.

use super::{Answer, whole};
use crate::extract::{Body, Mesh, Path};
use caravan_chassis::grpc::Peers;
use caravan_proto::billing::{
    CreateKeyRequest, CreateKeyResponse, CreateTenantRequest, CreateTenantResponse, ListPausesRequest,
    ListPausesResponse, PauseRequest, PauseResponse, ResumeRequest, ResumeResponse, RevokeKeyRequest,
    RevokeKeyResponse,
};
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(create_tenant))
        .routes(routes!(create_key))
        .routes(routes!(revoke_key))
        .routes(routes!(pause))
        .routes(routes!(resume))
        .routes(routes!(list_pauses))
}

/// Create a tenant
#[utoipa::path(post, path = "/v1/admin/tenants", tag = "admin", request_body = CreateTenantRequest,
    responses((status = 200, description = "The tenant.", body = CreateTenantResponse)))]
async fn create_tenant(mesh: Mesh, Body(request): Body<CreateTenantRequest>) -> Answer<CreateTenantResponse> {
    whole(mesh.peers.admin().create_tenant(mesh.request(request)).await)
}

/// Create a key
#[utoipa::path(post, path = "/v1/admin/keys", tag = "admin", request_body = CreateKeyRequest,
    responses((status = 200, description = "The key, which is shown only here.", body = CreateKeyResponse)))]
async fn create_key(mesh: Mesh, Body(request): Body<CreateKeyRequest>) -> Answer<CreateKeyResponse> {
    whole(mesh.peers.admin().create_key(mesh.request(request)).await)
}

/// Revoke a key
#[utoipa::path(delete, path = "/v1/admin/keys/{key_id}", tag = "admin",
    responses((status = 200, description = "The key stops working within seconds.", body = RevokeKeyResponse)))]
async fn revoke_key(mesh: Mesh, Path(id): Path<String>) -> Answer<RevokeKeyResponse> {
    whole(mesh.peers.admin().revoke_key(mesh.request(RevokeKeyRequest { id })).await)
}

/// Pause a tool, a user, a tenant or everything
///
/// Safe to repeat.
#[utoipa::path(post, path = "/v1/admin/pause", tag = "admin", request_body = PauseRequest,
    responses((status = 200, description = "In force on every replica within 5 seconds.", body = PauseResponse)))]
async fn pause(mesh: Mesh, Body(request): Body<PauseRequest>) -> Answer<PauseResponse> {
    whole(mesh.peers.admin().pause(mesh.request(request)).await)
}

/// Lift the pause with exactly this scope
#[utoipa::path(post, path = "/v1/admin/resume", tag = "admin", request_body = ResumeRequest,
    responses((status = 200, description = "The pause is lifted.", body = ResumeResponse)))]
async fn resume(mesh: Mesh, Body(request): Body<ResumeRequest>) -> Answer<ResumeResponse> {
    whole(mesh.peers.admin().resume(mesh.request(request)).await)
}

/// List the pauses in force
#[utoipa::path(get, path = "/v1/admin/pauses", tag = "admin",
    responses((status = 200, description = "Every pause.", body = ListPausesResponse)))]
async fn list_pauses(mesh: Mesh) -> Answer<ListPausesResponse> {
    whole(mesh.peers.admin().list_pauses(mesh.request(ListPausesRequest {})).await)
}
