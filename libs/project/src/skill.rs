//! `skills/*/SKILL.md` and `commands/*.md`. As in Claude Code, a command is a skill with no folder of its own.

use crate::arguments::Template;
use crate::folder::{self, Folder};
use crate::front_matter::Markdown;
use crate::home::{Candidate, Home, settle_names};
use crate::pattern::{Callee, Pattern, ToolName};
use crate::reader::Reader;
use crate::{Place, context, permissions, quoted};
use caravan_chassis::prefix;
use std::collections::BTreeMap;

const FILE: &str = "SKILL.md";
const KEYS: [&str; 9] = [
    "name",
    "description",
    "when_to_use",
    "argument-hint",
    "arguments",
    "disable-model-invocation",
    "user-invocable",
    "allowed-tools",
    "disallowed-tools",
];
const HARMLESS: [&str; 7] = ["author", "category", "compatibility", "license", "metadata", "tags", "version"];
const MAX_DESCRIPTION_CHARS: usize = 1536;
const MAX_QUOTED_PATH_BYTES: usize = 200;

pub struct Skill {
    /// `plugin:name` for a plugin's.
    pub name: String,
    /// With its `when_to_use`.
    pub description: String,
    pub argument_hint: Option<String>,
    /// Whether it comes from `commands/`.
    pub is_command: bool,
    /// Whether a model may load it.
    pub is_for_model: bool,
    /// Whether a person may start a message with `/name`.
    pub is_for_user: bool,
    /// Its reference files, as paths from its folder.
    pub files: Vec<String>,
    pub place: Place,
    /// The name that its folder or file gives it.
    pub(crate) file_name: String,
    template: Template,
    /// The files that a command names with `@`.
    imports: String,
    allowed_tools: Vec<Pattern>,
    disallowed_tools: Vec<Pattern>,
    source: Folder,
}

impl Skill {
    /// Its text, with the arguments in their places or else after it.
    pub fn render(&self, arguments: &str) -> String {
        self.template.fill(arguments) + &self.imports
    }

    /// Whether its `allowed-tools` let the tool run unasked, as an allow rule would.
    pub fn allows(&self, tool: ToolName, is_destructive: bool) -> bool {
        self.allowed_tools.iter().any(|pattern| pattern.allows(tool, is_destructive))
    }

    /// Whether its `disallowed-tools` take this away while it is active.
    pub fn withholds(&self, callee: Callee) -> bool {
        self.disallowed_tools.iter().any(|pattern| pattern.withholds(callee))
    }

    pub(crate) fn may_withhold(&self, callee: Callee) -> bool {
        self.disallowed_tools.iter().any(|pattern| pattern.names(callee))
    }

    /// Reads one of its [`Self::files`], and nothing else. It blocks. The error is for the model.
    pub fn read_file(&self, path: &str) -> Result<String, String> {
        let (home, wanted) = (folder::split(&self.place.file).0, folder::join("", path.trim()));
        let (file, shown) = (folder::join(home, &wanted), prefix(path, MAX_QUOTED_PATH_BYTES));
        // The file may have become a link since it was listed.
        if !self.files.contains(&wanted) || !self.source.holds(home, &file) {
            return Err(format!("The skill `{}` has no file `{shown}`.", self.name));
        }
        let text = self.source.read(&file).map_err(|error| format!("`{shown}` cannot be read: {error}."))?;
        Ok(text.unwrap_or_default())
    }

