//! Answers from the documents: a quoted passage with its place, or the admission that there is none.

use serde_json::{Value, json};

use super::{Stop, Talk, quoted};
use crate::demo::history::{items, text};

/// Of four letters or more, and no help in telling what a question is about.
const FILLERS: [&str; 14] = [
    "what",
    "when",
    "where",
    "which",
    "does",
    "have",
    "your",
    "with",
    "please",
    "something",
    "policy",
    "можно",
    "какая",
    "меня",
];
const STEM_LETTERS: usize = 5;

pub(super) fn answer(talk: &Talk) -> Result<String, Stop> {
    let silence = talk.pick(
        "The documents do not say. Staff can help: ask \"How do I reach a person?\"",
        "В документах об этом не сказано. Помогут сотрудники: спросите «Как связаться с сотрудником?»",
    );
    Ok(cited(talk, talk.said)?.unwrap_or_else(|| silence.to_owned()))
}

/// A search always ranks something first, so a passage counts only if it has most of the question's words.
pub(super) fn cited(talk: &Talk, question: &str) -> Result<Option<String>, Stop> {
    let found = talk.call("", "search_docs", json!({"query": question, "limit": 3}))?;
    let question = question.to_lowercase();
    let words =
        question.split(|it: char| !it.is_alphabetic()).filter(|it| it.chars().count() > 3 && !FILLERS.contains(it));
    let stems = Vec::from_iter(words.map(|word| String::from_iter(word.chars().take(STEM_LETTERS))));
    let is_answer = |passage: &&Value| {
        let passage = format!("{} {}", text(&passage["heading"]), text(&passage["text"])).to_lowercase();
        2 * stems.iter().filter(|stem| passage.contains(*stem)).count() > stems.len()
    };
    Ok(items(&found["results"]).iter().find(is_answer).map(|best| {
        let lines = Vec::from_iter(text(&best["text"]).lines().filter(|line| !line.starts_with('#')));
        let (path, heading) = (text(&best["path"]), text(&best["heading"]));
        format!("{}\n\n{heading} (`{path}:{}-{}`)", quoted(&lines.join("\n")), best["start_line"], best["end_line"])
    }))
}
