//! `ShareService`, and the public reading of what it makes.

use super::history::calendar_file;
use super::{Answer, part, whole};
use crate::Site;
use crate::extract::{Body, Mesh, Path, Query};
use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::{
    CreateShareRequest, GetSnapshotCalendarRequest, GetSnapshotRequest, ListSharesRequest, ListSharesResponse,
    RevokeShareRequest, RevokeShareResponse, Share, Snapshot,
};
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new().routes(routes!(create_share)).routes(routes!(list_shares)).routes(routes!(revoke_share))
}

pub fn public() -> OpenApiRouter<Peers> {
    OpenApiRouter::new().routes(routes!(get_snapshot)).routes(routes!(get_snapshot_calendar))
}

/// Share a snapshot of a conversation's latest artifact, or of its messages
#[utoipa::path(post, path = "/v1/conversations/{conversation_id}/shares", tag = "shares",
    request_body = CreateShareRequest,
    responses((status = 200, description = "The share, with what it shows.", body = Share)))]
async fn create_share(
    mesh: Mesh,
    Extension(site): Extension<Site>,
    Path(conversation_id): Path<String>,
    Body(request): Body<CreateShareRequest>,
) -> Answer<Share> {
    let request = mesh.request(CreateShareRequest { conversation_id, ..request });
    let mut share = part(mesh.peers.shares().create_share(request).await, |reply| reply.share)?;
    share.url = site.url(&share.url);
    Ok(share)
}

/// List shares, newest first
#[utoipa::path(get, path = "/v1/shares", tag = "shares", params(ListSharesRequest),
    responses((status = 200, description = "A page of shares.", body = ListSharesResponse)))]
async fn list_shares(
    mesh: Mesh,
    Extension(site): Extension<Site>,
    Query(request): Query<ListSharesRequest>,
) -> Answer<ListSharesResponse> {
    let mut page = whole(mesh.peers.shares().list_shares(mesh.request(request)).await)?;
    page.items.iter_mut().for_each(|share| share.url = site.url(&share.url));
    Ok(page)
}

/// Revoke a share
#[utoipa::path(delete, path = "/v1/shares/{slug}", tag = "shares",
    responses((status = 200, description = "The link no longer works.", body = RevokeShareResponse)))]
async fn revoke_share(mesh: Mesh, Path(slug): Path<String>) -> Answer<RevokeShareResponse> {
    whole(mesh.peers.shares().revoke_share(mesh.request(RevokeShareRequest { slug })).await)
}

/// Read a share
#[utoipa::path(get, path = "/v1/shares/{slug}", tag = "shares", security(()),
    responses((status = 200, description = "The snapshot.", body = Snapshot)))]
async fn get_snapshot(State(peers): State<Peers>, Path(slug): Path<String>) -> Result<Response, Problem> {
    let snapshot = part(peers.snapshots().get_snapshot(GetSnapshotRequest { slug }).await, |reply| reply.snapshot)?;
    // A cache would outlive a revocation.
    Ok(([("cache-control", "no-store"), ("x-robots-tag", "noindex")], snapshot).into_response())
}

/// Download a share's events as iCalendar
#[utoipa::path(get, path = "/v1/shares/{slug}/calendar.ics", tag = "shares", security(()),
    responses((status = 200, description = "The calendar.", body = String, content_type = "text/calendar")))]
async fn get_snapshot_calendar(State(peers): State<Peers>, Path(slug): Path<String>) -> Result<Response, Problem> {
    let reply = peers.snapshots().get_snapshot_calendar(GetSnapshotCalendarRequest { slug }).await?;
    Ok(calendar_file(reply.into_inner().icalendar))
}
