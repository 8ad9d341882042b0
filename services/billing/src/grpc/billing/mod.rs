//! Budgets, the ledger and usage, for clients.

mod access;
mod fields;

use crate::accounts::AccountId;
use crate::accounts::adjustments::adjust;
use crate::accounts::settings::{self, Changes};
use crate::calendar::date_of;
use crate::ledger::{self, Entry, verify};
use crate::meter::entries_of;
use crate::reports::balances::Tenant;
use crate::reports::{entries, usage};
use crate::stripe::outbox;
use access::Asker;
use caravan_chassis::db::Db;
use caravan_chassis::grpc::status::{invalid, not_found, refuse};
use caravan_chassis::grpc::{Reply, detached};
use caravan_chassis::page::Page;
use caravan_proto::billing::billing_service_server::BillingService;
use caravan_proto::billing::*;
use caravan_proto::name_of;
use tonic::{Code, Request, Response, Status};

pub struct Billing(pub Db);

impl Billing {
    async fn change(&self, asker: &Asker, account: &AccountId, changes: Changes) -> Result<Option<Balance>, Status> {
        settings::change(&self.0, account, changes).await?;
        let tenant = Tenant::read(&self.0, &account.tenant_id).await?.ok_or_else(|| not_found("tenant"))?;
        Ok(Some(tenant.balance(&self.0, account, asker.reader()).await?))
    }

    async fn post(&self, asker: &Asker, account: AccountId, entry: Entry) -> Result<Option<LedgerEntry>, Status> {
        let db = self.0.clone();
        let posted = detached(async move { Ok(adjust(&db, &account, entry).await?) }).await?;
        Ok(Some(entries::show(posted, asker.reader())))
    }
}

#[tonic::async_trait]
impl BillingService for Billing {
    async fn get_balance(&self, request: Request<GetBalanceRequest>) -> Reply<GetBalanceResponse> {
        let (asker, request) = Asker::of(request)?;
        let (account, tenant) = asker.account(&self.0, &request.tenant_id, &request.user).await?;
        Ok(Response::new(GetBalanceResponse {
            balance: Some(tenant.balance(&self.0, &account, asker.reader()).await?),
        }))
    }