    /// `files` is `None` for a command.
    fn read(
        reader: &mut Reader,
        home: &Home,
        file: &str,
        file_name: &str,
        files: Option<Vec<String>>,
    ) -> Option<Candidate<Self>> {
        let markdown = Markdown::read(reader, file, &[&KEYS[..], &["model"]].concat())?;
        let fields = reader.fields(&markdown.head, &KEYS, &HARMLESS);
        let (place, is_command) = (Place::file(file), files.is_none());
        let description = reader.word(&fields, "description").unwrap_or_else(|| first_paragraph(&markdown.body));
        let description = [description, reader.word(&fields, "when_to_use").unwrap_or_default()].join(" ");
        let argument_hint = reader.word(&fields, "argument-hint");
        let names = argument_names(reader, fields.get("arguments"));
        let file_name = home.qualified(&file_name.replace(char::is_whitespace, "-"));
        // A name with a space in it is a title: nobody could type it after a slash.
        let name = reader.word(&fields, "name").filter(|name| !is_command && !name.contains(char::is_whitespace));
        let skill = Self {
            name: String::new(),
            description: description.trim().chars().take(MAX_DESCRIPTION_CHARS).collect(),
            template: Template::read(reader, &markdown, names, argument_hint.as_deref(), is_command),
            argument_hint,
            is_command,
            is_for_model: !reader.flag(&fields, "disable-model-invocation").unwrap_or(false),
            is_for_user: reader.flag(&fields, "user-invocable").unwrap_or(true),
            files: files.unwrap_or_default(),
            place: place.clone(),
            file_name: file_name.clone(),
            imports: if is_command { context::imports_of_command(reader, &markdown) } else { String::new() },
            allowed_tools: permissions::allowances(reader, fields.get("allowed-tools")),
            disallowed_tools: reader.tool_patterns(fields.get("disallowed-tools")),
            source: reader.folder.clone(),
        };
        let name = name.map_or(file_name.clone(), |name| home.qualified(&name));
        Some(Candidate { name, file_name, place, item: skill })
    }
}

/// Some write `arguments` as a list of `{name, description}`.
fn argument_names(reader: &mut Reader, node: Option<&crate::node::Node>) -> Vec<String> {
    let items = node.iter().flat_map(|node| node.items());
    items.flat_map(|item| reader.names(Some(item.child("name").unwrap_or(item)))).collect()
}

fn first_paragraph(body: &str) -> String {
    let lines = body.lines().map(str::trim).take_while(|line| !line.is_empty());
    lines.map(|line| line.trim_start_matches('#').trim()).collect::<Vec<_>>().join(" ")
}

fn skills_under(reader: &mut Reader, home: &Home, path: &str) -> Vec<Candidate<Skill>> {
    let is_skill = |file: &&String| folder::split(file).1.eq_ignore_ascii_case(FILE);
    let all = reader.files_under(path);
    let mut candidates = Vec::new();
    for main in all.iter().filter(is_skill) {
        let (below, file) = (folder::split(main).0, folder::join(path, main));
        let (folder, start) =
            (folder::split(&file).0, if below.is_empty() { String::new() } else { format!("{below}/") });
        let beside = all[all.partition_point(|other| *other < start)..].iter();
        let beside =
            beside.map_while(|other| other.strip_prefix(&start)).filter(|other| start.clone() + other != *main);
        let files: Vec<_> =
            beside.filter(|it| reader.folder.holds(folder, &folder::join(folder, it))).map(str::to_owned).collect();
        let scripts: Vec<_> = files.iter().filter(|file| file.starts_with("scripts/")).take(3).collect();
        if !scripts.is_empty() {
            let text = format!("its scripts ({}) can be read but not run: Caravan has no shell", quoted(scripts));
            reader.degraded(&Place::file(&file), text);
        }
        candidates.extend(Skill::read(reader, home, &file, folder::split(folder).1, Some(files)));
    }
    let homes: Vec<_> = all.iter().filter(is_skill).map(|main| std::path::Path::new(folder::split(main).0)).collect();
    let is_stray = |file: &&String| !homes.iter().any(|home| std::path::Path::new(file).starts_with(home));
    for stray in all.iter().filter(|file| file.ends_with(".md") && !file.ends_with("README.md")).filter(is_stray) {
        reader.ignored(&Place::file(&folder::join(path, stray)), "a skill is a folder with a SKILL.md in it");
    }
    candidates
}

pub(crate) fn load_all(reader: &mut Reader, homes: &[Home]) -> BTreeMap<String, Skill> {
    let mut candidates = Vec::new();
    for home in homes {
        for path in home.paths(reader, "skills", home.places("skills")) {
            candidates.extend(skills_under(reader, home, &path));
        }
        for path in home.paths(reader, "commands", home.places("commands")) {
            for (file, file_name) in reader.markdown_at(&path) {
                candidates.extend(Skill::read(reader, home, &file, &file_name, None));
            }
        }
    }
    settle_names(reader, candidates).into_iter().map(|(name, skill)| (name.clone(), Skill { name, ..skill })).collect()
}
