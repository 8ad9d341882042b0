//! A run stops at its caps on turns, time and cost, and can then be continued.

use crate::harness::*;

async fn carry_on(caravan: &Client, run: &Stream) -> Answer {
    caravan.submit(json!({"conversation_id": run.conversation_id()})).await
}

#[tokio::test]
async fn the_turn_cap_can_only_be_lowered_and_leaves_every_call_answered() {
    let world = World::sqlite().await;
    world.configure("[limits]\nmax_turns = 3");
    let caravan = world.up().await;
    for agent in AGENTS {
        for (asked, turns) in [(2, 2), (50, 3)] {
            world.model.set_script(|_| call("look", json!({})));
            let run = caravan.agent(agent).run(json!({"input": "go", "limits": {"max_turns": asked}})).await;
            assert_eq!((run.ending().as_str(), run.results()), ("stopped: max_turns", vec!["ok"; turns]));

            world.play([]);
            caravan.until_status(text(&carry_on(&caravan, &run).await.ok()["id"]), "completed").await;
            assert_eq!(world.last_request().user_texts(), ["go"]);
            assert_eq!(carry_on(&caravan, &run).await.problem(), (400, "nothing_to_continue"));
        }
    }
}

#[tokio::test]
async fn the_time_cap_stops_a_model_or_a_tool_and_keeps_what_was_said() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let hurried = json!({"input": "go", "limits": {"max_seconds": 3}});
    world.play([endless("So far"), call("look", json!({"hold": true}))]);
    let mut talking = caravan.start(hurried.clone()).await;
    talking.until("text").await;
    let looking = caravan.run(hurried).await;
    let talking = talking.finish().await;

    assert_eq!([talking.ending(), looking.ending()], ["stopped: max_seconds"; 2]);
    assert_eq!(looking.results(), ["cancelled"]);
    let said = caravan.messages(&talking).await.remove(1);
    assert_eq!((text(&said["text"]), &said["interrupted"]), ("So far", &json!(true)));
    for run in [talking, looking] {
        caravan.until_status(text(&carry_on(&caravan, &run).await.ok()["id"]), "completed").await;
    }
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn the_cost_cap_is_never_passed() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let cap = json!("0.03");
    // One long answer, and a loop of short ones.
    let scripts = [Reply::say("word ".repeat(20_000)), call("look", json!({})).output_tokens(900)];
    for agent in AGENTS {
        for reply in scripts.clone() {
            world.model.set_script(move |_| reply.clone());
            let run = caravan.agent(agent).run(json!({"input": "go", "limits": {"max_cost_usd": cap}})).await;
            assert_eq!(run.ending(), "stopped: max_cost");
            assert!((nanos(&cap) / 2..=nanos(&cap)).contains(&nanos(&run.done()["cost_usd"])), "{}", run.done());
            world.play([]);
            caravan.until_status(text(&carry_on(&caravan, &run).await.ok()["id"]), "completed").await;
        }
    }
    caravan.balanced_ledger().await;
}

#[tokio::test]
async fn an_empty_budget_stops_the_run_before_the_model_is_asked() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let ann = caravan.member(&caravan.tenant(Some("0")).await, "ann", "user").await;
    assert_eq!(ann.run("go").await.ending(), "stopped: budget_exhausted");
    assert!(world.model.requests().is_empty());
}
