//! The `files` server: reads and searches a project's documents and code, and keeps its backlog.

mod backlog;
mod closing;
mod root;
mod shelf;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Deserialize;

pub use self::root::is_closed;
pub(crate) use self::root::{Root, SKIPPED_FOLDERS};
use self::shelf::{CloseItem, ListItems, Shelf};
use crate::ServeError;
use crate::docs::{Folder, Kind, Library, Page, ReadInput, Results, read_text};
use crate::kit::{Call, Limit, Server, Settings, Tool, ToolError, blocking, looks_up};

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let root = Root::of(settings)?;
    let library = Library::open(Folder::Project(root.clone()));
    let shelf = Shelf::new(root.clone(), settings);
    let server = Server::new("files", settings)?.with(Read(root)).with(Search(library));
    Ok(server.with(ListItems(shelf.clone())).with(CloseItem(shelf)))
}

struct Read(Root);

impl Tool for Read {
    const NAME: &str = "docs.read";
    const DESCRIPTION: &str = "Reads a text file of the project, a document or code, by its path from the project's \
        root. Returns about 6,000 tokens of it at most; if there is more, call again with `next_line` as `start_line`. \
        Files outside the project, files that git ignores, `.git/`, `.env*` and keys are closed.";
    type Input = ReadInput;
    type Output = Page;

    fn annotations() -> ToolAnnotations {
        looks_up("Read a file").open_world(false)
    }

    async fn run(&self, input: ReadInput, _: &Call) -> Result<Page, ToolError> {
        let root = self.0.clone();
        blocking(move || {
            let text = root.open(&input.path).and_then(|real| read_text(&real));
            Page::of(input, text)
        })
        .await?
    }
}

struct Search(Arc<Library>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct SearchInput {
    /// Plain words, a question, or names from the code. Example: "how are budgets held".
    #[schemars(length(max = 4000), pattern(r"\S"))]
    query: String,
    /// Searches only the documents, or only the other files. Example: "docs".
    #[serde(default)]
    #[schemars(with = "Kind", skip_serializing_if = "Option::is_none")]
    only: Option<Kind>,
    #[serde(default)]
    limit: Limit<5, 10>,
}

impl Tool for Search {
    const NAME: &str = "docs.search";
    const DESCRIPTION: &str = "Searches the project's documents and code by keyword, in any form of a word. Returns \
        the best passages first, each with its file and lines: cite those, and use docs.read for more. It matches words \
        and not meanings, so try synonyms. If the passages do not answer the question, say that the project does not.";
    type Input = SearchInput;
    type Output = Results;

    fn annotations() -> ToolAnnotations {
        looks_up("Search the project").open_world(false)
    }

    async fn run(&self, SearchInput { query, only, limit }: SearchInput, _: &Call) -> Result<Results, ToolError> {
        Results::find(&self.0, query, only, limit.0).await
    }
}
