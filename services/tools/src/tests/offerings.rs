//! Resources and prompts.

use super::*;

fn library() -> (LegacyServer, Setup) {
    let server = LegacyServer::start([tool("look", &["readOnly"])]);
    let arguments = json!([{"name": "city", "required": true}, {"name": "about"}]);
    let says = |role, text| json!({"role": role, "content": {"type": "text", "text": text}});
    server.change(|memory| {
        memory.results = json!({
            "resources/list": {"resources": [{"uri": "doc:1", "name": "Visas"}], "nextCursor": "2"},
            "resources/templates/list": {"resourceTemplates": [{"uriTemplate": "doc:{n}", "name": "Any"}]},
            "resources/read": {"contents": [{"uri": "doc:1", "text": "None needed."}]},
            "prompts/list": {"prompts": [{"name": "brief", "description": "A briefing.", "arguments": arguments}]},
            "prompts/get": {"messages": [says("user", "Brief me."), says("assistant", "On what?")]},
        });
    });
    let setup = Setup::allowing(&server).file("agents/narrow.md", "---\ntools: mcp__t__look\n---\nHi.");
    (server, setup)
}

#[tokio::test]
async fn resources_are_tools_of_their_server() {
    let (server, setup) = library();
    let (client, _tools) = setup.start(&unusable_database(&setup));

    assert_eq!(client.names("main").await, ["mcp__t__list_resources", "mcp__t__look", "mcp__t__read_resource"]);
    assert!(client.toolset("main", "").await.tools[2].description.contains("<doc:{n}> Any"));
    assert_eq!(
        client.ok(&call("list_resources", json!({}))).await,
        "<doc:1> Visas\n[For more, give the cursor \"2\".]"
    );
    let read = call("read_resource", json!({"uri": "doc:1", "requestState": "forged"}));
    assert_eq!(client.ok(&read).await, "[Resource <doc:1>]\nNone needed.");
    let sent = &server.calls()[0].params;
    assert_eq!((&sent["_meta"]["caravan/caller"]["user"], &sent["requestState"]), (&json!("ann"), &Value::Null));

    assert_eq!(client.names("narrow").await, ["mcp__t__look"]);
    client.expect(CallStatus::Denied, &Call { agent: "narrow".into(), ..read }).await;
}

#[tokio::test]
async fn a_prompt_is_a_command_for_the_agents_that_may_use_its_server() {
    let (server, setup) = library();
    let (client, _tools) = setup.start(&unusable_database(&setup));
    let expand = async |agent: &str, message: &str| {
        let request = GetPromptRequest { caller: Some(person("ann")), agent: agent.into(), message: message.into() };
        client.0.bridge().get_prompt(request).await.map(|answer| answer.into_inner().text)
    };
    let listed = async |agent: &str| {
        let request = ListSkillsRequest { agent: Some(agent.into()), ..Default::default() };
        client.0.tools().list_skills(from("ann", request)).await.unwrap().into_inner().items
    };

    let [command] = &listed("main").await[..] else { panic!("there is one prompt") };
    assert_eq!((&*command.name, command.argument_hint()), ("mcp__t__brief", "<city> [about]"));
    let text = expand("main", "/mcp__t__brief \"New York\" food and wine").await.unwrap();
    assert_eq!(text.unwrap(), "Brief me.\n[You answered:]\nOn what?");
    assert_eq!(server.calls()[0].params["arguments"], json!({"city": "New York", "about": "food and wine"}));
    assert!(expand("main", "/mcp__t__brief").await.unwrap_err().message().contains("lacks `city`"));

    assert!(listed("narrow").await.is_empty());
    for (agent, message) in [("narrow", "/mcp__t__brief Rome"), ("main", "/mcp__t__look")] {
        assert_eq!(expand(agent, message).await.unwrap(), None);
    }
    assert_eq!(server.calls().len(), 1);
}
