//! Tells what a file is by its content, since names and declared types are often wrong.

use crate::grpc::status::{invalid, refuse};
use caravan_proto::common::Media;
use caravan_proto::{PDF, TEXT, image_type};
use prost::bytes::Bytes;
use tonic::{Code, Status};

/// The providers' own limits.
const MAX_IMAGE_BYTES: usize = 5_000_000;
const MAX_PDF_BYTES: usize = 20_000_000;
const MAX_PDF_PAGES: usize = 100;
const MAX_TEXT_BYTES: usize = 2_000_000;
/// The largest file, with its name.
pub const MAX_UPLOAD_BYTES: usize = MAX_PDF_BYTES + 1000;

/// Reading a PDF takes long enough to block.
pub fn recognize(name: String, data: Bytes) -> Result<Media, Status> {
    let (media_type, kind, max_bytes) = match image_type(&data) {
        Some(media_type) => (media_type, "an image", MAX_IMAGE_BYTES),
        None if data.starts_with(b"%PDF-") => (PDF, "a PDF", MAX_PDF_BYTES),
        None if !data.is_empty() && str::from_utf8(&data).is_ok() => (TEXT, "a text file", MAX_TEXT_BYTES),
        None => return Err(invalid("data", "must be a PNG, JPEG, GIF or WebP image, a PDF, or text in UTF-8")),
    };
    if data.len() > max_bytes {
        return Err(too_large(format!("{kind} may be at most {} MB", max_bytes / 1_000_000)));
    }
    let pages = if media_type == PDF { pages_in(&data)? } else { 0 };
    Ok(Media { name, media_type: media_type.to_owned(), data, pages })
}

fn pages_in(pdf: &[u8]) -> Result<u32, Status> {
    match hayro_syntax::Pdf::new(pdf.to_vec()).map_or(0, |pdf| pdf.pages().len()) {
        0 => Err(invalid("data", "is a PDF that is damaged or needs a password")),
        pages @ ..=MAX_PDF_PAGES => Ok(pages as u32),
        pages => Err(too_large(format!("a PDF may have at most {MAX_PDF_PAGES} pages, and this one has {pages}"))),
    }
}

fn too_large(message: String) -> Status {
    refuse(Code::OutOfRange, "TOO_LARGE", message)
}
