//! A run that starts with a history of its client's.

use super::PNG;
use crate::harness::*;
use caravan_proto::orchestrator::run_service_client::RunServiceClient;
use caravan_proto::orchestrator::{CreateRunRequest, FileInput, MessageInput, Speaker};
use reqwest::Method;

fn exchanges(count: usize, words: usize) -> Vec<Value> {
    let (roles, words) = (["user", "assistant"], " word".repeat(words));
    let said = |index: usize| json!({"role": roles[index % 2], "text": format!("{index}{words}")});
    (0..count * 2).map(said).collect()
}

#[tokio::test]
async fn a_repeated_prefix_is_read_from_the_prompt_cache() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let instructions = json!({"role": "system", "text": "Be brief. ".repeat(1000)});
    for agent in AGENTS {
        let bill = async |history: &[Value], input: &Value| {
            let history = [std::slice::from_ref(&instructions), history].concat();
            caravan.agent(agent).ask(json!({"history": history, "input": input})).await;
            world.model.bills().pop().unwrap()
        };
        let chat = exchanges(30, 100);
        let first = bill(&chat[..56], &chat[56]["text"]).await;
        assert_eq!(first.cache_read, 0);
        // The earlier input is history now, and must still have its date note beside it.
        assert_eq!(bill(&chat[..58], &chat[58]["text"]).await.cache_read, first.prompt(), "{agent}");
        let other_question = bill(&chat[..58], &json!("And this?")).await;
        assert!(other_question.cache_read > first.prompt(), "{agent}: {other_question:?}");
    }
    // Chat Completions gets these two as one text, and the simulator finds no prefix inside a text.
    caravan.ask(json!({"history": [instructions], "input": "Another chat"})).await;
    assert!(world.model.bills().pop().unwrap().cache_read >= 2500);
}

#[tokio::test]
async fn a_history_outlives_its_process_and_is_exported_and_erased_though_unlisted() {
    for is_postgres in [false, true] {
        let world = if is_postgres { World::postgres().await } else { World::sqlite().await };
        let mut caravan = world.up().await;
        let files = json!([{"name": "map.png", "data": PNG}, {"name": "junk.bin", "data": "/w=="}]);
        let history =
            json!([{"role": "assistant", "text": "Welcome"}, {"role": "user", "text": "Zanzibar", "files": files}]);
        let run = caravan.ask(json!({"history": history, "input": "Pemba", "unlisted": true})).await;
        caravan.restart().await;
        let mut next = run.then("More");
        (next["unlisted"], next["history"]) = (json!(true), json!([{"role": "system", "text": "In verse"}]));
        caravan.ask(next).await;
        let sent = world.last_request().body["messages"].to_string();
        for part in ["Welcome", "Zanzibar", PNG, "junk.bin", "Pemba", "In verse"] {
            assert!(sent.contains(part), "{part} is not in {sent}");
        }

        assert!(caravan.list("/v1/conversations").await.is_empty());
        assert!(caravan.list("/v1/conversations?q=Pemba").await.is_empty());
        let export = caravan.request(Method::GET, "/v1/users/admin/data").send().await.unwrap().text().await.unwrap();
        assert!(export.contains("Zanzibar") && export.contains(PNG), "{export}");
        caravan.send(caravan.request(Method::DELETE, "/v1/users/admin/data")).await.ok();
        assert_eq!(caravan.get(&format!("/v1/conversations/{}", run.conversation_id())).await.status, 404);

        let run = caravan.ask(json!({"input": "Mafia", "unlisted": true})).await;
        caravan.ask(run.then("Listed now")).await;
        assert_eq!(caravan.list("/v1/conversations?q=Mafia").await.len(), 1);
    }
}

#[tokio::test]
async fn a_history_past_the_window_is_summarized() {
    let world = World::sqlite().await;
    world.configure("[models.sonnet]\ncontext_tokens = 20000\n");
    let caravan = world.up().await;
    let run = caravan.ask(json!({"history": exchanges(100, 150), "input": "Last"})).await;
    assert!((1..=5).contains(&run.of("summary").len()));
    assert!(world.model.bills().iter().all(|bill| bill.prompt() < 20_000));
    assert_eq!(world.last_request().said(), "Last");
}

#[tokio::test]
async fn hooks_see_the_history_and_its_limits_hold_over_grpc() {
    let world = World::sqlite().await;
    let hook = json!({"type": "command", "command": "grep -q 4242 && { echo no cards >&2; exit 2; }; true"});
    world.write("settings.json", json!({"hooks": {"UserPromptSubmit": [{"hooks": [hook]}]}}));
    let caravan = world.up().await;
    let create = async |history: Vec<MessageInput>, conversation_id: Option<String>| {
        let request = CreateRunRequest { input: Some("Hi".into()), history, conversation_id, ..Default::default() };
        let answer = RunServiceClient::new(caravan.channel().await).create_run(caravan.signed(request)).await;
        answer.map(|made| made.into_inner().run.unwrap()).map_err(|status| status.message().to_owned())
    };
    let said = |text: &str| MessageInput { role: Speaker::User.into(), text: text.into(), files: Vec::new() };

    assert_eq!(create(vec![said("My card is 4242")], None).await.unwrap_err(), "no cards");
    assert!(create(vec![said("a"); 5001], None).await.unwrap_err().contains("at most 5000 messages"));
    assert!(create(vec![MessageInput::default()], None).await.unwrap_err().contains("needs a `role`"));
    assert!(caravan.list("/v1/runs").await.is_empty());

    let photo = FileInput { name: "photo.png".into(), data: [b"\x89PNG".as_slice(), &vec![0; 4_500_000]].concat() };
    let run = create(vec![MessageInput { files: vec![photo], ..said("Earlier") }], None).await.unwrap();
    caravan.until_status(&run.id, "completed").await;
    assert_eq!(world.last_request().user_texts(), ["Earlier", "Hi"]);
    assert!(create(vec![said("a")], Some(run.conversation_id)).await.unwrap_err().contains("has its own"));
}
