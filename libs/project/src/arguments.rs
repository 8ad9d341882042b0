//! Puts what follows `/name` into the text of a skill or a command.

use crate::front_matter::Markdown;
use crate::reader::Reader;
use regex::{Captures, Regex};
use std::collections::BTreeSet;
use std::sync::LazyLock;

static SLOT: LazyLock<Regex> = LazyLock::new(|| {
    let slots = r"\$ARGUMENTS\[(?<index>[0-9]+)\]|\$(?<number>[0-9]+(?:[.,][0-9]+)*)\b|\$(?<name>[A-Za-z_]\w*)";
    Regex::new(&format!(r"(?<escape>\\)?(?:{slots})|\$\{{CLAUDE_SKILL_DIR\}}")).expect("the pattern is valid")
});
/// A `“` that is never closed gives up at the next one. Otherwise each of many would search to the end of the text.
static WORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#""([^"]*)"|'([^']*)'|“([^“”]*)”|(\S+)"#).expect("the pattern is valid"));
static HINT: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\[[^\]]*\]|<[^>]*>|\S+").expect("the pattern is valid"));
static SHELL: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"(?m)(?:^|\s)(!`[^`\n]+`|```!)").expect("the pattern is valid"));

pub(crate) struct Template {
    text: String,
    names: Vec<String>,
    /// `$N` is an argument below this, and a price from it on.
    positions: usize,
}

/// Splits at spaces, except inside quotes.
pub fn words(text: &str) -> Vec<&str> {
    WORD.captures_iter(text).map(|found| found.extract::<1>().1[0]).collect()
}

impl Template {
    pub fn read(
        reader: &mut Reader,
        markdown: &Markdown,
        names: Vec<String>,
        hint: Option<&str>,
        is_command: bool,
    ) -> Self {
        let text = markdown.body.clone();
        if let Some(shell) = SHELL.captures(&text).and_then(|found| found.get(1)) {
            reader.degraded(
                &markdown.place(shell.start()),
                "commands after `!` are not run: the model sees them as text",
            );
        }
        let numbered =
            || SLOT.captures_iter(&text).filter(|it| it.name("escape").is_none()).filter_map(|it| it.name("number"));
        let used: BTreeSet<usize> = numbered().filter_map(|number| number.as_str().parse().ok()).collect();
        // Arguments are used in a row, or are declared. A `$5` by itself is neither.
        let declared = names.len().max(hint.map_or(0, |hint| HINT.find_iter(hint).count()));
        let counts_from_one = !used.contains(&0) && used.contains(&1) && (is_command || declared > 0);
        let in_a_row = (usize::from(counts_from_one)..).find(|number| !used.contains(number)).unwrap_or(0);
        if let Some(one) = numbered().find(|number| counts_from_one && number.as_str() == "1") {
            reader.degraded(&markdown.place(one.start()), "`$1` is the second argument: the first is `$0`");
        }
        Self { positions: declared.max(in_a_row), text, names }
    }

    /// One pass, so that a `$` in an argument stays as it was typed. No argument is lost: if the text has no place for
    /// one of them, all of them follow it.
    pub fn fill(&self, arguments: &str) -> String {
        let arguments = arguments.trim();
        let words = words(arguments);
        let mut unplaced: BTreeSet<usize> = (0..words.len()).collect();
        let filled = SLOT.replace_all(&self.text, |found: &Captures| {
            let number = |group| found.name(group).and_then(|number| number.as_str().parse::<usize>().ok());
            let name = found.name("name").map(|name| name.as_str());
            let position = number("index")
                .or(number("number").filter(|number| *number < self.positions.min(words.len())))
                .or(self.names.iter().position(|known| Some(known.as_str()) == name));
            let is_slot = position.is_some() || name == Some("ARGUMENTS");
            match position {
                _ if found.name("escape").is_some() && (is_slot || number("number").is_some()) => found[0][1..].into(),
                Some(position) => {
                    unplaced.remove(&position);
                    words.get(position).copied().unwrap_or_default().to_owned()
                }
                None if is_slot => {
                    unplaced.clear();
                    arguments.to_owned()
                }
                // Its files are asked for by their path from its folder.
                None if found[0].starts_with("${") => ".".to_owned(),
                None => found[0].to_owned(),
            }
        });
        if unplaced.is_empty() { filled.into_owned() } else { format!("{filled}\n\nARGUMENTS: {arguments}") }
    }
}
