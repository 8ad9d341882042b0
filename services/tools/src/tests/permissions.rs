use super::*;

#[tokio::test]
async fn rules_go_deny_then_ask_then_allow_and_only_read_only_tools_run_without_one() {
    on_both_databases(&SCHEMA, async |db| {
        let mut insists = tool("do_insist", &["readOnly"]);
        insists["_meta"] = json!({"anthropic/requiresUserInteraction": true});
        let server = LegacyServer::start([
            tool("look", &["readOnly"]),
            tool("peek", &["readOnly"]),
            tool("book", &[]),
            tool("do_pay", &[]),
            tool("do_erase", &["destructive"]),
            tool("do_wipe", &[]),
            insists,
        ]);
        let setup = Setup::allowing(&server).rules(json!({
            "allow": ["mcp__t__do_*"],
            "ask": ["mcp__t__peek"],
            "deny": ["mcp__t__do_wipe", "mcp__t__do_pay(to:eve)"],
        }));
        let (client, _tools) = setup.start(&db);

        for asks in ["peek", "book", "do_erase", "do_insist"] {
            assert_eq!(client.approver(&call(asks, json!({}))).await, Role::User);
        }
        for denied in [call("do_wipe", json!({})), call("do_pay", json!({"to": "eve"}))] {
            client.expect(CallStatus::Denied, &decided(&denied, "root", true, "")).await;
            assert_eq!(client.audited(&denied).await.decision(), Verdict::Blocked);
        }
        assert!(server.calls().is_empty() && !client.names("main").await.contains(&"mcp__t__do_wipe".into()));

        client.ok(&call("look", json!({}))).await;
        client.ok(&call("do_pay", json!({"to": "bob"}))).await;
        client.ok(&decided(&call("peek", json!({})), "ann", true, "")).await;
    })
    .await;
}

#[tokio::test]
async fn an_agent_can_call_only_what_it_lists() {
    let server = LegacyServer::start([tool("look", &["readOnly"]), tool("payroll", &["readOnly"])]);
    let setup = Setup::allowing(&server)
        .file("agents/main.md", "---\ntools: mcp__t__look\n---\nHi")
        .file("agents/bare.md", "---\ntools: []\n---\nHi");
    let (client, _tools) = setup.start(&unusable_database(&setup));

    assert_eq!(client.names("main").await, ["mcp__t__look"]);
    assert!(client.names("bare").await.is_empty());
    for (agent, tool) in [("main", "payroll"), ("bare", "look"), ("gone", "look")] {
        client.expect(CallStatus::Denied, &Call { agent: agent.into(), ..call(tool, json!({})) }).await;
    }
    assert!(server.calls().is_empty());
}

#[tokio::test]
async fn a_refusal_carries_its_reason_and_stands() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[])]);
        let setup = Setup::allowing(&server).rules(json!({}));
        let (client, _tools) = setup.start(&db);
        let book = call("book", json!({}));

        let refusal = client.expect(CallStatus::Denied, &decided(&book, "ann", false, "too\0dear")).await;
        assert!(refusal.text.contains("too\0dear"));
        assert_eq!(client.expect(CallStatus::Denied, &decided(&book, "ann", true, "")).await, refusal);
        let audited = client.audited(&book).await;
        assert_eq!((audited.decision(), audited.decider()), (Verdict::Refused, "ann"));
        assert!(server.calls().is_empty());
    })
    .await;
}

#[tokio::test]
async fn an_approval_counts_only_from_someone_with_the_standing() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("refund", &[]), tool("book", &[])]);
        let setup = Setup::allowing(&server)
            .rules(json!({"allow": ["mcp__t__refund"]}))
            .file("caravan.toml", "[approvers]\nmcp__t__refund = 'staff'");
        let (client, _tools) = setup.start(&db);
        assert_eq!(client.approver(&call("refund", json!({}))).await, Role::Staff, "no rule lifts it");

        for (tool, decider) in [("refund", "ann"), ("refund", "olga"), ("book", "bob")] {
            client.expect(CallStatus::Denied, &decided(&call(tool, json!({})), decider, true, "")).await;
        }
        assert!(server.calls().is_empty());

        let refund = decided(&call("refund", json!({})), "sam", true, "");
        client.ok(&refund).await;
        let audited = client.audited(&refund).await;
        assert_eq!((audited.decision(), audited.decider(), &*audited.user), (Verdict::Approved, "sam", "ann"));
    })
    .await;
}

#[tokio::test]
async fn a_pause_stops_even_an_approved_call() {
    on_both_databases(&SCHEMA, async |db| {
        let server = LegacyServer::start([tool("book", &[]), tool("look", &["readOnly"])]);
        let mut setup = Setup::allowing(&server);
        let tenant = |id: &str| PauseScope { tenant_id: Some(id.into()), ..PauseScope::default() };
        setup.pauses = vec![
            PauseScope { tool: Some("mcp__t__book".into()), ..PauseScope::default() },
            PauseScope { user: Some("bob".into()), ..tenant("acme") },
            tenant("other"),
        ];
        let (client, _tools) = setup.start(&db);

        let look = |user| Call { caller: Some(person(user)), ..call("look", json!({})) };
        for paused in [decided(&call("book", json!({})), "ann", true, ""), look("bob"), look("olga")] {
            assert!(client.expect(CallStatus::Denied, &paused).await.text.contains("paused"));
        }
        assert!(server.calls().is_empty());
        client.ok(&look("ann")).await;
    })
    .await;
}
