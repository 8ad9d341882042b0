//! Reads git's patch format into one entry for each file.

use std::io::{self, BufRead};

use crate::files::is_closed;

pub(super) const FILE_BYTES_MAX: usize = 1 << 20;
/// Past this, files are only named.
const TOTAL_BYTES_MAX: usize = 16 << 20;
pub(super) const TOO_LARGE: &str = "too large";
pub(super) const BINARY: &str = "binary";

pub struct ChangedFile {
    pub path: String,
    /// Set for a file that was moved.
    pub old_path: Option<String>,
    /// `added`, `modified`, `removed`, `renamed` or `untracked`.
    pub status: String,
    /// The hunks from the first `@@` on, or why they are not shown. Empty if only a name or a mode changed.
    pub hunks: Result<String, &'static str>,
}

impl ChangedFile {
    /// The hunks of a file that holds secrets, under either of its names, are dropped here.
    pub fn new(path: String, old_path: Option<String>, status: String, hunks: Result<String, &'static str>) -> Self {
        let has_secrets = is_closed(&path) || old_path.as_ref().is_some_and(is_closed);
        Self { hunks: if has_secrets { Err("may hold secrets") } else { hunks }, path, old_path, status }
    }

    /// How many lines begin with `sign`, which is `+` or `-`.
    pub(super) fn count(&self, sign: char) -> Option<usize> {
        Some(self.hunks.as_ref().ok()?.lines().filter(|line| line.starts_with(sign)).count())
    }
}

/// A list that keeps its memory in bounds.
#[derive(Default)]
pub(super) struct Changes {
    pub files: Vec<ChangedFile>,
    bytes: usize,
}

impl Changes {
    pub(super) fn is_full(&self) -> bool {
        self.bytes > TOTAL_BYTES_MAX
    }

    pub(super) fn push(&mut self, ChangedFile { path, old_path, status, hunks }: ChangedFile) {
        let hunks = hunks.and_then(|hunks| if self.is_full() { Err(TOO_LARGE) } else { Ok(hunks) });
        self.bytes += hunks.as_ref().map_or(0, String::len);
        self.files.push(ChangedFile::new(path, old_path, status, hunks));
    }

    pub(super) fn read(patch: impl BufRead) -> io::Result<Self> {
        let (mut changes, mut current) = (Self::default(), None::<ChangedFile>);
        for line in patch.split(b'\n') {
            let line = line?;
            if let Some(names) = line.strip_prefix(b"diff --git ") {
                // The two names are the same, unless `rename` lines follow.
                let path = unquoted(&names[..names.len() / 2]).replacen("a/", "", 1);
                let next = ChangedFile { path, old_path: None, status: "modified".into(), hunks: Ok(String::new()) };
                current.replace(next).into_iter().for_each(|file| changes.push(file));
            } else if let Some(file) = &mut current {
                take_line(file, &line);
            }
        }
        current.into_iter().for_each(|file| changes.push(file));
        Ok(changes)
    }
}

fn take_line(file: &mut ChangedFile, line: &[u8]) {
    let Ok(hunks) = &mut file.hunks else { return };
    if hunks.len() + line.len() > FILE_BYTES_MAX {
        file.hunks = Err(TOO_LARGE);
    } else if !hunks.is_empty() || line.starts_with(b"@@") {
        hunks.extend([&String::from_utf8_lossy(line), "\n"]);
    } else if line.starts_with(b"Binary files ") {
        file.hunks = Err(BINARY);
    } else if line.starts_with(b"new file ") {
        file.status = "added".into();
    } else if line.starts_with(b"deleted file ") {
        file.status = "removed".into();
    } else if let Some(name) = line.strip_prefix(b"rename from ") {
        (file.status, file.old_path) = ("renamed".into(), Some(unquoted(name)));
    } else if let Some(name) = line.strip_prefix(b"rename to ") {
        file.path = unquoted(name);
    }
}

/// Git writes a name with odd bytes as a C string.
fn unquoted(name: &[u8]) -> String {
    let Some(quoted) = name.strip_prefix(b"\"").and_then(|rest| rest.strip_suffix(b"\"")) else {
        return String::from_utf8_lossy(name).into_owned();
    };
    let (mut bytes, mut rest) = (Vec::new(), quoted.iter().copied());
    while let Some(byte) = rest.next() {
        let escaped = if byte == b'\\' { rest.next() } else { None };
        bytes.push(match escaped {
            None => byte,
            Some(first @ b'0'..=b'3') => rest.by_ref().take(2).fold(first - b'0', |sum, digit| sum * 8 + (digit & 7)),
            Some(letter) => b"abtnvfr".iter().zip(7..).find(|(name, _)| **name == letter).map_or(letter, |it| it.1),
        });
    }
    String::from_utf8_lossy(&bytes).into_owned()
}
