//! What the conversations service asks when it erases, forks or shares.

use crate::bridge::Bridge;
use caravan_chassis::grpc::Reply;
use caravan_proto::tools::record_service_server::RecordService;
use caravan_proto::tools::{
    EraseRecordsRequest, EraseRecordsResponse, InheritUnknownsRequest, InheritUnknownsResponse,
    ListReadOnlyToolsRequest, ListReadOnlyToolsResponse, ScrubRequest, ScrubResponse,
};
use tonic::{Request, Response};

#[tonic::async_trait]
impl RecordService for Bridge {
    async fn erase_records(&self, request: Request<EraseRecordsRequest>) -> Reply<EraseRecordsResponse> {
        Ok(Response::new(EraseRecordsResponse { busy_run_ids: self.store.erase(request.get_ref()).await? }))
    }

    async fn scrub(&self, _: Request<ScrubRequest>) -> Reply<ScrubResponse> {
        self.store.scrub().await?;
        Ok(Response::new(ScrubResponse {}))
    }

    async fn inherit_unknowns(&self, request: Request<InheritUnknownsRequest>) -> Reply<InheritUnknownsResponse> {
        let InheritUnknownsRequest { tenant_id, conversation_id, fork_id } = request.get_ref();
        self.store.inherit_unknowns(tenant_id, conversation_id, fork_id).await?;
        Ok(Response::new(InheritUnknownsResponse {}))
    }

    async fn list_read_only_tools(&self, _: Request<ListReadOnlyToolsRequest>) -> Reply<ListReadOnlyToolsResponse> {
        let table = self.catalog.warm_table().await;
        let names = table.tools.iter().filter(|(_, tool)| tool.is_read_only).map(|(name, _)| name.clone()).collect();
        Ok(Response::new(ListReadOnlyToolsResponse { names }))
    }
}
