//! The built-in support app, end to end: its real servers, between the demo's planner and the simulated Stripe.

mod clients;
mod planted;

use crate::harness::*;
use caravan_sim::{Demo, RefundFault};
use std::sync::Arc;
use tokio::sync::Notify;

const ANN: &str = "ann@example.com";
const APP: [&str; 2] = ["--project", "support"];

async fn desk() -> (World, Demo, Node) {
    let (mut world, providers) = (World::sqlite().await, Demo::start().await.unwrap());
    world.env.extend(providers.env());
    let caravan = world.up_with(&APP).await;
    (world, providers, caravan)
}

/// The refunds that Caravan has made, in cents.
fn refunds(providers: &Demo) -> Vec<Value> {
    let made = providers.stripe().refunds().into_iter().filter(|it| it["metadata"]["caravan_call"].is_string());
    made.map(|refund| refund["amount"].clone()).collect()
}

#[track_caller]
fn assert_says(run: &Stream, parts: &[&str]) {
    assert!(parts.iter().all(|part| run.shown().contains(part)), "{parts:?} in {}", run.shown());
}

#[tokio::test]
async fn a_customer_gets_cited_answers_their_own_case_and_a_refund_that_only_staff_can_approve() {
    let (_world, providers, caravan) = desk().await;
    let (ann, sam) = (caravan.member("default", ANN, "user").await, caravan.member("default", "sam", "staff").await);
    assert_says(&ann.ask("How long do I have to return an item?").await, &["30 days", "`returns.md:5-8`"]);
    assert_says(&ann.ask("Do you sell gift cards?").await, &["The documents do not say"]);
    assert_says(&ann.ask("What plans do you have?").await, &["| Tea Club, monthly | 12.00 | EUR | month |"]);
    let tickets = ann.ask("List all tickets").await.shown();
    assert!(tickets.contains("1043") && tickets.matches("| 10").count() == 1, "{tickets}");
    let case = ann.ask("What about ticket 1043?").await;
    assert_says(&case, &["Charged twice", "79.00 EUR, paid"]);
    assert!(!case.shown().contains("Engineering"));
    assert_eq!(ann.agent("back-office").submit("Hello").await.status, 400);

    let mut run = ann.start(case.then("Refund the order of ticket 1043")).await;
    assert_eq!(run.until("approval").await["input"]["amount"], "79.00");
    assert_eq!(ann.decide(&run, true).await.status, 403);
    assert_eq!(refunds(&providers), [0; 0]);
    sam.decide(&run, true).await.ok();
    assert_says(&run.complete().await, &["Refunded 79.00 EUR", "5 to 10 working days"]);
    assert_says(&ann.ask(case.then("Refund the order of ticket 1043")).await, &["nothing left to refund"]);
    assert_eq!(refunds(&providers), [7900]);

    let mut noting = ann.start("Add a note to ticket 1043: all sorted, thanks").await;
    noting.until("approval").await;
    ann.decide(&noting, true).await.ok();
    noting.complete().await;
    assert_says(&sam.agent("back-office").ask("Ticket 1043").await, &["Engineering knows", "all sorted, thanks"]);
}

#[tokio::test]
async fn staff_get_the_weekly_review_and_another_tenants_staff_get_nothing() {
    let (_world, _providers, caravan) = desk().await;
    let sam = caravan.member("default", "sam", "staff").await.agent("back-office");
    let review = sam.ask("/mcp__product__weekly_review").await;
    assert_eq!((review.results(), review.shown().matches("| USD |").count()), (vec!["ok"; 2], 2));

    let outsider = caravan.member(&caravan.tenant(None).await, ANN, "staff").await.agent("back-office");
    for question in ["Revenue last week", "Show my orders", "Ticket 1043"] {
        assert_says(&outsider.ask(question).await, &["another tenant's records"]);
    }
}

#[tokio::test]
async fn with_no_stripe_and_no_export_the_documents_still_answer() {
    let world = World::sqlite().await;
    world.play([call("search_docs", json!({"query": "warranty"}))]);
    let run = world.up_with(&APP).await.ask("Is there a warranty?").await;
    assert!(text(&run.of("tool_result")[0]["text"]).contains("2 years"));
    assert_eq!(world.last_request().tool("create_refund"), None);
}

#[tokio::test]
async fn the_demo_passes_the_apps_eval_cases() {
    let world = World::sqlite().await;
    let (status, table, errors) = world.caravan(&["eval", "--demo", "--project", "support", "--runs", "1"]).await;
    assert_eq!(status, 0, "{table}{errors}");
}

/// Stripe has made the refund, and has not said so yet, when the role dies.
async fn a_refund_is_made_once_despite_killing(role: &str) {
    let (mut world, providers) = (World::postgres().await, Demo::start().await.unwrap());
    world.env.extend(providers.env());
    std::fs::remove_dir_all(world.folder().join("project")).unwrap();
    assert_eq!(world.caravan(&["init", "support", "project"]).await.0, 0);
    let mut mesh = world.mesh(1).await;
    let answer = Arc::new(Notify::new());
    providers.stripe().fail([RefundFault::HoldAnswer(answer.clone())]);

    // Only a part of the order, so that Stripe would take a second refund.
    let mut run = mesh.member("default", ANN, "user").await.start("Refund 10 EUR of my teapot").await;
    run.until("approval").await;
    mesh.decide(&run, true).await.ok();
    until("Stripe to refund", async || !refunds(&providers).is_empty()).await;
    mesh.role(role).restart().await;
    answer.notify_one();

    let run = run.complete().await;
    assert_says(&run, &["Refunded 10.00 EUR"]);
    assert_eq!(refunds(&providers), [1000]);
    let call_key = format!("{}:{}", run.run_id(), text(&run.of("approval")[0]["call_id"]));
    assert_eq!(providers.stripe().idempotency_keys(), [call_key]);
}

#[tokio::test]
async fn killing_the_orchestrator_during_a_refund_refunds_once() {
    a_refund_is_made_once_despite_killing("orchestrator").await;
}

#[tokio::test]
async fn killing_the_tools_service_and_its_servers_during_a_refund_refunds_once() {
    a_refund_is_made_once_despite_killing("tools").await;
}
