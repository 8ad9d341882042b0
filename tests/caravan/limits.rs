//! Each stated limit lets its full size through and refuses what is past it. Overload sheds only new work.

use crate::harness::*;
use futures::future::join_all;
use reqwest::Method;

const MIB: usize = 1 << 20;

#[tokio::test]
async fn a_request_may_fill_each_limit_but_not_pass_it() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let raw = async |body: String| caravan.send(caravan.request(Method::POST, "/v1/runs").body(body)).await;
    let padded = |size: usize| format!(r#"{{"input":"go"}}{}"#, " ".repeat(size - 14));
    let metadata = |keys: usize, bytes: usize| json!({"input": "go", "metadata": Value::from_iter((0..keys).map(|key| (key.to_string(), "v".repeat(bytes))))});

    raw(padded(4 * MIB)).await.ok();
    caravan.ask(metadata(50, 1024)).await;
    caravan.submit("a".repeat(2 * MIB)).await.ok();

    assert_eq!(raw(padded(4 * MIB + 1)).await.problem(), (413, "too_large"));
    assert_eq!(caravan.submit("a".repeat(2 * MIB + 1)).await.problem(), (413, "input_too_long"));
    assert_eq!(raw("{\"input\":".to_owned()).await.problem(), (400, "invalid_json"));
    let deep = format!(r#"{{"input":"go","metadata":{{"a":{}{}}}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    assert_eq!(raw(deep).await.problem(), (400, "invalid_argument"));
    let wrong = [
        (metadata(51, 1), "metadata"),
        (metadata(1, 1025), "metadata"),
        (json!({"input": "go", "limits": {"max_turns": -1}}), "max_turns"),
        (json!({"input": "go", "limits": {"max_cost_usd": "-1"}}), "max_cost_usd"),
        (json!({"input": "go", "time_zone": "Mars/Olympus"}), "time_zone"),
        (json!({"input": "go", "agent": "nobody"}), "agent"),
    ];
    for (body, field) in wrong {
        let answer = caravan.submit(body).await;
        assert!(answer.problem() == (400, "invalid_argument") && text(&answer.body["detail"]).contains(field));
    }
    assert_eq!(caravan.list("/v1/runs").await.len(), 3);
}

#[tokio::test]
async fn a_conversation_takes_a_hundred_unfinished_runs() {
    let world = World::postgres().await;
    let caravan = world.up().await;
    world.play([endless("Busy")]);
    let mut active = caravan.start("go").await;
    active.until("text").await;
    for _ in 1..100 {
        caravan.submit(active.then("more")).await.ok();
    }
    assert_eq!(caravan.submit(active.then("more")).await.problem(), (429, "queue_full"));
    caravan.ask(json!({"conversation_id": active.conversation_id(), "input": "stop", "on_busy": "interrupt"})).await;
    assert_eq!(caravan.list("/v1/runs?status=cancelled").await.len(), 100);
}

#[tokio::test]
async fn a_stream_past_the_limit_starts_no_run_and_a_closed_one_frees_its_place() {
    let world = World::sqlite().await;
    world.configure("[limits]\nmax_open_streams = 2");
    let caravan = world.up().await;
    world.play([endless("Busy")]);
    let run = caravan.start("go").await;
    let second = caravan.watch(&run.run_id()).await;
    let refused = Stream::try_open(caravan.run_request("more")).await.unwrap().err().unwrap();
    assert_eq!((refused.problem(), caravan.list("/v1/runs").await.len()), ((429, "too_many_streams"), 1));
    drop(second);
    until("a free place", async || Stream::try_open(caravan.watch_request(&run.run_id(), "")).await.unwrap().is_ok())
        .await;
}

#[tokio::test]
async fn overload_sheds_new_runs_and_finishes_the_accepted_ones() {
    let world = World::sqlite().await;
    world.configure("[limits]\nmax_runs_in_flight = 5");
    let caravan = world.up().await;
    world.model.set_script(|request| match request.said().as_str() {
        "pay" => call("pay", json!({})),
        "look" => call("look", json!({"hold": true})),
        _ => Reply::say("Fine."),
    });
    // A run that waits for a person takes no place.
    let mut waiting = caravan.start("pay").await;
    waiting.until("approval").await;
    let answers = join_all((0..40).map(|_| caravan.submit("look"))).await;
    let (mut accepted, shed): (Vec<_>, Vec<_>) = answers.into_iter().partition(|answer| answer.status == 202);
    assert!(shed.iter().all(|answer| answer.problem() == (503, "overloaded")));
    // Its driver may have been a moment late in leaving.
    accepted.extend(Some(caravan.submit("look").await).filter(|answer| answer.status == 202));
    assert_eq!(accepted.len(), 5);

    caravan.decide(&waiting, true).await.ok();
    (0..5).for_each(|_| world.mcp.release());
    for answer in accepted {
        caravan.until_status(text(&answer.body["id"]), "completed").await;
    }
    waiting.complete().await;
    caravan.ask("hi").await;
    assert_eq!(caravan.list("/v1/runs").await.len(), 7);
}
