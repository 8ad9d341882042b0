use super::*;

fn resolve(files: &[(&str, &str)]) -> Transport {
    let variables = [("API_KEY", "k"), ("HOME", "/home/ann")].map(|(name, value)| (name.into(), value.into()));
    load(files).servers["a"].resolve(&Environment::default().with(variables)).unwrap()
}

#[test]
fn the_shapes_of_other_editors_mean_the_same() {
    let clean = r#"{"mcpServers": {"a": {"command": "run", "args": ["8", "/home/ann"], "env": {"K": "k"}}}}"#;
    for (file, text) in [
        (
            ".mcp.json",
            r#"{"$schema": "x", "a": {"command": "run", "args": [8, "${HOME}"], "env": {"K": "${user_config.api_key}"}}}"#,
        ),
        (
            ".cursor/mcp.json",
            r#"{"mcpServers": {"a": {"command": "run 8 ${userHome}", "env": {"K": "${env:API_KEY}"}}}}"#,
        ),
        (
            ".vscode/mcp.json",
            r#"{"inputs": [], "servers": {"a": {"type": "stdio", "command": "run", "args": "8 ${HOME}", "env": {"K": "${input:api-key}"},},}}"#,
        ),
        (
            ".vscode/mcp.json",
            r#"{"servers": {"a": {"command": "run", "args": ["8", "${HOME}"], "envFile": "${workspaceFolder}/.env"}}}"#,
        ),
    ] {
        assert!(
            resolve(&[(file, text), (".env", "# A=1\nexport K='k' # key\n")]) == resolve(&[(".mcp.json", clean)]),
            "{text}"
        );
    }
}

#[test]
fn an_editors_servers_are_not_served_beside_the_projects_nor_is_a_disabled_one() {
    let project = load(&[
        (".mcp.json", r#"{"a": {"url": "u"}, "b": {"url": "u", "disabled": true}, "c": {"url": "u"}}"#),
        (".cursor/mcp.json", r#"{"shell": {"command": "sh"}}"#),
        ("settings.json", r#"{"disabledMcpjsonServers": ["c"]}"#),
    ]);
    assert_eq!(Vec::from_iter(project.servers.keys()), ["a"]);
    assert_told(&project.problems, Level::Ignored, ".cursor/mcp.json", ".mcp.json alone");
}

#[test]
fn a_link_is_read_as_its_file_and_one_that_leads_nowhere_is_an_error() {
    let (root, _) = folder_of(&[("shared.json", r#"{"a": {"url": "u"}}"#), ("in/agents/main.md", "Hi")]);
    let folder = Folder::Disk(root.path().join("in"));
    std::os::unix::fs::symlink("../shared.json", root.path().join("in/.mcp.json")).unwrap();
    assert!(Project::load(&folder).unwrap().servers.contains_key("a"));

    for file in ["settings.json", "agents/other.md"] {
        std::os::unix::fs::symlink("absent", root.path().join("in").join(file)).unwrap();
        assert_told(&Project::survey(&folder).problems, Level::Error, file, "leads nowhere");
    }
}

#[test]
fn a_backslash_is_never_dropped_in_silence() {
    assert!(problem(&[(".mcp.json", r#"{"a": {"command": "run", "args": ["C:\work"]}}"#)]).contains(".mcp.json:1: "));
}