    async fn list_balances(&self, request: Request<ListBalancesRequest>) -> Reply<ListBalancesResponse> {
        let (asker, request) = Asker::of(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let (account, tenant) = asker.account(&self.0, &request.tenant_id, &None).await?;
        let mut items = match account.user() {
            Some(_) => vec![tenant.balance(&self.0, &account, asker.reader()).await?],
            None => tenant.balances(&self.0, page.after(0)?, page.limit(), asker.reader()).await?,
        };
        // The tenant's own name is empty, which alone would make no token.
        let next_page_token = page.finish(&mut items, |balance| [balance.user().to_owned(), String::new()]);
        Ok(Response::new(ListBalancesResponse { items, next_page_token }))
    }

    async fn set_budget(&self, request: Request<SetBudgetRequest>) -> Reply<SetBudgetResponse> {
        let (asker, request) = Asker::manager(request)?;
        let (account, _) = asker.account(&self.0, &request.tenant_id, &request.user).await?;
        asker.check_may_fund(&account)?;
        let changes = Changes {
            daily: fields::limit("daily_usd", &request.daily_usd)?,
            monthly: fields::limit("monthly_usd", &request.monthly_usd)?,
            ..Changes::default()
        };
        Ok(Response::new(SetBudgetResponse { balance: self.change(&asker, &account, changes).await? }))
    }

    async fn set_user_defaults(&self, request: Request<SetUserDefaultsRequest>) -> Reply<SetUserDefaultsResponse> {
        let (asker, request) = Asker::manager(request)?;
        let (account, _) = asker.account(&self.0, &request.tenant_id, &None).await?;
        let changes = Changes {
            default_credit: fields::limit("budget_usd", &request.budget_usd)?,
            default_daily: fields::limit("daily_usd", &request.daily_usd)?,
            default_monthly: fields::limit("monthly_usd", &request.monthly_usd)?,
            ..Changes::default()
        };
        Ok(Response::new(SetUserDefaultsResponse { balance: self.change(&asker, &account, changes).await? }))
    }

    async fn set_terms(&self, request: Request<SetTermsRequest>) -> Reply<SetTermsResponse> {
        let (asker, request) = Asker::operator(request)?;
        let (account, _) = asker.account(&self.0, &request.tenant_id, &request.user).await?;
        if request.markup_percent.is_some() && account.user().is_some() {
            return Err(invalid("markup_percent", "is set for a whole tenant, and not for a `user`"));
        }
        let changes = Changes {
            markup_basis_points: fields::markup_basis_points(&request.markup_percent)?,
            customer_id: fields::customer_id(&request.customer_id)?,
            ..Changes::default()
        };
        Ok(Response::new(SetTermsResponse { balance: self.change(&asker, &account, changes).await? }))
    }

    async fn top_up(&self, request: Request<TopUpRequest>) -> Reply<TopUpResponse> {
        let (asker, request) = Asker::manager(request)?;
        let (account, _) = asker.account(&self.0, &request.tenant_id, &request.user).await?;
        asker.check_may_fund(&account)?;
        let entry = fields::top_up(request, &asker.caller)?;
        Ok(Response::new(TopUpResponse { entry: self.post(&asker, account, entry).await? }))
    }

    async fn correct(&self, request: Request<CorrectRequest>) -> Reply<CorrectResponse> {
        let (asker, request) = Asker::operator(request)?;
        let (account, _) = asker.account(&self.0, &request.tenant_id, &request.user).await?;
        let entry = fields::correction(request, &asker.caller)?;
        Ok(Response::new(CorrectResponse { entry: self.post(&asker, account, entry).await? }))
    }

    async fn list_ledger(&self, request: Request<ListLedgerRequest>) -> Reply<ListLedgerResponse> {
        let (asker, request) = Asker::of(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let (account, _) = asker.account(&self.0, &request.tenant_id, &request.user).await?;
        let among = match &request.run_id {
            Some(run_id) => Some(entries_of(&self.0, &account.tenant_id, run_id).await?),
            None => None,
        };
        let mut found = ledger::list(&self.0, &account, among.as_deref(), page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut found, |entry| [entry.number.to_string()]);
        let items = found.into_iter().map(|entry| entries::show(entry, asker.reader())).collect();
        Ok(Response::new(ListLedgerResponse { items, next_page_token }))
    }

    async fn verify_ledger(&self, request: Request<VerifyLedgerRequest>) -> Reply<VerifyLedgerResponse> {
        let (asker, request) = Asker::operator(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        // A misspelt tenant must not pass for a sound one.
        asker.account(&self.0, &request.tenant_id, &None).await?;
        let mut tenants = verify::tenants(&self.0, request.tenant_id.as_deref(), page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut tenants, |tenant_id| [tenant_id.clone()]);
        let mut items = Vec::new();
        for tenant_id in tenants {
            items.push(verify::verify(&self.0, &tenant_id).await?);
        }
        Ok(Response::new(VerifyLedgerResponse { items, next_page_token }))
    }

    async fn list_usage(&self, request: Request<ListUsageRequest>) -> Reply<ListUsageResponse> {
        let (db, (asker, request)) = (self.0.clone(), Asker::of(request)?);
        let (account, tenant) = asker.account(&db, &request.tenant_id, &request.user).await?;
        let today = date_of(tenant.now_ms());
        detached(async move { usage::usage(&db, &account, today, &request).await.map(Response::new) }).await
    }

    async fn get_statement(&self, request: Request<GetStatementRequest>) -> Reply<GetStatementResponse> {
        let (db, (asker, request)) = (self.0.clone(), Asker::of(request)?);
        let (account, tenant) = asker.account(&db, &request.tenant_id, &request.user).await?;
        let today = date_of(tenant.now_ms());
        detached(async move { usage::statement(&db, &account, today, &request).await.map(Response::new) }).await
    }

    async fn list_meter_events(&self, request: Request<ListMeterEventsRequest>) -> Reply<ListMeterEventsResponse> {
        let (_, request) = Asker::operator(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let state = request.state.map_or(MeterEventState::Sent, |_| request.state());
        let mut items = outbox::list(&self.0, state, page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut items, |event| [event.id.clone()]);
        Ok(Response::new(ListMeterEventsResponse { items, next_page_token }))
    }

    async fn resolve_meter_event(
        &self,
        request: Request<ResolveMeterEventRequest>,
    ) -> Reply<ResolveMeterEventResponse> {
        let (_, request) = Asker::operator(request)?;
        if !matches!(request.state(), MeterEventState::Pending | MeterEventState::Sent) {
            return Err(invalid("state", "must be `pending` or `sent`"));
        }
        let event = outbox::resolve(&self.0, &request.id, request.state()).await?.ok_or_else(|| not_found("event"))?;
        if event.state != request.state {
            let problem = format!("the event is `{}`, so there is nothing to decide", name_of(event.state()));
            return Err(refuse(Code::FailedPrecondition, "NOT_STUCK", problem));
        }
        Ok(Response::new(ResolveMeterEventResponse { event: Some(event) }))
    }
}
