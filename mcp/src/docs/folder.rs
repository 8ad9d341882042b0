//! Where documents come from: a folder on disk, one inside a built-in app, or a project with its code.

use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use include_dir::{Dir, DirEntry};
use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::WalkDir;

use crate::ServeError;
use crate::files::{Root, SKIPPED_FOLDERS};
use crate::kit::Settings;

pub(super) const SETTING: &str = "DOCS_INDEX_PATH";
const EXTENSIONS: [&str; 6] = ["adoc", "markdown", "md", "mdx", "rst", "txt"];
/// Documents that people would expect to be searched, and so must be told are not.
const OTHER_FORMATS: [&str; 7] = ["doc", "docx", "htm", "html", "odt", "pdf", "rtf"];
/// The endings of a project's files that nobody wrote by hand.
const UNWRITTEN: &str = "-lock.json -lock.yaml .db .gif .gz .ico .jar .jpeg .jpg .lock .map .min.css .min.js .mp3 .mp4 \
    .png .pyc .sqlite .sum .svg .ttf .wasm .webp .woff .woff2 .zip";
const BYTES_MAX: u64 = 4 << 20;
const UNREADABLE: &str = "unreadable";

pub(crate) enum Folder {
    /// A real path.
    Disk(PathBuf),
    BuiltIn(&'static Dir<'static>),
    Project(Root),
}

#[derive(Clone, Copy, Deserialize, JsonSchema, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Docs,
    Code,
}

impl Kind {
    pub(super) fn of(path: &str) -> Self {
        if has_extension(path, &EXTENSIONS) { Self::Docs } else { Self::Code }
    }
}

/// Whether a file is a picture, an archive or a program's output, by its name.
pub fn is_unwritten(path: &str) -> bool {
    let path = path.to_lowercase();
    UNWRITTEN.split(' ').any(|ending| path.ends_with(ending))
}

/// Differs whenever a file has been written or replaced: its inode, length and time of change.
pub(super) type Stamp = (u64, u64, i64, i64);

impl Folder {
    /// A built-in app has no folder on disk, so a relative path is looked for inside it first.
    pub(super) fn of(settings: &Settings) -> Result<Option<Self>, ServeError> {
        let Some(path) = settings.get(SETTING) else { return Ok(None) };
        if let Some(folder) = settings.built_in_app().and_then(|app| app.get_dir(app.path().join(&path))) {
            return Ok(Some(Self::BuiltIn(folder)));
        }
        let root = Path::new(&path).canonicalize().ok().filter(|root| root.is_dir());
        root.map(|root| Some(Self::Disk(root))).ok_or(ServeError::Setting(SETTING, "a folder that exists"))
    }

    /// Each document's path from the root. Hidden files are left out, and so are links that lead outside.
    pub(super) fn list(&self) -> HashMap<String, Stamp> {
        let named = |path: &Path, root: &Path| {
            let path = path.strip_prefix(root).ok()?.to_str()?;
            (has_extension(path, &EXTENSIONS) || has_extension(path, &OTHER_FORMATS)).then(|| path.to_owned())
        };
        match self {
            Self::BuiltIn(root) => {
                let (mut entries, mut found) = (root.entries().to_vec(), HashMap::new());
                while let Some(entry) = entries.pop() {
                    entries.extend_from_slice(entry.children());
                    found.extend(
                        entry.as_file().and_then(|it| named(it.path(), root.path())).zip(Some(Stamp::default())),
                    );
                }
                found
            }
            Self::Disk(root) => {
                let is_open = |entry: &walkdir::DirEntry| {
                    let name = entry.file_name().to_string_lossy();
                    let is_closed = name.starts_with('.') || SKIPPED_FOLDERS.contains(&&*name);
                    let leads_out = || entry.path_is_symlink() && inside(root, entry.path()).is_none();
                    entry.depth() == 0 || !(is_closed || leads_out())
                };
                let entries = WalkDir::new(root).follow_links(true).into_iter().filter_entry(is_open).flatten();
                let files = entries.filter(|entry| entry.file_type().is_file());
                files.filter_map(|entry| Some((named(entry.path(), root)?, stamp(&entry.metadata().ok()?)))).collect()
            }
            Self::Project(root) => {
                let files = root.files().into_iter();
                let stamped = files.filter_map(|(path, file)| Some((path.to_str()?.to_owned(), stamp(&file))));
                stamped.filter(|(path, _)| !is_unwritten(path)).collect()
            }
        }
    }

    /// `path` must come from [`Folder::list`]. The error says why the file cannot be searched.
    pub(super) fn read(&self, path: &str) -> Result<String, &'static str> {
        match self {
            Self::Project(root) => read_text(&root.resolve(Path::new(path))?),
            _ if Kind::of(path) == Kind::Code => Err("not Markdown or text"),
            Self::BuiltIn(root) => {
                let file = root.get_entry(root.path().join(path)).and_then(DirEntry::as_file).ok_or(UNREADABLE)?;
                decoded(file.contents().to_vec()).map(tidied)
            }
            Self::Disk(root) => read_text(&inside(root, &root.join(path)).ok_or(UNREADABLE)?),
        }
    }
}

/// A file's text, without a byte-order mark and with `\n` line ends. The error says what the file is instead.
pub(crate) fn read_text(file: &Path) -> Result<String, &'static str> {
    read_exactly(file).map(tidied)
}

pub(crate) fn read_exactly(file: &Path) -> Result<String, &'static str> {
    if file.metadata().is_ok_and(|file| file.len() > BYTES_MAX) {
        return Err("over 4 MiB");
    }
    decoded(std::fs::read(file).map_err(|_| UNREADABLE)?)
}

fn decoded(bytes: Vec<u8>) -> Result<String, &'static str> {
    String::from_utf8(bytes).ok().filter(|text| !text.contains('\0')).ok_or("not UTF-8")
}

fn tidied(text: String) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

fn stamp(file: &std::fs::Metadata) -> Stamp {
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

/// The real path, if it is under `root` and in no hidden place. A Kubernetes volume links its files through `..data`.
fn inside(root: &Path, path: &Path) -> Option<PathBuf> {
    let real = path.canonicalize().ok()?;
    let is_hidden = |name: &str| name.starts_with('.') && !name.starts_with("..");
    let is_open = !real.strip_prefix(root).ok()?.iter().any(|name| is_hidden(&name.to_string_lossy()));
    is_open.then_some(real)
}

fn has_extension(path: &str, extensions: &[&str]) -> bool {
    path.rsplit_once('.').is_some_and(|(_, its)| extensions.iter().any(|extension| its.eq_ignore_ascii_case(extension)))
}
