//! The project's folder, and which of its files are open.

use std::path::{Path, PathBuf};

use walkdir::WalkDir;

use crate::ServeError;
use crate::git::Repository;
use crate::kit::Settings;

const SETTING: &str = "PROJECT_ROOT";
/// Besides every name that starts with `.env`.
const CLOSED_NAMES: [&str; 13] = [
    ".aws",
    ".git",
    ".git-credentials",
    ".gnupg",
    ".kube",
    ".netrc",
    ".npmrc",
    ".pgpass",
    ".pypirc",
    ".ssh",
    "id_ecdsa",
    "id_ed25519",
    "id_rsa",
];
const CLOSED_ENDINGS: [&str; 5] = [".env", ".key", ".p12", ".pem", ".pfx"];
/// Other people's files, where no `.gitignore` says so.
pub(crate) const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];

/// Whether a path goes through a place that usually holds secrets. Some file systems ignore case, so this does too.
pub fn is_closed(path: impl AsRef<Path>) -> bool {
    path.as_ref().iter().map(|name| name.to_string_lossy().to_lowercase()).any(|name| {
        name.starts_with(".env") || CLOSED_NAMES.contains(&&*name) || CLOSED_ENDINGS.iter().any(|it| name.ends_with(it))
    })
}

/// A real path.
#[derive(Clone)]
pub(crate) struct Root(PathBuf);

impl Root {
    pub(crate) fn of(settings: &Settings) -> Result<Self, ServeError> {
        let real = Path::new(&settings.get(SETTING).unwrap_or_else(|| ".".into())).canonicalize();
        real.ok().filter(|real| real.is_dir()).map(Self).ok_or(ServeError::Setting(SETTING, "a folder that exists"))
    }

    pub(crate) fn repository(&self) -> Repository {
        Repository::under(&self.0)
    }

    /// The real path of an open file, or what it is instead. A file outside looks like one that does not exist.
    pub(crate) fn resolve(&self, path: &Path) -> Result<PathBuf, &'static str> {
        const CLOSED: &str = "closed, as it may hold secrets";
        if is_closed(path.strip_prefix(&self.0).unwrap_or(path)) {
            return Err(CLOSED);
        }
        let real = self.0.join(path).canonicalize().ok().filter(|real| real.starts_with(&self.0) && real.is_file());
        let real = real.ok_or("not a file inside the project")?;
        if is_closed(self.relative(&real)) { Err(CLOSED) } else { Ok(real) }
    }

    /// Like [`Root::resolve`], for a path from a request. What git ignores is somebody's own, and is closed too.
    pub(super) fn open(&self, path: &str) -> Result<PathBuf, &'static str> {
        let (real, git) = (self.resolve(Path::new(path))?, self.repository());
        if git.ignores(self.relative(&real)) && !self.is_ignored() {
            Err("closed, as git ignores it")
        } else {
            Ok(real)
        }
    }

    pub(super) fn relative<'a>(&self, real: &'a Path) -> &'a Path {
        real.strip_prefix(&self.0).unwrap_or(real)
    }

    /// The paths of the open files. Links are left out: what they lead to is either listed itself, or closed.
    pub(crate) fn files(&self) -> Vec<(PathBuf, std::fs::Metadata)> {
        let known = self.repository().files(&["--cached"]).ok().filter(|files| !files.is_empty() || !self.is_ignored());
        let paths = known.unwrap_or_else(|| self.walk()).into_iter().filter(|path| !is_closed(path));
        let found = paths.filter_map(|path| Some((self.0.join(&path).symlink_metadata().ok()?, path)));
        found.filter(|(file, _)| file.is_file()).map(|(file, path)| (path, file)).collect()
    }

    /// A repository that ignores the whole root, such as one of a home folder, has nothing to say about it.
    fn is_ignored(&self) -> bool {
        !self.0.join(".git").exists() && self.repository().ignores(Path::new(""))
    }

    fn walk(&self) -> Vec<PathBuf> {
        let is_wanted = |entry: &walkdir::DirEntry| {
            let is_skipped = SKIPPED_FOLDERS.iter().any(|name| entry.file_name() == *name);
            entry.depth() == 0 || !(is_skipped || is_closed(entry.file_name()))
        };
        let entries = WalkDir::new(&self.0).into_iter().filter_entry(is_wanted).flatten();
        entries.map(|entry| self.relative(entry.path()).to_owned()).collect()
    }
}
