//! What staff ask about the runs that a restore has held.

use crate::store::Store;
use caravan_chassis::grpc::status::{forbidden, invalid};
use caravan_chassis::grpc::{Reply, caller};
use caravan_chassis::page::Page;
use caravan_proto::common::{Caller, Role};
use caravan_proto::conversations::review_service_server::ReviewService;
use caravan_proto::conversations::*;
use std::sync::Arc;
use tonic::{Request, Response, Status};

pub struct Reviews(pub Arc<Store>);

fn tenant_of(caller: &Caller, named: Option<String>) -> Result<String, Status> {
    match named {
        Some(other) if other != caller.tenant_id && caller.role() != Role::Admin => {
            Err(forbidden("only an admin may name another `tenant_id`"))
        }
        named => Ok(named.unwrap_or_else(|| caller.tenant_id.clone())),
    }
}

#[tonic::async_trait]
impl ReviewService for Reviews {
    async fn list_held_runs(&self, request: Request<ListHeldRunsRequest>) -> Reply<ListHeldRunsResponse> {
        let (caller, request) = caller(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let mut items = self.0.held_runs(&tenant_of(&caller, request.tenant_id)?, page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut items, |run| [run.id.clone()]);
        Ok(Response::new(ListHeldRunsResponse { items, next_page_token }))
    }

    async fn review_held_run(&self, request: Request<ReviewHeldRunRequest>) -> Reply<ReviewHeldRunResponse> {
        let (caller, ReviewHeldRunRequest { run_id, release, tenant_id }) = caller(request)?;
        let releases = release.ok_or_else(|| invalid("release", "must be true or false"))?;
        let run = self.0.review(&tenant_of(&caller, tenant_id)?, &run_id, releases).await?;
        tracing::info!(run_id, releases, by = caller.user, "a held run was reviewed");
        Ok(Response::new(ReviewHeldRunResponse { run: Some(run) }))
    }
}
