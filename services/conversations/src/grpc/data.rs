//! Exporting and erasing.

use crate::eraser::Eraser;
use crate::export::{Records, export};
use crate::ledger::Ledger;
use crate::store::Store;
use caravan_chassis::grpc::status::not_found;
use caravan_chassis::grpc::{Peers, Reply, USER_HEADER, caller, detached};
use caravan_proto::billing::{GetProfileRequest, User};
use caravan_proto::common::Role;
use caravan_proto::conversations::data_service_server::DataService;
use caravan_proto::conversations::*;
use std::sync::Arc;
use tonic::{Request, Response, Status};

pub struct Data {
    pub store: Arc<Store>,
    pub peers: Peers,
    pub eraser: Eraser,
}

impl Data {
    /// The user that a request names, if they exist and the caller has a say over their data.
    async fn subject<T>(&self, request: Request<T>, named: fn(T) -> (String, Option<String>)) -> Result<User, Status> {
        let acts_for_user = request.metadata().contains_key(USER_HEADER);
        let (caller, request) = caller(request)?;
        let (user, tenant_id) = named(request);
        let tenant_id = tenant_id.unwrap_or_else(|| caller.tenant_id.clone());
        let may_name_others = caller.role() >= Role::Service && !acts_for_user;
        let is_within_reach = tenant_id == caller.tenant_id && (user == caller.user || may_name_others);
        if !is_within_reach && caller.role() != Role::Admin {
            return Err(not_found("user"));
        }
        let profile = self.peers.privacy().get_profile(GetProfileRequest { tenant_id, user }).await?;
        profile.into_inner().user.ok_or_else(|| not_found("user"))
    }
}

#[tonic::async_trait]
impl DataService for Data {
    async fn erase_conversation(&self, request: Request<EraseConversationRequest>) -> Reply<EraseConversationResponse> {
        let ((caller, request), store) = (caller(request)?, self.store.clone());
        detached(async move { Ok(store.erase_conversation(&caller, &request.conversation_id).await?) }).await?;
        self.eraser.wake();
        Ok(Response::new(EraseConversationResponse {}))
    }

    async fn erase_user(&self, request: Request<EraseUserRequest>) -> Reply<EraseUserResponse> {
        let User { tenant_id, user, .. } = self.subject(request, |request| (request.user, request.tenant_id)).await?;
        let store = self.store.clone();
        let erasure = detached(async move {
            store.erase_user(&tenant_id, &user).await?;
            Ok(store.erasure(&tenant_id, &user).await?)
        })
        .await?;
        self.eraser.wake();
        Ok(Response::new(EraseUserResponse { erasure: Some(erasure) }))
    }

    async fn get_erasure(&self, request: Request<GetErasureRequest>) -> Reply<GetErasureResponse> {
        let User { tenant_id, user, .. } = self.subject(request, |request| (request.user, request.tenant_id)).await?;
        Ok(Response::new(GetErasureResponse { erasure: Some(self.store.erasure(&tenant_id, &user).await?) }))
    }

    type ExportUserStream = Records;

    async fn export_user(&self, request: Request<ExportUserRequest>) -> Reply<Records> {
        let ledger = Ledger::of(&request, &self.peers);
        let user = self.subject(request, |request| (request.user, request.tenant_id)).await?;
        Ok(Response::new(export(self.store.clone(), ledger, user)))
    }
}
