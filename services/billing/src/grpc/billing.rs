//! What clients ask about their spend.

use crate::reports;
use caravan_chassis::db::Db;
use caravan_chassis::grpc::{Reply, caller};
use caravan_chassis::page::Page;
use caravan_proto::billing::billing_service_server::BillingService;
use caravan_proto::billing::*;
use tonic::{Request, Response};

pub struct Billing(pub Db);

#[tonic::async_trait]
impl BillingService for Billing {
    async fn get_balance(&self, request: Request<GetBalanceRequest>) -> Reply<GetBalanceResponse> {
        Ok(Response::new(reports::balance(&self.0, &caller(request)?.0).await?))
    }

    async fn list_ledger(&self, request: Request<ListLedgerRequest>) -> Reply<ListLedgerResponse> {
        let (caller, request) = caller(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let before =
            page.after(0)?.zip(page.after(1)?).zip(page.after(2)?).map(|((run, epoch), attempt)| (run, epoch, attempt));
        let mut found = reports::ledger(&self.0, &caller, request.run_id.as_deref(), before, page.limit()).await?;
        let next_page_token = page.finish(&mut found, |(key, _)| [key.0.clone(), key.1.to_string(), key.2.to_string()]);
        Ok(Response::new(ListLedgerResponse {
            items: found.into_iter().map(|(_, entry)| entry).collect(),
            next_page_token,
        }))
    }
}
