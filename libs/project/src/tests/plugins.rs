use super::*;

const PLUGIN: [(&str, &str); 7] = [
    (".claude-plugin/plugin.json", r#"{"name": "trips", "version": "1", "commands": ["./more/extra.md"]}"#),
    (".mcp.json", r#"{"maps": {"command": "${CLAUDE_PLUGIN_ROOT}/serve"}}"#),
    ("agents/guide.md", "---\ntools: mcp__plugin_trips_maps__find, Skill(plan)\nskills: plan\n---\nGuide"),
    ("skills/plan/SKILL.md", "Plan"),
    ("more/extra.md", "Extra"),
    ("hooks/hooks.json", r#"{"description": "x", "hooks": {"Stop": [{"hooks": [{"command": "true"}]}]}}"#),
    ("settings.json", r#"{"permissions": {"allow": ["mcp__plugin_trips_maps"]}}"#),
];

#[test]
fn a_plugin_adds_its_parts_under_its_name_and_no_rule() {
    let paths = PLUGIN.map(|(file, _)| format!("vendor/x/{file}"));
    let mut files = Vec::from_iter(paths.iter().zip(PLUGIN).map(|(path, (_, text))| (&**path, text)));
    files.push(("caravan.toml", "plugins = ['./vendor/x/']"));
    let (root, folder) = folder_of(&files);
    let project = Project::load(&folder).unwrap();

    assert_eq!(Vec::from_iter(project.agents.keys()), ["general-purpose", "trips:guide"]);
    assert_eq!(project.default_agent().unwrap().name, "general-purpose");
    assert_eq!(Vec::from_iter(project.skills.keys()), ["trips:extra", "trips:plan"]);
    let (guide, find) = (project.find_agent("guide").unwrap(), tool("plugin_trips_maps", "find"));
    assert!(guide.may_use(find) && guide.may_use_skill("trips:plan") && !guide.may_use_skill("other:plan"));
    assert_eq!(guide.skills, ["trips:plan"]);
    let transport = project.servers["plugin_trips_maps"].resolve(&Environment::default());
    assert!(matches!(transport, Ok(Transport::Stdio { command, .. }) if root.path().join("vendor/x/serve") == command));
    assert!(project.has_hooks(HookEvent::Stop));
    assert_eq!(project.permissions.rule_for(find, false, None), None);
}

#[test]
fn a_plugin_can_be_served_as_the_project() {
    let project = Project::load(&folder_of(&PLUGIN).1).unwrap();
    assert!(project.default_agent().unwrap().may_use(tool("maps", "find")));
    assert_eq!(project.expand_command("/trips:extra").unwrap().text, "Extra");
    assert_eq!(project.problems, []);
}

#[test]
fn a_plugin_that_is_not_there_is_an_error() {
    assert!(problem(&[("caravan.toml", "plugins = [\n'absent']")]).contains("caravan.toml:2: the plugin `absent`"));
}
