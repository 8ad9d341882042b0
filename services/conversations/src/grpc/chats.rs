//! What a messenger's door in the gateway keeps here.

use crate::store::Store;
use caravan_chassis::grpc::{Reply, detached};
use caravan_proto::conversations::chat_service_server::ChatService;
use caravan_proto::conversations::*;
use std::sync::Arc;
use tonic::{Request, Response};

pub struct Chats(pub Arc<Store>);

#[tonic::async_trait]
impl ChatService for Chats {
    async fn add_chat_work(&self, request: Request<AddChatWorkRequest>) -> Reply<AddChatWorkResponse> {
        self.0.add_chat_work(&request.get_ref().door, &request.get_ref().work).await?;
        Ok(Response::new(AddChatWorkResponse {}))
    }

    async fn take_chat_work(&self, request: Request<TakeChatWorkRequest>) -> Reply<TakeChatWorkResponse> {
        let store = self.0.clone();
        detached(async move { Ok(Response::new(store.take_chat_work(request.get_ref()).await?)) }).await
    }

    async fn get_chat(&self, request: Request<GetChatRequest>) -> Reply<GetChatResponse> {
        Ok(Response::new(GetChatResponse { chat: self.0.chat(&request.get_ref().door, &request.get_ref().id).await? }))
    }

    async fn save_chat(&self, request: Request<SaveChatRequest>) -> Reply<SaveChatResponse> {
        let store = self.0.clone();
        detached(async move { Ok(store.save_chat(request.into_inner()).await?) }).await?;
        Ok(Response::new(SaveChatResponse {}))
    }
}
