//! One reading of a project. It goes on past each problem, so that all of them are told at once.

use crate::folder::{self, Folder};
use crate::node::Node;
use crate::pattern::Pattern;
use crate::{Level, Place, Problem};
use caravan_chassis::ids;
use std::path::PathBuf;
use std::time::SystemTime;

/// Ends a loop of links.
const MAX_DEPTH: usize = 6;

pub(crate) struct Reader<'a> {
    pub folder: &'a Folder,
    pub problems: Vec<Problem>,
    /// Every tool pattern that was read.
    pub patterns: Vec<(Place, Pattern)>,
    /// The project's name as a plugin, if it is one.
    pub own_plugin: Option<String>,
    pub footprint: Footprint,
    digest: Vec<u8>,
}

/// The files and folders that a reading looked at or looked for, as they were then.
#[derive(Clone, Default)]
pub struct Footprint(Vec<(PathBuf, Stamp)>);

type Stamp = Option<(SystemTime, u64)>;

fn stamp(path: &std::path::Path) -> Stamp {
    path.metadata().and_then(|metadata| Ok((metadata.modified()?, metadata.len()))).ok()
}

impl Footprint {
    /// Whether reading the project again could give another one. It blocks.
    pub fn has_changed(&self) -> bool {
        self.0.iter().any(|(path, then)| stamp(path) != *then)
    }
}

impl<'a> Reader<'a> {
    pub fn new(folder: &'a Folder) -> Self {
        let (problems, patterns, footprint, digest) = Default::default();
        Self { folder, problems, patterns, own_plugin: None, footprint, digest }
    }

    pub fn error(&mut self, place: &Place, text: impl ToString) {
        self.tell(Level::Error, place, text);
    }

    pub fn degraded(&mut self, place: &Place, text: impl ToString) {
        self.tell(Level::Degraded, place, text);
    }

    pub fn ignored(&mut self, place: &Place, text: impl ToString) {
        self.tell(Level::Ignored, place, text);
    }

    pub fn tell(&mut self, level: Level, place: &Place, text: impl ToString) {
        self.problems.push(Problem { level, place: place.clone(), text: text.to_string() });
    }

    /// Names all that was read, and is the same on every replica.
    pub fn version(&self) -> String {
        ids::content_hash(&self.digest)
    }

    /// Comes before the reading, so that an edit in between shows as a change.
    pub fn watch(&mut self, path: &str) {
        if let Some(path) = self.folder.path().map(|root| root.join(path)) {
            let stamp = stamp(&path);
            self.footprint.0.push((path, stamp));
        }
    }

    /// `None` if the file is absent or cannot be read.
    pub fn text(&mut self, file: &str) -> Option<String> {
        self.watch(file);
        let text = self.folder.read(file).map_err(|error| self.error(&Place::file(file), error)).ok()??;
        if text.trim().is_empty() {
            self.degraded(&Place::file(file), "the file is empty");
        }
        self.digest.extend(ids::sha256(format!("{file}\0{text}")));
        Some(text)
    }

    pub fn json(&mut self, file: &str) -> Option<Node> {
        let text = self.text(file)?;
        Node::from_json(file, &text).map_err(|(place, problem)| self.error(&place, problem)).ok()?
    }

    pub fn has_folder(&mut self, folder: &str) -> bool {
        self.watch(folder);
        matches!(self.folder.entries(folder), Ok(Some(_)))
    }

    pub fn has_file(&mut self, file: &str) -> bool {
        self.watch(file);
        self.folder.has_file(file)
    }

    /// The files under `folder`, as paths from it, sorted.
    pub fn files_under(&mut self, folder: &str) -> Vec<String> {
        let (mut files, mut open) = (Vec::new(), vec![(String::new(), 0)]);
        while let Some((below, depth)) = open.pop() {
            let here = folder::join(folder, &below);
            self.watch(&here);
            let entries = self.folder.entries(&here).map_err(|error| self.error(&Place::file(&here), error));
            for entry in entries.ok().flatten().unwrap_or_default() {
                let path = folder::join(&below, &entry.name);
                if !entry.is_folder {
                    files.push(path);
                } else if depth < MAX_DEPTH && entry.name != "node_modules" {
                    open.push((path, depth + 1));
                }
            }
        }
        files.sort();
        self.digest.extend(ids::sha256(files.join("\0")));
        files
    }

    /// The Markdown files at or under `path`, each with the name that its place gives it: `a/b.md` is `a:b`.
    pub fn markdown_at(&mut self, path: &str) -> Vec<(String, String)> {
        if let Some(stem) = markdown_stem(folder::split(path).1) {
            return vec![(path.to_owned(), stem.to_owned())];
        }
        let mut found = Vec::new();
        for below in self.files_under(path) {
            let file = folder::join(path, &below);
            match markdown_stem(&below) {
                Some(stem) if folder::split(stem).1.eq_ignore_ascii_case("readme") => {}
                Some(stem) => found.push((file, stem.replace('/', ":"))),
                None => self.ignored(&Place::file(&file), "only `.md` files are read in this folder"),
            }
        }
        found
    }
}

fn markdown_stem(file: &str) -> Option<&str> {
    file.rsplit_once('.').filter(|(_, ending)| ending.eq_ignore_ascii_case("md")).map(|(stem, _)| stem)
}
