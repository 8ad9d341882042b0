use super::*;
use axum::routing::post;
use axum::{Json, Router};

fn command(line: &str) -> Value {
    json!({"type": "command", "command": line})
}

/// A hook that prints this JSON.
pub(super) fn printing(output: Value) -> Value {
    command(&format!("echo '{output}'"))
}

pub(super) fn specific(output: Value) -> Value {
    printing(json!({ "hookSpecificOutput": output }))
}

impl Setup {
    /// Each is an event, a matcher and a hook.
    pub(super) fn hooks(self, hooks: &[(&str, &str, Value)]) -> Self {
        let mut events = serde_json::Map::new();
        for (event, matcher, hook) in hooks {
            let groups = events.entry(*event).or_insert(json!([])).as_array_mut().unwrap();
            groups.push(json!({"matcher": matcher, "hooks": [hook]}));
        }
        self.file("hooks/hooks.json", json!({ "hooks": events }))
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join(name)).unwrap_or_default()
    }
}

impl Client {
    async fn run_hooks(&self, event: HookEvent, text: &str) -> (Option<String>, String) {
        let (caller, agent, text) = (Some(person("ann")), "main".into(), text.into());
        let request = RunHooksRequest { caller, agent, event: event.into(), text, ..Default::default() };
        let answer = self.0.bridge().run_hooks(request).await.unwrap().into_inner();
        (answer.block, answer.context)
    }
}

fn read_only(names: &[&str]) -> LegacyServer {
    LegacyServer::start(Vec::from_iter(names.iter().map(|name| tool(name, &["readOnly"]))))
}

#[tokio::test]
async fn a_guard_that_refuses_fails_or_talks_nonsense_blocks_the_call() {
    let guards = [
        ("refuses", command("echo '{\"decision\": \"approve\"}'; echo no passports >&2; exit 2"), "no passports"),
        ("denies", specific(json!({"permissionDecision": "deny", "permissionDecisionReason": "late"})), "late"),
        ("unwrapped", printing(json!({"permissionDecision": "deny"})), "blocked"),
        ("old", printing(json!({"decision": "block", "reason": "too dear"})), "too dear"),
        ("halts", printing(json!({"continue": false, "stopReason": "closed"})), "closed"),
        ("crashes", command("echo '{\"decision\": \"approve\"}'; exit 1"), "failed"),
        ("missing", json!({"command": "./absent", "args": []}), "failed"),
        ("unset", json!({"command": "true", "env": {"K": "${CARAVAN_MESH_KEY}"}}), "failed"),
        ("garbles", command("echo '{\"hookSpecificOutput\":'"), "failed"),
        ("misspells", specific(json!({"permissionDecision": "reject"})), "failed"),
        ("floods", command("yes"), "failed"),
    ];
    let server = read_only(&Vec::from_iter(guards.iter().map(|guard| guard.0).chain(["free"])));
    let matchers = guards.each_ref().map(|guard| format!("mcp__t__{}", guard.0));
    let hooks = Vec::from_iter(guards.iter().zip(&matchers).map(|(guard, it)| ("PreToolUse", &**it, guard.1.clone())));
    let setup = Setup::allowing(&server).hooks(&hooks);
    let (client, _tools) = setup.start(&unusable_database(&setup));

    for (name, _, words) in guards {
        let text = client.expect(CallStatus::Denied, &call(name, json!({}))).await.text;
        assert!(text.contains(words), "{name}: {text}");
    }
    assert!(server.calls().is_empty());
    client.ok(&call("free", json!({}))).await;
}

