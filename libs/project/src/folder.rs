//! Where a project's files come from, and what is said when one cannot be used.

use serde::de::DeserializeOwned;
use std::fmt::Display;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

/// Claude Code keeps these files under `.claude/` in a repository, and at the root in a plugin.
const HOMES: [&str; 2] = ["", ".claude/"];

#[derive(Debug, thiserror::Error)]
#[error("{file}: {problem}")]
pub struct ProjectError {
    pub file: String,
    pub problem: String,
}

pub enum Folder {
    Disk(PathBuf),
    BuiltIn(&'static include_dir::Dir<'static>),
}

impl Folder {
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Disk(path) => Some(path),
            Self::BuiltIn(_) => None,
        }
    }

    pub(crate) fn problem(&self, file: &str, problem: impl Display) -> ProjectError {
        let root = match self {
            Self::Disk(path) => path,
            Self::BuiltIn(app) => app.path(),
        };
        ProjectError { file: root.join(file).display().to_string(), problem: problem.to_string() }
    }

    /// A file's text, without a byte-order mark and with `\n` line ends. `None` if there is no such file.
    pub(crate) fn read(&self, file: &str) -> Result<Option<String>, ProjectError> {
        let text = match self {
            Self::BuiltIn(app) => {
                app.get_file(app.path().join(file)).and_then(|file| file.contents_utf8()).map(str::to_owned)
            }
            Self::Disk(root) => match std::fs::read_to_string(root.join(file)) {
                Err(error) if error.kind() == ErrorKind::NotFound => None,
                read => Some(read.map_err(|error| self.problem(file, error))?),
            },
        };
        Ok(text.map(|text| text.trim_start_matches('\u{feff}').replace("\r\n", "\n")))
    }

    /// Reads JSON as editors write it, with comments and trailing commas.
    pub(crate) fn read_json<T: DeserializeOwned>(&self, file: &str) -> Result<Option<T>, ProjectError> {
        let Some(text) = self.read(file)? else { return Ok(None) };
        jsonc_parser::parse_to_serde_value(&text, &Default::default()).map_err(|error| self.problem(file, error))
    }

    /// `name` in each place where a project may keep it.
    pub(crate) fn places(name: &str) -> impl Iterator<Item = String> {
        HOMES.into_iter().map(move |home| format!("{home}{name}"))
    }

    /// The Markdown files directly in `folder`, sorted.
    pub(crate) fn markdown_in(&self, folder: &str) -> Result<Vec<String>, ProjectError> {
        let mut paths: Vec<PathBuf> = match self {
            Self::BuiltIn(app) => app
                .get_dir(app.path().join(folder))
                .iter()
                .flat_map(|dir| dir.files())
                .map(|file| file.path().into())
                .collect(),
            Self::Disk(root) => match std::fs::read_dir(root.join(folder)) {
                Err(error) if error.kind() == ErrorKind::NotFound => Vec::new(),
                listed => listed
                    .and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect())
                    .map_err(|error| self.problem(folder, error))?,
            },
        };
        paths.sort();
        let names = paths.iter().filter_map(|path| path.file_name()?.to_str());
        Ok(names
            .filter(|name| name.ends_with(".md") && !name.starts_with('.'))
            .map(|name| format!("{folder}/{name}"))
            .collect())
    }
}
