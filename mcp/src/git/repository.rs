//! Asks the `git` program about a repository. It uses git's plumbing, which takes no lock, writes nothing there, and
//! reads no setting that changes its output. Every function blocks.

use std::ffi::OsStr;
use std::io::{self, BufReader};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use super::patch::{BINARY, ChangedFile, Changes, FILE_BYTES_MAX, TOO_LARGE};

const PATCH: [&str; 5] = ["--patch", "--find-renames", "--relative", "--no-ext-diff", "--no-textconv"];

#[derive(Debug, thiserror::Error)]
pub enum GitError {
    #[error("the program `git` cannot be run")]
    Program(#[from] io::Error),
    #[error("git says: {0}")]
    Refused(String),
    #[error("this repository has no commit `{0}`")]
    NoCommit(String),
    #[error("`{0}` and `{1}` have no commit in common: in a shallow clone, fetch more history")]
    Unrelated(String, String),
}

type Result<T> = std::result::Result<T, GitError>;

/// The part of a repository that lies under one folder.
#[derive(Clone)]
pub struct Repository(PathBuf);

impl Repository {
    pub(crate) fn under(folder: &Path) -> Self {
        Self(folder.to_owned())
    }

    /// The whole of the repository that `folder` is in.
    pub fn around(folder: &Path) -> Result<Self> {
        let up = Self::under(folder).text(&["rev-parse", "--show-cdup"])?;
        Ok(Self(folder.join(up)))
    }

    /// The id of the commit that a person has named.
    pub fn commit(&self, name: &str) -> Result<String> {
        let found =
            self.answer(&["rev-parse", "--quiet", "--verify", "--end-of-options", &format!("{name}^{{commit}}")]);
        found?.ok_or_else(|| GitError::NoCommit(name.to_owned()))
    }

    /// The commit at which `head` left `base`.
    pub fn fork_point(&self, base: &str, head: &str) -> Result<String> {
        let found = self.answer(&["merge-base", &self.commit(base)?, &self.commit(head)?])?;
        found.ok_or_else(|| GitError::Unrelated(base.to_owned(), head.to_owned()))
    }

    /// The messages of the commits between two ids, oldest first.
    pub fn messages(&self, base: &str, head: &str) -> Result<String> {
        self.text(&["rev-list", "--reverse", "--no-commit-header", "--format=%B", &format!("{base}..{head}"), "--"])
    }

    /// What differs between two commits' ids.
    pub fn changes_between(&self, base: &str, head: &str) -> Result<Vec<ChangedFile>> {
        Ok(self.patch("diff-tree", &[base, head])?.files)
    }

    /// Writes a commit's files to a new folder. Links become plain files, and no filter is run on any.
    pub fn export(&self, commit: &str, folder: &Path) -> Result<()> {
        let (index, no_attributes) = (folder.with_extension("index"), self.empty_tree()?);
        let prefix = format!("--prefix={}/", folder.display());
        for args in [&["read-tree", commit][..], &["checkout-index", "--all", &prefix]] {
            let mut git = self.git(&[&["-c", "core.symlinks=false", "-c", "core.splitIndex=false"], args].concat());
            succeeded(git.env("GIT_INDEX_FILE", &index).env("GIT_ATTR_SOURCE", &no_attributes).output()?)?;
        }
        Ok(())
    }

    /// What the working folder has that the commit `base` lacks, new files included.
    pub(super) fn changes_since(&self, base: Option<String>) -> Result<Vec<ChangedFile>> {
        let mut changes = self.patch("diff-index", &[&base.map_or_else(|| self.empty_tree(), Ok)?])?;
        for name in self.files(&[])? {
            let hunks = if changes.is_full() { Err(TOO_LARGE) } else { all_added(&self.0.join(&name)) };
            changes.push(ChangedFile {
                path: name.display().to_string(),
                old_path: None,
                status: "untracked".into(),
                hunks,
            });
        }
        changes.files.sort_by(|a, b| a.path.cmp(&b.path));
        Ok(changes.files)
    }

