//! A call that needs a person waits for one, runs once as it was shown, and is on record.

use crate::harness::*;
use futures::future::join_all;

async fn waiting(world: &World, caravan: &Client, turn: Reply) -> Stream {
    world.play([turn]);
    let mut run = caravan.start("go").await;
    run.until("approval").await;
    run
}

/// A user and a member of staff of one new tenant.
async fn ann_and_sam(caravan: &Client) -> (Client, Client) {
    let tenant = caravan.tenant(None).await;
    (caravan.member(&tenant, "ann", "user").await, caravan.member(&tenant, "sam", "staff").await)
}

#[tokio::test]
async fn an_approval_outlives_a_crash_and_sends_exactly_what_was_shown() {
    let world = World::sqlite().await;
    let mut caravan = world.up().await;
    let (ann, sam) = ann_and_sam(&caravan).await;
    // Readers of JSON disagree about a repeated key, so only one reading may be shown and sent.
    let turn = call("look", json!({})).raw_call("pay", r#"{"city": "Paris", "sum": 12.5, "city": "Lisbon"}"#);
    let run = waiting(&world, &ann, turn).await;
    let shown = run.of("approval")[0].clone();
    assert_eq!(shown["input"], json!({"city": "Lisbon", "sum": 12.5}));
    assert!(text(&shown["expires_at"]).parse::<jiff::Timestamp>().unwrap() > jiff::Timestamp::now());

    caravan.restart().await;
    let stored = ann.get_run(&run.run_id()).await;
    assert_eq!((text(&stored["status"]), &stored["pending_approvals"][0]["input"]), ("waiting", &shown["input"]));
    assert_eq!((ann.balanced_ledger().await.len(), world.mcp.count()), (1, 1));
    let edited = json!({"approve": true, "input": {"sum": 1}});
    assert_eq!(ann.post(&run.approval_path(), edited).await.problem(), (400, "invalid_argument"));

    ann.decide(&run, true).await.ok();
    assert_eq!(ann.resume(run).await.complete().await.results(), ["ok", "ok"]);
    assert_eq!(world.mcp.calls()[1]["arguments"], shown["input"]);
    let [audited] = &sam.list("/v1/calls").await[..] else { panic!("only the payment is audited") };
    let fields = ["tool", "user", "decision", "decider", "status"].map(|field| text(&audited[field]));
    assert_eq!((fields, &audited["input"]), (["mcp__shop__pay", "ann", "approved", "ann", "ok"], &shown["input"]));
    assert_eq!(ann.get("/v1/calls").await.problem(), (403, "forbidden"));
}

#[tokio::test]
async fn each_call_of_a_turn_is_decided_apart_and_a_refusal_tells_its_reason() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let turn = call("pay", json!({"city": "Oslo"})).call("pay", json!({"city": "Riga"}));
    let mut run = waiting(&world, &caravan, turn).await;
    caravan.post(&run.approval_path(), json!({"approve": false, "reason": "too dear"})).await.ok();
    run.until("approval").await;
    run.until("tool_result").await;
    caravan.decide(&run, true).await.ok();

    assert_eq!(run.complete().await.results(), ["denied", "ok"]);
    let refused = world.last_request().results().remove(0);
    assert!(refused.is_error && refused.text.contains("too dear"));
    assert_eq!(column(world.mcp.calls().iter().map(|call| &call["arguments"]), "city"), ["Riga"]);
    assert_eq!(column(&caravan.list("/v1/calls?status=denied").await, "decision"), ["refused"]);
}

