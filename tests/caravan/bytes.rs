//! Odd bytes and large results pass through the whole mesh unharmed.

use crate::harness::*;

async fn nul_survives_everywhere(world: World) {
    let mut caravan = world.up().await;
    for agent in AGENTS {
        let turn = Reply::new().thinking("th\0ought").text("te\0xt").call("book", json!({"say": "res\0ult"}));
        world.play([turn, Reply::say("ans\0wer")]);
        let run = caravan.agent(agent).ask(json!({"input": "in\0put", "metadata": {"note": "a\0b"}})).await;
        assert_eq!(run.shown(), "te\0xtans\0wer");

        caravan.restart().await;
        assert_eq!(column(&caravan.messages(&run).await, "text"), ["in\0put", "te\0xt", "res\0ult", "ans\0wer"]);
        assert_eq!(caravan.list("/v1/runs").await[0]["output"], "ans\0wer");
        assert_eq!(caravan.list("/v1/conversations").await[0]["title"], "in put");
        assert_eq!(caravan.list("/v1/calls").await[0]["input"], json!({"say": "res\0ult"}));
        // The model checks the thought's signature against all that came before it.
        caravan.ask(run.then("again")).await;
        assert_eq!(world.last_request().user_texts(), ["in\0put", "again"]);
    }
}

#[tokio::test]
async fn nul_survives_everywhere_on_sqlite() {
    nul_survives_everywhere(World::sqlite().await).await;
}

#[tokio::test]
async fn nul_survives_everywhere_on_postgres() {
    nul_survives_everywhere(World::postgres().await).await;
}

#[tokio::test]
async fn characters_split_across_chunks_arrive_whole() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        let turn = Reply::new().thinking("думаю").deltas(["Привет", " 🐪\n\n", "data: x\r\n"]);
        world.play([turn.call("look", json!({"city": "東京"})).bytewise()]);
        let run = caravan.agent(agent).ask("go").await;
        assert_eq!(run.shown(), "Привет 🐪\n\ndata: x\r\nFine.");
        assert_eq!(shown(&run.events, "thinking"), "думаю");
        assert_eq!(world.mcp.calls().pop().unwrap()["arguments"], json!({"city": "東京"}));
    }
}

#[tokio::test]
async fn a_huge_result_is_cut_for_the_model_and_kept_whole_for_its_user() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    for agent in AGENTS {
        world.play([call("look", json!({"say": "я", "times": 1_000_000}))]);
        let run = caravan.agent(agent).ask("go").await;
        let seen = world.last_request().results().remove(0).text;
        assert!((50_000..=75_000).contains(&seen.len()) && seen.contains("cut"), "{} bytes", seen.len());

        let path = format!("/v1/runs/{}/calls/{}/result", run.run_id(), text(&run.of("tool_call")[0]["call_id"]));
        let mut page = caravan.get(&path).await.ok();
        let mut whole = text(&page["text"]).to_owned();
        while let Some(token) = page["next_page_token"].as_str().filter(|token| !token.is_empty()) {
            page = caravan.get(&format!("{path}?page_token={token}")).await.ok();
            whole += text(&page["text"]);
        }
        assert!(whole == "я".repeat(1_000_000), "{} bytes were kept", whole.len());
        caravan.ask(run.then("thanks")).await;
    }
}

#[tokio::test]
async fn the_results_of_one_turn_share_a_cap() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([(0..10).fold(Reply::new(), |turn, _| turn.call("look", json!({"say": "x", "times": 74_000})))]);
    assert_eq!(caravan.ask("go").await.results(), ["ok"; 10]);
    let results = world.last_request().results();
    assert!(results.iter().all(|result| result.text.contains("cut")));
    assert!(results.iter().map(|result| result.text.len()).sum::<usize>() <= 200_000);
}
