//! What clients ask of their conversations.

use crate::search::Indexing;
use crate::store::{Searcher, Store};
use crate::words;
use caravan_chassis::files;
use caravan_chassis::grpc::status::{forbidden, internal, invalid};
use caravan_chassis::grpc::{Reply, caller};
use caravan_chassis::ids::is_name;
use caravan_chassis::page::Page;
use caravan_proto::conversations::conversation_service_server::ConversationService;
use caravan_proto::conversations::*;
use caravan_proto::unix_ms;
use std::sync::Arc;
use tonic::{Request, Response};

const MAX_QUERY_BYTES: usize = 256;

pub struct Conversations(pub Arc<Store>, pub Indexing);

#[tonic::async_trait]
impl ConversationService for Conversations {
    async fn list_conversations(&self, request: Request<ListConversationsRequest>) -> Reply<ListConversationsResponse> {
        let (caller, request) = caller(request)?;
        let user = request.user.as_ref().unwrap_or(&caller.user);
        if !caller.sees(user) {
            return Err(forbidden("only staff may name another `user`"));
        }
        let page = Page::new(request.page_size, &request.page_token)?;
        let before = page.after(0)?.zip(page.after(1)?);
        let (mut items, indexing) = match request.q.as_deref().filter(|q| !q.trim().is_empty()) {
            None => (self.0.conversations(&caller.tenant_id, user, before, page.limit()).await?, None),
            Some(_) if *user != caller.user => {
                return Err(forbidden("`q` searches only the caller's own conversations"));
            }
            Some(q) if q.len() > MAX_QUERY_BYTES => return Err(invalid("q", "may have at most 256 bytes")),
            Some(q) => {
                let searcher = Searcher { tenant_id: caller.tenant_id.clone(), user: user.clone() };
                let is_whole = self.1.catch_up(&self.0, &searcher).await?;
                (self.0.search(&searcher, &words::query(q), before, page.limit()).await?, (!is_whole).then_some(true))
            }
        };
        let key = |item: &Conversation| [item.updated_at.map_or(0, unix_ms).to_string(), item.id.clone()];
        Ok(Response::new(ListConversationsResponse { next_page_token: page.finish(&mut items, key), items, indexing }))
    }

    async fn get_conversation(&self, request: Request<GetConversationRequest>) -> Reply<GetConversationResponse> {
        let (caller, request) = caller(request)?;
        Ok(Response::new(GetConversationResponse {
            conversation: Some(self.0.conversation(&caller, &request.id).await?),
        }))
    }

    async fn rename_conversation(
        &self,
        request: Request<RenameConversationRequest>,
    ) -> Reply<RenameConversationResponse> {
        let (caller, RenameConversationRequest { id, title }) = caller(request)?;
        if !is_name(&title) {
            return Err(invalid("title", "must be one line of 1 to 256 bytes"));
        }
        Ok(Response::new(RenameConversationResponse { conversation: Some(self.0.rename(&caller, &id, title).await?) }))
    }

    async fn list_messages(&self, request: Request<ListMessagesRequest>) -> Reply<ListMessagesResponse> {
        let (caller, request) = caller(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let mut found = self.0.messages(&caller, &request.conversation_id, page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut found, |(position, _)| [position.to_string()]);
        let items = found.into_iter().map(|(_, message)| message).collect();
        Ok(Response::new(ListMessagesResponse { items, next_page_token }))
    }

    async fn upload_attachment(&self, request: Request<UploadAttachmentRequest>) -> Reply<UploadAttachmentResponse> {
        let (caller, UploadAttachmentRequest { name, data }) = caller(request)?;
        if !is_name(&name) {
            return Err(invalid("name", "must be one line of 1 to 256 bytes"));
        }
        let recognized = tokio::task::spawn_blocking(|| files::recognize(name, data.into())).await;
        let file = recognized.map_err(|panic| internal(&panic))??;
        let id = self.0.save_upload(&caller, &file).await?;
        Ok(Response::new(UploadAttachmentResponse { id, attachment: Some((&file).into()) }))
    }

    async fn get_media(&self, request: Request<GetMediaRequest>) -> Reply<GetMediaResponse> {
        let (caller, GetMediaRequest { conversation_id, message_id, index }) = caller(request)?;
        let media = self.0.media(&caller, &conversation_id, &message_id, index as usize).await?;
        Ok(Response::new(GetMediaResponse { media_type: media.media_type, data: media.data.into() }))
    }
}
