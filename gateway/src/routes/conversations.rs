//! `ConversationService`: conversations and their transcripts.

use super::{Answer, part, whole};
use crate::extract::{Body, File, Mesh, Path, Query};
use axum::response::{IntoResponse, Response};
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::{
    Conversation, GetConversationRequest, GetMediaRequest, ListConversationsRequest, ListConversationsResponse,
    ListMessagesRequest, ListMessagesResponse, RenameConversationRequest, UploadAttachmentRequest,
    UploadAttachmentResponse,
};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(list_conversations))
        .routes(routes!(get_conversation, rename_conversation))
        .routes(routes!(list_messages))
        .routes(routes!(upload_attachment))
        .routes(routes!(get_media))
}

/// List conversations, most recently active first
#[utoipa::path(get, path = "/v1/conversations", tag = "conversations", params(ListConversationsRequest),
    responses((status = 200, description = "A page of conversations.", body = ListConversationsResponse)))]
async fn list_conversations(
    mesh: Mesh,
    Query(request): Query<ListConversationsRequest>,
) -> Answer<ListConversationsResponse> {
    whole(mesh.peers.conversations().list_conversations(mesh.request(request)).await)
}

/// Read a conversation
#[utoipa::path(get, path = "/v1/conversations/{conversation_id}", tag = "conversations",
    responses((status = 200, description = "The conversation.", body = Conversation)))]
async fn get_conversation(mesh: Mesh, Path(id): Path<String>) -> Answer<Conversation> {
    let request = mesh.request(GetConversationRequest { id });
    part(mesh.peers.conversations().get_conversation(request).await, |reply| reply.conversation)
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
struct NewTitle {
    title: String,
}

/// Rename a conversation
#[utoipa::path(patch, path = "/v1/conversations/{conversation_id}", tag = "conversations", request_body = NewTitle,
    responses((status = 200, description = "The conversation.", body = Conversation)))]
async fn rename_conversation(
    mesh: Mesh,
    Path(id): Path<String>,
    Body(NewTitle { title }): Body<NewTitle>,
) -> Answer<Conversation> {
    let request = mesh.request(RenameConversationRequest { id, title });
    part(mesh.peers.conversations().rename_conversation(request).await, |reply| reply.conversation)
}

/// List a conversation's messages, oldest first
#[utoipa::path(get, path = "/v1/conversations/{conversation_id}/messages", tag = "conversations",
    params(ListMessagesRequest),
    responses((status = 200, description = "A page of messages.", body = ListMessagesResponse)))]
async fn list_messages(
    mesh: Mesh,
    Path(conversation_id): Path<String>,
    Query(page): Query<ListMessagesRequest>,
) -> Answer<ListMessagesResponse> {
    let request = mesh.request(ListMessagesRequest { conversation_id, ..page });
    whole(mesh.peers.conversations().list_messages(request).await)
}

#[derive(Deserialize, IntoParams)]
#[serde(deny_unknown_fields)]
#[into_params(parameter_in = Query)]
struct FileName {
    /// What the model is told that the file is called.
    name: Option<String>,
}

/// Upload a file for a run's `attachments`
///
/// The body is the file itself: PNG, JPEG, GIF or WebP up to 5 MB, PDF up to 20 MB and 100 pages, or UTF-8 text up to
/// 2 MB. The id works for a day.
#[utoipa::path(post, path = "/v1/attachments", tag = "conversations", params(FileName),
    request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "The upload.", body = UploadAttachmentResponse)))]
async fn upload_attachment(
    mesh: Mesh,
    Query(FileName { name }): Query<FileName>,
    File(data): File,
) -> Answer<UploadAttachmentResponse> {
    let request = UploadAttachmentRequest { name: name.unwrap_or_else(|| "file".to_owned()), data };
    whole(mesh.peers.conversations().upload_attachment(mesh.request(request)).await)
}

/// Read an image or a PDF of a message
#[utoipa::path(get, path = "/v1/conversations/{conversation_id}/messages/{message_id}/attachments/{index}",
    tag = "conversations",
    responses((status = 200, description = "The file.", body = String, content_type = "*/*")))]
async fn get_media(
    mesh: Mesh,
    Path((conversation_id, message_id, index)): Path<(String, String, u32)>,
) -> Result<Response, Problem> {
    let request = mesh.request(GetMediaRequest { conversation_id, message_id, index });
    let media = mesh.peers.conversations().get_media(request).await?.into_inner();
    let headers =
        [(CONTENT_TYPE, media.media_type.as_str()), (X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
    Ok((headers, media.data).into_response())
}
