use super::*;

fn with_schema(name: &str, schema: Value) -> Value {
    let mut tool = tool(name, &["readOnly"]);
    tool["inputSchema"] = schema;
    tool
}

#[tokio::test]
async fn names_that_providers_refuse_get_aliases_and_rules_use_the_real_name() {
    let long = "n".repeat(128);
    let names = ["git.branch", "git_branch", "a__b", &long];
    let server = LegacyServer::start(
        [&names[..], &["git.push"]].concat().iter().map(|name| tool(name, &["readOnly"])).collect::<Vec<_>>(),
    );
    let setup = Setup::allowing(&server).rules(json!({"deny": ["mcp__t__git.push"]}));
    let (client, _tools) = setup.start(&unusable_database(&setup));

    let shown = client.toolset("main", "").await.tools;
    assert_eq!(shown.len(), names.len() + 1);
    for definition in shown.into_iter().take(names.len()) {
        let is_valid = |letter: char| letter.is_ascii_alphanumeric() || "_-".contains(letter);
        assert!(definition.name.len() <= 64 && definition.name.chars().all(is_valid), "{}", definition.name);
        let text = client.ok(&Call { tool: definition.name, ..call("", json!({})) }).await;
        assert_eq!(text, format!("ran {}", definition.description));
    }
}

#[tokio::test]
async fn only_the_odd_tool_is_adapted_or_set_aside() {
    on_both_databases(&SCHEMA, async |db| {
        let branch = |name: &str| json!({"properties": {name: {"type": "string"}}, "required": [name]});
        let mut odd_output = tool("odd_output", &["readOnly"]);
        odd_output["outputSchema"] = json!({"description": "No type."});
        let server = LegacyServer::start([
            tool("good", &["readOnly"]),
            with_schema("union", json!({"oneOf": [branch("id"), branch("email")]})),
            odd_output,
            json!({"name": "no_schema"}),
            with_schema("list", json!({"type": "array"})),
            with_schema("bracket", json!({"properties": {"ids[]": {}}})),
            with_schema("mistyped", json!({"properties": {"n": {"type": "int"}}})),
            with_schema("elsewhere", json!({"properties": {"n": {"$ref": "urn:example:number"}}})),
            tool("good", &[]),
        ]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);

        let catalog = client.catalog("ann").await;
        let set_aside: Vec<_> = catalog.set_aside.iter().map(|tool| tool.server_tool.as_str()).collect();
        assert_eq!(set_aside, ["no_schema", "list", "bracket", "mistyped", "elsewhere", "good"]);
        assert_eq!(client.names("main").await, ["mcp__t__good", "mcp__t__odd_output", "mcp__t__union"]);
        let union = &catalog.items[2];
        assert!(!union.input_schema.contains("oneOf") && union.description.contains("simplified"), "{union:?}");

        client.expect(CallStatus::Error, &call("union", json!({"id": "1", "email": "a"}))).await;
        assert!(server.calls().is_empty(), "the original schema decides");
        client.ok(&call("union", json!({"id": "1"}))).await;
    })
    .await;
}

#[tokio::test]
async fn a_schema_that_refers_to_itself_still_checks_arguments() {
    let endless = json!({"allOf": [{"$ref": "#"}], "required": ["n"]});
    let server = LegacyServer::start([with_schema("endless", endless)]);
    let setup = Setup::allowing(&server);
    let (client, _tools) = setup.start(&unusable_database(&setup));

    assert!(client.expect(CallStatus::Error, &call("endless", json!({}))).await.text.contains("required"));
    client.ok(&call("endless", json!({"n": 1}))).await;
}

#[tokio::test]
async fn bad_arguments_and_unknown_tools_are_errors_with_nothing_sent() {
    on_both_databases(&SCHEMA, async |db| {
        let schema = json!({"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]});
        let server = LegacyServer::start([with_schema("strict", schema), with_schema("lax", json!({}))]);
        let setup = Setup::allowing(&server);
        let (client, _tools) = setup.start(&db);

        for (call, hint) in [
            (call("strict", json!({"n": "many"})), "`n` is not of type \"integer\""),
            (call("strict", json!({})), "\"n\" is a required property"),
            (call("lax", json!([])), "JSON object"),
            (Call { input: "{\"n\": 1".into(), ..call("lax", json!({})) }, "not JSON"),
            (call("miss\0ing", json!({})), "no tool named"),
        ] {
            let text = client.expect(CallStatus::Error, &call).await.text;
            assert!(text.contains(hint), "{text}");
        }
        assert!(server.calls().is_empty());
    })
    .await;
}

#[tokio::test]
async fn a_toolset_has_the_same_bytes_whatever_the_order_and_while_its_server_is_away() {
    on_both_databases(&SCHEMA, async |db| {
        let five = || LegacyServer::start(["e", "a", "d", "b", "c"].map(|name| tool(name, &["readOnly"])));
        let servers = [five(), five()];
        let setup = Setup::new(json!({"t": {"url": servers[0].url}, "u": {"url": servers[1].url}}));
        let first = setup.start(&db).0.toolset("main", "").await;
        assert_eq!(first.tools.len(), 11);

        servers.iter().for_each(|server| server.change(|memory| memory.tools.reverse()));
        let (client, _tools) = setup.start(&db);
        assert_eq!(client.toolset("main", "").await, first);
        assert_eq!(client.toolset("main", &first.version).await, GetToolsetResponse { tools: vec![], ..first.clone() });

        let stored = async || db.fetch(caravan_chassis::db::Sql::new("SELECT server FROM tool_servers")).await.unwrap();
        eventually("both lists stored", async || stored().await.len() == 2).await;
        servers[0].change(|memory| memory.is_down = true);
        let (client, _tools) = setup.start(&db);
        assert_eq!(client.toolset("main", "").await, first);
        assert!(client.expect(CallStatus::Error, &call("a", json!({}))).await.text.contains("Nothing was sent"));

        servers[0].change(|memory| (memory.is_down, memory.tools) = (false, vec![tool("a", &["readOnly"])]));
        client.ok(&call("a", json!({}))).await;
        assert_eq!(client.toolset("main", &first.version).await.tools.len(), 7);
    })
    .await;
}

#[tokio::test]
async fn the_list_of_tools_comes_in_pages() {
    let server = LegacyServer::start([tool("a", &["readOnly"]), tool("b", &[]), tool("c", &[])]);
    let setup = Setup::allowing(&server).rules(json!({"allow": ["mcp__t__c"]}));
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let page = async |page_token: &str| {
        let request = ListToolsRequest { agent: Some("main".into()), page_size: 2, page_token: page_token.into() };
        client.0.tools().list_tools(from("ann", request)).await.unwrap().into_inner()
    };

    let first = page("").await;
    let last = page(&first.next_page_token).await;
    let seen: Vec<_> =
        first.items.iter().chain(&last.items).map(|tool| (&*tool.server_tool, tool.permission())).collect();
    assert_eq!(seen, [("a", Permission::Allow), ("b", Permission::Ask), ("c", Permission::Allow)]);
    assert_eq!(last.next_page_token, "");
}
