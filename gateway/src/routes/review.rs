//! `ReviewService`: the runs that a restore has held.

use super::{Answer, part, whole};
use crate::extract::{Body, Mesh, Path, Query};
use caravan_chassis::grpc::Peers;
use caravan_proto::conversations::{ListHeldRunsRequest, ListHeldRunsResponse, ReviewHeldRunRequest, Run};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new().routes(routes!(list_held_runs)).routes(routes!(review_held_run))
}

/// List the runs that wait for review after a restore, oldest first
///
/// For staff.
#[utoipa::path(get, path = "/v1/held-runs", tag = "runs", params(ListHeldRunsRequest),
    responses((status = 200, description = "A page of runs.", body = ListHeldRunsResponse)))]
async fn list_held_runs(mesh: Mesh, Query(request): Query<ListHeldRunsRequest>) -> Answer<ListHeldRunsResponse> {
    whole(mesh.peers.reviews().list_held_runs(mesh.request(request)).await)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct HeldRunVerdict {
    /// True lets the run go on, and false cancels it.
    release: bool,
    /// Default: the caller's. Only an admin may name another.
    tenant_id: Option<String>,
}

/// Release or cancel a held run
///
/// For staff.
#[utoipa::path(post, path = "/v1/held-runs/{run_id}", tag = "runs", request_body = HeldRunVerdict,
    responses((status = 200, description = "The run.", body = Run)))]
async fn review_held_run(
    mesh: Mesh,
    Path(run_id): Path<String>,
    Body(HeldRunVerdict { release, tenant_id }): Body<HeldRunVerdict>,
) -> Answer<Run> {
    let request = ReviewHeldRunRequest { run_id, release: Some(release), tenant_id };
    part(mesh.peers.reviews().review_held_run(mesh.request(request)).await, |reply| reply.run)
}
