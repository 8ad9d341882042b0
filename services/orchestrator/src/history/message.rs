//! One message of a prompt, and how many tokens it can take.

use caravan_proto::PDF;
use caravan_proto::common::Media;
use caravan_proto::conversations::{Seed, block};
use std::iter::Sum;
use std::ops::{Add, AddAssign};

/// What a provider wraps each block in.
const BLOCK_OVERHEAD_BYTES: usize = 64;
const LIKELY_BYTES_PER_TOKEN: usize = 4;
/// Providers scale an image down, so its bytes say nothing of its tokens.
const IMAGE: Size = Size { most: 16_000, likely: 1600 };
/// A page goes to the model as its text and as a picture.
const PDF_PAGE: Size = Size { most: 10_000, likely: 2500 };

#[derive(Clone, Debug)]
pub enum Message {
    User {
        results: Vec<Answer>,
        media: Vec<Media>,
        texts: Vec<String>,
    },
    /// Each call's `provider_id` is valid, and unique in the conversation.
    Assistant(Vec<block::Kind>),
}

#[derive(Clone, Debug)]
pub struct Answer {
    pub(super) call_id: String,
    pub provider_id: String,
    pub is_error: bool,
    /// Never blank.
    pub text: String,
    pub media: Vec<Media>,
}

/// In tokens.
#[derive(Clone, Copy, Debug, Default)]
pub struct Size {
    /// No token is shorter than a byte.
    pub most: i64,
    pub likely: i64,
}

pub fn likely_tokens(bytes: usize) -> i64 {
    bytes.div_ceil(LIKELY_BYTES_PER_TOKEN) as i64
}

impl Size {
    pub fn of_bytes(bytes: usize) -> Self {
        let bytes = bytes + BLOCK_OVERHEAD_BYTES;
        Self { most: bytes as i64, likely: likely_tokens(bytes) }
    }

    pub(super) fn of_media(media: &Media) -> Self {
        let (each, count) = if media.media_type == PDF { (PDF_PAGE, media.pages.into()) } else { (IMAGE, 1) };
        Self { most: each.most * count, likely: each.likely * count }
    }

    pub(super) fn of_parts<'a>(texts: impl IntoIterator<Item = &'a String>, media: &[Media]) -> Self {
        texts.into_iter().map(|text| Self::of_bytes(text.len())).chain(media.iter().map(Self::of_media)).sum()
    }
}

impl Add for Size {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { most: self.most + other.most, likely: self.likely + other.likely }
    }
}

impl AddAssign for Size {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sum for Size {
    fn sum<I: Iterator<Item = Self>>(sizes: I) -> Self {
        sizes.fold(Self::default(), Add::add)
    }
}

impl From<&Seed> for Message {
    fn from(seed: &Seed) -> Self {
        match seed.is_assistant {
            true => Self::Assistant(seed.texts.iter().cloned().map(block::Kind::Text).collect()),
            false => Self::User { results: Vec::new(), media: seed.media.clone(), texts: seed.texts.clone() },
        }
    }
}

impl Message {
    pub(super) fn saying(texts: Vec<String>) -> Self {
        Self::User { results: Vec::new(), media: Vec::new(), texts }
    }

    pub(super) fn size(&self) -> Size {
        match self {
            Self::User { results, media, texts } => {
                let results = results.iter().map(|answer| Size::of_parts([&answer.text], &answer.media));
                results.sum::<Size>() + Size::of_parts(texts, media)
            }
            Self::Assistant(blocks) => blocks.iter().map(|block| Size::of_bytes(block.encoded_len())).sum(),
        }
    }

    pub(super) fn has_thinking(&self) -> bool {
        matches!(self, Self::Assistant(blocks) if blocks.iter().any(is_bound))
    }

    pub(super) fn has_media(&self) -> bool {
        let Self::User { results, media, .. } = self else { return false };
        !media.is_empty() || results.iter().any(|answer| !answer.media.is_empty())
    }

    pub(super) fn forget_thinking(&mut self) {
        if let Self::Assistant(blocks) = self {
            blocks.retain(|block| !is_bound(block));
        }
    }

    /// Leaves a word in the place of each file, so that the model does not answer as if it had seen it.
    pub(super) fn forget_media(&mut self) {
        let Self::User { results, media, texts } = self else { return };
        let notice =
            |file: Media| format!("[The file \"{}\" cannot be shown to you. Say so if it matters.]", file.name);
        for answer in results {
            answer.text.extend(answer.media.drain(..).map(|file| format!("\n{}", notice(file))));
        }
        texts.extend(media.drain(..).map(notice));
    }
}

/// Whether a block is valid only for the model and the prefix that it came from.
pub(super) fn is_bound(block: &block::Kind) -> bool {
    matches!(block, block::Kind::Thinking(_) | block::Kind::Opaque(_))
}

/// Providers also count the separator controls and the byte-order mark as white space.
pub fn is_blank(text: &str) -> bool {
    text.chars().all(|c| c.is_whitespace() || matches!(c, '\u{1c}'..='\u{1f}' | '\u{feff}'))
}
