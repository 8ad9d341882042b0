//! Stands in for a reviewing model: it matches a few patterns in the added lines, and looks each up in the documents.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::history::{History, Reuse, Step, text};
use super::pattern;
use crate::Request;

pub(super) const DISCLAIMER: &str =
    "This review is simulated: it matches five patterns in the added lines, and understands nothing.";
const FLAWS_MAX: usize = 20;

/// The pattern, the kind, the words to search the documents for, and what to say.
const RULES: [(&str, &str, &str, &str); 5] = [
    (
        r#"(?:\bf"|format!\(")(?:select|insert|update|delete) .*\{"#,
        "bug",
        "SQL parameters",
        "A value is formatted into SQL, so it can change the statement. Pass it as a parameter.",
    ),
    (
        r"^\s*except:|catch\s*(?:\(\w*\))?\s*\{\s*\}",
        "bug",
        "",
        "Every error is swallowed, so a failure looks like success.",
    ),
    (
        r"\b(?:float|f64)\b.*\b(?:amount|price|cents)",
        "design",
        "money float",
        "Money passes through a float, and can lose a cent.",
    ),
    (r"^\s*(?:dbg!|console\.log)\(", "advice", "", "This looks like debugging output."),
    (r"(?://|#) ?(?-i:TODO|FIXME)\b", "advice", "", "Finish this, or put it in the backlog."),
];
static PATTERNS: LazyLock<[Regex; 5]> = LazyLock::new(|| RULES.map(|(source, ..)| pattern(source)));

pub(super) struct Flaw {
    pub kind: &'static str,
    pub path: String,
    pub line: u64,
    pub text: String,
}

pub(super) fn turn(request: &Request) -> Option<Step<String>> {
    request.system().starts_with("You review a change").then(|| {
        let (mut path, mut added) = (String::new(), Vec::new());
        for line in request.user_texts().first().copied().unwrap_or_default().lines() {
            if let Some(named) = line.strip_prefix("File ") {
                let mut names = serde_json::Deserializer::from_str(named).into_iter();
                path = names.next().and_then(Result::ok).unwrap_or_default();
            } else if let Some((number, code)) = line.split_once(" +") {
                added.extend(number.parse().ok().map(|number| (path.clone(), number, code)));
            }
        }
        let written = |Flaw { kind, path, line, text }| {
            format!("{}\n", json!({"kind": kind, "path": path, "line": line, "text": text}))
        };
        Ok(String::from_iter(flaws(&History::of(request), added)?.into_iter().map(written)) + DISCLAIMER)
    })
}

/// `added` has each new line's file, number and text.
pub(super) fn flaws(history: &History, added: Vec<(String, u64, &str)>) -> Step<Vec<Flaw>> {
    let matched = added.into_iter().filter_map(|(path, line, code)| {
        Some((path, line, RULES[PATTERNS.iter().position(|pattern| pattern.is_match(code))?]))
    });
    let matched = Vec::from_iter(matched.take(FLAWS_MAX));
    let search = |words: &str| json!({"query": words, "only": "docs", "limit": 1});
    let wanted = RULES.iter().filter(|rule| !rule.2.is_empty() && matched.iter().any(|it| it.2 == **rule));
    let found = history.all("", Reuse::Any, wanted.map(|rule| ("docs.search", search(rule.2))).collect())?;
    let flaw = |(path, line, (_, kind, words, remark)): (_, _, (_, _, &str, &str))| {
        let result = found.iter().find(|it| it.input == search(words) && it.output["note"].is_null());
        let passage = result.and_then(|it| it.output["results"].get(0));
        let source = passage.map(|it| format!(" See `{}:{}`.", text(&it["path"]), it["start_line"]));
        Flaw { kind, path, line, text: format!("{remark}{}", source.unwrap_or_default()) }
    };
    Ok(matched.into_iter().map(flaw).collect())
}
