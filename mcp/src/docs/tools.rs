//! `search_docs` and `read_doc`.

use std::sync::Arc;

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Kind;
use super::library::{Found, Hit, Library};
use super::passages::excerpt;
use crate::kit::{Call, Limit, Tool, ToolError, blocking, looks_up, size};

const HEADING_TOKENS_MAX: usize = 30;
const PAGE_TOKENS_MAX: usize = 6000;
/// Of unknown words, and of files that are left out.
const NAMED_MAX: usize = 4;

pub(super) struct SearchDocs(pub Arc<Library>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SearchInput {
    /// Plain words or a question, in the documents' language. Example: "hotel limit per night".
    #[schemars(length(max = 4000), pattern(r"\S"))]
    query: String,
    #[serde(default)]
    limit: Limit<5, 10>,
}

#[derive(Serialize)]
pub(crate) struct Results {
    results: Vec<Citation>,
    note: Option<String>,
}

#[derive(Serialize)]
struct Citation {
    path: String,
    /// Those of `text`.
    start_line: usize,
    end_line: usize,
    heading: Option<String>,
    text: String,
}

impl Tool for SearchDocs {
    const NAME: &str = "search_docs";
    const DESCRIPTION: &str = "Searches the operator's documents by keyword, in any form of a word. Returns the best \
        passages first, each with its file, lines and heading: cite those, and use read_doc for more. It matches \
        words and not meanings, and does not translate, so try synonyms or the documents' language. If the passages \
        do not answer the question, say that the documents do not.";
    type Input = SearchInput;
    type Output = Results;

    fn annotations() -> ToolAnnotations {
        looks_up("Search the documents").open_world(false)
    }

    async fn run(&self, SearchInput { query, limit }: SearchInput, _: &Call) -> Result<Results, ToolError> {
        Results::find(&self.0, query, None, limit.0).await
    }
}

impl Results {
    pub(crate) async fn find(
        library: &Arc<Library>,
        query: String,
        only: Option<Kind>,
        limit: usize,
    ) -> Result<Self, ToolError> {
        let library = library.clone();
        let found = blocking(move || library.search(&query, only, limit)).await?;
        let cite = |tokens| found.hits.iter().map(|hit| Citation::new(hit, tokens)).collect();
        // Every passage is shortened before any is dropped.
        let mut results = Self { results: cite(0), note: note(&found) };
        let mut tokens = size::SEARCH_TOKENS_MAX.saturating_sub(size::tokens_of(&results)) / found.hits.len().max(1);
        while tokens > 0 {
            results.results = cite(tokens);
            if size::tokens_of(&results) < size::SEARCH_TOKENS_MAX {
                break;
            }
            tokens = tokens * 9 / 10;
        }
        size::trim(&mut results, |it| &mut it.results);
        Ok(results)
    }
}

impl Citation {
    fn new(Hit { path, passage, matches }: &Hit, tokens: usize) -> Self {
        let (start, shown) = excerpt(&passage.text, matches, tokens);
        let start_line = passage.first_line + passage.text[..start].matches('\n').count();
        let ellipsis = |is_cut| if is_cut { "…" } else { "" };
        let is_unfinished = start + shown.len() < passage.text.trim_end().len();
        Self {
            path: path.clone(),
            start_line,
            end_line: start_line + shown.matches('\n').count(),
            heading: Some(size::within(&passage.heading, HEADING_TOKENS_MAX).to_owned()).filter(|it| !it.is_empty()),
            text: format!("{}{shown}{}", ellipsis(start > 0), ellipsis(is_unfinished)),
        }
    }
}

fn note(found: &Found) -> Option<String> {
    let listed = |opening: &str, items: &[String]| {
        let more = items.len().checked_sub(NAMED_MAX).filter(|more| *more > 0).map(|more| format!("{more} more"));
        let named = items.iter().take(NAMED_MAX).map(|item| size::within(item, HEADING_TOKENS_MAX).to_owned());
        (!items.is_empty()).then(|| format!("{opening}: {}.", named.chain(more).collect::<Vec<_>>().join(", ")))
    };
    let notes = [
        found.hits.is_empty().then(|| "No document matches.".to_owned()),
        listed("No document has these words", &found.unknown_words),
        listed("These files are not searched", &found.left_out),
    ];
    notes.into_iter().flatten().reduce(|all, next| format!("{all} {next}"))
}

pub(super) struct ReadDoc(pub Arc<Library>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadInput {
    /// As a search gives it. Example: "docs/setup.md".
    #[schemars(length(max = 4000))]
    pub path: String,
    /// Where to start, counted from 1. Example: 120.
    #[schemars(range(min = 1))]
    start_line: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Page {
    path: String,
    start_line: usize,
    end_line: usize,
    /// Absent at the end of the document.
    next_line: Option<usize>,
    text: String,
    note: Option<&'static str>,
}

impl Tool for ReadDoc {
    const NAME: &str = "read_doc";
    const DESCRIPTION: &str = "Reads one of the documents that search_docs searches. Returns about 6,000 tokens of \
        it at most; if there is more, call again with `next_line` as `start_line`. It reads no other file.";
    type Input = ReadInput;
    type Output = Page;

    fn annotations() -> ToolAnnotations {
        looks_up("Read a document").open_world(false)
    }

    async fn run(&self, input: ReadInput, _: &Call) -> Result<Page, ToolError> {
        let wanted = input.path.trim_start_matches("./").to_owned();
        let library = self.0.clone();
        let document = blocking(move || library.read(&wanted)).await?;
        let unknown = || ToolError::new("No document has this path. Use a `path` that search_docs returned.");
        Page::of(input, document.ok_or_else(unknown)?)
    }
}

impl Page {
    /// `document` is the file's text, or what the file is instead.
    pub(crate) fn of(
        ReadInput { path, start_line }: ReadInput,
        document: Result<String, &str>,
    ) -> Result<Self, ToolError> {
        let document = document
            .map_err(|reason| ToolError::new(format!("The file cannot be read: it is {reason}. Tell the user.")))?;
        let (lines, start_line) = (document.lines().collect::<Vec<_>>(), start_line.unwrap_or(1));
        let beyond = format!("The document has {} lines. Start within them.", lines.len());
        ToolError::unless(start_line <= lines.len().max(1), beyond)?;
        let rest = lines[start_line - 1..].join("\n");
        let fitting = size::within(&rest, PAGE_TOKENS_MAX);
        let whole_lines =
            if fitting.len() == rest.len() { Some(fitting) } else { fitting.rsplit_once('\n').map(|it| it.0) };
        let text = whole_lines.unwrap_or(fitting).to_owned();
        let end_line = start_line + text.matches('\n').count();
        let note = whole_lines.is_none().then_some("This line is too long, and was cut. Search to see the rest of it.");
        Ok(Self { path, start_line, end_line, next_line: (end_line < lines.len()).then_some(end_line + 1), text, note })
    }
}
