use super::modern_server::{ModernServer, stdio_entry};
use super::*;
use rustix::process::{Pid, Signal, kill_process, test_kill_process};

/// A stdio server of revision 2025-06-18 that, like some real ones, exits on a method that it does not know.
const LEGACY_SCRIPT: &str = r#"
while read -r line; do
    id=$(printf %s "$line" | sed -n 's/.*"id":\([0-9]*\).*/\1/p')
    case $line in
    *'"initialize"'*) result='{"protocolVersion":"2025-06-18","capabilities":{},"serverInfo":{"name":"sh","version":"1"}}' ;;
    *'"notifications/'*) continue ;;
    *'"tools/list"'*) result='{"tools":[{"name":"pid","inputSchema":{"type":"object"}}]}' ;;
    *'"crash"'*) exit 1 ;;
    *'"tools/call"'*) result='{"content":[{"type":"text","text":"'$$'"}]}' ;;
    *) exit 1 ;;
    esac
    printf '{"jsonrpc":"2.0","id":%s,"result":%s}\n' "$id" "$result"
done
"#;

fn by(user: &str, call: Call) -> Call {
    Call { caller: Some(person(user)), ..call }
}

fn pid(number: &str) -> Pid {
    Pid::from_raw(number.parse().unwrap()).unwrap()
}

async fn describe(client: &Client, call: &Call) -> Value {
    serde_json::from_str(&client.ok(call).await).unwrap()
}

#[tokio::test]
async fn an_expired_session_is_renewed_and_the_refused_call_is_sent_once_more() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[])]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        client.ok(&call("book", json!({}))).await;

        server.change(|memory| memory.sessions.clear());
        client.ok(&call("book", json!({}))).await;
        let calls = server.calls();
        assert!(calls.len() == 2 && calls[0].session != calls[1].session);
    })
    .await;
}

#[tokio::test]
async fn a_call_that_loses_its_answer_with_its_session_is_unknown() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[])]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);
        let lost = client.spawn(CallStatus::Unknown, &call("book", json!({"stream": true})));
        server.until_called().await;

        server.change(|memory| memory.sessions.clear());
        client.ok(&call("book", json!({}))).await;
        assert!(lost.await.unwrap().text.contains("the connection closed"));
        assert_eq!(server.calls().len(), 2);
    })
    .await;
}

#[tokio::test]
async fn a_change_of_tools_that_a_server_announces_is_followed() {
    let server = ModernServer::default();
    let setup = Setup::new(json!({"t": {"url": server.start()}}));
    let (client, _tools) = setup.start(&unusable_database(&setup));
    assert_eq!(client.names("main").await.len(), 2);

    server.grown.set(()).unwrap();
    eventually("the new tool", async || client.names("main").await.len() == 3).await;
}

#[tokio::test]
async fn a_call_carries_its_trace_to_the_server() {
    let _telemetry = caravan_chassis::telemetry::init("test", Box::new(std::io::sink())).unwrap();
    let setup = Setup::new(json!({"t": {"url": ModernServer::default().start()}}));
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let run = tracing::info_span!("run");
    let ours = run.in_scope(caravan_chassis::telemetry::current_traceparent).unwrap();

    let seen = tracing::Instrument::instrument(describe(&client, &call("describe", json!({}))), run).await;
    let theirs = seen["meta"]["traceparent"].as_str().unwrap();
    assert!(theirs != ours && theirs.split('-').nth(1) == ours.split('-').nth(1), "{theirs} {ours}");
}

#[tokio::test]
async fn each_user_has_a_session_of_their_own_unless_the_server_is_shared() {
    for shared in [false, true] {
        let server = LegacyServer::start([tool("look", &["readOnly"])]);
        let setup = Setup::new(json!({"t": {"url": server.url, "shared": shared}}));
        let (client, _tools) = setup.start(&unusable_database(&setup));
        let look = async |user| client.ok(&by(user, call("look", json!({})))).await;
        tokio::join!(look("ann"), look("ann"));
        look("bob").await;

        let calls = server.calls();
        assert_eq!(calls[0].session, calls[1].session);
        assert_eq!(calls[0].session == calls[2].session, shared);
    }
}

#[tokio::test]
async fn a_stateless_http_server_is_told_who_calls_and_sees_a_dropped_call_cancelled() {
    let server = ModernServer::default();
    let setup = Setup::new(json!({"t": {"url": server.start()}}));
    let (client, _tools) = setup.start(&unusable_database(&setup));
    assert_eq!(client.catalog("ann").await.servers[0].protocol_version(), "2026-07-28");

    let asked = call("describe", json!({}));
    let meta = &describe(&client, &asked).await["meta"];
    let caller = json!({"tenant": "acme", "user": "ann", "role": "user", "conversation_id": asked.conversation_id});
    assert_eq!(meta["caravan/caller"], caller);
    assert_eq!(meta["caravan/call-key"], format!("{}:{}", asked.run_id, asked.call_id));

    let hanging = client.spawn(CallStatus::Ok, &call("hang", json!({})));
    server.hanging.notified().await;
    hanging.abort();
    tokio::time::timeout(Duration::from_secs(10), server.cancelled.notified()).await.expect("the call is cancelled");
}