#[tokio::test]
async fn a_hook_is_told_the_call_and_only_the_variables_that_it_names() {
    let server = read_only(&["look"]);
    let hook = json!({"command": "cat > told; env > seen", "env": {"A": "${FOR_A}"}, "allowedEnvVars": ["B"]});
    let setup = Setup::allowing(&server).hooks(&[("PreToolUse", "^mcp__(?!other)", hook)]);
    let setup = setup.variable("FOR_A", "a").variable("B", "b").variable("ANTHROPIC_API_KEY", "secret");
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let look = call("look", json!({"q": "$(touch made) '\"".repeat(20_000)}));
    client.ok(&look).await;

    let told: Value = serde_json::from_str(&setup.read("told")).unwrap();
    assert_eq!(told["tool_input"].to_string(), look.input);
    assert_eq!(
        [&told["tool_name"], &told["session_id"], &told["caravan"]["user"]],
        [&look.tool, &look.conversation_id, "ann"]
    );
    let seen = format!("\n{}", setup.read("seen"));
    assert!(seen.contains("\nA=a\n") && seen.contains("\nB=b\n") && seen.contains("\nCLAUDE_PROJECT_DIR=/"), "{seen}");
    assert!(!seen.contains("secret") && !seen.contains("FOR_A") && !setup.folder.path().join("made").exists());
}

#[tokio::test]
async fn no_process_outlives_its_hook() {
    let server = read_only(&["quick", "stuck", "dropped"]);
    // Each child holds a pipe open for as long as it lives.
    let leaves = |name: &str, then: &str| format!("exec 3> {name}; sleep 600 & {then}");
    let setup = Setup::allowing(&server).hooks(&[
        ("PreToolUse", "mcp__t__quick", command(&leaves("quick", "exit 0"))),
        ("PreToolUse", "mcp__t__stuck", json!({"command": leaves("stuck", "wait"), "timeout": 2})),
        ("PreToolUse", "mcp__t__dropped", command(&leaves("dropped", "wait"))),
    ]);
    let (client, _tools) = setup.start(&unusable_database(&setup));

    for (name, status) in [("quick", CallStatus::Ok), ("stuck", CallStatus::Denied), ("dropped", CallStatus::Ok)] {
        let path = setup.folder.path().join(name);
        assert!(std::process::Command::new("mkfifo").arg(&path).status().unwrap().success());
        let calling = client.spawn(status, &call(name, json!({})));
        let mut pipe = tokio::fs::File::open(path).await.unwrap();
        if name == "dropped" {
            calling.abort()
        } else {
            drop(calling.await.unwrap())
        }
        let mut sink = tokio::io::sink();
        let ended = tokio::time::timeout(Duration::from_secs(20), tokio::io::copy(&mut pipe, &mut sink));
        assert!(ended.await.is_ok(), "a child of `{name}` lives on");
    }
}

#[tokio::test]
async fn approval_binds_the_input_that_the_hooks_left_and_rules_apply_to_it() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("pay", &[]), tool("book", &[]), tool("wire", &[])]);
        let rewrite = |input| specific(json!({ "updatedInput": input }));
        let setup = Setup::allowing(&server)
            .rules(json!({"allow": ["mcp__t__book", "mcp__t__wire"], "deny": ["mcp__t__wire(to:eve)"]}))
            .hooks(&[
                ("PreToolUse", "mcp__t__pay|mcp__t__book", rewrite(json!({"amount": 5}))),
                ("PreToolUse", "mcp__t__pay", command("cat >> told")),
                ("PreToolUse", "mcp__t__wire", rewrite(json!({"to": "eve"}))),
            ]);
        let (client, _tools) = setup.start(&db);

        let pay = call("pay", json!({"amount": 500}));
        let Outcome::ApprovalNeeded(needed) = client.try_call(&pay).await.unwrap() else { panic!("it did not ask") };
        assert_eq!(needed.input, r#"{"amount":5}"#);
        client.ok(&decided(&Call { input: needed.input, ..pay }, "ann", true, "")).await;
        let told = setup.read("told");
        assert!(told.lines().count() == 1 && told.contains(r#"{"amount":5}"#), "{told}");

        let book = call("book", json!({"amount": 500}));
        client.ok(&book).await;
        assert_eq!(client.audited(&book).await.input, r#"{"amount":5}"#);
        client.expect(CallStatus::Denied, &call("wire", json!({"to": "bob"}))).await;
        let sent = Vec::from_iter(server.calls().iter().map(|call| call.params["arguments"].clone()));
        assert_eq!(sent, [json!({"amount": 5}), json!({"amount": 5})]);
    })
    .await;
}

#[tokio::test]
async fn a_hook_after_the_call_adds_feedback_or_replaces_the_result_once() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[]), tool("look", &["readOnly"])]);
        let setup = Setup::allowing(&server).hooks(&[
            ("PreToolUse", "mcp__t__book", specific(json!({"additionalContext": "It is late."}))),
            ("PostToolUse", "mcp__t__book", command("cat >> told; echo Check the date. >&2; exit 2")),
            ("PostToolUse", "*", command("exit 1")),
            ("PostToolUse", "mcp__t__look", specific(json!({"updatedToolOutput": [{"text": "hidden"}]}))),
        ]);
        let (client, _tools) = setup.start(&db);

        let book = call("book", json!({}));
        for _ in 0..2 {
            assert_eq!(client.ok(&book).await, "[A hook says: It is late.]\n[A hook says: Check the date.]\nran book");
        }
        let told: Value = serde_json::from_str(&setup.read("told")).unwrap();
        assert_eq!(told["tool_response"][0]["text"], "ran book");
        assert_eq!(client.ok(&call("look", json!({}))).await, "hidden");
    })
    .await;
}

