//! `CLAUDE.md` and `.claude/rules/`, which every agent is told, with the files that they import by `@path`.

use crate::front_matter::Markdown;
use crate::reader::Reader;
use crate::{Place, folder};
use regex::{Captures, Regex};
use std::collections::HashSet;
use std::sync::LazyLock;

const FILES: [&str; 2] = ["CLAUDE.md", ".claude/CLAUDE.md"];
const PERSONAL: &str = "CLAUDE.local.md";
const RULES: &str = ".claude/rules";
const MAX_HOPS: usize = 5;

/// Code comes first, so that an `@` or a comment inside it is left alone.
static MARK: LazyLock<Regex> = LazyLock::new(|| {
    let code = r"(?s:```.*?```|~~~.*?~~~)|`[^`\n]*`";
    Regex::new(&format!(r"(?m){code}|(?<comment>^<!--(?s:.*?)-->\n?)|(?:^|[\s(*])@(?<path>(?:\\ |[^\s`])+)"))
        .expect("the pattern is valid")
});

#[derive(Default)]
struct Gathering {
    sections: Vec<String>,
    seen: HashSet<String>,
}

pub(crate) fn load(reader: &mut Reader) -> String {
    let mut gathering = Gathering::default();
    for file in FILES {
        if let Some(text) = reader.text(file).filter(|_| gathering.seen.insert(file.to_owned())) {
            gathering.add(reader, file, &text, 0);
        }
    }
    for (file, _) in reader.markdown_at(RULES) {
        let Some(rule) = Markdown::read(reader, &file, &["paths"]) else { continue };
        if let Some(paths) = rule.head.child("paths") {
            reader.ignored(&paths.place, "this rule applies to files that are edited, and Caravan edits none");
        } else if gathering.seen.insert(file.clone()) {
            gathering.add(reader, &file, &rule.body, 0);
        }
    }
    if reader.has_file(PERSONAL) {
        reader.ignored(&Place::file(PERSONAL), "personal notes are not shown to the service's users");
    }
    gathering.sections.join("\n\n")
}

/// The files that a command names, each after a blank line. Their paths are from the project's root.
pub(crate) fn imports_of_command(reader: &mut Reader, command: &Markdown) -> String {
    let mut gathering = Gathering::default();
    gathering.import(reader, "", &command.body, &|offset| command.place(offset), MAX_HOPS - 1);
    gathering.sections.iter().map(|section| format!("\n\n{section}")).collect()
}

impl Gathering {
    fn add(&mut self, reader: &mut Reader, file: &str, text: &str, hops: usize) {
        // Comments are notes between a project's authors.
        let shown =
            MARK.replace_all(text, |it: &Captures| if it.name("comment").is_some() { "" } else { &it[0] }.to_owned());
        match shown.trim() {
            "" => {}
            shown if hops == 0 => self.sections.push(shown.to_owned()),
            shown => self.sections.push(format!("Contents of {file}:\n\n{shown}")),
        }
        self.import(reader, folder::split(file).0, text, &|offset| Place::offset(file, text, offset), hops);
    }

    fn import(&mut self, reader: &mut Reader, from: &str, text: &str, place: &dyn Fn(usize) -> Place, hops: usize) {
        for found in MARK.captures_iter(text).filter_map(|found| found.name("path")) {
            let path = found.as_str().trim_end_matches(['.', ',', ';', ':', '!', '?', ')', '*']).replace("\\ ", " ");
            let file = folder::join(from, path.split('#').next().unwrap_or_default());
            reader.watch(&file);
            let flaw = if !reader.folder.holds("", &file) {
                // Most other words after an `@` are people or packages.
                if !folder::split(&file).1.contains('.') {
                    continue;
                }
                "there is no such file inside the project"
            } else if hops >= MAX_HOPS {
                "imports are nested too deep"
            } else if reader.folder.read(&file).is_err() {
                "it is not UTF-8 text of at most 4 MiB"
            } else {
                if let Some(text) = self.seen.insert(file.clone()).then(|| reader.text(&file)).flatten() {
                    self.add(reader, &file, &text, hops + 1);
                }
                continue;
            };
            reader.degraded(&place(found.start()), format!("`@{path}` is not imported: {flaw}"));
        }
    }
}
