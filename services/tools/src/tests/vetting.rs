use super::hooks::specific;
use super::*;
use caravan_proto::tools::vet_call_response::Outcome as Vetted;

impl Client {
    async fn vet(&self, call: Call) -> Vetted {
        self.0.bridge().vet_call(VetCallRequest { call: Some(call) }).await.unwrap().into_inner().outcome.unwrap()
    }
}

fn own(tool: &str, input: Value) -> Call {
    Call { tool: tool.into(), ..call("", input) }
}

#[tokio::test]
async fn a_child_is_shown_and_may_call_only_what_every_agent_above_it_may_and_is_under_their_hooks() {
    let server = LegacyServer::start(["look", "peek", "payroll"].map(|name| tool(name, &["readOnly"])));
    let guard = "hooks:\n  PreToolUse:\n    - matcher: mcp__t__peek\n      hooks:\n        - command: exit 2";
    let setup = Setup::allowing(&server)
        .file("agents/top.md", format!("---\ndisallowedTools: mcp__t__payroll\n{guard}\n---\nHi"))
        .file("agents/middle.md", "Hi");
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let ancestors = vec!["top".to_owned(), "middle".to_owned()];

    let request = GetToolsetRequest { agent: "main".into(), ancestors: ancestors.clone(), ..Default::default() };
    let toolset = client.0.bridge().get_toolset(request).await.unwrap().into_inner();
    assert_eq!(
        Vec::from_iter(toolset.tools.iter().map(|tool| &tool.name)),
        ["mcp__t__look", "mcp__t__peek", "ReadResult"]
    );
    assert_ne!(toolset.version, client.toolset("main", "").await.version);
    for (name, status) in [("look", CallStatus::Ok), ("peek", CallStatus::Denied), ("payroll", CallStatus::Denied)] {
        client.expect(status, &Call { ancestors: ancestors.clone(), ..call(name, json!({})) }).await;
        client.ok(&call(name, json!({}))).await;
    }
    client.expect(CallStatus::Denied, &Call { ancestors: vec!["gone".into()], ..call("look", json!({})) }).await;
}

#[tokio::test]
async fn a_skill_or_a_hook_waives_only_the_question_that_no_rule_asked_for() {
    on_both_databases(&SCHEMA, async |db| {
        let mut insists = tool("insist", &[]);
        insists["_meta"] = json!({"anthropic/requiresUserInteraction": true});
        let plain = ["book", "pay", "refund", "wipe"].map(|name| tool(name, &[]));
        let server = LegacyServer::start([&plain[..], &[tool("erase", &["destructive"]), insists]].concat());
        let project = || {
            Setup::allowing(&server)
                .rules(json!({"ask": ["mcp__t__pay"], "deny": ["mcp__t__wipe"]}))
                .file("caravan.toml", "[approvers]\nmcp__t__refund = 'staff'")
        };
        let by_skill = project().file("commands/go.md", "---\nallowed-tools: mcp__t__*\n---\nGo");
        let by_hook = project().hooks(&[("PreToolUse", "*", specific(json!({"permissionDecision": "allow"})))]);
        for setup in [&by_skill, &by_hook] {
            let (client, _tools) = setup.start(&db);
            let call = |name| Call { skills: vec!["go".into()], ..call(name, json!({})) };
            client.ok(&call("book")).await;
            client.expect(CallStatus::Denied, &call("wipe")).await;
            for (name, role) in
                [("pay", Role::User), ("erase", Role::User), ("insist", Role::User), ("refund", Role::Staff)]
            {
                assert_eq!(client.approver(&call(name)).await, role, "{name}");
            }
        }
        let (client, _tools) = by_skill.start(&db);
        assert_eq!(client.approver(&call("book", json!({}))).await, Role::User, "the skill is not active");
    })
    .await;
}

