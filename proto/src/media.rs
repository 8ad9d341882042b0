//! The kinds of file that a model can be shown.

use crate::common::Media;
use crate::conversations::{Attachment, Entry, RunStarted, entry};

pub const PDF: &str = "application/pdf";
pub const TEXT: &str = "text/plain";
const NOTE_END: &str = "\n</file>";

/// The media type of an image that every provider takes.
pub fn image_type(data: &[u8]) -> Option<&'static str> {
    match data {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        _ => None,
    }
}

impl From<&Media> for Attachment {
    fn from(media: &Media) -> Self {
        Self { name: media.name.clone(), media_type: media.media_type.clone(), size_bytes: media.data.len() as u32 }
    }
}

impl Media {
    /// A text file as a model reads it.
    pub fn as_note(&self) -> String {
        let text = String::from_utf8_lossy(&self.data);
        format!("{}{}{NOTE_END}", note_start(&self.name), text.trim_start_matches('\u{feff}'))
    }
}

fn note_start(name: &str) -> String {
    format!("<file name={name:?}>\n")
}

impl RunStarted {
    /// The message's files, in the order of `attachments`.
    pub fn files(&self) -> Vec<Media> {
        let mut notes = self.notes.iter();
        let texts = self.attachments.iter().skip(self.media.len()).filter_map(|file| {
            let start = note_start(&file.name);
            let text = notes.find_map(|note| note.strip_prefix(&start)?.strip_suffix(NOTE_END))?;
            Some(Media { name: file.name.clone(), media_type: TEXT.to_owned(), data: text.to_owned().into(), pages: 0 })
        });
        self.media.iter().cloned().chain(texts).collect()
    }
}

impl Entry {
    pub fn media(&self) -> &[Media] {
        match &self.kind {
            Some(entry::Kind::Started(started)) => &started.media,
            Some(entry::Kind::Result(result)) => &result.media,
            _ => &[],
        }
    }
}