    /// The untracked files that are not ignored, and the tracked ones too with `--cached`.
    pub(crate) fn files(&self, options: &[&str]) -> Result<Vec<PathBuf>> {
        let mut git = self.git(&["ls-files", "-z", "--others", "--exclude-standard"]);
        let listed = succeeded(git.args(options).output()?)?;
        let names = listed.split(|byte| *byte == 0).filter(|name| !name.is_empty());
        Ok(names.map(|name| OsStr::from_bytes(name).into()).collect())
    }

    /// False outside a repository.
    pub(crate) fn ignores(&self, path: &Path) -> bool {
        let mut git = self.git(&["check-ignore", "--quiet", "--"]);
        git.arg(Path::new(".").join(path)).output().is_ok_and(|output| output.status.success())
    }

    /// `None` if git's answer is "no", which it gives as the status 1.
    pub(super) fn answer(&self, args: &[&str]) -> Result<Option<String>> {
        let output = self.git(args).output()?;
        if output.status.code() == Some(1) {
            return Ok(None);
        }
        Ok(Some(String::from_utf8_lossy(&succeeded(output)?).trim_end().to_owned()))
    }

    pub(super) fn text(&self, args: &[&str]) -> Result<String> {
        self.answer(args)?.ok_or_else(|| GitError::Refused(format!("`{}` failed", args[0])))
    }

    fn empty_tree(&self) -> Result<String> {
        self.text(&["hash-object", "-t", "tree", "--stdin"])
    }

    fn patch(&self, command: &str, ids: &[&str]) -> Result<Changes> {
        let mut git = self.git(&[&[command], &PATCH[..], ids, &["--"]].concat());
        // Its warnings, one for each file, would fill a pipe that nobody reads yet.
        let mut errors = tempfile::tempfile()?;
        let mut child = git.stdout(Stdio::piped()).stderr(errors.try_clone()?).spawn()?;
        let changes = child.stdout.take().map(|patch| Changes::read(BufReader::new(patch)));
        if !child.wait()?.success() {
            io::Seek::rewind(&mut errors)?;
            return Err(refusal(&io::read_to_string(errors)?));
        }
        Ok(changes.transpose()?.unwrap_or_default())
    }

    fn git(&self, args: &[&str]) -> Command {
        let mut git = Command::new("git");
        git.args(["-c", "core.fsmonitor=false", "-c", "diff.suppressBlankEmpty=false"]).args(args);
        git.current_dir(&self.0).env("LC_ALL", "C").stdin(Stdio::null());
        git
    }
}

fn succeeded(output: Output) -> Result<Vec<u8>> {
    if output.status.success() { Ok(output.stdout) } else { Err(refusal(&String::from_utf8_lossy(&output.stderr))) }
}

fn refusal(errors: &str) -> GitError {
    let cause = errors.lines().find_map(|line| line.strip_prefix("fatal: ")).or(errors.lines().next());
    GitError::Refused(cause.unwrap_or_default().to_owned())
}

/// The hunk that adds a whole file. A link is not followed, as it may lead anywhere.
fn all_added(path: &Path) -> std::result::Result<String, &'static str> {
    let file = path.symlink_metadata().ok().filter(|file| file.is_file()).ok_or("not a plain file")?;
    if file.len() > FILE_BYTES_MAX as u64 {
        return Err(TOO_LARGE);
    }
    let bytes = std::fs::read(path).map_err(|_| "unreadable")?;
    if bytes.contains(&0) {
        return Err(BINARY);
    }
    let text = String::from_utf8_lossy(&bytes);
    let lines: Vec<_> = text.split_terminator('\n').map(|line| format!("+{line}\n")).collect();
    Ok(if lines.is_empty() { String::new() } else { format!("@@ -0,0 +1,{} @@\n{}", lines.len(), lines.concat()) })
}