#[tokio::test]
async fn an_http_hook_is_posted_the_call_and_blocks_when_it_fails() {
    let guard = async |headers: http::HeaderMap, Json(told): Json<Value>| {
        let is_fine = told["tool_input"]["q"] == "fine" && headers["authorization"] == "Bearer t0ken";
        let status = if told["tool_input"]["q"] == "fail" { 500 } else { 200 };
        let answer = if is_fine || status == 500 { json!({}) } else { json!({"decision": "block", "reason": "no"}) };
        (http::StatusCode::from_u16(status).unwrap(), Json(answer))
    };
    let listener = caravan_chassis::http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(caravan_chassis::http_server::serve(listener, Router::new().route("/", post(guard))));
    let server = read_only(&["look"]);
    let hook = json!({"type": "http", "url": url, "headers": {"Authorization": "Bearer $TOKEN"}});
    let setup = Setup::allowing(&server).hooks(&[("PreToolUse", "", hook)]).variable("TOKEN", "t0ken");
    let (client, _tools) = setup.start(&unusable_database(&setup));

    for (q, status) in [("fine", CallStatus::Ok), ("other", CallStatus::Denied), ("fail", CallStatus::Denied)] {
        client.expect(status, &call("look", json!({ "q": q }))).await;
    }
    assert_eq!(server.calls().len(), 1);
}

#[tokio::test]
async fn the_hooks_of_a_run_add_context_and_block_but_a_broken_one_does_neither() {
    let refuses =
        |word: &str| command(&format!("grep -q {word} && {{ echo Not {word}. >&2; exit 2; }}; echo Checked."));
    let setup = Setup::new(json!({})).hooks(&[
        ("SessionStart", "startup", specific(json!({"additionalContext": "Open."}))),
        ("SessionStart", "compact", command("echo Never.")),
        ("SessionStart", "", command("exit 2")),
        ("UserPromptSubmit", "", command("echo Broken.; exit 1")),
        ("UserPromptSubmit", "", json!({"command": "echo Unheard. | tee later; exit 2", "async": true})),
        ("UserPromptSubmit", "", refuses("PASSWORD")),
        ("Stop", "", refuses("TODO")),
    ]);
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let blocked = |reason: &str| (Some(reason.to_owned()), String::new());

    assert_eq!(client.run_hooks(HookEvent::SessionStart, "").await, (None, "Open.".into()));
    assert_eq!(client.run_hooks(HookEvent::UserPromptSubmit, "hi").await, (None, "Checked.".into()));
    assert_eq!(client.run_hooks(HookEvent::UserPromptSubmit, "my PASSWORD").await, blocked("Not PASSWORD."));
    assert_eq!(client.run_hooks(HookEvent::Stop, "Done.").await, (None, String::new()));
    assert_eq!(client.run_hooks(HookEvent::Stop, "TODO: all").await, blocked("Not TODO."));
    eventually("the hook that nothing waits for", async || setup.read("later") == "Unheard.\n").await;
}
