//! Keeps search results small, since a model reads each of them again on every later turn.

use serde::Serialize;

pub(crate) const SEARCH_TOKENS_MAX: usize = 1500;

/// An estimate that errs high for prose and for JSON, in any script.
pub(crate) fn tokens(text: &str) -> usize {
    text.chars().map(hundredths).sum::<usize>().div_ceil(100)
}

pub(crate) fn tokens_of(value: &impl Serialize) -> usize {
    tokens(&super::without_nulls(serde_json::to_value(value).unwrap_or_default()).to_string())
}

/// The longest start of `text` that fits in so many tokens.
pub(crate) fn within(text: &str, tokens: usize) -> &str {
    let mut spent = 0;
    let end = text.find(|character| {
        spent += hundredths(character);
        spent > tokens * 100
    });
    &text[..end.unwrap_or(text.len())]
}

/// Drops a result's last items, but never its first, until it is under [`SEARCH_TOKENS_MAX`].
pub(crate) fn trim<R: Serialize, T>(result: &mut R, items: fn(&mut R) -> &mut Vec<T>) {
    while tokens_of(result) >= SEARCH_TOKENS_MAX && items(result).len() > 1 {
        items(result).pop();
    }
}

fn hundredths(character: char) -> usize {
    match character {
        'a'..='z' | ' ' => 25,
        '\n' => 150,
        _ if character.is_ascii() => 75,
        'а'..='я' => 65,
        _ => 50 * character.len_utf8(),
    }
}
