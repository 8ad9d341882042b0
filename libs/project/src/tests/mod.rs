mod agents;
mod cases;
mod plugins;
mod servers;
mod skills;

use super::*;
use caravan_proto::common::Role;
use serde_json::json;
use std::time::Duration;

fn folder_of(files: &[(&str, &str)]) -> (tempfile::TempDir, Folder) {
    let root = tempfile::tempdir().unwrap();
    for (name, text) in files {
        let path = root.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
    let folder = Folder::Disk(root.path().to_owned());
    (root, folder)
}

/// With the agent `main`, unless `files` have their own.
fn try_load(files: &[(&str, &str)]) -> Result<Project, ProjectError> {
    Project::load(&folder_of(&[&[("agents/main.md", "Be brief.")], files].concat()).1)
}

#[track_caller]
fn assert_told(problems: &[Problem], level: Level, place: &str, words: &str) {
    let is_it = |it: &Problem| it.level == level && it.place.to_string() == place && it.text.contains(words);
    assert!(problems.iter().any(is_it), "no {level:?} at {place} says `{words}`: {problems:#?}");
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

#[test]
fn a_rule_that_takes_a_right_away_is_read_widely() {
    let rules = json!({"permissions": {"deny": [
        "mcp__my_git__git_push", "mcp__a__x, mcp__a__y", "mcp__a__pay (amount: 100)", "Task(audit)", "Skill(deploy *)",
    ]}});
    let project = load(&[("settings.json", &rules.to_string())]);
    let denied =
        [tool("my.git", "git.push").into(), tool("a", "y").into(), Callee::Agent("p:audit"), Callee::Skill("deploy")];
    assert!(denied.into_iter().all(|callee| project.permissions.denies(callee)));
    assert!(
        !project.permissions.denies(Callee::Agent("other")) && !project.permissions.denies(tool("a", "pay").into())
    );
    let rule = project.permissions.rule_for(tool("a", "pay"), false, json!({"amount": 100.0}).as_object());
    assert_eq!(rule, Some(Rule::Deny));
    assert!(project.needs_vetting("Agent") && project.needs_vetting("Skill") && !load(&[]).needs_vetting("Agent"));
}

#[test]
fn a_rule_matches_text_that_looks_the_same() {
    let spellings = ["São Paulo", "Sa\u{303}o Paulo", "São\u{a0}Paulo"];
    for written in spellings {
        let project = load(&[(
            "settings.json",
            &json!({"permissions": {"deny": [format!("mcp__a(to:{written})")]}}).to_string(),
        )]);
        let rule = |to| project.permissions.rule_for(tool("a", "x"), false, json!({ "to": to }).as_object());
        assert_eq!(spellings.map(rule), [Some(Rule::Deny); 3]);
    }
}

#[test]
fn an_empty_file_and_a_no_break_space_are_told() {
    let servers = json!({"a": {"url": "u", "headers": {"Authorization": "Bearer\u{a0}k"}}}).to_string();
    let project = load(&[(".mcp.json", &servers), ("settings.json", "")]);
    assert_told(&project.problems, Level::Degraded, ".mcp.json:1", "`Authorization` has a no-break space");
    assert_told(&project.problems, Level::Degraded, "settings.json", "empty");
}

#[test]
fn a_rule_that_cannot_be_read_stops_the_project() {
    for (settings, words) in [
        (r#"{"permissions": {"deny": ["mcp__a"], "deny": []}}"#, "given twice"),
        (r#"{"permissions": {"denied": ["mcp__a"]}}"#, "not `denied`"),
        (r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command.", "command": "x"}]}]}}"#, "`command.`"),
        (r#"{"deny": ["mcp__a"]}"#, "out of place"),
        (r#"{"permissions": {"deny": ["mcp__a__x(secret)"]}}"#, "tool(parameter:value)"),
        (r#"{"permissions": {"deny": ["“mcp__a”"]}}"#, "not the name of a tool"),
        (r#"{"hooks": {"PreToolUse": [{"matcher": "mcp__(", "hooks": []}]}}"#, "not a regular expression"),
        (r#"{"hooks": {"PreToolUse": [{"hooks": [{"type": "command"}]}]}}"#, "must have a `command`"),
    ] {
        let problem = problem(&[("settings.json", settings)]);
        assert!(problem.contains("settings.json:1: ") && problem.contains(words), "{problem}");
    }
    assert!(problem(&[("settings.json", "{\0}\0")]).contains("not UTF-8"));
}

#[test]
fn what_caravan_lacks_is_told_with_its_line_and_stops_nothing() {
    let settings = r#"{
        "permissions": {"allow": ["Bash(ls *)", "Edit", "mcp__*", "mcp__gone__x"], "defaultMode": "bypassPermissions"},
        "statusLine": {},
        "hooks": {
            "Notification": [],
            "PreToolUse": [{"matcher": "Edit|Write", "hooks": [{"command": "lint"}]},
                           {"matcher": "mcp__a", "hooks": [{"command": "guard"}]},
                           {"hooks": [{"command": "python3 \"$CLAUDE_PROJECT_DIR\"/absent.py"}]}],
            "Stop": [{"hooks": [{"type": "prompt", "prompt": "Done?"}]}]
        }}"#;
    let project = load(&[(".claude/settings.json", settings), (".mcp.json", r#"{"a": {"command": "absent"}}"#)]);
    for (level, line, words) in [
        (Level::Ignored, 2, "`Bash`, `Edit`"),
        (Level::Ignored, 2, "`mcp__*` allows nothing"),
        (Level::Ignored, 2, "`mcp__gone__x` names no server"),
        (Level::Ignored, 2, "bypassPermissions"),
        (Level::Ignored, 3, "statusLine"),
        (Level::Ignored, 5, "Notification"),
        (Level::Ignored, 6, "never runs"),
        (Level::Ignored, 7, "write `mcp__a__.*`"),
        (Level::Degraded, 9, "`prompt`"),
    ] {
        assert_told(&project.problems, level, &format!(".claude/settings.json:{line}"), words);
    }
    assert!(project.has_hooks(HookEvent::PreToolUse) && !project.has_hooks(HookEvent::Stop));
    let unusable = project.unusable_here(&Environment::default());
    assert_told(&unusable, Level::Degraded, ".mcp.json:1", "`absent` is not on PATH");
    assert_told(&unusable, Level::Degraded, ".claude/settings.json:8", "blocks every call");
}

#[test]
fn a_guard_loses_none_of_its_tools_in_silence() {
    let guard = json!({"command": "guard", "if": "mcp__a__x, mcp__a__y"});
    let hooks = json!({"PreToolUse": [{"matcher": "mcp__a__x|mcp__a__y|mcp__a__z|mcp__b", "hooks": [guard]}]});
    let project = load(&[("hooks/hooks.json", &hooks.to_string())]);
    let hook = project.all_hooks().next().unwrap();
    assert_eq!(["x", "y", "z"].map(|name| hook.matches(tool("a", name).into(), &Input::new())), [true, true, false]);
    assert_told(&project.problems, Level::Ignored, "hooks/hooks.json:1", "write `mcp__b__.*`");
}

#[test]
fn a_hooks_script_is_looked_for_however_its_path_is_quoted() {
    let environment = Environment::default().with([("PATH".into(), "/bin".into())]);
    for start in ["\"$CLAUDE_PROJECT_DIR\"/", "$CLAUDE_PROJECT_DIR/", "${CLAUDE_PLUGIN_ROOT}/", "./"] {
        let flaw = |line: String| {
            let hooks = json!({"Stop": [{"hooks": [{"command": line}]}]}).to_string();
            let (_root, folder) = folder_of(&[("hooks/hooks.json", &hooks), ("guard.sh", "")]);
            Project::load(&folder).unwrap().all_hooks().next().unwrap().flaw(&environment)
        };
        assert_eq!(flaw(format!("sh {start}guard.sh --strict")), None, "{start}");
        assert!(flaw(format!("sh {start}absent.sh")).unwrap().ends_with("absent.sh` does not exist"), "{start}");
        assert!(flaw(format!("{start}guard.sh")).unwrap().ends_with("is not executable"), "{start}");
    }
}

#[test]
fn the_context_has_its_imports_once_and_nothing_from_outside() {
    let main =
        "<!-- a note -->\nSee @docs/a.md, `@docs/code.md`, ann@docs/code.md and @ann.\n@../outside.md @docs/a.md";
    let (root, _) = folder_of(&[
        ("outside.md", "OUTSIDE"),
        ("in/CLAUDE.md", &format!("{main}\n@link.md")),
        ("in/CLAUDE.local.md", "PERSONAL"),
        ("in/docs/a.md", "A @b.md"),
        ("in/docs/b.md", "B @../CLAUDE.md"),
        ("in/docs/code.md", "CODE"),
        ("in/.claude/rules/tone.md", "Be kind."),
    ]);
    std::os::unix::fs::symlink("../outside.md", root.path().join("in/link.md")).unwrap();
    let project = Project::load(&Folder::Disk(root.path().join("in"))).unwrap();
    let imports = "Contents of docs/a.md:\n\nA @b.md\n\nContents of docs/b.md:\n\nB @../CLAUDE.md\n\nBe kind.";
    assert_eq!(project.context, format!("{}\n@link.md\n\n{imports}", main.split_once('\n').unwrap().1));
    assert_told(&project.problems, Level::Degraded, "CLAUDE.md:3", "@../outside.md");
    assert_told(&project.problems, Level::Degraded, "CLAUDE.md:4", "@link.md");
}

#[test]
fn a_new_or_changed_file_shows_in_the_footprint_and_the_version() {
    let (root, folder) = folder_of(&[("CLAUDE.md", "@docs/a.md"), ("docs/a.md", "A"), (".claude/agents/a.md", "A")]);
    for file in ["docs/a.md", ".claude/settings.json", "caravan.toml"] {
        let before = Project::load(&folder).unwrap();
        assert!(!before.footprint.has_changed() && before.version == Project::load(&folder).unwrap().version);
        std::fs::write(root.path().join(file), "\n\n").unwrap();
        assert!(before.footprint.has_changed() && before.version != Project::load(&folder).unwrap().version, "{file}");
    }
    drop(root);
    assert!(Project::load(&folder).is_err(), "a folder that is gone is not an empty project");
}
