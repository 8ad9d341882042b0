use super::*;

fn described(name: &str, description: &str) -> Value {
    let mut tool = tool(name, &["readOnly"]);
    tool["description"] = description.into();
    tool
}

fn office() -> LegacyServer {
    let real = [
        ("createIssue", "Opens a new issue in a repository."),
        ("list_issues", "Lists the issues of a repository, newest first."),
        ("list_repositories", "Lists what the user owns."),
        ("send_message", "Sends an email. It can mention an issue or a repository."),
        ("weather", "Показывает прогноз погоды в городе."),
        ("payroll", "Lists the salaries."),
    ];
    let filler = (0..120).map(|number| described(&format!("record_{number}"), "Lists or creates a record."));
    LegacyServer::start(Vec::from_iter(real.map(|(name, text)| described(name, text)).into_iter().chain(filler)))
}

async fn found(client: &Client, call: &Call) -> Vec<String> {
    let text = client.ok(call).await;
    let definitions = text.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    definitions.map(|it| it["name"].as_str().unwrap().replace("mcp__t__", "")).collect()
}

fn search(query: &str) -> Call {
    builtin("ToolSearch", json!({ "query": query }))
}

#[tokio::test]
async fn many_tools_are_found_by_search_and_still_run_by_name() {
    let (server, small) = (office(), LegacyServer::start([tool("look", &["readOnly"])]));
    let setup = Setup::new(json!({"t": {"url": server.url}, "u": {"url": small.url, "alwaysLoad": true}}));
    let (client, _tools) = setup.start(&unusable_database(&setup));

    let shown = client.toolset("main", "").await.tools;
    assert_eq!(
        Vec::from_iter(shown.iter().map(|tool| &tool.name)),
        ["mcp__u__look", "ToolSearch", "CallTool", "ReadResult"]
    );
    assert!(shown[1].description.contains("`t` has 126"), "{}", shown[1].description);
    for (query, best) in [
        ("create an issue", "createIssue"),
        ("listing issues", "list_issues"),
        ("list repos", "list_repositories"),
        ("EMAIL", "send_message"),
        ("погода", "weather"),
        ("record 77", "record_77"),
        ("mcp__t__record_7", "record_7"),
    ] {
        assert_eq!(found(&client, &search(query)).await[0], best, "{query}");
    }
    assert_eq!(found(&client, &search("select: weather, mcp__t__payroll,nothing")).await, ["payroll", "weather"]);
    assert!(client.ok(&search("zebra")).await.starts_with("No tool"));
    client.expect(CallStatus::Error, &search(" ")).await;
    assert_eq!(client.ok(&call("record_119", json!({}))).await, "ran record_119");
}

#[tokio::test]
async fn a_search_tells_nothing_of_what_may_not_be_used() {
    let server = office();
    let setup = Setup::new(json!({"t": {"url": server.url}}))
        .rules(json!({"deny": ["mcp__t__weather"]}))
        .file("agents/clerk.md", "---\ndisallowedTools: mcp__t__payroll\n---\nHi.")
        .file("agents/boss.md", "---\nroles: staff\n---\nHi.")
        .file("skills/calm/SKILL.md", "---\ndisallowed-tools: mcp__t__payroll\n---\nHi.");
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let both = search("select:payroll,weather");

    assert_eq!(found(&client, &both).await, ["payroll"]);
    for barred in [
        Call { agent: "clerk".into(), ..both.clone() },
        Call { ancestors: vec!["clerk".into()], ..both.clone() },
        Call { agent: "boss".into(), ..both.clone() },
        Call { skills: vec!["calm".into()], ..both.clone() },
    ] {
        assert!(client.ok(&barred).await.starts_with("No tool"));
    }
    let shown = format!("{:?}", client.toolset("clerk", "").await);
    assert!(shown.contains("send_message") && !shown.contains("payroll") && !shown.contains("weather"));
}
