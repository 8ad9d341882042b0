//! `ToolService`: users' own accounts at MCP servers.

use super::{Answer, whole};
use crate::Site;
use crate::extract::{Mesh, Path, Query, bad_request};
use crate::web::to_screen;
use axum::response::{IntoResponse, Redirect, Response};
use axum::{Extension, Json};
use caravan_chassis::grpc::Peers;
use caravan_chassis::prefix;
use caravan_chassis::problem::Problem;
use caravan_proto::oauth::{CALLBACK_PATH, CLIENT_PATH, client_metadata};
use caravan_proto::tools::{
    BeginConnectingRequest, DisconnectAccountRequest, FinishConnectingRequest, ListAccountsRequest,
    ListAccountsResponse,
};
use http::{HeaderMap, StatusCode};
use serde::Deserialize;
use serde_json::Value;
use std::time::Duration;
use utoipa::IntoParams;
use utoipa_axum::{router::OpenApiRouter, routes};

/// These calls wait for outside servers.
const DEADLINE: Duration = Duration::from_secs(60);

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(list_accounts))
        .routes(routes!(begin_connecting))
        .routes(routes!(finish_connecting))
        .routes(routes!(disconnect_account))
}

pub fn public() -> OpenApiRouter<Peers> {
    OpenApiRouter::new().routes(routes!(get_client_metadata))
}

fn patient<T>(mesh: &Mesh, message: T) -> tonic::Request<T> {
    let mut request = mesh.request(message);
    request.set_timeout(DEADLINE);
    request
}

/// List the servers at which the caller has connected an account, or could
#[utoipa::path(get, path = "/v1/accounts", tag = "accounts",
    responses((status = 200, description = "All of them.", body = ListAccountsResponse)))]
async fn list_accounts(mesh: Mesh) -> Answer<ListAccountsResponse> {
    whole(mesh.peers.tools().list_accounts(mesh.request(ListAccountsRequest {})).await)
}

/// Connect the caller's account at a server
///
/// The link holds no secret: whoever opens it connects an account of their own.
#[utoipa::path(get, path = "/v1/accounts/{server}/connect", tag = "accounts",
    responses((status = 303, description = "To the server's authorization page.")))]
async fn begin_connecting(mesh: Mesh, Path(server): Path<String>) -> Result<Redirect, Problem> {
    let begun = mesh.peers.tools().begin_connecting(patient(&mesh, BeginConnectingRequest { server })).await?;
    Ok(Redirect::to(&begun.into_inner().url))
}

/// Authorization servers add parameters of their own, so unknown ones are let through.
#[derive(Default, Deserialize, IntoParams)]
#[serde(default)]
#[into_params(parameter_in = Query)]
struct Grant {
    state: String,
    code: String,
    iss: Option<String>,
    error: Option<String>,
}

/// Come back from a server's authorization page
///
/// It needs the credential of the user who began.
#[utoipa::path(get, path = "/v1/oauth/callback", tag = "accounts", params(Grant),
    responses((status = 200, description = "A sentence for the user.", content_type = "text/plain", body = String)))]
async fn finish_connecting(
    mesh: Mesh,
    headers: HeaderMap,
    Query(Grant { state, code, iss, error }): Query<Grant>,
) -> Result<Response, Problem> {
    if let Some(error) = error {
        let detail = format!("the authorization was refused: {}", prefix(&error, 64));
        return to_screen(&headers, "/account?refused").ok_or_else(|| bad_request("not_connected", &detail));
    }
    let request = patient(&mesh, FinishConnectingRequest { state, code, iss });
    let server = mesh.peers.tools().finish_connecting(request).await?.into_inner().server;
    let sentence =
        format!("Your account at {server} is connected. Close this page, and confirm in your conversation.\n");
    Ok(to_screen(&headers, "/account?connected").unwrap_or_else(|| sentence.into_response()))
}

/// Disconnect the caller's account at a server
#[utoipa::path(delete, path = "/v1/accounts/{server}", tag = "accounts",
    responses((status = 204, description = "Its tokens are deleted. Safe to repeat.")))]
async fn disconnect_account(mesh: Mesh, Path(server): Path<String>) -> Result<StatusCode, Problem> {
    mesh.peers.tools().disconnect_account(patient(&mesh, DisconnectAccountRequest { server })).await?;
    Ok(StatusCode::NO_CONTENT)
}

/// Read Caravan's OAuth client metadata document
#[utoipa::path(get, path = "/auth/mcp-client.json", tag = "accounts", security(()),
    responses((status = 200, description = "For authorization servers that take a URL as a client's id.", body = Object)))]
async fn get_client_metadata(Extension(site): Extension<Site>) -> Json<Value> {
    let mut document = client_metadata(&site.url(CALLBACK_PATH));
    document["client_id"] = site.url(CLIENT_PATH).into();
    Json(document)
}
