//! Stands in for the model of the `dev` app. It quotes what the real tools return, and adds nothing of its own.

use serde_json::{Value, json};

use super::history::{Exchange, History, Reuse, Step, items, text};
use super::review::{self, Flaw};
use crate::Request;

const ABILITIES: &str = "I am a simulated assistant, not a language model: I quote the passages that a search finds. \
    Try `/project-help How is the mesh key replaced?`, `/backlog-close ID`, or \"Review my changes\".";
const FILES_NAMED_MAX: usize = 5;
const QUOTED_LINES_MAX: usize = 8;

pub(super) fn turn(request: &Request) -> Option<Step<String>> {
    let (system, history) = (request.system(), History::of(request));
    if system.starts_with("You review the changes in the working folder") {
        return Some(review_changes(&history));
    }
    system.starts_with("You help people who work on this project").then(|| {
        let typed = request.user_texts().last().copied().unwrap_or_default();
        let argument = |label| typed.split_once(label).map(|(_, rest)| rest.trim());
        match (argument("\nItem:"), argument("\nQuestion:")) {
            (_, Some(question)) => help(&history, question),
            (Some(item), _) => close(&history, item),
            // A skill's steps, which only a model could adapt.
            _ if typed.trim_start().starts_with("# ") => Ok(typed.to_owned()),
            _ if typed.to_lowercase().starts_with("review") => {
                let input = json!({"subagent_type": "code-reviewer", "prompt": typed});
                Ok(history.one("", "Agent", input)?.map_or(ABILITIES, |review| &review.text).to_owned())
            }
            _ if typed.to_lowercase().contains("what can you do") => Ok(ABILITIES.to_owned()),
            _ => help(&history, typed),
        }
    })
}

fn help(history: &History, question: &str) -> Step<String> {
    let search = ("docs.search", json!({"query": question, "only": "docs", "limit": 3}));
    let calls = [("git.branch", json!({})), ("git.changed", json!({}))].into_iter();
    let results = history.all("", Reuse::New, calls.chain((!question.is_empty()).then_some(search)).collect())?;
    let [branch, changed, found @ ..] = &results[..] else { return Ok(ABILITIES.to_owned()) };
    let answer = found.first().map_or_else(|| ABILITIES.to_owned(), |found| passages(found));
    Ok(format!("{}\n\n{answer}", standing(branch, changed)))
}

fn standing(branch: &Exchange, changed: &Exchange) -> String {
    if branch.failed() || changed.failed() {
        return [branch, changed][usize::from(!branch.failed())].text.replace(" Tell the user.", "");
    }
    let place =
        branch.output["branch"].as_str().map_or("a detached head".into(), |name| format!("the branch `{name}`"));
    let files = items(&changed.output["files"]);
    let named = Vec::from_iter(files.iter().take(FILES_NAMED_MAX).map(|file| format!("`{}`", text(&file["path"]))));
    let more = if files.len() > named.len() { ", …" } else { "" };
    match files.len() {
        0 => format!("You are on {place}, with no changes."),
        _ => format!("You are on {place}. Changed files ({}): {}{more}.", changed.output["count"], named.join(", ")),
    }
}

fn passages(found: &Exchange) -> String {
    let (results, note) = (items(&found.output["results"]), text(&found.output["note"]));
    if found.failed() {
        return found.text.clone();
    } else if results.is_empty() || note.contains("No document has these words") {
        return format!("The project's documents do not answer this. {note}");
    }
    let quote = |passage: &Value| {
        let lines =
            Vec::from_iter(text(&passage["text"]).lines().take(QUOTED_LINES_MAX).map(|line| format!("> {line}")));
        let start = passage["start_line"].as_u64().unwrap_or(1) as usize;
        format!("`{}:{start}-{}`\n{}", text(&passage["path"]), start + lines.len().max(1) - 1, lines.join("\n"))
    };
    format!("The closest passages in the documents:\n\n{}", Vec::from_iter(results.iter().map(quote)).join("\n\n"))
}

fn close(history: &History, item: &str) -> Step<String> {
    let Some(list) = history.one("", "backlog.list", json!({"limit": 100}))? else { return Ok(ABILITIES.to_owned()) };
    let (id, open) = (item.split_whitespace().next().unwrap_or_default(), items(&list.output["items"]));
    let Some(item) = open.iter().find(|item| text(&item["id"]).eq_ignore_ascii_case(id)) else {
        let ids = Vec::from_iter(open.iter().map(|item| text(&item["id"]))).join(", ");
        let why = if list.failed() { &list.text } else { text(&list.output["note"]) };
        let others = if open.is_empty() { why.to_owned() } else { format!("The open ones: {ids}.") };
        return Ok(format!("There is no open item `{id}`, so nothing was changed. {others}"));
    };
    if item["for_owner"] == true {
        return Ok(format!("`{id}` is marked for the owner, so I left it open."));
    }
    Ok(match history.one("", "backlog.close", json!({"id": item["id"]}))? {
        Some(closed) if !closed.failed() => format!("Closed `{id}`.\n\n```diff\n{}```", text(&closed.output["diff"])),
        Some(refusal) => format!("`{id}` is still open. {}", refusal.text),
        None => "This server is read-only, so nothing was changed.".to_owned(),
    })
}

fn review_changes(history: &History) -> Step<String> {
    let Some(diff) = history.one("", "git.diff", json!({}))? else { return Ok(ABILITIES.to_owned()) };
    if diff.failed() {
        return Ok(diff.text.clone());
    }
    let (mut path, mut number, mut added) = ("", 0, Vec::new());
    for line in text(&diff.output["diff"]).lines() {
        if let Some(name) = line.strip_prefix("+++ ") {
            path = name.strip_prefix("b/").unwrap_or(name);
        } else if let Some((_, range)) = line.split_once(" +").filter(|_| line.starts_with("@@")) {
            number = range.split([',', ' ']).next().and_then(|start| start.parse().ok()).unwrap_or(0);
        } else if line.starts_with(['+', ' ']) {
            added.extend(line.strip_prefix('+').map(|code| (path.to_owned(), number, code)));
            number += 1;
        }
    }
    let listed = |Flaw { kind, path, line, text }| format!("- {kind}, `{path}:{line}`: {text}\n");
    let flaws = String::from_iter(review::flaws(history, added)?.into_iter().map(listed));
    Ok(format!("{flaws}\n{}", review::DISCLAIMER).trim_start().to_owned())
}
