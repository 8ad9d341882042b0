//! Puts a model's text into GitHub's Markdown as text: no HTML, image, disguised link, mention or bot's command.
//!
//! The result is always one line, so it cannot begin a block or swallow what follows. Character references do the
//! escaping, as a backslash is lost when it ends a bare address.

use crate::terminal::inert;

/// Keeps code in backticks as code, and emphasis.
pub fn prose(text: &str) -> String {
    let block = |(at, part): (usize, &str)| match part.split_once('\n') {
        Some((_language, lines)) if at % 2 == 1 => format!("<pre>{}</pre>", escaped(lines.trim_end(), true)),
        None if at % 2 == 1 => code(part),
        _ => spans(part),
    };
    text.split("```").enumerate().map(block).collect()
}

pub fn code(text: &str) -> String {
    format!("<code>{}</code>", escaped(text, true))
}

fn spans(text: &str) -> String {
    let (parts, mut shown) = (text.matches('`').count(), String::new());
    for (at, part) in text.split('`').enumerate() {
        shown += &match at % 2 {
            1 if at < parts => code(part),
            1 => escaped(&format!("`{part}"), false),
            _ => escaped(part, false),
        };
    }
    shown
}

fn escaped(text: &str, is_code: bool) -> String {
    let mut shown = String::new();
    for letter in inert(text).chars() {
        match letter {
            '\n' => shown += "<br>",
            // GitHub finds mentions after it has read the references, but not in code.
            '@' if !is_code => shown += "&#64;&#8203;",
            '*' | '_' if !is_code => shown.push(letter),
            '<' | '&' | '[' | '`' | '\\' | '$' | '~' | '@' | '*' | '_' => shown += &format!("&#{};", u32::from(letter)),
            _ => shown.push(letter),
        }
    }
    shown
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn code_stays_code() {
        assert_eq!(prose("Use `Vec<_>`, *not* `"), "Use <code>Vec&#60;&#95;></code>, *not* &#96;");
        assert_eq!(prose("So:\n```rust\na\nb\n```"), "So:<br><pre>a<br>b</pre>");
    }

    #[test]
    fn nothing_in_it_acts() {
        let text = "![](https://x.test/a) <img src=x> `</code><!-- m -->` @team\n/approve\r\n```\n</pre>[a](b)";
        let shown =
            ["<br>", "<code>", "</code>", "<pre>", "</pre>"].iter().fold(prose(text), |it, own| it.replace(own, ""));
        assert!(!shown.contains(['<', '[', '@', '\n', '\r', '`']), "{shown}");
    }
}
