//! `backlog.list` and `backlog.close`. The archive is a section of the backlog's own file, so one rename moves an item.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Root;
use super::backlog::{Backlog, Item, comparable};
use super::closing::Edits;
use crate::docs::read_exactly;
use crate::kit::{Call, Limit, Settings, Tool, ToolError, blocking, changes, looks_up, size};

const USUAL_PATHS: [&str; 4] = ["BACKLOG.md", "backlog.md", "docs/BACKLOG.md", "docs/backlog.md"];
const BYTE_ORDER_MARK: &str = "\u{feff}";
const ITEM_TOKENS_MAX: usize = 100;
const LINES_NAMED_MAX: usize = 8;

/// Where the backlog is. Only the operator can say.
#[derive(Clone)]
pub(super) struct Shelf {
    root: Root,
    paths: Vec<String>,
}

impl Shelf {
    pub(super) fn new(root: Root, settings: &Settings) -> Self {
        let paths =
            settings.get("BACKLOG_PATH").map_or_else(|| USUAL_PATHS.map(String::from).into(), |path| vec![path]);
        Self { root, paths }
    }

    fn find(&self) -> Option<PathBuf> {
        self.paths.iter().find_map(|path| self.root.resolve(Path::new(path)).ok())
    }

    fn absence(&self) -> String {
        format!("The project has no backlog at {}.", self.paths.join(" or "))
    }

    fn name(&self, file: &Path) -> String {
        self.root.relative(file).display().to_string()
    }

    fn read(&self, file: &Path) -> Result<String, ToolError> {
        let failure = |cause| ToolError::new(format!("{} cannot be read: {cause}. Tell the user.", self.name(file)));
        let text = read_exactly(file)
            .map_err(|reason| failure(format!("it is {reason}, and must be plain text with no NUL")))?;
        // They would hide a heading, and with it that the items below are the owner's.
        match text.lines().position(|line| line.contains('\u{1b}')) {
            Some(at) => Err(failure(format!("line {} has a terminal's colour codes", at + 1))),
            None => Ok(text),
        }
    }

    fn list(&self, start_line: usize, limit: usize) -> Result<Value, ToolError> {
        let Some(file) = self.find() else { return Ok(json!({"count": 0, "items": [], "note": self.absence()})) };
        let text = self.read(&file)?;
        let backlog = Backlog::parse(text.trim_start_matches(BYTE_ORDER_MARK));
        let open: Vec<_> = backlog.items.iter().filter(|item| !item.is_archived).collect();
        let mut rest = open.iter().filter(|item| line_of(item) >= start_line);
        let items = Value::from_iter(rest.by_ref().take(limit).map(|item| listed(item)));
        Ok(json!({
            "path": self.name(&file), "count": open.len(), "archived": backlog.items.len() - open.len(), "items": items,
            "next_line": rest.next().map(|item| line_of(item)), "note": doubts(&backlog),
        }))
    }

    fn close(&self, id: &str) -> Result<Value, ToolError> {
        let file = self.find().ok_or_else(|| ToolError::new(self.absence()))?;
        let (path, folder) = (self.name(&file), file.parent().unwrap_or(&file));
        let failure = |error: io::Error| ToolError::new(format!("{path} cannot be changed: {error}. Tell the user."));
        // The file itself is replaced, so servers that share it take turns on its folder.
        let turn = File::open(folder).map_err(failure)?;
        turn.lock().map_err(failure)?;
        let whole = self.read(&file)?;
        let text = whole.trim_start_matches(BYTE_ORDER_MARK);
        let backlog = Backlog::parse(text);
        let named = backlog.items.iter().filter(|item| comparable(&item.id) == comparable(id));
        let (archived, open): (Vec<_>, Vec<_>) = named.partition(|item| item.is_archived);
        let refusal = match (&open[..], archived.first()) {
            ([], Some(item)) => {
                return Ok(json!({"id": item.id, "status": "already_closed", "path": path, "diff": ""}));
            }
            ([], None) => {
                format!("No item has this id. Take one from backlog.list. {}", doubts(&backlog).unwrap_or_default())
            }
            ([item], _) if item.is_for_owner => {
                "This item is marked for the owner, who alone may close it. Tell the user.".into()
            }
            ([_], _) if backlog.unclosed.is_some() => doubts(&backlog).unwrap_or_default(),
            ([item], _) => {
                let edits = Edits::archiving(&backlog, item);
                replace(&file, folder, &[&whole[..whole.len() - text.len()], &edits.text()].concat())
                    .map_err(failure)?;
                let unsure =
                    |error| ToolError::unknown(format!("{path} was changed, but may not be on disk: {error}."));
                turn.sync_all().map_err(unsure)?;
                return Ok(json!({"id": item.id, "status": "closed", "path": path, "diff": edits.diff(&path)}));
            }
            (several, _) => {
                let lines = numbers(several.iter().map(|item| item.lines.start));
                format!("The items at lines {lines} all have this id. Ask the user to give each its own.")
            }
        };
        Err(ToolError::new(format!("Nothing was changed. {}", refusal.trim_end())))
    }
}

