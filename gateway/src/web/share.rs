//! The page of a share. The app draws it; the tags here are for previewers, which run no script.

use super::page::page;
use crate::Site;
use crate::extract::Path;
use axum::Extension;
use axum::extract::State;
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::Peers;
use caravan_chassis::prefix;
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::{GetSnapshotRequest, MessageRole, Snapshot};
use serde_json::Value;

const MAX_DESCRIPTION_BYTES: usize = 300;

pub async fn show(State(peers): State<Peers>, Extension(site): Extension<Site>, Path(slug): Path<String>) -> Response {
    let url = site.url(&format!("/s/{slug}"));
    let snapshot = match peers.snapshots().get_snapshot(GetSnapshotRequest { slug }).await {
        Ok(reply) => reply.into_inner().snapshot.unwrap_or_default(),
        // The app asks again, and says what is wrong in the reader's language.
        Err(status) => {
            let status = Problem::from(status).into_response().status();
            return (status, page(&site, "Caravan", &[])).into_response();
        }
    };
    let description = description(&snapshot);
    let tags = [
        ("og:type", "website"),
        ("og:site_name", "Caravan"),
        ("og:url", &url),
        ("og:title", &snapshot.title),
        ("og:description", prefix(&description, MAX_DESCRIPTION_BYTES)),
        ("twitter:card", "summary"),
    ];
    page(&site, &snapshot.title, &tags)
}

/// The artifact's summary, or else the first answer.
fn description(snapshot: &Snapshot) -> String {
    let data = snapshot.artifact.as_ref().and_then(|artifact| serde_json::from_str::<Value>(&artifact.data).ok());
    let summary = data.as_ref().and_then(|data| data["summary"].as_str());
    let answer = snapshot.messages.iter().find(|message| message.role() == MessageRole::Assistant);
    summary.or(answer.map(|message| &*message.text)).unwrap_or_default().to_owned()
}
