//! Budgets hold, and the ledger is what the provider billed.

use crate::harness::*;
use caravan_chassis::db::testing::new_postgres_database;
use caravan_sim::{MeterFault, StripeMeter};
use futures::future::join_all;

/// What the provider would invoice, at the list price of the agents' models.
fn billed(world: &World) -> i64 {
    let cost = |bill: &Bill| {
        let writes = bill.cache_write_5m * 2500 + bill.cache_write_1h * 4000;
        bill.input * 2000 + writes + bill.cache_read * 100 + bill.output * 10_000
    };
    world.model.bills().iter().map(cost).sum::<u64>() as i64
}

#[tokio::test]
async fn a_thousand_runs_on_three_replicas_spend_a_budget_and_not_a_nano_dollar_more() {
    let mut world = World::alone().await;
    world.set("DATABASE_URL", new_postgres_database().await);
    world.configure("[limits]\nmax_output_tokens = 2000");
    // Every other answer is as long as it is allowed to be.
    world.model.set_script(|request| {
        let tokens = if request.user_texts()[0].starts_with("long") { 1_000_000 } else { 50 };
        Reply::say("Fine.").pace(Duration::from_millis(20)).output_tokens(tokens)
    });
    let replicas = [world.up().await, world.up().await, world.up().await];
    let budget = json!("2.00");
    let tenant = replicas[0].tenant(budget.as_str()).await;
    let backend = replicas[0].member(&tenant, "backend", "service").await;

    let submit = async |n: usize| {
        let caller = backend.at(&replicas[n % 3]).header("caravan-user", &format!("user{}", n % 50));
        let input = format!("{} {}", ["long", "short"][n / 2 % 2], "go ".repeat(n % 300));
        // A replica may shed part of such a burst, and a client then repeats under the same key.
        let caller = caller.agent(AGENTS[n % 2]).header("idempotency-key", &n.to_string());
        until("a run to be accepted", async || match caller.submit(input.clone()).await {
            shed if shed.status == 503 => false,
            answer => answer.ok()["id"].is_string(),
        })
        .await;
    };
    join_all((0..1000).map(submit)).await;
    let staff = replicas[0].member(&tenant, "sam", "staff").await;
    for status in ["queued", "running"] {
        let path = format!("/v1/runs?status={status}&page_size=1");
        until("every run to end", async || staff.get(&path).await.ok()["items"] == json!([])).await;
    }

    let (ledger, runs) = (staff.balanced_ledger().await, staff.list("/v1/runs").await);
    let spent: i64 = ledger.iter().map(|entry| nanos(&entry["amount_usd"])).sum();
    let exhausted = runs.iter().filter(|run| run["reason"] == "budget_exhausted").count();
    println!("budget {}, ledger {spent}, bill {}, runs out of budget {exhausted}", nanos(&budget), billed(&world));
    assert_eq!((runs.len(), spent), (1000, billed(&world)));
    assert!(runs.iter().all(|run| run["status"] == "completed" || run["status"] == "stopped"));
    assert!(exhausted > 500 && (nanos(&budget) * 98 / 100..=nanos(&budget)).contains(&spent));
    assert!(replicas[1].list("/v1/billing/ledger/verify").await.iter().all(|check| check["problems"] == json!([])));
}