fn replace(file: &Path, folder: &Path, text: &str) -> io::Result<()> {
    let permissions = file.metadata()?.permissions();
    if permissions.readonly() {
        return Err(io::Error::other("it is read-only"));
    }
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    draft.write_all(text.as_bytes())?;
    draft.as_file().set_permissions(permissions)?;
    draft.as_file().sync_all()?;
    Ok(draft.persist(file).map(drop)?)
}

fn line_of(item: &Item) -> usize {
    item.lines.start + 1
}

fn listed(item: &Item) -> Value {
    let shown = size::within(&item.text, ITEM_TOKENS_MAX);
    json!({
        "id": item.id, "line": line_of(item), "text": if shown == item.text { shown.into() } else { format!("{shown}…") },
        "section": item.section.as_ref().map(|title| size::within(title, ITEM_TOKENS_MAX)),
        "for_owner": item.is_for_owner.then_some(true), "ticked": item.is_ticked.then_some(true),
    })
}

fn numbers(lines: impl ExactSizeIterator<Item = usize>) -> String {
    let more = (lines.len() > LINES_NAMED_MAX).then(|| "…".to_owned());
    lines.take(LINES_NAMED_MAX).map(|at| (at + 1).to_string()).chain(more).collect::<Vec<_>>().join(", ")
}

/// What of the file may have been meant as items, and was not read as any.
fn doubts(backlog: &Backlog) -> Option<String> {
    const FORM: &str = "An item is an entry of a Markdown list, such as `- B-1 Fix the login`.";
    if let Some(at) = backlog.unclosed {
        Some(format!("The code or comment that begins at line {} never ends, so the rest is not read.", at + 1))
    } else if !backlog.doubtful.is_empty() {
        Some(format!("Lines {} are not read as items. {FORM}", numbers(backlog.doubtful.iter().copied())))
    } else {
        backlog.items.is_empty().then(|| format!("The file has no items. {FORM}"))
    }
}

pub(super) struct ListItems(pub Shelf);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct ListInput {
    /// The `next_line` of an earlier call. Example: 120.
    start_line: Option<usize>,
    #[serde(default)]
    limit: Limit<50, 100>,
}

impl Tool for ListItems {
    const NAME: &str = "backlog.list";
    const DESCRIPTION: &str = "Lists the open items of the project's backlog. Returns each one's id, line, text and \
        section, and `for_owner` if only the owner may close it. If there are more, call again with `next_line` as \
        `start_line`.";
    type Input = ListInput;
    type Output = Value;

    fn annotations() -> ToolAnnotations {
        looks_up("List the backlog").open_world(false)
    }

    async fn run(&self, ListInput { start_line, limit }: ListInput, _: &Call) -> Result<Value, ToolError> {
        let shelf = self.0.clone();
        blocking(move || shelf.list(start_line.unwrap_or(1), limit.0)).await?
    }
}

pub(super) struct CloseItem(pub Shelf);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct CloseInput {
    /// From backlog.list. Example: "B-12".
    #[schemars(length(max = 200), pattern(r"\S"))]
    id: String,
}

impl Tool for CloseItem {
    const NAME: &str = "backlog.close";
    const DESCRIPTION: &str = "Moves one item from the backlog to its archive. Returns the diff: show it to the user. \
        It refuses an item that is marked for the owner, and changes nothing for one that is closed already.";
    type Input = CloseInput;
    type Output = Value;

    fn annotations() -> ToolAnnotations {
        changes("Close a backlog item").destructive(false).idempotent(true).open_world(false)
    }

    async fn run(&self, CloseInput { id }: CloseInput, _: &Call) -> Result<Value, ToolError> {
        let shelf = self.0.clone();
        blocking(move || shelf.close(&id)).await?
    }
}
