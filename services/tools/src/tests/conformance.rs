//! The official conformance suite in client mode. Its command only hands each scenario to this process, which plays
//! the orchestrator and the user against the real service.

use super::*;
use axum::Json;
use axum::routing::post;
use caravan_chassis::db::Location;
use caravan_chassis::{env_var, http_client, http_server};
use std::collections::HashMap;

/// The suite appends the server's URL.
const COMMAND: &str = r#"
const { MCP_CONFORMANCE_SCENARIO: name, MCP_CONFORMANCE_CONTEXT: context = "{}" } = process.env;
const body = JSON.stringify({ name, url: process.argv[3], context: JSON.parse(context) });
const headers = { "content-type": "application/json" };
require("http").request(process.argv[2], { method: "POST", headers }, (it) => process.exit(+(it.statusCode != 200))).end(body);
"#;

#[tokio::test]
async fn every_required_scenario_passes() {
    let listener = http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let address = format!("http://{}/", listener.local_addr().unwrap());
    tokio::spawn(http_server::serve(listener, axum::Router::new().route("/", post(|Json(it)| play(it)))));
    let [node, modules] =
        ["CARAVAN_TEST_NODE", "NODE_PATH"].map(|name| env_var(name).expect("`cargo xtask test` sets it"));
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("client.cjs"), COMMAND).unwrap();

    for (revision, required) in [("2025-11-25", 18), ("2026-07-28", 32)] {
        let suite = format!("{modules}/@modelcontextprotocol/conformance");
        let mut command = tokio::process::Command::new(&node);
        command.arg(format!("{suite}/dist/index.js")).current_dir(&folder).kill_on_drop(true);
        command.args(["client", "--requirements", revision, "--verbose", "--timeout", "120000"]);
        let ended = command.args(["--command", &format!("{node} client.cjs {address}")]).output().await.unwrap();
        let report = String::from_utf8_lossy(&ended.stdout);

        let listed = std::fs::read_to_string(format!("{suite}/requirements/{revision}.yaml")).unwrap();
        let lines = listed.lines().skip_while(|line| *line != "client:").skip(1);
        let names: Vec<_> = lines.map_while(|line| line.strip_prefix("  - ")).collect();
        // The suite's own verdict lets warnings pass.
        let missed: Vec<_> = names.iter().filter(|name| !report.contains(&format!("✓ {name}:"))).collect();
        assert!(ended.status.success() && missed.is_empty() && names.len() == required, "{missed:?} in {report}");
    }
}

async fn play(scenario: Value) {
    let (name, context) = (scenario["name"].as_str().unwrap(), &scenario["context"]);
    let oauth = match name {
        "auth/basic-cimd" => json!({"clientMetadataUrl": "https://conformance-test.local/client-metadata.json"}),
        "auth/pre-registration" => json!({"clientId": context["client_id"], "clientSecret": context["client_secret"]}),
        _ => json!({}),
    };
    let setup = Setup::new(json!({"t": {"url": scenario["url"], "oauth": oauth}}))
        .rules(json!({"allow": ["mcp__t__*"]}))
        .variable(crate::TOKEN_KEY, &"k".repeat(32))
        .variable(crate::PUBLIC_URL, "http://localhost:1");
    let db = Db::open(&Location::Sqlite(setup.folder.path().to_owned()), &SCHEMA).unwrap();
    db.migrate().await.unwrap();
    let (client, tools) = setup.start(&db);
    while client.catalog("ann").await.servers[0].state() == ServerState::Connecting {
        tokio::time::sleep(Duration::from_millis(20)).await;
    }

    if client.names("main").await == ["mcp__t__connect_account"] {
        see_through(&client, call("connect_account", json!({}))).await;
    }
    let mut listed = client.catalog("ann").await.items;
    listed.retain(|tool| tool.server_tool != "connect_account");
    for tool in listed {
        see_through(&client, call(&tool.server_tool, arguments(&tool.server_tool, context))).await;
    }
    for prompt in
        client.0.tools().list_skills(from("ann", ListSkillsRequest::default())).await.unwrap().into_inner().items
    {
        let request = GetPromptRequest {
            caller: Some(person("ann")),
            agent: "main".into(),
            message: format!("/{}", prompt.name),
        };
        client.0.bridge().get_prompt(request).await.unwrap();
    }
    tools.shutdown().await;
}

fn arguments(tool: &str, context: &Value) -> Value {
    let given = context["toolCalls"].as_array().into_iter().flatten().find(|call| call["name"] == tool);
    match (tool, given.and_then(|call| call["arguments"].as_object())) {
        // One is null where its schema wants a boolean, and the bridge sends nothing that misses the schema.
        (_, Some(given)) => given.clone().into_iter().filter(|(_, value)| !value.is_null()).collect(),
        ("add_numbers", _) => json!({"a": 2, "b": 3}),
        ("valid_tool", _) => json!({"region": "north"}),
        ("read_resource", _) => json!({"uri": "file:///path/to/file%20name.txt"}),
        _ => json!({}),
    }
}

/// Accepts every form as it stands, and follows every link.
async fn see_through(client: &Client, mut call: Call) {
    while let Outcome::Question(question) = client.try_call(&call).await.unwrap() {
        let is_done = question.url.is_none() || connect(client).await.is_ok();
        call = answered(&call, &question, is_done.then(|| json!({})));
    }
}

async fn connect(client: &Client) -> Result<(), Status> {
    let begun = client.0.tools().begin_connecting(from("ann", BeginConnectingRequest { server: "t".into() })).await?;
    let sent_back = http_client::builder().build().unwrap().get(begun.into_inner().url).send().await.unwrap();
    let callback = reqwest::Url::parse(sent_back.headers()["location"].to_str().unwrap()).unwrap();
    let mut query: HashMap<_, _> = callback.query_pairs().into_owned().collect();
    let grant = FinishConnectingRequest {
        iss: query.remove("iss"),
        state: query["state"].clone(),
        code: query["code"].clone(),
    };
    client.0.tools().finish_connecting(from("ann", grant)).await.map(drop)
}
