//! The places that hold a project's parts: its root, its `.claude/`, and each plugin that `caravan.toml` names.

use crate::node::{Node, Shape};
use crate::reader::Reader;
use crate::{Folder, Place, folder};
use std::path::PathBuf;

const MANIFEST: &str = ".claude-plugin/plugin.json";
const PARTS: [&str; 5] = ["agents", "commands", "skills", "hooks", "mcpServers"];
const LABELS: [&str; 11] = [
    "author",
    "category",
    "description",
    "displayName",
    "homepage",
    "keywords",
    "license",
    "repository",
    "tags",
    "userConfig",
    "version",
];
/// What else a plugin may hold.
const UNUSED: [&str; 3] = [".lsp.json", "output-styles", ".claude-plugin/marketplace.json"];

pub(crate) struct Home {
    /// From the project's root.
    pub folder: String,
    /// `None` for the project itself.
    pub plugin: Option<String>,
    manifest: Option<Node>,
}

impl Home {
    /// The project itself, then its plugins in the order given.
    pub fn all(reader: &mut Reader, plugins: &[(Place, String)]) -> Vec<Self> {
        let mut own = Self::open(reader, String::new());
        reader.own_plugin = own.plugin.take();
        let mut homes = vec![own];
        for (place, path) in plugins {
            let folder = folder::join("", path);
            if !reader.has_folder(&folder) {
                reader.error(place, format!("the plugin `{path}` is not a folder: give its path from the project"));
                continue;
            }
            let mut home = Self::open(reader, folder);
            let name = home.plugin.get_or_insert_with(|| folder::split(&home.folder).1.to_owned()).clone();
            if homes.iter().any(|other| other.plugin == home.plugin) {
                reader.error(place, format!("another plugin is also named `{name}`"));
            } else {
                homes.push(home);
            }
        }
        homes
    }

    fn open(reader: &mut Reader, folder: String) -> Self {
        let manifest = reader.json(&folder::join(&folder, MANIFEST));
        let plugin = manifest.as_ref().and_then(|manifest| {
            let fields = reader.fields(manifest, &[&["name"], &PARTS[..]].concat(), &LABELS);
            reader.word(&fields, "name")
        });
        for path in UNUSED.map(|name| folder::join(&folder, name)) {
            if reader.has_file(&path) || reader.has_folder(&path) {
                reader.ignored(&Place::file(&path), "Caravan does not read this");
            }
        }
        Self { folder, plugin, manifest }
    }

    /// Claude Code keeps `name` under `.claude/` in a repository, and at the root in a plugin.
    pub fn places(&self, name: &str) -> Vec<String> {
        let homes: &[&str] = if self.plugin.is_some() { &[""] } else { &["", ".claude"] };
        homes.iter().map(|home| folder::join(&self.folder, &folder::join(home, name))).collect()
    }

    /// The usual `places` of a part, and the paths that the manifest adds.
    pub fn paths(&self, reader: &mut Reader, part: &str, mut places: Vec<String>) -> Vec<String> {
        for node in self.declared(part) {
            let Shape::Text(path) = &node.shape else { continue };
            let path = folder::join(&self.folder, path.trim_start_matches("${CLAUDE_PLUGIN_ROOT}/"));
            if !reader.has_file(&path) && !reader.has_folder(&path) {
                reader.degraded(&node.place, format!("`{path}` does not exist"));
            } else if !places.contains(&path) {
                places.push(path);
            }
        }
        places
    }

    /// The JSON files of a part, and what the manifest holds in place of a path.
    pub fn documents(&self, reader: &mut Reader, part: &str, places: Vec<String>) -> Vec<Node> {
        let files = self.paths(reader, part, places);
        let inline = self.declared(part).iter().filter(|node| matches!(node.shape, Shape::Map(_)));
        files.iter().filter_map(|file| reader.json(file)).chain(inline.cloned()).collect()
    }

    fn declared(&self, part: &str) -> &[Node] {
        self.manifest.as_ref().and_then(|manifest| manifest.child(part)).map(Node::items).unwrap_or_default()
    }

    /// The name of one of its agents, skills or commands.
    pub fn qualified(&self, name: &str) -> String {
        match &self.plugin {
            Some(plugin) if !name.starts_with(&format!("{plugin}:")) => format!("{plugin}:{name}"),
            _ => name.to_owned(),
        }
    }

    /// The project's folder and this one, for `${CLAUDE_PROJECT_DIR}` and `${CLAUDE_PLUGIN_ROOT}`.
    pub fn roots(&self, reader: &Reader) -> Roots {
        let project = reader.folder.path().and_then(|path| std::path::absolute(path).ok()).unwrap_or(".".into());
        let plugin = if self.folder.is_empty() { project.clone() } else { project.join(&self.folder) };
        let built_in = match reader.folder {
            Folder::BuiltIn(app) => Some(app.path().display().to_string()),
            Folder::Disk(_) => None,
        };
        Roots { project, plugin, built_in }
    }
}

#[derive(Clone, PartialEq)]
pub struct Roots {
    pub project: PathBuf,
    pub plugin: PathBuf,
    /// The app's name, if it has no folder on disk.
    pub(crate) built_in: Option<String>,
}

/// Something that is called by name, and that has a second name from its file.
pub(crate) struct Candidate<T> {
    pub name: String,
    pub file_name: String,
    pub place: Place,
    pub item: T,
}

/// Gives each its name. Of two with the same one, the one whose file is so named keeps it, or else the first; the
/// other goes by its file's name.
pub(crate) fn settle_names<T>(reader: &mut Reader, mut candidates: Vec<Candidate<T>>) -> Vec<(String, T)> {
    let (mut owners, mut named, mut losers) = (std::collections::HashMap::new(), Vec::new(), Vec::new());
    candidates.sort_by_key(|candidate| candidate.name != candidate.file_name);
    for candidate in candidates {
        match owners.get(&candidate.name) {
            None => {
                owners.insert(candidate.name.clone(), candidate.place.file);
                named.push((candidate.name, candidate.item));
            }
            // A manifest may name a file that is also found by its place.
            Some(owner) if *owner == candidate.place.file => {}
            Some(owner) => losers.push((format!("the name `{}` is taken by {owner}", candidate.name), candidate)),
        }
    }
    for (taken, Candidate { file_name, place, item, .. }) in losers {
        if owners.insert(file_name.clone(), place.file.clone()).is_some() {
            reader.ignored(&place, taken);
        } else {
            reader.degraded(&place, format!("{taken}, so this one is `{file_name}`"));
            named.push((file_name, item));
        }
    }
    named
}
