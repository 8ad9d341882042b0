//! Skills, commands and the hooks around a run, as a model and a client meet them.

use crate::harness::*;

fn hook(script: &str) -> Value {
    json!([{"hooks": [{"type": "command", "command": script}]}])
}

#[tokio::test]
async fn a_skill_is_listed_then_loaded_and_lets_its_tools_run_for_that_run_only() {
    let world = World::sqlite().await;
    let skill = "---\ndescription: Settles a bill.\nallowed-tools: mcp__shop__pay\n---\nPAY-$ARGUMENTS\n";
    world.write("skills/paying/SKILL.md", skill);
    world.write("skills/paying/references/rates.md", format!("{}THE END", "é".repeat(40_000)));
    world.write("skills/manual/SKILL.md", "---\ndescription: HIDDEN\ndisable-model-invocation: true\n---\nSECRET\n");
    world.write("CLAUDE.md", "HOUSE RULES");
    let caravan = world.up().await;
    let read = |input: Value| call("Skill", input);
    world.play([
        read(json!({"skill": "paying", "args": "NOW"})).call("Skill", json!({"skill": "manual"})),
        read(json!({"skill": "paying", "file": "references/rates.md"})).call("pay", json!({})),
        read(json!({"skill": "paying", "file": "references/rates.md", "offset": 74_900})),
        read(json!({"skill": "paying", "file": "../manual/SKILL.md"})),
    ]);
    let run = caravan.ask("go").await;
    let requests = world.model.requests();
    let first = requests[0].body.to_string();
    assert!(first.contains("Settles a bill.") && requests[0].system().contains("HOUSE RULES"));
    assert!(!first.contains("PAY-") && !first.contains("HIDDEN"));
    let result = |turn: usize| requests[turn].results().remove(0).text;
    assert!(result(1).starts_with("PAY-NOW") && result(1).contains("references/rates.md"));
    assert!(result(2).ends_with("`offset`: 74900.]") && result(3).ends_with("THE END"));
    assert!(!world.last_request().body.to_string().contains("SECRET") && world.mcp.count() == 1);

    world.play([call("pay", json!({}))]);
    caravan.start(run.then("again")).await.until("approval").await;
}

#[tokio::test]
async fn a_command_is_expanded_for_the_model_and_kept_as_typed() {
    let world = World::sqlite().await;
    world.write("commands/status.md", "Report on $ARGUMENTS.");
    let caravan = world.up().await;
    let run = caravan.ask("/status Lisbon").await;
    assert_eq!(world.last_request().said(), "Report on Lisbon.");
    assert_eq!(caravan.messages(&run).await[0]["text"], "/status Lisbon");
    caravan.ask("/etc/hosts is a file").await;
    assert_eq!(world.last_request().said(), "/etc/hosts is a file");
}

#[tokio::test]
async fn prompt_hooks_add_context_or_keep_a_message_out_altogether() {
    let world = World::sqlite().await;
    let vet = "grep -q 4242 && { echo no cards >&2; exit 2; }; echo EACH";
    world.write("settings.json", json!({"hooks": {"SessionStart": hook("echo ONCE"), "UserPromptSubmit": hook(vet)}}));
    let caravan = world.up().await;
    let run = caravan.ask("one").await;
    let refused = caravan.submit(run.then("my card is 4242")).await;
    assert_eq!((refused.problem(), text(&refused.body["detail"])), ((400, "blocked_by_hook"), "no cards"));
    caravan.ask(run.then("two")).await;
    assert_eq!(world.last_request().user_texts(), ["ONCE", "EACH", "one", "EACH", "two"]);
    assert_eq!(column(&caravan.messages(&run).await, "text"), ["one", "Fine.", "two", "Fine."]);
}

#[tokio::test]
async fn a_stop_hook_sends_the_model_back_at_most_eight_times() {
    let world = World::sqlite().await;
    let insist = "grep -q POLITE && exit 0; echo be polite >&2; exit 2";
    world.write("settings.json", json!({"hooks": {"Stop": hook(insist)}}));
    let caravan = world.up().await;
    world.play([Reply::say("No."), Reply::say("POLITE no.")]);
    assert_eq!(caravan.ask("go").await.of("feedback").len(), 1);
    assert!(world.last_request().said().contains("be polite"));
    assert_eq!(caravan.ask("go").await.of("turn").len(), 9);
}

#[tokio::test]
async fn a_rule_can_make_a_sub_agent_wait_for_approval() {
    let world = World::sqlite().await;
    world.write("settings.json", json!({"permissions": {"ask": ["Agent(gpt)"]}}));
    let caravan = world.up().await;
    for (approve, asked, result) in [(false, 2, "denied"), (true, 5, "ok")] {
        world.play([call("Agent", json!({"subagent_type": "gpt", "prompt": "Go."}))]);
        let mut run = caravan.start("go").await;
        assert_eq!(run.until("approval").await["tool"], "Agent");
        caravan.decide(&run, approve).await.ok();
        assert_eq!((run.complete().await.results(), world.model.requests().len()), (vec![result], asked));
    }
}
