//! `caravan run`, `chat` and a first `up`, as a person or a script starts them.

use crate::harness::*;

const TRIP: &str = "Lisbon from London, 10-14 May, two adults";

#[tokio::test]
async fn a_first_run_hosts_the_demo_itself_and_reaches_no_real_provider() {
    let world = World::sqlite().await;
    let (status, answer, notes) = world.caravan(&["run", "--demo", TRIP]).await;
    assert_eq!(status, 0, "{notes}");
    assert!(answer.contains("Lisbon"), "{answer}");
    for note in ["✓ mcp__flights__search_flights", "✓ mcp__weather__get_weather", "cost $", "(simulated)"] {
        assert!(notes.contains(note), "{notes}");
    }
    assert!(world.model.requests().is_empty());
    assert!(world.up().await.list("/v1/runs").await.is_empty(), "the demo's data is not apart");
}

#[tokio::test]
async fn run_finds_a_local_up_and_writes_its_events_as_json() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([call("look", json!({}))]);
    let (status, lines, notes) = world.caravan(&["run", "--json", "go"]).await;
    assert_eq!((status, notes.as_str()), (0, ""));
    let events = Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert_eq!(column(&events, "type"), ["run", "turn", "tool_call", "tool_result", "turn", "text", "done"]);
    assert_eq!(caravan.get_run(text(&events[0]["run_id"])).await["status"], "completed");
    assert!(caravan.metrics().await.contains(r#"status="completed"} 1"#));

    world.play([Reply::say("Cut").stop("max_tokens")]);
    let (status, answer, notes) = world.caravan(&["run", "go"]).await;
    assert!((status, answer.as_str()) == (1, "Cut\n") && notes.contains("To continue: caravan run"), "{notes}");
}

#[tokio::test]
async fn ctrl_c_cancels_the_run() {
    let world = World::sqlite().await;
    world.play([endless("So far")]);
    let mut hosted = Process::spawn(&mut world.command(&["run", "--json", "--project", "project", "go"]));
    until("the first words", async || world.log().contains("So far")).await;
    hosted.signal(Signal::INT);
    assert_eq!(hosted.exit().await.code(), Some(130));

    let stored = world.up().await.list("/v1/runs").await.remove(0);
    assert_eq!([&stored["status"], &stored["output"]], ["cancelled", "So far"]);
}

#[tokio::test]
async fn an_approval_that_run_cannot_ask_for_is_given_in_chat() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.play([call("pay", json!({"city": "Lisbon"})), Reply::say("Paid."), call("pay", json!({}))]);
    let (status, _, notes) = world.caravan(&["run", "go"]).await;
    assert!(status == 3 && notes.contains(r#""city": "Lisbon""#) && notes.contains("caravan chat"), "{notes}");

    let conversation = caravan.list("/v1/conversations").await.remove(0);
    let typed = world.folder().join("typed");
    std::fs::write(&typed, "y\nonce more\nn too dear\n").unwrap();
    let mut chat = world.command(&["chat", "--conversation", text(&conversation["id"])]);
    chat.stdin(std::fs::File::open(typed).unwrap());
    assert_eq!(Process::spawn(&mut chat).exit().await.code(), Some(0));
    assert!(world.log().contains("Paid.") && world.last_request().results()[0].text.contains("too dear"));
    assert_eq!(world.mcp.count(), 1);
}

#[tokio::test]
async fn with_no_model_key_it_says_what_to_set() {
    let mut world = World::sqlite().await;
    world.env.retain(|name, _| name == "HOME");
    for command in [&["up", "--listen", "127.0.0.1:0"][..], &["run", TRIP]] {
        let (status, _, errors) = world.caravan(command).await;
        assert_eq!(status, 1);
        assert!(
            ["ANTHROPIC_API_KEY", "OPENAI_BASE_URL", "--demo"].iter().all(|hint| errors.contains(hint)),
            "{errors}"
        );
    }
}
