//! What the orchestrators ask of the store.

use crate::store::Store;
use caravan_chassis::grpc::status::{invalid, refuse};
use caravan_chassis::grpc::{Reply, detached};
use caravan_chassis::page::Page;
use caravan_proto::conversations::log_service_server::LogService;
use caravan_proto::conversations::*;
use std::sync::Arc;
use tonic::{Code, Request, Response};

/// In base64, this just fits in a request to a provider.
const MAX_MESSAGE_FILE_BYTES: usize = 20_000_000;

pub struct Log(pub Arc<Store>);

#[tonic::async_trait]
impl LogService for Log {
    async fn save_setup(&self, request: Request<SaveSetupRequest>) -> Reply<SaveSetupResponse> {
        let SaveSetupRequest { tenant_id, hash, setup } = request.into_inner();
        self.0.save_setup(&tenant_id, &hash, &setup.unwrap_or_default()).await?;
        Ok(Response::new(SaveSetupResponse {}))
    }

    async fn get_setup(&self, request: Request<GetSetupRequest>) -> Reply<GetSetupResponse> {
        let GetSetupRequest { tenant_id, hash } = request.get_ref();
        Ok(Response::new(GetSetupResponse { setup: Some(self.0.setup(tenant_id, hash).await?) }))
    }

    async fn get_uploads(&self, request: Request<GetUploadsRequest>) -> Reply<GetUploadsResponse> {
        let GetUploadsRequest { caller, ids } = request.into_inner();
        let (caller, mut files, mut bytes) = (caller.unwrap_or_default(), Vec::new(), 0);
        for id in &ids {
            let file = self.0.upload(&caller, id).await?;
            bytes += file.data.len();
            if bytes > MAX_MESSAGE_FILE_BYTES {
                return Err(refuse(
                    Code::OutOfRange,
                    "TOO_LARGE",
                    "a message's attachments may be at most 20 MB in all",
                ));
            }
            files.push(file);
        }
        Ok(Response::new(GetUploadsResponse { files }))
    }

    async fn open_run(&self, request: Request<OpenRunRequest>) -> Reply<OpenRunResponse> {
        Ok(Response::new(self.0.open_run(request.into_inner()).await?))
    }

    async fn append(&self, request: Request<AppendRequest>) -> Reply<AppendResponse> {
        Ok(Response::new(self.0.append(request.into_inner()).await?))
    }

    async fn read_log(&self, request: Request<ReadLogRequest>) -> Reply<ReadLogResponse> {
        Ok(Response::new(self.0.read_log(request.into_inner()).await?))
    }

    async fn find_conversation(&self, request: Request<FindConversationRequest>) -> Reply<FindConversationResponse> {
        let FindConversationRequest { caller, id } = request.into_inner();
        let conversation = Some(self.0.conversation(&caller.unwrap_or_default(), &id).await?);
        Ok(Response::new(FindConversationResponse { conversation }))
    }

    async fn find_run(&self, request: Request<FindRunRequest>) -> Reply<FindRunResponse> {
        let FindRunRequest { caller, run_id } = request.into_inner();
        Ok(Response::new(FindRunResponse { run: Some(self.0.run(&caller.unwrap_or_default(), &run_id).await?) }))
    }

    async fn find_runs(&self, request: Request<FindRunsRequest>) -> Reply<FindRunsResponse> {
        let filter = request.get_ref();
        let page = Page::new(filter.page_size, &filter.page_token)?;
        let mut items = self.0.runs(filter, page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut items, |run| [run.id.clone()]);
        Ok(Response::new(FindRunsResponse { items, next_page_token }))
    }

    async fn deliver(&self, request: Request<DeliverRequest>) -> Reply<DeliverResponse> {
        let (store, DeliverRequest { caller, run_id, mail, from_run_id }) = (self.0.clone(), request.into_inner());
        let mail = mail.and_then(|mail| mail.kind).ok_or_else(|| invalid("mail", "is required"))?;
        let run = detached(async move {
            Ok(store.deliver(&caller.unwrap_or_default(), &run_id, from_run_id.as_deref(), mail).await?)
        })
        .await?;
        Ok(Response::new(DeliverResponse { run: Some(run) }))
    }

    async fn read_inbox(&self, request: Request<ReadInboxRequest>) -> Reply<ReadInboxResponse> {
        let mail = self.0.inbox(&request.into_inner().key.unwrap_or_default()).await?;
        Ok(Response::new(ReadInboxResponse { mail }))
    }

    async fn renew_lease(&self, request: Request<RenewLeaseRequest>) -> Reply<RenewLeaseResponse> {
        let store = self.0.clone();
        detached(async move { Ok(Response::new(store.renew_lease(request.into_inner()).await?)) }).await
    }

    async fn release_lease(&self, request: Request<ReleaseLeaseRequest>) -> Reply<ReleaseLeaseResponse> {
        let store = self.0.clone();
        detached(async move { Ok(store.release_lease(&request.get_ref().owner).await?) }).await?;
        Ok(Response::new(ReleaseLeaseResponse {}))
    }
}