#[tokio::test]
async fn a_dropped_or_late_read_only_call_is_cancelled_on_a_legacy_server() {
    let server = LegacyServer::start([tool("look", &["readOnly"])]);
    let setup = Setup::new(json!({"t": {"url": server.url}, "quick": {"url": server.url, "timeout": 300}}));
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let slow = call("look", json!({"hold": true}));

    let waiting = client.spawn(CallStatus::Ok, &slow);
    server.until_called().await;
    waiting.abort();
    server.until(|memory| memory.cancellations == 1).await;
    assert_eq!(client.close(&slow).await.status(), CallStatus::Cancelled);

    let late = client.expect(CallStatus::Error, &Call { tool: "mcp__quick__look".into(), ..slow }).await;
    assert!(late.text.contains("within 300ms"), "{}", late.text);
    server.until(|memory| memory.cancellations == 2).await;
}

#[tokio::test]
async fn a_child_gets_only_its_own_variables_is_restarted_and_ends_with_the_service() {
    let mut entry = stdio_entry();
    entry["env"]["GIVEN"] = "${SOURCE}".into();
    let setup = Setup::new(json!({"t": entry})).variable("SOURCE", "given").variable("MODEL_KEY", "ours");
    let (client, tools) = setup.start(&unusable_database(&setup));

    let first = describe(&client, &call("describe", json!({}))).await;
    assert_eq!(first["env"], json!({"GIVEN": "given", "PATH": std::env::var("PATH").unwrap(), "SERVE_MCP": "1"}));
    assert_eq!(first["folder"], json!(setup.folder.path().canonicalize().unwrap()));
    let other_user = describe(&client, &by("bob", call("describe", json!({})))).await;
    assert_eq!(other_user["pid"], first["pid"], "a stateless server needs only one process");

    kill_process(pid(&first["pid"].to_string()), Signal::KILL).unwrap();
    let second = describe(&client, &call("describe", json!({}))).await;
    assert_ne!(second["pid"], first["pid"]);

    tools.shutdown().await;
    assert!(test_kill_process(pid(&second["pid"].to_string())).is_err());
}

#[tokio::test]
async fn a_legacy_child_runs_for_each_user_and_its_crash_leaves_a_call_unknown() {
    on_both_databases(&SCHEMA, async |db| {
        let setup = Setup::new(json!({"t": {"command": "sh", "args": ["server.sh"]}}))
            .file("server.sh", LEGACY_SCRIPT)
            .rules(json!({"allow": ["mcp__t"]}));
        let (client, tools) = setup.start(&db);
        let process_of = async |user| pid(&client.ok(&by(user, call("pid", json!({})))).await);
        let (ann, bob) = (process_of("ann").await, process_of("bob").await);
        assert!(ann != bob && ann == process_of("ann").await);

        client.expect(CallStatus::Unknown, &call("pid", json!({"crash": true}))).await;
        let restarted = process_of("ann").await;
        assert!(restarted != ann && bob == process_of("bob").await);

        tools.shutdown().await;
        assert!([ann, bob, restarted].into_iter().all(|process| test_kill_process(process).is_err()));
    })
    .await;
}

#[tokio::test]
async fn dead_servers_cost_only_their_own_tools_and_give_no_secret_away() {
    on_both_databases(&SCHEMA, async |db| {
        let secret = "s3cret-t0ken";
        let server = LegacyServer::start([tool("look", &["readOnly"])]);
        // Bound, so that nobody else takes the port, but not listening.
        let closed = tokio::net::TcpSocket::new_v4().unwrap();
        closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
        let setup = Setup::new(json!({
            "closed": {"url": format!("http://{}/mcp?key=${{TOKEN}}", closed.local_addr().unwrap())},
            "crashes": {"command": "sh", "args": ["-c", "echo bad key $KEY >&2; exit 3"], "env": {"KEY": "${TOKEN}"}},
            "missing": {"command": "no-such-program"},
            "t": {"url": server.url, "headers": {"Authorization": "Bearer ${TOKEN}"}},
            "unset": {"url": "${NOWHERE}"},
        }))
        .variable("TOKEN", secret);
        let (client, tools) = setup.start(&db);
        assert!(!client.0.unready().await.contains(&"tools"));
        assert_eq!(client.names("main").await, ["mcp__t__look"]);

        let servers = client.catalog("root").await.servers;
        for (server, hint) in servers.iter().zip(["refused", "3: bad key [hidden]", "no-such-program", "", "NOWHERE"]) {
            assert!(server.error().contains(hint) && !server.error().contains(secret), "{server:?}");
            assert_eq!(server.state() == ServerState::Ready, server.name == "t");
        }
        assert!(client.catalog("sam").await.servers.iter().all(|server| server.error.is_none()));

        let echo = call("look", json!({"error": {"code": -32000, "message": format!("{secret} has expired")}}));
        assert!(client.expect(CallStatus::Error, &echo).await.text.contains("[hidden] has expired"));
        assert_eq!(server.calls()[0].headers["authorization"], format!("Bearer {secret}"));
        tools.shutdown().await;
    })
    .await;
}

#[tokio::test]
async fn a_server_that_hangs_delays_only_the_first_toolset() {
    let server = LegacyServer::start([tool("look", &["readOnly"])]);
    let setup = Setup::new(json!({"hangs": {"command": "sleep", "args": ["600"]}, "t": {"url": server.url}}));
    let (client, tools) = setup.start(&unusable_database(&setup));
    assert_eq!(client.names("main").await, ["mcp__t__look"]);

    let next = tokio::time::timeout(Duration::from_secs(2), client.catalog("ann")).await.expect("no second wait");
    assert_eq!(next.servers[0].state(), ServerState::Connecting);
    tools.shutdown().await;
}
