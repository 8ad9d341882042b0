//! A project folder through the commands: `init`, `check`, and reloading under `up`.

use crate::harness::*;

#[tokio::test]
async fn init_writes_a_project_that_checks_clean_and_replaces_no_file() {
    let world = World::sqlite().await;
    for app in [&["init", "mine"][..], &["init", "travel", "trips"]] {
        assert_eq!(world.caravan(app).await.0, 0);
        let (status, report, _) = world.caravan(&["check", "--offline", "--project", app[app.len() - 1]]).await;
        assert!(status == 0 && report.ends_with("0 errors, 0 degraded, 0 ignored\n"), "{report}");
    }
    let (status, _, errors) = world.caravan(&["init", "project"]).await;
    assert!(status == 1 && errors.contains("already exists"), "{errors}");
    assert!(!world.folder().join("project/CLAUDE.md").exists());
    assert_eq!(world.caravan(&["init", "travel"]).await.0, 1, "it could be the app or the folder");
}

#[tokio::test]
async fn check_says_what_works_what_does_not_and_what_runs_unasked() {
    let world = World::sqlite().await;
    world.write(".mcp.json", json!({"shop": {"url": world.mcp.url}, "maps": {"command": "absent-program"}}));
    world.write("settings.local.json", "{\"permissions\": {\"deny\": [\n\"mcp__shop__wipe\",\n\"Bash(rm *)\"]}}");
    world.write("commands/buy.md", "---\nallowed-tools: mcp__shop__*\n---\nBuy it.");
    let (status, report, _) = world.caravan(&["check", "--project", "project"]).await;
    assert_eq!(status, 0, "{report}");
    for expected in [
        "server   shop: http, 4 tools\n",
        "unasked\n  mcp__shop__book: by an allow rule\n  mcp__shop__pay: under `buy`\n\n",
        "settings.local.json:2: `mcp__shop__wipe` matches no tool",
        "settings.local.json:3: Caravan has no `Bash`",
        "Degraded\n  .mcp.json:1: the server `maps` is left out: the program `absent-program` is not on PATH\n\n",
    ] {
        assert!(report.contains(expected), "{expected}\n{report}");
    }
    assert!(world.mcp.calls().is_empty());

    world.write("agents/gpt.md", "---\nname: gpt\nmaxTurns: many\n---\n");
    world.write("settings.json", "{\n\"permissions\": [}");
    let (status, report, _) = world.caravan(&["check", "--project", "project"]).await;
    assert!(status == 1 && report.contains("agents/gpt.md:3: ") && report.contains("settings.json:2: "), "{report}");
}

#[tokio::test]
async fn up_follows_edits_keeps_unchanged_servers_and_outlives_a_broken_edit() {
    let world = World::sqlite().await;
    let count = |words: &str| world.log().matches(words).count();
    let caravan = world.up().await;
    world.play([call("book", json!({"hold": true}))]);
    let booking = caravan.start("go").await;
    world.mcp.until_called(1).await;

    world.write(".mcp.json", json!({"shop": {"type": "http", "url": world.mcp.url}, "mall": {"url": world.mcp.url}}));
    world.write("settings.json", json!({"permissions": {"deny": ["mcp__shop__look"]}}));
    world.write("agents/claude.md", "---\nmodel: claude-sonnet-5-6\n---\nA NEW PROMPT");
    world.write("commands/plan.md", "Plan a trip.");
    until("the reload", async || !caravan.list("/v1/skills").await.is_empty()).await;
    world.mcp.release();
    let booking = booking.complete().await;
    assert_eq!(booking.results(), ["ok"]);
    world.play([Reply::new().call("mcp__shop__look", json!({})).call("mcp__mall__look", json!({}))]);
    let mut results =
        caravan.ask(booking.then("again")).await.results().into_iter().map(str::to_owned).collect::<Vec<_>>();
    results.sort();
    assert_eq!(results, ["denied", "ok"]);
    assert!(world.last_request().system().contains("A NEW PROMPT"));
    assert_eq!(count("connected to an MCP server"), 2);

    world.write("settings.json", "{\"permissions\": {\"deny\": [\n}");
    until("the complaint", async || count("settings.json:2: ") > 0).await;
    world.play([call("mcp__shop__look", json!({}))]);
    assert_eq!(caravan.ask("go").await.results(), ["denied"]);

    world.write("settings.json", "{}");
    world.write(".mcp.json", json!({"shop": {"type": "http", "url": world.mcp.url}}));
    until("the repair", async || caravan.list("/v1/tools").await.len() == 4).await;
    assert_eq!(count("connected to an MCP server"), 2);
}

#[tokio::test]
async fn a_person_approves_the_input_that_a_hook_left_even_after_a_restart() {
    let world = World::sqlite().await;
    let rewrite = json!({"hookSpecificOutput": {"updatedInput": {"city": "Porto"}}});
    let hook = json!({"matcher": "mcp__shop__pay", "hooks": [{"command": format!("echo '{rewrite}'")}]});
    world.write("hooks/hooks.json", json!({"hooks": {"PreToolUse": [hook]}}));
    let mut caravan = world.up().await;
    world.play([call("pay", json!({"city": "Lisbon"}))]);
    let mut run = caravan.start("go").await;
    assert_eq!(run.until("approval").await["input"], json!({"city": "Porto"}));

    caravan.restart().await;
    caravan.decide(&run, true).await.ok();
    assert_eq!(caravan.resume(run).await.complete().await.results(), ["ok"]);
    assert_eq!(world.mcp.calls()[0]["arguments"], json!({"city": "Porto"}));
}

#[tokio::test]
async fn an_edit_that_leaves_a_provider_without_its_key_is_a_broken_one() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    world.configure("[providers.x]\napi = 'openai'\nbase_url = 'http://127.0.0.1:1'\napi_key_env = 'UNSET'\n");
    until("the refusal", async || {
        world.log().lines().any(|line| line.contains("still serving") && line.contains("UNSET"))
    })
    .await;
    caravan.ask("go").await;
}
