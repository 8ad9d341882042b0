//! Notes, one JSON object to a line. The file is only ever added to, under a lock, so servers can share it.

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub(super) struct Notes(pub PathBuf);

#[derive(Deserialize, Serialize)]
pub(super) struct Note {
    pub ticket_id: String,
    pub at: Timestamp,
    pub author: String,
    pub text: String,
    /// The same for every repeat of the call that wrote it.
    pub key: String,
}

impl Notes {
    /// Oldest first.
    pub(super) fn on(&self, ticket_id: &str) -> io::Result<Vec<Note>> {
        let bytes = match std::fs::read(&self.0) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => Vec::new(),
            read => read?,
        };
        Ok(parse(&bytes).filter(|note| note.ticket_id == ticket_id).collect())
    }

    /// Gives the note that has this one's key, once it is on the disk.
    pub(super) fn add(&self, note: Note) -> io::Result<Note> {
        let mut file = File::options().read(true).append(true).create(true).mode(0o600).open(&self.0)?;
        file.lock()?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        if let Some(earlier) = parse(&bytes).find(|earlier| earlier.key == note.key) {
            return Ok(earlier);
        }
        let opening = if bytes.is_empty() || bytes.ends_with(b"\n") { "" } else { "\n" };
        file.write_all(format!("{opening}{}\n", serde_json::to_string(&note)?).as_bytes())?;
        file.sync_all().map(|()| note)
    }
}

/// A line that a crash cut short was never confirmed to anybody, and is passed over.
fn parse(bytes: &[u8]) -> impl Iterator<Item = Note> {
    bytes.split(|byte| *byte == b'\n').filter_map(|line| serde_json::from_slice(line).ok())
}
