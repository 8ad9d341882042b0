//! The kinds of file that a model can be shown.

use crate::common::Media;
use crate::conversations::{Attachment, Entry, entry};

pub const PDF: &str = "application/pdf";
pub const TEXT: &str = "text/plain";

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

impl Entry {
    pub fn media(&self) -> &[Media] {
        match &self.kind {
            Some(entry::Kind::Started(started)) => &started.media,
            Some(entry::Kind::Result(result)) => &result.media,
            _ => &[],
        }
    }
}