#[tokio::test]
async fn a_new_users_first_burst_stays_inside_the_default_and_warns_once() {
    let world = World::postgres().await;
    world.model.set_script(|_| Reply::say("Fine.").output_tokens(1_000_000));
    let replicas = [world.up().await, world.up().await];
    let backend = replicas[0].member(&replicas[0].tenant(None).await, "backend", "service").await;
    backend.post("/v1/billing/user-defaults", json!({"budget_usd": "0.05"})).await.ok();

    let newcomer = backend.header("caravan-user", "newcomer");
    let runs = join_all((0..8).map(async |n| newcomer.at(&replicas[n % 2]).run("go").await.ending())).await;
    assert_eq!(runs, ["stopped: budget_exhausted"; 8]);
    let balance = newcomer.get("/v1/billing/balance").await.ok();
    assert_eq!((nanos(&balance["spent_usd"]), world.model.requests().len()), (billed(&world), 1));
    assert!(billed(&world) <= nanos(&balance["budget_usd"]));
    let metrics = replicas[0].metrics().await + &replicas[1].metrics().await;
    assert_eq!(metrics.matches("caravan_budget_warnings_total 1\n").count(), 1);

    let payment = backend.header("idempotency-key", "payment-1");
    payment.post("/v1/billing/top-ups", json!({"user": "newcomer", "amount_usd": "1"})).await.ok();
    world.play([]);
    newcomer.ask("go").await;
}

#[tokio::test]
async fn cached_tokens_are_charged_once_in_either_providers_shape() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        world.play([Reply::say("Fine.").usage(Bill { input: 10, cache_read: 1000, output: 5, ..Bill::default() })]);
        let run = caravan.agent(agent).ask("go").await;
        assert_eq!(nanos(&run.done()["cost_usd"]), 10 * 2000 + 1000 * 100 + 5 * 10_000);
    }
    let total = caravan.list("/v1/billing/usage?group_by=").await.remove(0);
    assert_eq!((&total["usage"]["cache_read_tokens"], nanos(&total["cache_savings_usd"])), (&json!(2000), 2000 * 1900));
}

#[tokio::test]
async fn usage_reaches_stripe_once_through_a_lost_answer_and_a_crash() {
    let (mut world, stripe) = (World::postgres().await, StripeMeter::start().await.unwrap());
    world.configure(&format!(
        "[stripe]\nevent_name = '{}'\nunit_usd = 1e-9\ninterval_seconds = 1",
        StripeMeter::EVENT_NAME
    ));
    let (status, _, errors) = world.caravan(&["up", "--project", "project", "--listen", "127.0.0.1:0"]).await;
    assert!(status == 1 && errors.contains("CARAVAN_STRIPE_API_KEY must be set"), "{errors}");

    world.set("CARAVAN_STRIPE_API_KEY", StripeMeter::KEY);
    world.set("CARAVAN_STRIPE_BASE_URL", stripe.url());
    let mut first = world.up().await;
    first.post("/v1/billing/terms", json!({"customer_id": "cus_acme", "markup_percent": "50"})).await.ok();
    stripe.fail([MeterFault::LoseAnswer; 100]);
    first.ask("go").await;
    let pending = async |node: &Client| node.list("/v1/billing/meter-events?state=pending").await;
    until("a failed try", async || pending(&first).await.iter().any(|event| event["problem"] != "")).await;
    first.kill();

    let second = world.up().await;
    until("the event to be sent", async || pending(&second).await.is_empty()).await;
    assert_eq!(stripe.total("cus_acme"), billed(&world) * 3 / 2);
    assert!(stripe.requests() > 1 && !world.log().contains(StripeMeter::KEY));
}

#[tokio::test]
async fn a_cancelled_attempt_is_a_marked_estimate_and_a_reported_zero_stays_zero() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        world.play([endless("So far"), Reply::say("Free.").usage(Bill::default())]);
        let mut cancelled = caravan.agent(agent).start("go").await;
        cancelled.until("text").await;
        caravan.cancel(&cancelled).await;
        for (run, is_estimate) in [(cancelled.finish().await, true), (caravan.agent(agent).ask("go").await, false)] {
            let entries = caravan.list(&format!("/v1/billing/ledger?run_id={}", run.run_id())).await;
            let [entry] = &entries[..] else { panic!("an attempt has one entry: {entries:?}") };
            assert_eq!((entry["estimated"] == true, nanos(&entry["amount_usd"]) > 0), (is_estimate, is_estimate));
        }
    }
}