#[tokio::test]
async fn a_hook_can_ask_a_skill_can_withhold_and_a_project_that_never_asks_denies() {
    let server = LegacyServer::start(["look", "peek"].map(|name| tool(name, &["readOnly"])));
    let setup = Setup::allowing(&server)
        .hooks(&[("PreToolUse", "mcp__t__peek", specific(json!({"permissionDecision": "ask"})))])
        .file("skills/blind/SKILL.md", "---\ndisallowed-tools: mcp__t__look\n---\nGuess");
    let (client, _tools) = setup.start(&unusable_database(&setup));
    assert_eq!(client.approver(&call("peek", json!({}))).await, Role::User);
    client.expect(CallStatus::Denied, &Call { skills: vec!["blind".into()], ..call("look", json!({})) }).await;

    let setup = setup.rules(json!({"defaultMode": "dontAsk"}));
    let (client, _tools) = setup.start(&unusable_database(&setup));
    client.expect(CallStatus::Denied, &call("peek", json!({}))).await;
    assert!(server.calls().is_empty());
}

#[tokio::test]
async fn agents_and_skills_are_vetted_like_any_tool() {
    let rewrite = specific(json!({"updatedInput": {"subagent_type": "main", "prompt": "Be kind."}}));
    let setup = Setup::new(json!({}))
        .file("skills/folder/SKILL.md", "---\nname: payroll\n---\nPay")
        .rules(json!({"deny": ["Skill(payroll)"], "ask": ["Task(main)"]}))
        .hooks(&[("PreToolUse", "Task", rewrite)]);
    let (client, _tools) = setup.start(&unusable_database(&setup));

    for spelling in ["payroll", "/payroll", "folder"] {
        assert!(
            matches!(client.vet(own("Skill", json!({ "skill": spelling }))).await, Vetted::Denied(_)),
            "{spelling}"
        );
    }
    let other = own("Skill", json!({"skill": "other"}));
    assert_eq!(client.vet(other.clone()).await, Vetted::AllowedInput(other.input));

    let delegate = own("Agent", json!({"subagent_type": "main", "prompt": "Go."}));
    let Vetted::ApprovalNeeded(needed) = client.vet(delegate.clone()).await else { panic!("it did not ask") };
    assert!(needed.input.contains("Be kind."));
    let shown = Call { input: needed.input.clone(), ..delegate };
    assert_eq!(client.vet(decided(&shown, "ann", true, "")).await, Vetted::AllowedInput(needed.input));
    for (decider, approve) in [("ann", false), ("bob", true)] {
        assert!(matches!(client.vet(decided(&shown, decider, approve, "")).await, Vetted::Denied(_)));
    }
}

#[tokio::test]
async fn a_caller_is_told_only_of_what_their_agents_have() {
    let server = LegacyServer::start(["look", "payroll"].map(|name| tool(name, &["readOnly"])));
    let setup = Setup::allowing(&server)
        .file("agents/main.md", "---\ntools: mcp__t__look\n---\nHi")
        .file("agents/office.md", "---\nroles: staff\n---\nHi")
        .file("commands/plan.md", "---\nargument-hint: [city]\n---\nPlan a trip.")
        .file("skills/ledger/SKILL.md", "---\nuser-invocable: no\n---\nKeeps books.");
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let skills = async |reader| {
        let listed = client.0.tools().list_skills(from(reader, ListSkillsRequest::default())).await.unwrap();
        Vec::from_iter(listed.into_inner().items.into_iter().map(|it| (it.name, it.user_invocable, it.model_invocable)))
    };

    assert_eq!([client.catalog("ann").await.items.len(), client.catalog("sam").await.items.len()], [1, 2]);
    assert_eq!(skills("ann").await, [("plan".into(), true, false)]);
    assert_eq!(skills("sam").await, [("ledger".into(), false, true), ("plan".into(), true, true)]);
    client.expect(CallStatus::Denied, &Call { agent: "office".into(), ..call("payroll", json!({})) }).await;
    client.expect(CallStatus::Denied, &Call { ancestors: vec!["office".into()], ..call("look", json!({})) }).await;
}
