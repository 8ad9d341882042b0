//! `ConversationService`: conversations and their transcripts.

use super::{Answer, part, whole};
use crate::extract::{Body, Mesh, Path, Query};
use caravan_chassis::grpc::Peers;
use caravan_proto::conversations::{
    Conversation, GetConversationRequest, ListConversationsRequest, ListConversationsResponse, ListMessagesRequest,
    ListMessagesResponse, RenameConversationRequest,
};
use serde::Deserialize;
use utoipa::ToSchema;
use utoipa_axum::{router::OpenApiRouter, routes};

pub fn routes() -> OpenApiRouter<Peers> {
    OpenApiRouter::new()
        .routes(routes!(list_conversations))
        .routes(routes!(get_conversation, rename_conversation))
        .routes(routes!(list_messages))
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
