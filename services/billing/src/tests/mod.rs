//! The books, through two replicas' meters and the public service, on both databases.

mod budgets;
mod holds;
mod naive;
mod properties;
mod stripe;
mod waiting;

use crate::SCHEMA;
use crate::accounts::{self, Locked, TENANT_ACCOUNT};
use crate::grpc::Billing;
use crate::meter::{AttemptId, Ending, Family, Meter, Refusal, Settled, Spender};
use caravan_chassis::db::testing::on_both_databases;
use caravan_chassis::db::{Db, Sql};
use caravan_chassis::ids::new_id;
use caravan_chassis::money::{format_usd, parse_usd};
use caravan_project::{Current, Folder, Project};
use caravan_proto::billing::billing_service_server::BillingService;
use caravan_proto::billing::*;
use caravan_proto::common::{Caller, Role, Usage};
use futures::future::join_all;
use std::sync::Arc;
use tokio::time::Instant;
use tonic::{Request, Status};

/// Nano-dollars a token for the model `m`, in the order of its settings, up to [`LONG_PROMPT`] and beyond it.
const RATES: [[i64; 5]; 2] = [[1000, 2000, 4000, 200, 10_000], [3000, 5000, 8000, 400, 20_000]];
const LONG_PROMPT: i64 = 2000;
const INPUT: i64 = RATES[0][0];
const OUTPUT: i64 = RATES[0][4];
const SEARCH: i64 = 2_000_000;
const SETTINGS: &str = "
    [prices.m]
    input = 1
    cache_write = 2
    cache_write_1h = 4
    cache_read = 0.2
    output = 10
    tiers = [{ above_tokens = 2000, input = 3, cache_write = 5, cache_write_1h = 8, cache_read = 0.4, output = 20 }]
    [tool_prices]
    search = 0.002";
/// The worst case of [`attempt`].
const WORST: i64 = 1000 * RATES[0][1] + 1000 * OUTPUT;
const DAY_MS: i64 = 24 * 60 * 60 * 1000;
/// 2100-01-30, at noon.
const SOME_DAY_MS: i64 = 4_104_993_600_000;

struct Tenant {
    db: Db,
    id: String,
    billing: Billing,
    replicas: [Meter; 2],
}

