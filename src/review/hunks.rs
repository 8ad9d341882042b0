//! A file's hunks as numbered lines: what the model reads, and what a comment's place is checked against.

use serde::Serialize;
use std::fmt::Write;

/// GitHub's names for the file before the change and after it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Side {
    Left,
    Right,
}

struct Line {
    old: Option<u64>,
    new: Option<u64>,
    /// With its sign.
    text: String,
}

pub struct Hunks(Vec<Line>);

impl Hunks {
    pub fn parse(hunks: &str) -> Self {
        let (mut old, mut new, mut lines) = (0, 0, Vec::new());
        let next = |number: &mut u64| Some(std::mem::replace(number, number.saturating_add(1)));
        for text in hunks.lines() {
            let (old, new) = match text.chars().next() {
                Some('@') => {
                    let start = |at| text.split(' ').nth(at)?.get(1..)?.split(',').next()?.parse().ok();
                    (old, new) = (start(1).unwrap_or(0), start(2).unwrap_or(0));
                    (None, None)
                }
                Some('\\') => continue,
                Some('+') => (None, next(&mut new)),
                Some('-') => (next(&mut old), None),
                _ => (next(&mut old), next(&mut new)),
            };
            lines.push(Line { old, new, text: text.to_owned() });
        }
        Self(lines)
    }

    /// Models miscount, so each line shows its number: in the old file if it was removed, and else in the new.
    pub fn numbered(&self) -> String {
        let mut shown = String::new();
        for Line { old, new, text } in &self.0 {
            // Writing to a string cannot fail.
            let _ = match new.or(*old) {
                Some(number) => writeln!(shown, "{number} {text}"),
                None => writeln!(shown, "{text}"),
            };
        }
        shown
    }

    /// If GitHub takes a comment on this line, what identifies the line wherever later commits move it: its text, and
    /// how many above it have the same.
    pub fn identity(&self, side: Side, number: u64) -> Option<String> {
        let at = self.0.iter().position(|line| match side {
            Side::Left => line.old == Some(number) && line.new.is_none(),
            Side::Right => line.new == Some(number),
        })?;
        let text = &self.0[at].text;
        Some(format!("{} {text}", self.0[..at].iter().filter(|line| line.text == *text).count()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_line_inside_a_hunk_takes_a_comment() {
        let hunks =
            Hunks::parse("@@ -3,2 +3,2 @@ fn a\n keep\n-old\n+new\n@@ -20 +20,2 @@\n-@@\n\\ No newline\n+}\r\n+}");
        assert_eq!(
            hunks.numbered(),
            "@@ -3,2 +3,2 @@ fn a\n3  keep\n4 -old\n4 +new\n@@ -20 +20,2 @@\n20 -@@\n20 +}\n21 +}\n"
        );
        let taking = |side| Vec::from_iter((0..30).filter(|number| hunks.identity(side, *number).is_some()));
        assert_eq!((taking(Side::Left), taking(Side::Right)), (vec![4, 20], vec![3, 4, 20, 21]));
        assert_ne!(hunks.identity(Side::Right, 20), hunks.identity(Side::Right, 21));
    }
}
