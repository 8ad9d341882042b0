//! Where a project's files come from: a folder on disk, or an app inside the binary.

use std::io::{self, ErrorKind, Read};
use std::path::{Component, Path, PathBuf};

const MAX_FILE_BYTES: u64 = 4 << 20;

#[derive(Clone)]
pub enum Folder {
    Disk(PathBuf),
    BuiltIn(&'static include_dir::Dir<'static>),
}

pub(crate) struct Entry {
    pub name: String,
    pub is_folder: bool,
}

impl Folder {
    pub(crate) fn path(&self) -> Option<&Path> {
        match self {
            Self::Disk(path) => Some(path),
            Self::BuiltIn(_) => None,
        }
    }

    pub(crate) fn name(&self) -> &Path {
        match self {
            Self::Disk(path) => path,
            Self::BuiltIn(app) => app.path(),
        }
    }

    /// A file's text. `None` if there is no such file.
    pub(crate) fn read(&self, file: &str) -> io::Result<Option<String>> {
        match self {
            Self::BuiltIn(app) => app.get_file(app.path().join(file)).map(|file| text_of(file.contents())).transpose(),
            Self::Disk(root) => match unless_absent(read_text(&root.join(file)))? {
                // Taken for absent, a file of rules or an agent's tool list would restrict nothing.
                None if root.join(file).is_symlink() => Err(io::Error::other("it is a link that leads nowhere")),
                text => Ok(text),
            },
        }
    }

    /// A link counts, wherever it leads, unless that is to a folder.
    pub(crate) fn has_file(&self, file: &str) -> bool {
        match self {
            Self::BuiltIn(app) => app.get_file(app.path().join(file)).is_some(),
            Self::Disk(root) => {
                let path = root.join(file);
                path.is_file() || (path.is_symlink() && !path.is_dir())
            }
        }
    }

    /// What is directly in `folder`, sorted, less hidden files. `None` if there is no such folder.
    pub(crate) fn entries(&self, folder: &str) -> io::Result<Option<Vec<Entry>>> {
        let entry = |path: &Path, is_folder| Some(Entry { name: path.file_name()?.to_str()?.to_owned(), is_folder });
        let found: Option<Vec<_>> = match self {
            Self::BuiltIn(app) => app
                .get_dir(app.path().join(folder))
                .map(|dir| dir.entries().iter().filter_map(|it| entry(it.path(), it.as_dir().is_some())).collect()),
            Self::Disk(root) => {
                let paths = std::fs::read_dir(root.join(folder))
                    .and_then(|listed| listed.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>());
                unless_absent(paths)?.map(|paths| paths.iter().filter_map(|path| entry(path, path.is_dir())).collect())
            }
        };
        Ok(found.map(|mut entries| {
            entries.retain(|entry| !entry.name.starts_with('.'));
            entries.sort_by(|a, b| a.name.cmp(&b.name));
            entries
        }))
    }

    /// Whether `file` exists and, once links are followed, lies under `folder`.
    pub(crate) fn holds(&self, folder: &str, file: &str) -> bool {
        match self {
            Self::BuiltIn(app) => app.get_file(app.path().join(file)).is_some() && Path::new(file).starts_with(folder),
            Self::Disk(root) => match (root.join(folder).canonicalize(), root.join(file).canonicalize()) {
                (Ok(folder), Ok(file)) => file.starts_with(folder) && file.is_file(),
                _ => false,
            },
        }
    }
}

/// A file's text, without a byte-order mark and with `\n` line ends.
pub fn read_text(path: &Path) -> io::Result<String> {
    // Opening a pipe would wait for a writer.
    if !path.metadata()?.is_file() {
        return Err(io::Error::other("it is not a file"));
    }
    let mut bytes = Vec::new();
    std::fs::File::open(path)?.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        return Err(io::Error::other(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20)));
    }
    text_of(&bytes)
}

fn text_of(bytes: &[u8]) -> io::Result<String> {
    // UTF-16 with no byte-order mark is valid UTF-8, full of NULs.
    let text = str::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| io::Error::other("it is not UTF-8 text: save it as UTF-8"))?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n"))
}

fn unless_absent<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// `path` from `folder`, with `.` and `..` worked out where they can be.
pub(crate) fn join(folder: &str, path: &str) -> String {
    let mut joined = PathBuf::new();
    for part in Path::new(folder).join(path.replace('\\', "/")).components() {
        match part {
            Component::CurDir => {}
            Component::ParentDir if joined.file_name().is_some() => drop(joined.pop()),
            part => joined.push(part),
        }
    }
    joined.to_string_lossy().into_owned()
}

/// The folder of `path`, and its last part.
pub(crate) fn split(path: &str) -> (&str, &str) {
    path.rsplit_once('/').unwrap_or(("", path))
}
