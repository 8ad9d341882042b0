//! `caravan eval` on a scripted model.

use crate::harness::*;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

const CASES: &str = "
- name: pays
  input: [Hello, Pay]
  calls: {tool: mcp__shop__pay, input: {city: lis*}}
  approve: mcp__shop__pay
  contains: PAID
  matches: '^Paid\\.$'
  max_cost_usd: 1
- name: wrong in every way
  input: Pay
  calls: mcp__shop__look
  forbidden_calls: mcp__shop__p*
  not_contains: paid
  max_cost_usd: 0.000001
- name: flaky
  input: Toss
  contains: heads
";

async fn scripted() -> World {
    let world = World::sqlite().await;
    let tosses = AtomicUsize::new(0);
    world.model.set_script(move |request| match request.user_texts().last().copied() {
        Some("Pay") if request.results().is_empty() => call("pay", json!({"city": "Lisbon"})),
        Some("Toss") => Reply::say(["Heads", "Tails"][tosses.fetch_add(1, Relaxed) % 2]),
        _ => Reply::say("Paid."),
    });
    world.write("evals/shop.yaml", CASES);
    world
}

#[tokio::test]
async fn each_case_is_run_several_times_and_each_fault_is_counted() {
    let mut world = scripted().await;
    world.set("DATABASE_URL", "not for evals");
    let (status, output, errors) = world.caravan(&["eval", "--project", "project", "--runs", "2", "--json"]).await;
    assert_eq!(status, 1, "{errors}");
    let report: Value = serde_json::from_str(&output).expect(&errors);
    let cases = report["cases"].as_array().unwrap();
    assert_eq!(Vec::from_iter(cases.iter().map(|case| &case["passes"])), [2, 0, 1]);
    let faults = json!({
        "it did not call mcp__shop__look": 2,
        "it called mcp__shop__p*": 2,
        "the answer has \"paid\"": 2,
        "it cost more than $0.000001": 2,
    });
    assert_eq!(cases[1]["faults"], faults);
    assert_eq!(world.mcp.count(), 2, "only the case that approves it pays");
    let means: i64 = cases.iter().map(|case| nanos(&case["mean_cost_usd"])).sum();
    assert!(means > 0 && nanos(&report["cost_usd"]).abs_diff(2 * means) <= 3, "{report}");
}

#[tokio::test]
async fn the_exit_status_follows_the_pass_rate_and_a_case_that_cannot_fail_is_an_error() {
    let world = scripted().await;
    let eval =
        async |more: &[&str]| world.caravan(&[&["eval", "--project", "project", "--runs", "2"], more].concat()).await;
    let (status, table, _) = eval(&["flaky", "--min-pass-rate", "50"]).await;
    assert!(status == 0 && table.contains("1 of 2: the answer lacks \"heads\""), "{table}");
    assert_eq!(eval(&["absent"]).await.0, 1);

    world.write("evals/shop.yaml", "input: Pay\nforbidden_calls: mcp__shop__pey");
    let (status, _, errors) = eval(&[]).await;
    assert!(status == 1 && errors.contains("`mcp__shop__pey`"), "{errors}");
}

#[tokio::test]
async fn a_sub_agents_calls_count() {
    let world = World::sqlite().await;
    world.play([call("Agent", json!({"subagent_type": "gpt", "prompt": "Look"})), call("look", json!({}))]);
    world.write("evals/shop.yaml", "input: Go\ncalls: Agent\nforbidden_calls: mcp__shop__look");
    let (status, table, errors) = world.caravan(&["eval", "--project", "project", "--runs", "1"]).await;
    assert!(
        status == 1 && table.contains("it called mcp__shop__look") && !table.contains("did not"),
        "{table}{errors}"
    );
}
