//! Moves an item to the archive, as one list of edits that gives both the new text and the diff.

use std::borrow::Cow;

use super::backlog::{Backlog, Item};

const CONTEXT_LINES: usize = 3;

/// Each line with its sign in a diff: a space, `-` or `+`.
pub(super) struct Edits<'a>(Vec<(char, Cow<'a, str>)>);

impl<'a> Edits<'a> {
    /// `item` must be open. Every other line stays as it is, to the byte.
    pub(super) fn archiving(backlog: &Backlog<'a>, item: &Item) -> Self {
        let lines = &backlog.lines;
        let ending = ["\r\n", "\r"].into_iter().find(|ending| lines[0].ends_with(ending)).unwrap_or("\n");
        let ended = |line: &str| format!("{}{ending}", line.trim_end_matches(['\r', '\n']));
        let is_blank = |at: usize| lines.get(at).is_some_and(|line| line.trim().is_empty());

        let mut moved: Vec<_> = lines[item.lines.clone()].iter().map(|line| ended(line)).collect();
        item.checkbox.clone().into_iter().for_each(|inside| moved[0].replace_range(inside, "x"));
        // With its indent it could end up as a part of the item before it.
        let indent = lines[item.lines.start].strip_suffix(lines[item.lines.start].trim_start()).unwrap_or_default();
        let moved = moved.iter().map(|line| line.strip_prefix(indent).unwrap_or(line).to_owned());

        let mut removed = item.lines.clone();
        removed.end += usize::from(removed.start > 0 && is_blank(removed.start - 1) && is_blank(removed.end));
        let after = backlog.archive_end.unwrap_or(lines.len() - 1);
        let opening = match backlog.archive_end {
            Some(end) if backlog.items.iter().any(|item| item.lines.end == end + 1) => Vec::new(),
            Some(_) => vec![String::new()],
            None => {
                let has_gap = (0..lines.len()).rfind(|at| !removed.contains(at)).is_none_or(is_blank);
                let title = format!("{} Archive", "#".repeat(backlog.section_level.unwrap_or(2).min(2)));
                [String::new(), title, String::new()][usize::from(has_gap)..].to_vec()
            }
        };
        let mut added = opening.iter().map(|line| ended(line)).chain(moved);

        let mut edits = Vec::new();
        for (at, &line) in lines.iter().enumerate() {
            if removed.contains(&at) {
                edits.push(('-', line.into()));
            } else if at == after && !line.ends_with(['\r', '\n']) {
                edits.extend([('-', line.into()), ('+', ended(line).into())]);
            } else {
                edits.push((' ', line.into()));
            }
            if at == after {
                edits.extend(added.by_ref().map(|line| ('+', line.into())));
            }
        }
        Self(edits)
    }

    pub(super) fn text(&self) -> String {
        self.0.iter().filter(|(sign, _)| *sign != '-').map(|(_, line)| &**line).collect()
    }

    pub(super) fn diff(&self, path: &str) -> String {
        let edits = &self.0;
        let is_shown = |at: &usize| {
            let near = at.saturating_sub(CONTEXT_LINES)..edits.len().min(at + CONTEXT_LINES + 1);
            edits[near].iter().any(|(sign, _)| *sign != ' ')
        };
        let shown: Vec<_> = (0..edits.len()).filter(is_shown).collect();
        let mut diff = format!("--- a/{path}\n+++ b/{path}\n");
        for hunk in shown.chunk_by(|a, b| a + 1 == *b) {
            let (before, inside) = (&edits[..hunk[0]], &edits[hunk[0]..][..hunk.len()]);
            let [old, new] = ['+', '-'].map(|other| {
                let [start, length] = [before, inside].map(|part| part.iter().filter(|it| it.0 != other).count());
                format!("{},{length}", start + usize::from(length > 0))
            });
            diff += &format!("@@ -{old} +{new} @@\n");
            for (sign, line) in inside {
                let end = if line.ends_with(['\r', '\n']) { "" } else { "\n\\ No newline at end of file\n" };
                diff += &format!("{sign}{line}{end}");
            }
        }
        diff
    }
}
