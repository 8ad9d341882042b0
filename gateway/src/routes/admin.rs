//! `AdminService`: tenants, keys and the emergency brake.

use super::{Answer, part, whole};
use crate::Site;
use crate::extract::{Body, Mesh, Path, Query};
use axum::{Extension, Json};
use caravan_chassis::grpc::Peers;
use caravan_proto::billing::*;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(create_tenant, list_tenants))
        .routes(routes!(set_tenant_limits))
        .routes(routes!(create_key, list_keys))
        .routes(routes!(create_login_link))
        .routes(routes!(end_sessions))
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

/// List tenants
#[utoipa::path(get, path = "/v1/admin/tenants", tag = "admin", params(ListTenantsRequest),
    responses((status = 200, description = "A page of tenants.", body = ListTenantsResponse)))]
async fn list_tenants(mesh: Mesh, Query(request): Query<ListTenantsRequest>) -> Answer<ListTenantsResponse> {
    whole(mesh.peers.admin().list_tenants(mesh.request(request)).await)
}

/// Replace the rate limits of a tenant's users who have none of their own
#[utoipa::path(put, path = "/v1/admin/tenants/{tenant_id}/limits", tag = "admin", request_body = SetTenantLimitsRequest,
    responses((status = 200, description = "The tenant.", body = Tenant)))]
async fn set_tenant_limits(
    mesh: Mesh,
    Path(tenant_id): Path<String>,
    Body(request): Body<SetTenantLimitsRequest>,
) -> Answer<Tenant> {
    let request = mesh.request(SetTenantLimitsRequest { tenant_id, ..request });
    part(mesh.peers.admin().set_tenant_limits(request).await, |reply| reply.tenant)
}

/// List keys, the newest first
#[utoipa::path(get, path = "/v1/admin/keys", tag = "admin", params(ListKeysRequest),
    responses((status = 200, description = "A page of keys, without their secrets.", body = ListKeysResponse)))]
async fn list_keys(mesh: Mesh, Query(request): Query<ListKeysRequest>) -> Answer<ListKeysResponse> {
    whole(mesh.peers.admin().list_keys(mesh.request(request)).await)
}

/// Make a link that logs one browser in, once
#[utoipa::path(post, path = "/v1/admin/login-links", tag = "admin", request_body = CreateLoginLinkRequest,
    responses((status = 200, description = "The link, good for 15 minutes.", body = CreateLoginLinkResponse)))]
async fn create_login_link(
    mesh: Mesh,
    Extension(site): Extension<Site>,
    Body(request): Body<CreateLoginLinkRequest>,
) -> Answer<CreateLoginLinkResponse> {
    let link = mesh.peers.admin().create_login_link(mesh.request(request)).await?.into_inner();
    Ok(Json(CreateLoginLinkResponse { url: site.url(&link.url), ..link }))
}

/// Log a user out everywhere
#[utoipa::path(post, path = "/v1/admin/end-sessions", tag = "admin", request_body = EndSessionsRequest,
    responses((status = 200, description = "In force on every replica within 5 seconds.", body = EndSessionsResponse)))]
async fn end_sessions(mesh: Mesh, Body(request): Body<EndSessionsRequest>) -> Answer<EndSessionsResponse> {
    whole(mesh.peers.admin().end_sessions(mesh.request(request)).await)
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
