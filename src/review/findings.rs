//! Picks findings out of a model's text. They are read from every turn, so a run that is cut short still has some.

use super::hunks::Side;
use serde::Serialize;
use serde_json::{Deserializer, Value};

#[derive(Clone, Copy, Debug, Eq, Ord, PartialEq, PartialOrd, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Bug,
    Design,
    Advice,
}

impl Kind {
    pub fn label(self) -> &'static str {
        match self {
            Self::Bug => "Likely bug",
            Self::Design => "Design problem",
            Self::Advice => "Advice",
        }
    }
}

#[derive(Debug, PartialEq, Serialize)]
pub struct Finding {
    pub kind: Kind,
    pub path: Option<String>,
    pub line: Option<u64>,
    pub side: Side,
    pub text: String,
}

impl Finding {
    fn of(fields: &Value) -> Option<Self> {
        let text = |name: &str| fields[name].as_str().filter(|text| !text.trim().is_empty());
        Some(Self {
            kind: match text("kind")?.to_lowercase().as_str() {
                "bug" => Kind::Bug,
                "design" => Kind::Design,
                _ => Kind::Advice,
            },
            path: text("path").map(str::to_owned),
            line: fields["line"].as_u64().or_else(|| text("line")?.split(['-', '–']).next()?.trim().parse().ok()),
            side: if fields["removed"] == true { Side::Left } else { Side::Right },
            text: text("text")?.trim().to_owned(),
        })
    }
}

/// A turn's findings, whether on a line each, spread out, in a list or in a code fence; and the text around them.
pub fn split(mut turn: &str) -> (Vec<Finding>, String) {
    let (mut findings, mut prose) = (Vec::new(), String::new());
    while let Some(start) = turn.find('{') {
        let mut values = Deserializer::from_str(&turn[start..]).into_iter::<Value>();
        let found = values.next().and_then(|value| Finding::of(&value.ok()?));
        let (kept, read) = if found.is_some() { (start, start + values.byte_offset()) } else { (start + 1, start + 1) };
        prose += &turn[..kept];
        turn = &turn[read..];
        findings.extend(found);
    }
    prose += turn;
    let is_wrapping = |line: &&str| {
        let words = line.trim_matches(|it: char| !it.is_alphanumeric());
        !findings.is_empty() && ["", "json", "jsonl", "findings"].contains(&words)
    };
    let prose = Vec::from_iter(prose.lines().filter(|line| !is_wrapping(line))).join("\n");
    (findings, prose.trim().to_owned())
}

#[cfg(test)]
mod tests {
    use super::*;

    const ONE: &str = r#"{"kind": "bug", "path": "a.rs", "line": 3, "text": "Use {} here."}"#;

    #[test]
    fn a_finding_is_read_however_a_model_wraps_it() {
        let expected = split(ONE).0;
        assert_eq!((expected.len(), expected[0].line), (1, Some(3)));
        for turn in [
            format!("```json\n{ONE}\n```\nFine {{}} else."),
            format!("- {}\nFine {{}} else.", ONE.replace(", ", ",\n  ").replace('3', "\"3-5\"").replace("bug", "Bug")),
            format!("{{\"findings\": [\n{ONE}\n]}}\n\nFine {{}} else."),
        ] {
            let (findings, prose) = split(&turn);
            assert_eq!((&findings, prose.as_str()), (&expected, "Fine {} else."));
        }
    }

    #[test]
    fn one_that_was_cut_off_stays_in_the_text() {
        let (findings, prose) = split(&format!("{ONE}\n{}", &ONE[..30]));
        assert_eq!((findings.len(), prose.as_str()), (1, ONE[..30].trim()));
    }
}
