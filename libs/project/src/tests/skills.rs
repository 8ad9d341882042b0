use super::*;

#[test]
fn arguments_fill_their_places_and_a_price_stays_a_price() {
    for (file, text, typed, expanded) in [
        ("commands/x.md", "Fix $ARGUMENTS now", "/x  a $0 'b'", "Fix a $0 'b' now"),
        ("commands/x.md", "From $0 to $ARGUMENTS[1]", "/x \"New York\" Rome", "From New York to Rome"),
        ("commands/x.md", "From $0", "/x a b", "From a\n\nARGUMENTS: a b"),
        ("commands/x.md", "Go", "/x\ndon't stop", "Go\n\nARGUMENTS: don't stop"),
        ("commands/x.md", "Go $ARGUMENTS", " /x", "Go "),
        ("commands/x.md", "---\narguments: [from, to]\n---\n$from-$to $total", "/x a", "a- $total"),
        (
            "commands/x.md",
            "$0 costs $5, $0.99 or \\$0. $ARGUMENTS",
            "/x a b c d e f",
            "a costs $5, $0.99 or $0. a b c d e f",
        ),
        ("skills/x/SKILL.md", "Tip $1 or $5", "/x a b c d e f", "Tip $1 or $5\n\nARGUMENTS: a b c d e f"),
        ("skills/x/SKILL.md", "Read ${CLAUDE_SKILL_DIR}/a.md", "/x", "Read ./a.md"),
    ] {
        assert_eq!(load(&[(file, text)]).expand_command(typed).unwrap().text, expanded);
    }
}

#[test]
fn a_quote_that_is_never_closed_reaches_no_further_than_the_next() {
    assert_eq!(words("“a “b c” d"), ["“a", "b c", "d"]);
}

#[test]
fn only_a_command_that_people_may_use_is_expanded() {
    let project = load(&[
        (".claude/commands/git/ship.md", "# Ships it\n\nUse @notes.md and !`git status` on $1."),
        ("notes.md", "NOTES"),
        ("skills/quiet/SKILL.md", "---\nuser-invocable: off\n---\nHush"),
    ]);
    for other in ["/quiet", "/etc/hosts is odd", "git:ship", "/", "say /git:ship"] {
        assert!(project.expand_command(other).is_none(), "{other}");
    }
    let Expansion { skill, text } = project.expand_command("/ship").unwrap();
    assert_eq!((&*skill.name, &*skill.description), ("git:ship", "Ships it"));
    assert!(text.ends_with("on $1.\n\nContents of notes.md:\n\nNOTES"), "{text}");
    assert_told(&project.problems, Level::Degraded, ".claude/commands/git/ship.md:3", "not run");
    assert_told(&project.problems, Level::Degraded, ".claude/commands/git/ship.md:3", "the first is `$0`");
}

#[test]
fn a_skill_answers_to_its_name_and_its_folders_and_beats_a_command() {
    let project = load(&[
        ("skills/pack/SKILL.md", "---\nname: packing\ndescription: Packs.\nwhen_to_use: Before trips.\n---\nSocks"),
        ("skills/hooks/SKILL.md", "---\nname: Hook Development\n---\nSkill"),
        ("commands/hooks.md", "Command"),
        ("agents/main.md", "---\nskills: pack, absent\n---\nHi"),
    ]);
    assert_eq!(Vec::from_iter(project.skills.keys()), ["hooks", "packing"]);
    assert_eq!(project.skill("pack").unwrap().description, "Packs. Before trips.");
    assert_eq!(project.skills["hooks"].render(""), "Skill");
    assert_eq!(project.agents["main"].skills, ["packing"]);
    assert_told(&project.problems, Level::Ignored, "commands/hooks.md", "taken by skills/hooks/SKILL.md");
    assert_told(&project.problems, Level::Degraded, "agents/main.md", "`absent`");
}

#[test]
fn a_skill_reads_only_the_files_in_its_folder() {
    let (root, folder) = folder_of(&[
        ("secret.md", "SECRET"),
        ("skills/x/SKILL.md", "Go"),
        ("skills/x/.env", "SECRET"),
        ("skills/x/later.md", "Fine"),
        ("skills/x/references/a.md", "A"),
        ("skills/x/scripts/run.py", "print()"),
        ("skills/x-2/SKILL.md", "SECRET"),
    ]);
    let (secret, inside) = (root.path().join("secret.md"), |name| root.path().join("skills/x").join(name));
    std::os::unix::fs::symlink(&secret, inside("link.md")).unwrap();
    let project = Project::load(&folder).unwrap();
    let skill = &project.skills["x"];
    std::fs::remove_file(inside("later.md")).unwrap();
    std::os::unix::fs::symlink(&secret, inside("later.md")).unwrap();

    assert_eq!(skill.files, ["later.md", "references/a.md", "scripts/run.py"]);
    assert_eq!(skill.read_file("./references/a.md").as_deref(), Ok("A"));
    for path in ["../../secret.md", "../x-2/SKILL.md", secret.to_str().unwrap(), ".env", "link.md", "later.md", ""] {
        assert!(skill.read_file(path).is_err(), "{path}");
    }
    assert_told(&project.problems, Level::Degraded, "skills/x/SKILL.md", "scripts/run.py");
}

#[test]
fn a_built_in_apps_skill_has_its_files_too() {
    static APPS: include_dir::Dir = include_dir::include_dir!("$CARGO_MANIFEST_DIR/../../apps");
    let project = Project::load(&Folder::BuiltIn(APPS.get_dir("starter").unwrap())).unwrap();
    assert!(project.skills["packing"].read_file("references/basics.md").unwrap().contains("Passport"));
    assert!(project.skills["packing"].read_file("../../caravan.toml").is_err());
    assert_eq!(project.problems, []);
}
