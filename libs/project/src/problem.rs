//! What is said about a project's files: where, and how much it matters.

use std::fmt;
use std::path::PathBuf;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    /// From the project's root.
    pub file: String,
    pub line: Option<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// The project is not served.
    Error,
    /// It is served, but does less than it would in Claude Code.
    Degraded,
    /// It has no effect.
    Ignored,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Problem {
    pub level: Level,
    pub place: Place,
    pub text: String,
}

/// Every error of a project that did not load.
#[derive(Debug, thiserror::Error)]
pub struct ProjectError {
    pub root: PathBuf,
    pub errors: Vec<Problem>,
}

impl Place {
    pub fn file(file: &str) -> Self {
        Self { file: file.to_owned(), line: None }
    }

    pub fn line(file: &str, line: usize) -> Self {
        Self { file: file.to_owned(), line: Some(line) }
    }

    /// The line of `text` that holds the byte at `offset`.
    pub fn offset(file: &str, text: &str, offset: usize) -> Self {
        Self::line(file, 1 + text.bytes().take(offset).filter(|byte| *byte == b'\n').count())
    }
}

impl fmt::Display for Place {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match self.line {
            Some(line) => write!(output, "{}:{line}", self.file),
            None => write!(output, "{}", self.file),
        }
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        write!(output, "{}: {}", self.place, self.text)
    }
}

impl fmt::Display for ProjectError {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let lines: Vec<_> = self.errors.iter().map(|error| format!("{}/{error}", self.root.display())).collect();
        write!(output, "{}", lines.join("\n"))
    }
}

/// Names for a message: `a`, `b`.
pub fn quoted(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    names.into_iter().map(|name| format!("`{name}`")).collect::<Vec<_>>().join(", ")
}
