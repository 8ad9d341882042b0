//! Finds personal details in a text, by their form or as words that are known to be private, and hides them.

use crate::words::{fold, is_unspaced, spans, stem};
use regex::{Captures, Regex};
use serde_json::Value;
use std::collections::HashSet;
use std::ops::Range;
use std::sync::LazyLock;

const HIDDEN: &str = "•••";
const MIN_NAME_CHARS: usize = 3;
const MIN_ID_DIGITS: usize = 16;
/// How far on either side of some digits the rest of an id is looked for.
const ID_REACH_BYTES: usize = 128;
/// How much a name may grow in another grammatical case.
const MAX_ENDING_CHARS: usize = 3;

/// Apart from [`FORMS`], where each number in a long word would make the search read on to the word's end for an `@`.
static EMAILS: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[\w.+-]+@[\w-]+(?:\.[\w-]+)+").expect("the pattern is valid"));

/// Dates and decimals come before long numbers, so that they are not taken for phone numbers.
static FORMS: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?<harmless>[0-9]{4}-[0-9]{2}-[0-9]{2}T[0-9:.]+)
        | (?<date>[0-9]{4}[-./年][0-9]{1,2}[-./月][0-9]{1,2} | [0-9]{1,2}[-./][0-9]{1,2}[-./][0-9]{4})
        | (?<worded>(?:[0-9]{1,2}(?:st|nd|rd|th|\.)?\ (?:of\ |de\ )?\p{L}+\.?,?\ (?:de\ )? | \p{L}+\.?\ [0-9]{1,2}(?:st|nd|rd|th)?,\ )[0-9]{4})
        | \+[0-9][0-9\ ().-]{6,}[0-9] | [0-9]{3}\.[0-9]{3}\.[0-9]{4} | 0[0-9](?:\.[0-9]{2}){4}
        | (?<decimal>[0-9]+\.[0-9]+)
        | (?<number>[0-9](?:[\ ()-]{0,2}[0-9]){8,})";
    Regex::new(pattern).expect("the pattern is valid")
});

#[derive(Default)]
pub struct Mask {
    /// A date of an earlier year is taken for a birth date.
    pub recent_year: i16,
    /// Folded, as [`tokens`] gives them.
    pub words: HashSet<String>,
    /// Recent dates that are private all the same.
    pub dates: HashSet<String>,
    name_stems: HashSet<String>,
}

/// A text's words, apart from e-mail addresses, dates and long numbers. Without spaces, each letter counts as a word.
pub fn tokens(text: &str) -> Vec<Range<usize>> {
    let mut searches = [EMAILS.find_iter(text).peekable(), FORMS.find_iter(text).peekable()];
    let mut tokens = Vec::new();
    for span in spans(text) {
        let is_inside_form = searches.iter_mut().any(|forms| {
            while forms.next_if(|form| form.end() <= span.start).is_some() {}
            forms.peek().is_some_and(|form| form.start() <= span.start && span.end <= form.end())
        });
        if text[span.clone()].starts_with(is_unspaced) {
            let letters = text[span.clone()].char_indices();
            tokens.extend(letters.map(|(at, letter)| span.start + at..span.start + at + letter.len_utf8()));
        } else if !is_inside_form {
            tokens.push(span);
        }
    }
    tokens
}

/// Whether these are digits that a long hexadecimal id, such as `rat_712883365cbad4b3`, happens to have in a row.
fn is_inside_id(text: &str, form: &Range<usize>) -> bool {
    let is_part = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let start = form.start - text[..form.start].bytes().rev().take(ID_REACH_BYTES).take_while(is_part).count();
    let end = form.end + text[form.end..].bytes().take(ID_REACH_BYTES).take_while(is_part).count();
    let word = &text[start..end];
    let body =
        word.split_once('_').map(|(_, body)| body).or_else(|| word.strip_prefix(|c: char| c.is_ascii_lowercase()));
    body.is_some_and(|body| body.len() >= MIN_ID_DIGITS && body.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

pub fn is_capitalized(word: &str) -> bool {
    word.starts_with(char::is_uppercase)
}

impl Mask {
    /// Hides capitalized words that are this folded one in any grammatical case.
    pub fn add_name(&mut self, name: &str) {
        if name.chars().count() >= MIN_NAME_CHARS {
            self.name_stems.insert(stem(name, MIN_NAME_CHARS).to_owned());
        }
    }

    pub fn finds_any(&self, text: &str) -> bool {
        !self.details(text).is_empty()
    }

    pub fn text(&self, text: &str) -> String {
        let (mut masked, mut shown_to) = (String::new(), 0);
        for detail in self.details(text) {
            if detail.start > shown_to || masked.is_empty() {
                masked.extend([&text[shown_to..detail.start], HIDDEN]);
            }
            shown_to = shown_to.max(detail.end);
        }
        masked + &text[shown_to..]
    }

    pub fn json(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) if self.words.contains(&number.to_string()) => HIDDEN.into(),
            Value::Array(items) => items.into_iter().map(|item| self.json(item)).collect(),
            Value::Object(fields) => {
                // A key in lower case belongs to the artifact's format. Any other may be somebody's name.
                let key = |key: String| {
                    if key.chars().all(|c| c.is_ascii_lowercase() || c == '_') { key } else { self.text(&key) }
                };
                fields.into_iter().map(|(name, field)| (key(name), self.json(field))).collect()
            }
            other => other,
        }
    }

    fn details(&self, text: &str) -> Vec<Range<usize>> {
        let forms =
            FORMS.captures_iter(text).filter(|form| self.is_private_form(form)).map(|form| form.get_match().range());
        let forms = forms.filter(|form| !is_inside_id(text, form));
        let words = tokens(text).into_iter().filter(|token| self.is_private_word(&text[token.clone()]));
        let emails = EMAILS.find_iter(text).map(|email| email.range());
        let mut details = Vec::from_iter(emails.chain(forms).chain(words));
        details.sort_by_key(|detail| detail.start);
        details
    }

    fn is_private_form(&self, form: &Captures) -> bool {
        let (text, is) = (&form[0], |kind| form.name(kind).is_some());
        if is("date") || is("worded") {
            let year = text.split(|c: char| !c.is_ascii_digit()).find(|digits| digits.len() == 4);
            let is_old =
                year.and_then(|year| year.parse().ok()).is_some_and(|year| (1900..self.recent_year).contains(&year));
            // "2 adults, 2000 euros" is no date.
            (is_old && !(is("worded") && text.ends_with("00"))) || self.dates.contains(text)
        } else if is("number") {
            // "150 000-200 000" is no phone number.
            !text.ends_with("000")
        } else {
            !is("harmless") && !is("decimal")
        }
    }

    fn is_private_word(&self, word: &str) -> bool {
        let folded = fold(word);
        let ends = folded.char_indices().rev().take(MAX_ENDING_CHARS).map(|(start, _)| start).chain([folded.len()]);
        self.words.contains(&folded)
            || (is_capitalized(word) && { ends }.any(|end| self.name_stems.contains(&folded[..end])))
    }
}
