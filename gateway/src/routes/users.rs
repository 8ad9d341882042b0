//! `UserService`: who the caller is, and the users of their tenant.

use super::{Answer, part, whole};
use crate::extract::{Body, Mesh, Path, Query};
use caravan_chassis::grpc::Peers;
use caravan_proto::billing::{
    GetMeRequest, GetMeResponse, ListUsersRequest, ListUsersResponse, SetUserLimitsRequest, User,
};
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new().routes(routes!(get_me)).routes(routes!(list_users)).routes(routes!(set_user_limits))
}

/// Read who the caller is
#[utoipa::path(get, path = "/v1/me", tag = "users",
    responses((status = 200, description = "The caller, and their rate limits.", body = GetMeResponse)))]
async fn get_me(mesh: Mesh) -> Answer<GetMeResponse> {
    whole(mesh.peers.users().get_me(mesh.request(GetMeRequest {})).await)
}

/// List a tenant's users
///
/// For `service`, `staff` and `admin`.
#[utoipa::path(get, path = "/v1/users", tag = "users", params(ListUsersRequest),
    responses((status = 200, description = "A page of users.", body = ListUsersResponse)))]
async fn list_users(mesh: Mesh, Query(request): Query<ListUsersRequest>) -> Answer<ListUsersResponse> {
    whole(mesh.peers.users().list_users(mesh.request(request)).await)
}

/// Replace a user's own rate limits
///
/// For `service` and `admin`.
#[utoipa::path(put, path = "/v1/users/{user}/limits", tag = "users", request_body = SetUserLimitsRequest,
    responses((status = 200, description = "The user, with the limits now in force.", body = User)))]
async fn set_user_limits(
    mesh: Mesh,
    Path(user): Path<String>,
    Body(request): Body<SetUserLimitsRequest>,
) -> Answer<User> {
    let request = mesh.request(SetUserLimitsRequest { user, ..request });
    part(mesh.peers.users().set_user_limits(request).await, |reply| reply.user)
}
