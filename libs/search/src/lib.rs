//! Search terms and their ranking, for documents and for tools.
//!
//! A search engine's crate would take an eighth of a first build, for an index that is never stored.

mod index;
mod words;

pub use index::{Index, Query, Terms};
pub use words::{Language, Stems, latin_language, words};
