//! Shares, for their owners and for the public.

use crate::store::Store;
use crate::{calendar, share};
use caravan_chassis::grpc::status::{invalid, refuse};
use caravan_chassis::grpc::{Peers, Reply, caller, detached};
use caravan_chassis::page::Page;
use caravan_proto::conversations::share_service_server::ShareService;
use caravan_proto::conversations::snapshot_service_server::SnapshotService;
use caravan_proto::conversations::*;
use caravan_proto::tools::ListReadOnlyToolsRequest;
use caravan_proto::unix_ms;
use std::sync::Arc;
use tonic::{Code, Request, Response};

#[derive(Clone)]
pub struct Shares {
    pub store: Arc<Store>,
    pub peers: Peers,
}

#[tonic::async_trait]
impl ShareService for Shares {
    async fn create_share(&self, request: Request<CreateShareRequest>) -> Reply<CreateShareResponse> {
        let ((caller, request), store) = (caller(request)?, self.store.clone());
        let conversation = store.own_conversation(&caller, &request.conversation_id).await?;
        let version = match (request.kind(), request.artifact_id.as_deref()) {
            (ShareKind::Messages, Some(_)) => {
                return Err(invalid("artifact_id", "does not go with the kind `messages`"));
            }
            (ShareKind::Messages, None) => None,
            (_, id) => store.artifact(&caller.tenant_id, &conversation.id, id, |_| true).await?,
        };
        if request.kind() == ShareKind::Artifact && version.is_none() {
            return Err(refuse(Code::FailedPrecondition, "NOTHING_TO_SHARE", "the conversation has no artifact"));
        }
        let read_only =
            self.peers.records().list_read_only_tools(ListReadOnlyToolsRequest {}).await?.into_inner().names;
        let artifact = version.and_then(|version| version.artifact);
        let snapshot = share::snapshot(&store, &caller.tenant_id, conversation, artifact, read_only).await?;
        let share = detached(async move { Ok(store.save_share(&caller, &request.conversation_id, snapshot).await?) });
        Ok(Response::new(CreateShareResponse { share: Some(share.await?) }))
    }

    async fn list_shares(&self, request: Request<ListSharesRequest>) -> Reply<ListSharesResponse> {
        let (caller, request) = caller(request)?;
        let (page, id) = (Page::new(request.page_size, &request.page_token)?, request.conversation_id.as_deref());
        let user = match id {
            Some(id) => self.store.conversation(&caller, id).await?.user,
            None => caller.user,
        };
        let before = page.after(0)?.zip(page.after(1)?);
        let mut items = self.store.shares(&caller.tenant_id, &user, id, before, page.limit()).await?;
        let key = |share: &Share| [share.created_at.map_or(0, unix_ms).to_string(), share.slug.clone()];
        Ok(Response::new(ListSharesResponse { next_page_token: page.finish(&mut items, key), items }))
    }

    async fn revoke_share(&self, request: Request<RevokeShareRequest>) -> Reply<RevokeShareResponse> {
        let (caller, request) = caller(request)?;
        self.store.revoke_share(&caller, &request.slug).await?;
        Ok(Response::new(RevokeShareResponse {}))
    }
}

#[tonic::async_trait]
impl SnapshotService for Shares {
    async fn get_snapshot(&self, request: Request<GetSnapshotRequest>) -> Reply<GetSnapshotResponse> {
        Ok(Response::new(GetSnapshotResponse { snapshot: Some(self.store.snapshot(&request.get_ref().slug).await?) }))
    }

    async fn get_snapshot_calendar(
        &self,
        request: Request<GetSnapshotCalendarRequest>,
    ) -> Reply<GetSnapshotCalendarResponse> {
        let slug = &request.get_ref().slug;
        let Snapshot { artifact, created_at, .. } = self.store.snapshot(slug).await?;
        let icalendar = calendar::render(artifact.as_ref(), slug, created_at.map_or(0, unix_ms))?;
        Ok(Response::new(GetSnapshotCalendarResponse { icalendar }))
    }
}