#[tokio::test]
async fn of_racing_decisions_one_wins_and_the_tool_runs_at_most_once() {
    let world = World::postgres().await;
    let replicas = join_all([world.up(), world.up()]).await;
    for votes in [[true; 6], [true, false, false, true, true, false], [false, true, true, false, false, true]] {
        let (run, sent) = (waiting(&world, &replicas[0], call("pay", json!({}))).await, world.mcp.count());
        let answers = join_all((0..6).map(|voter| replicas[voter % 2].decide(&run, votes[voter]))).await;
        let is_approved = run.complete().await.results() == ["ok"];
        for (vote, answer) in votes.into_iter().zip(answers) {
            match vote == is_approved {
                true => drop(answer.ok()),
                false => assert_eq!(answer.problem(), (409, "already_decided")),
            }
        }
        assert_eq!(world.mcp.count() - sent, usize::from(is_approved));
    }
}

#[tokio::test]
async fn a_reserved_tool_waits_for_staff_of_its_own_tenant() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let ((ann, sam), (_, stranger)) = (ann_and_sam(&caravan).await, ann_and_sam(&caravan).await);
    let run = waiting(&world, &ann, call("refund", json!({}))).await;
    assert_eq!(run.of("approval")[0]["approver"], "staff");
    assert_eq!(ann.decide(&run, true).await.problem(), (403, "forbidden"));
    assert_eq!(stranger.decide(&run, true).await.problem(), (404, "not_found"));
    assert_eq!(column(&sam.list("/v1/runs?status=waiting").await, "id"), [run.run_id()]);
    assert_eq!(world.mcp.count(), 0);

    sam.decide(&run, true).await.ok();
    assert_eq!(run.complete().await.results(), ["ok"]);
    assert_eq!(column(&sam.list("/v1/calls?user=ann").await, "decider"), ["sam"]);
    assert!(stranger.list("/v1/calls").await.is_empty());
}

#[tokio::test]
async fn an_approval_expires_and_its_wait_is_not_counted_as_work() {
    let world = World::sqlite().await;
    world.configure("[limits]\napproval_seconds = 4\nmax_seconds = 4");
    let caravan = world.up().await;
    let run = waiting(&world, &caravan, call("pay", json!({}))).await.complete().await;
    assert_eq!(run.results(), ["denied"]);
    assert_eq!(caravan.decide(&run, true).await.problem(), (404, "not_found"));
    assert_eq!((column(&caravan.list("/v1/calls").await, "decision"), world.mcp.count()), (vec!["closed"], 0));
}

#[tokio::test]
async fn a_rule_added_while_a_call_waited_still_denies_it() {
    let world = World::sqlite().await;
    let mut caravan = world.up().await;
    let run = waiting(&world, &caravan, call("pay", json!({}))).await;
    world.write("settings.json", json!({"permissions": {"deny": ["mcp__shop__pay"]}}));
    caravan.restart().await;
    caravan.decide(&run, true).await.ok();
    assert_eq!((caravan.resume(run).await.complete().await.results(), world.mcp.count()), (vec!["denied"], 0));
}

#[tokio::test]
async fn after_an_unknown_result_the_tool_asks_and_staff_record_what_happened() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let (ann, sam) = ann_and_sam(&caravan).await;
    world.play([call("book", json!({"crash": true})), call("book", json!({}))]);
    let mut run = ann.start("go").await;
    run.until("approval").await;
    assert_eq!((run.results(), world.mcp.count()), (vec!["unknown"], 1));

    let unknown = sam.list("/v1/calls?status=unknown").await.remove(0);
    let path = format!("/v1/runs/{}/calls/{}/resolve", run.run_id(), text(&unknown["call_id"]));
    let finding = json!({"status": "ok", "note": "the airline has it"});
    assert_eq!(ann.post(&path, finding.clone()).await.problem(), (403, "forbidden"));
    sam.post(&path, finding).await.ok();
    assert_eq!(sam.post(&path, json!({"status": "error"})).await.problem(), (409, "call_not_unknown"));
    let resolved = sam.list("/v1/calls").await.remove(0);
    assert_eq!(["status", "resolved_by", "note"].map(|field| &resolved[field]), ["ok", "sam", "the airline has it"]);
    assert!(sam.list("/v1/calls?status=unknown").await.is_empty());
}