impl Tenant {
    async fn new(db: &Db, credit: Option<i64>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("caravan.toml"), SETTINGS).unwrap();
        let project = Current::new(Project::load(&Folder::Disk(folder.path().to_owned())).unwrap());
        let (id, mut tx) = (new_id("tenant"), db.begin().await.unwrap());
        accounts::open_tenant(&mut tx, &id, credit).await.unwrap();
        tx.commit().await.unwrap();
        let replicas = [(); 2].map(|()| Meter::new(db.clone(), project.clone()));
        Self { db: db.clone(), id, billing: Billing(db.clone()), replicas }
    }

    /// `who` is `user/run` or `user/run/child`. The replica follows from it.
    fn spender(&self, who: &str) -> (&Meter, Spender) {
        let [user, run, child] = [0, 1, 2].map(|part| who.split('/').nth(part).unwrap_or_default().to_owned());
        let family = Family { tenant_id: self.id.clone(), run_id: format!("{user}-{run}"), user };
        (&self.replicas[who.bytes().map(usize::from).sum::<usize>() % 2], Spender { family, child_run_id: child })
    }

    /// Asks once, without waiting.
    async fn hold(&self, who: &str, id: AttemptId, request: HoldRequest) -> Result<Grant, Refusal> {
        let (meter, spender) = self.spender(who);
        meter.hold(&spender, id, Arc::new(request), Instant::now()).await.unwrap().outcome
    }

    async fn end(&self, who: &str, ending: Ending) -> Settled {
        let (meter, spender) = self.spender(who);
        meter.end(spender, ending).await.unwrap()
    }

    async fn settle(&self, who: &str, id: AttemptId, output_tokens: i64) -> Settled {
        self.end(who, Ending::Settle(charge(id, output_tokens))).await
    }

    /// A run of one attempt, which writes this much.
    async fn spend(&self, user: &str, output_tokens: i64) -> Result<Settled, Refusal> {
        let who = format!("{user}/{}", new_id("run"));
        let request = HoldRequest { max_input_tokens: 0, max_output_tokens: output_tokens, ..attempt() };
        let granted = self.hold(&who, (1, 1), request).await?.max_output_tokens;
        Ok(self.settle(&who, (1, 1), granted).await)
    }

    /// A tenant's clock never goes back, so it stands still at a time in the future.
    async fn set_clock(&self, now_ms: i64) {
        let (key, mut tx) = ((self.id.as_str(), TENANT_ACCOUNT), self.db.begin().await.unwrap());
        let mut locked = Locked::lock(&mut tx, [key]).await.unwrap();
        locked.with(key, |payer| payer.tenant.advance(now_ms));
        tx.execute_together(locked.writes()).await.unwrap();
        tx.commit().await.unwrap();
    }

    fn admin<T>(&self, message: T) -> Request<T> {
        let mut request = Request::new(message);
        let caller =
            Caller { tenant_id: self.id.clone(), user: "root".into(), role: Role::Admin.into(), ..Default::default() };
        request.extensions_mut().insert(caller);
        request
    }

    async fn balance(&self, user: &str) -> Balance {
        let request = self.admin(GetBalanceRequest { tenant_id: None, user: named(user) });
        self.billing.get_balance(request).await.unwrap().into_inner().balance.unwrap()
    }

    async fn spent_and_held(&self) -> (i64, i64) {
        let balance = self.balance("").await;
        (nanos(&balance.spent_usd), nanos(&balance.held_usd))
    }

    async fn set_budget(&self, user: &str, daily: Option<i64>, monthly: Option<i64>) {
        let request = SetBudgetRequest {
            tenant_id: None,
            user: named(user),
            daily_usd: limit(daily),
            monthly_usd: limit(monthly),
        };
        self.billing.set_budget(self.admin(request)).await.unwrap();
    }

    async fn set_defaults(&self, limits: [Option<i64>; 3]) {
        let [budget_usd, daily_usd, monthly_usd] = limits.map(limit);
        let request = SetUserDefaultsRequest { tenant_id: None, budget_usd, daily_usd, monthly_usd };
        self.billing.set_user_defaults(self.admin(request)).await.unwrap();
    }

    async fn set_terms(&self, request: SetTermsRequest) {
        self.billing.set_terms(self.admin(request)).await.unwrap();
    }

    async fn top_up(&self, user: &str, amount: i64, key: &str) -> Result<LedgerEntry, Status> {
        let (amount_usd, idempotency_key) = (format_usd(amount), key.to_owned());
        let request = TopUpRequest { user: named(user), amount_usd, idempotency_key, ..Default::default() };
        Ok(self.billing.top_up(self.admin(request)).await?.into_inner().entry.unwrap())
    }

    async fn correct(&self, user: &str, amount: i64) -> Result<(), Status> {
        let (amount_usd, idempotency_key, note) = (Some(format_usd(amount)), new_id("key"), "a mistake".to_owned());
        let request = CorrectRequest { user: named(user), amount_usd, idempotency_key, note, ..Default::default() };
        self.billing.correct(self.admin(request)).await.map(drop)
    }

    async fn ledger(&self, run_id: Option<&str>) -> Vec<LedgerEntry> {
        let request = ListLedgerRequest { run_id: run_id.map(str::to_owned), ..Default::default() };
        self.billing.list_ledger(self.admin(request)).await.unwrap().into_inner().items
    }

    async fn problems(&self) -> Vec<String> {
        let request = VerifyLedgerRequest { tenant_id: Some(self.id.clone()), ..Default::default() };
        self.billing.verify_ledger(self.admin(request)).await.unwrap().into_inner().items.remove(0).problems
    }
}

fn attempt() -> HoldRequest {
    HoldRequest {
        model: "m".into(),
        max_input_tokens: 1000,
        likely_input_tokens: 200,
        max_output_tokens: 1000,
        run_cap_nanos: 100 * WORST,
        ..Default::default()
    }
}

fn search() -> HoldRequest {
    HoldRequest { tool: "search".into(), run_cap_nanos: 100 * WORST, ..Default::default() }
}

fn charge((epoch, attempt): AttemptId, output_tokens: i64) -> Charge {
    Charge { epoch, attempt, usage: Some(Usage { output_tokens, ..Default::default() }), ..Default::default() }
}

fn named(user: &str) -> Option<String> {
    (user != TENANT_ACCOUNT).then(|| user.to_owned())
}

fn limit(nanos: Option<i64>) -> Option<String> {
    Some(nanos.map_or("none".to_owned(), format_usd))
}

fn nanos(usd: &str) -> i64 {
    usd.strip_prefix('-').map_or_else(|| parse_usd(usd).unwrap(), |size| -nanos(size))
}
