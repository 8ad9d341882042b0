use super::*;
use caravan_proto::common::Caller;

fn with_head(head: &str) -> Project {
    load(&[("agents/main.md", &format!("---\n{head}\n---\nHi"))])
}

#[test]
fn a_description_is_taken_as_typed_and_hides_no_key_after_it() {
    let example = "Use it.\n\n<example>\nContext: a trip\nuser: \"go\"\n</example>";
    for (typed, read) in [
        ("Use when: asked about #5 [sic]", "Use when: asked about #5 [sic]"),
        ("\"Quoted: yes\"", "Quoted: yes"),
        ("\"Half\" quoted", "\"Half\" quoted"),
        (">-\n  Folded\n  tools: none", "Folded tools: none"),
        ("One\n  two", "One\ntwo"),
        ("Plain\n# a comment", "Plain"),
        (example, example),
        ("Open <example>", "Open <example>"),
    ] {
        let project = with_head(&format!("description: {typed}\ntools: mcp__a"));
        let agent = &project.agents["main"];
        assert_eq!(agent.description, read);
        assert!(agent.may_use(tool("a", "x")) && !agent.may_use(tool("b", "x")), "{typed}");
    }
}

#[test]
fn a_tool_list_is_the_same_however_it_is_written() {
    for head in [
        "tools: mcp__a, mcp__b__x, Bash(git add:*)",
        "tools: mcp__a mcp__b__x # two",
        "tools:mcp__a,mcp__b__x,",
        "tools: [\"mcp__a\", 'mcp__b__x']",
        "tools: '\"mcp__a\", \"mcp__b__x\"'",
        "tools:\n- mcp__a\n# between\n- mcp__b__x",
        "tools:\n\t- mcp__a\n\t- mcp__b__x",
        "Tools :\u{a0}mcp__a; mcp__b__x",
        "  name: main\n  tools: mcp__a,\n    mcp__b__x",
        "description: Slipped\n  tools: mcp__a, mcp__b__x",
        "allowed-tools: mcp__a, mcp__b__x",
        "tools: *\ndisallowed_tools: mcp__b__y, mcp__c__x(p:1)",
    ] {
        let project = with_head(head);
        let may =
            [("a", "x"), ("b", "x"), ("b", "y"), ("c", "x")].map(|it| project.agents["main"].may_use(tool(it.0, it.1)));
        assert_eq!(may, [true, true, false, false], "{head}");
    }
}

#[test]
fn front_matter_that_could_be_misread_is_an_error() {
    for (text, place, words) in [
        ("# Title\n---\ntools: mcp__a\n---\nHi", 3, "must open the file"),
        ("name: main\ntools: mcp__a\n---\nHi", 1, "must open the file"),
        ("---\ntools: mcp__a\nHi", 1, "no closing"),
        ("---\ntools: mcp__a\ntools: mcp__b\n---\n", 3, "given twice"),
        ("---\ndisallowedTools: [mcp__a\n---\n", 2, "not valid YAML"),
        ("---\nname: main\n  tools: mcp__a\n---\n", 2, "not valid YAML"),
        ("---\ntool: mcp__a\n---\nHi", 2, "not `tool`"),
        ("---\nroles: staff, guests\n---\n", 2, "`guests` is not a role"),
    ] {
        let problem = problem(&[("agents/main.md", text)]);
        assert!(problem.contains(&format!("main.md:{place}: ")) && problem.contains(words), "{problem}");
    }
    assert!(problem(&[("agents/main.md", "")]).contains("needs a prompt"));
}

#[test]
fn the_tool_list_says_which_agents_and_skills_may_be_called() {
    for (head, may) in [
        ("color: red", [true, true, true]),
        ("tools: Task", [true, true, false]),
        ("tools: Agent(x, z), Skill", [true, false, true]),
        ("tools: Read, Grep", [false, false, false]),
        ("disallowedTools: Task(y), Skill", [true, false, false]),
    ] {
        let project = with_head(head);
        let agent = &project.agents["main"];
        let callees = [Callee::Agent("x"), Callee::Agent("y"), Callee::Skill("s")];
        assert_eq!(callees.map(|callee| agent.may_reach(callee)), may, "{head}");
    }
}

#[test]
fn someone_who_signed_themselves_up_gets_only_an_agent_that_names_their_role() {
    let callers = [(Role::User, true), (Role::User, false), (Role::Staff, false), (Role::Admin, false)]
        .map(|(role, self_registered)| Caller { role: role.into(), self_registered, ..Caller::default() });
    for (head, open) in [
        ("color: red", [false, true, true, true]),
        ("roles: [User]", [true, true, false, true]),
        ("roles: staff", [false, false, true, true]),
        ("roles:", [false, false, false, true]),
    ] {
        let project = with_head(head);
        assert_eq!(callers.each_ref().map(|caller| project.agents["main"].is_open_to(caller)), open, "{head}");
    }
}

#[test]
fn agents_with_one_name_are_all_kept() {
    let named = "---\nname: main\n---\nCopy";
    let project = load(&[("agents/a.md", named), ("agents/deep/b.md", named), ("agents/README.md", "Notes")]);
    assert_eq!(Vec::from_iter(project.agents.keys()), ["a", "b", "main"]);
    assert_eq!(project.agents["main"].system_prompt, "Be brief.");
    assert_told(&project.problems, Level::Degraded, "agents/a.md", "taken by agents/main.md");
}
