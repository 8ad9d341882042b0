use super::*;
use crate::{SCHEMA, directory, reports};
use caravan_chassis::db::testing::on_both_databases;
use caravan_chassis::money::parse_usd;
use caravan_proto::billing::{Budget, Grant};
use caravan_proto::common::{Caller, Role, Usage};
use futures::future::join_all;

const INPUT: i64 = 5000;
const CACHE_WRITE: i64 = 6250;
const OUTPUT: i64 = 25_000;
/// The worst case of [`hold`].
const WORST: i64 = 1000 * CACHE_WRITE + 1000 * OUTPUT;

struct Tenant {
    db: Db,
    id: String,
    replicas: [Meter; 2],
}

impl Tenant {
    async fn new(db: Db, budget: Option<i64>) -> Self {
        let id = caravan_chassis::ids::new_id("tenant");
        directory::create_tenant(&db, &id, "acme", budget).await.unwrap();
        Self { replicas: [Meter::new(db.clone()), Meter::new(db.clone())], db, id }
    }

    async fn apply(&self, run: usize, action: Action) -> Metered {
        let payer = Payer { tenant_id: self.id.clone(), user: format!("user{}", run % 3), run_id: format!("run{run}") };
        self.replicas[run % 2].apply(payer, action).await.unwrap()
    }

    async fn spent_and_held(&self) -> (i64, i64) {
        let staff =
            Caller { tenant_id: self.id.clone(), user: "sam".into(), role: Role::Staff.into(), ..Caller::default() };
        let balance = reports::balance(&self.db, &staff).await.unwrap();
        (parse_usd(&balance.spent_usd).unwrap(), parse_usd(&balance.held_usd).unwrap())
    }
}

fn hold(id: AttemptId) -> Action {
    let request = HoldRequest {
        max_input_tokens: 1000,
        likely_input_tokens: 200,
        max_output_tokens: 1000,
        run_cap_nanos: 100 * WORST,
        ..Default::default()
    };
    Action::Hold(id, Box::new(request), Price::of("claude-opus-4-7", false, &Default::default()).unwrap())
}

fn charge((epoch, attempt): AttemptId, output_tokens: i64) -> Charge {
    Charge { epoch, attempt, usage: Some(Usage { output_tokens, ..Default::default() }), ..Charge::default() }
}

#[tokio::test]
async fn funds_for_one_call_admit_one_of_twenty() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(db, Some(WORST + 1)).await;
        let answers = join_all((0..20).map(|run| tenant.apply(run, hold((1, 1))))).await;
        let crowded = answers.iter().filter(|answer| answer.outcome == Some(Outcome::Crowded(Budget::Tenant.into())));
        assert_eq!(crowded.count(), 19);
        assert_eq!(tenant.spent_and_held().await, (0, WORST));
    })
    .await;
}

#[tokio::test]
async fn settled_spend_lowers_the_output_limit_and_then_refuses() {
    on_both_databases(&SCHEMA, async |db| {
        let (tenant, lowered_by) = (Tenant::new(db, Some(WORST - 400 * OUTPUT)).await, Budget::Tenant.into());
        let lowered = Outcome::Granted(Grant { max_output_tokens: 600, lowered_by });
        assert_eq!(tenant.apply(0, hold((1, 1))).await.outcome, Some(lowered));
        tenant.apply(0, Action::Settle(charge((1, 1), 600))).await;
        assert_eq!(tenant.apply(0, hold((1, 2))).await.outcome, Some(Outcome::Exhausted(lowered_by)));
    })
    .await;
}

#[tokio::test]
async fn repeats_and_late_requests_move_no_money() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(db, None).await;
        for _ in 0..2 {
            tenant.apply(0, hold((1, 1))).await;
        }
        for _ in 0..2 {
            assert_eq!(tenant.apply(0, Action::Settle(charge((1, 1), 10))).await.total.cost_nanos, 10 * OUTPUT);
        }
        tenant.apply(0, Action::Settle(charge((1, 2), 0))).await;
        for late in [(1, 1), (1, 2)] {
            assert_eq!(tenant.apply(0, hold(late)).await.outcome, None);
        }
        assert_eq!(tenant.spent_and_held().await, (10 * OUTPUT, 0));
    })
    .await;
}

#[tokio::test]
async fn a_new_owner_settles_logged_attempts_exactly_and_estimates_the_rest() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(db, None).await;
        tenant.apply(0, hold((1, 1))).await;
        tenant.apply(0, hold((1, 2))).await;
        let total = tenant.apply(0, Action::Fence { epoch: 2, logged: vec![charge((1, 1), 7)] }).await.total;
        assert_eq!(total.cost_nanos, 7 * OUTPUT + 200 * INPUT);
        assert_eq!(tenant.apply(0, hold((1, 3))).await.outcome, None);
        tenant.apply(0, Action::Settle(charge((1, 2), 500))).await;
        assert_eq!(tenant.spent_and_held().await, (total.cost_nanos, 0));
    })
    .await;
}

#[tokio::test]
async fn a_report_above_the_hold_is_recorded_as_it_is() {
    on_both_databases(&SCHEMA, async |db| {
        let tenant = Tenant::new(db, None).await;
        tenant.apply(0, hold((1, 1))).await;
        tenant.apply(0, Action::Settle(charge((1, 1), 5000))).await;
        assert_eq!(tenant.spent_and_held().await, (5000 * OUTPUT, 0));
    })
    .await;
}
