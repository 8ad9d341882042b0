//! Untrusted text, made safe to show. Nothing that a model or a tool wrote reaches the terminal except through here.

use std::fmt::Write;

/// Keeps lines and tabs. Any other control character becomes a visible mark.
pub fn inert(text: &str) -> String {
    let shown = |character: char| match character {
        '\r' => None,
        '\n' | '\t' => Some(character),
        _ if character.is_control() || reorders(character) => Some(char::REPLACEMENT_CHARACTER),
        _ => Some(character),
    };
    text.chars().filter_map(shown).collect()
}

/// The start of `text`, on one line.
pub fn excerpt(text: &str, max_chars: usize) -> String {
    let mut characters = text.split_whitespace().flat_map(|word| [' '].into_iter().chain(word.chars())).skip(1);
    let start: String = characters.by_ref().take(max_chars).collect();
    inert(&start) + if characters.next().is_some() { "…" } else { "" }
}

/// The same JSON value, with whatever a terminal would act on or hide spelt as an escape.
pub fn inert_json(json: &str) -> String {
    let mut shown = String::with_capacity(json.len());
    for character in json.chars() {
        match character {
            // JSON allows these only as spacing.
            '\r' | '\t' => shown.push(' '),
            '\n' => shown.push('\n'),
            _ if character.is_control() || reorders(character) || is_invisible(character) => {
                for unit in character.encode_utf16(&mut [0; 2]) {
                    // Writing to a string cannot fail.
                    let _ = write!(shown, "\\u{unit:04x}");
                }
            }
            _ => shown.push(character),
        }
    }
    shown
}

/// Lays JSON out with a member on each line. Numbers keep their spelling, which parsing could round.
pub fn indented(json: &str) -> String {
    let (mut shown, mut depth, mut in_string) = (String::new(), 0_usize, false);
    let mut characters = json.chars();
    while let Some(character) = characters.next() {
        let is_after_opening = shown.ends_with(['{', '[']);
        match character {
            _ if in_string => {}
            ' ' | '\n' | '\r' | '\t' => continue,
            '}' | ']' => {
                depth = depth.saturating_sub(1);
                shown += &if is_after_opening { String::new() } else { format!("\n{}", "  ".repeat(depth)) };
            }
            _ if is_after_opening || shown.ends_with(',') => shown += &format!("\n{}", "  ".repeat(depth)),
            _ => {}
        }
        shown.push(character);
        match character {
            '"' => in_string = !in_string,
            '\\' => shown.extend(characters.next()),
            '{' | '[' if !in_string => depth += 1,
            ':' if !in_string => shown.push(' '),
            _ => {}
        }
    }
    inert_json(&shown)
}

/// `word` as it must be typed in a shell.
pub fn shell_word(word: &str) -> String {
    let is_plain = !word.is_empty() && word.chars().all(|item| item.is_ascii_alphanumeric() || "/._-:".contains(item));
    if is_plain { word.to_owned() } else { format!("'{}'", word.replace('\'', r"'\''")) }
}

/// Bidirectional overrides, which can make text read as something else.
fn reorders(character: char) -> bool {
    matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

fn is_invisible(character: char) -> bool {
    matches!(character, '\u{ad}' | '\u{61c}' | '\u{200b}'..='\u{200f}' | '\u{2028}' | '\u{2029}'
        | '\u{2060}'..='\u{2064}' | '\u{feff}' | '\u{e0000}'..='\u{e01ef}')
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    const HOSTILE: &str = "a\x1b[2J\x1b]52;c;aGk=\x07\u{9b}31m\x08\r\x00\x7f\u{202e}\u{e0041}z";

    #[test]
    fn no_control_sequence_gets_through() {
        for shown in [inert(HOSTILE), excerpt(HOSTILE, 99), indented(&json!(HOSTILE).to_string())] {
            assert!(!shown.contains(|item: char| item.is_control() || reorders(item)), "{shown:?}");
        }
    }

    #[test]
    fn ordinary_text_is_untouched() {
        let text = "Привет 👩‍👩‍👧\n\tשלום";
        assert_eq!(inert(text), text);
    }

    #[test]
    fn an_excerpt_is_one_line_and_shows_that_it_was_cut() {
        assert_eq!(excerpt(" é\n\n b c", 3), "é b…");
        assert_eq!(excerpt("é b", 3), "é b");
    }

    #[test]
    fn laid_out_json_means_the_same() {
        let value = json!({"text": HOSTILE, "odd": "\\\" {[,: \\", "list": [[], {}, [1, {"a": null}], "x,"]});
        let shown = indented(&value.to_string());
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), value);
        assert!(shown.contains(r"\udb40\udc41"));
    }

    #[test]
    fn laid_out_json_keeps_every_digit() {
        let shown = indented(r#"{"n":123456789012345678901234567890, "l":[1.10],"e":{}}"#);
        assert_eq!(shown, "{\n  \"n\": 123456789012345678901234567890,\n  \"l\": [\n    1.10\n  ],\n  \"e\": {}\n}");
    }
}
