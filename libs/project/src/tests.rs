use super::*;
use caravan_proto::common::Role;
use serde_json::json;
use std::time::Duration;

fn try_load(files: &[(&str, &str)]) -> Result<Project, ProjectError> {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in [("agents/main.md", "Be brief.")].iter().chain(files) {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    Project::load(&Folder::Disk(root.path().to_owned()))
}

fn load(files: &[(&str, &str)]) -> Project {
    try_load(files).unwrap()
}

fn problem(files: &[(&str, &str)]) -> String {
    try_load(files).err().expect("the project should not load").to_string()
}

fn tool<'a>(server: &'a str, tool: &'a str) -> ToolName<'a> {
    ToolName { server, tool }
}

#[test]
fn an_agent_saved_on_windows_reads_like_a_clean_one() {
    let text = "\u{feff}\r\n---\r\nname: guide\r\nmodel: haiku\r\ntools: mcp__a__*, mcp__b\r\n--- \r\nOne.\r\n\r\n---\r\nTwo.\r\n";
    let project = load(&[(".claude/agents/x.md", text)]);
    let agent = project.agent("guide").unwrap();
    assert_eq!((agent.model.as_deref(), agent.system_prompt.as_str()), (Some("haiku"), "One.\n\n---\nTwo."));
    assert!(agent.may_use(tool("a", "x")) && agent.may_use(tool("b", "x")) && !agent.may_use(tool("c", "x")));
}

#[test]
fn an_empty_tool_list_means_none_and_an_absent_one_means_all() {
    for (head, may) in [
        ("tools: []", false),
        ("tools:", false),
        ("tools: Bash", false),
        ("color: red", true),
        ("disallowedTools: [mcp__a]", false),
    ] {
        let project = load(&[("agents/main.md", &format!("---\n{head}\n---\nHi"))]);
        assert_eq!(project.default_agent().unwrap().may_use(tool("a", "x")), may, "{head}");
    }
}

#[test]
fn a_broken_file_is_named_with_its_line() {
    let agent = problem(&[("agents/main.md", "---\nname: main\nmaxTurns: many\n---\n")]);
    assert!(agent.contains("main.md:3: "), "{agent}");
    let settings = problem(&[("caravan.toml", "[limits]\nmax_cost = 1\n")]);
    assert!(settings.contains("caravan.toml:2: ") && settings.contains("max_cost_usd"), "{settings}");
    assert!(problem(&[(".mcp.json", "{\n\"mcpServers\": {]}")]).contains(".mcp.json:2: "));
    assert!(problem(&[("caravan.toml", "default_agent = 'x'")]).contains("no agent has that name"));
}

#[test]
fn variables_expand_with_defaults_and_caravans_own_never_do() {
    let project = load(&[(
        ".mcp.json",
        r#"{"mcpServers": { // as editors allow
            "good": {"command": "run", "args": ["${SET}/${EMPTY:-b}/${UNSET:-}"], "timeout": 1500},
            "unset": {"type": "http", "url": "${UNSET}"},
            "ours": {"command": "run", "env": {"K": "${CARAVAN_MESH_KEY:-x}"}},
        }}"#,
    )]);
    let variables = [("SET", "a"), ("EMPTY", ""), ("CARAVAN_MESH_KEY", "secret")];
    let environment = Environment::default().with(variables.map(|(name, value)| (name.into(), value.into())));
    let resolve = |name: &str| project.servers[name].resolve(&environment);

    assert!(matches!(resolve("good"), Ok(Transport::Stdio { args, .. }) if args == ["a/b/"]));
    assert_eq!(project.servers["good"].timeout, Duration::from_millis(1500));
    assert_eq!(resolve("unset").err(), Some(EntryError::Unset("UNSET".into())));
    assert_eq!(resolve("ours").err(), Some(EntryError::Reserved("CARAVAN_MESH_KEY".into())));
}

#[test]
fn rules_go_deny_then_ask_then_allow() {
    let rules = json!({"permissions": {
        "allow": ["mcp__a__*", "mcp__a__wipe", "mcp__*", "mcp__a__drop", "mcp__c"],
        "ask": ["mcp__a__pay(amount:1*)", "Bash(ls *)"],
        "deny": ["mcp__*__drop"],
    }});
    let project = load(&[("settings.json", &rules.to_string())]);
    let rule = |name, is_destructive| project.permissions.rule_for(name, is_destructive, None);

    assert_eq!(rule(tool("a", "drop"), false), Some(Rule::Deny));
    assert_eq!(rule(tool("a", "pay"), false), Some(Rule::Allow));
    assert_eq!(
        project.permissions.rule_for(tool("a", "pay"), false, json!({"amount": 100}).as_object()),
        Some(Rule::Ask)
    );
    assert_eq!(rule(tool("c", "x"), false), Some(Rule::Allow));
    assert_eq!(rule(tool("b", "x"), false), None, "an allow rule must name its server");
    assert_eq!(rule(tool("a__b", "x"), false), None, "one server's rule is not another's");
    assert_eq!(rule(tool("a", "wipe"), true), Some(Rule::Allow));
    assert_eq!(rule(tool("a", "erase"), true), None, "a wildcard never allows a destructive tool");
    assert_eq!(rule(tool("c", "erase"), true), None);
}

#[test]
fn prices_are_exact_however_they_are_written_and_the_highest_approver_wins() {
    let text = "[prices.m]\ninput = 0.075\noutput = 3\ncache_read = '0.01'\n[approvers]\nmcp__a = 'staff'\nmcp__a__pay = 'admin'";
    let settings = load(&[("caravan.toml", text)]).settings;
    let price = settings.prices["m"].0[0].rates;
    assert_eq!(
        (price.input.nanos, price.output.nanos, price.cache_read.nanos),
        (75_000_000, 3_000_000_000, 10_000_000)
    );
    let approvers = [tool("a", "pay"), tool("a", "x"), tool("b", "x")].map(|name| settings.approver_for(name));
    assert_eq!(approvers, [Some(Role::Admin), Some(Role::Staff), None]);
}
