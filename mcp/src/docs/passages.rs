//! Splits a document at its headings, and cuts from a passage the part that answers a query.

use std::collections::HashSet;

use caravan_chassis::prefix;

use super::Kind;
use crate::kit::size;

/// A longer section is split again at a blank line, so that one topic does not drown in it.
const LONG_BYTES: usize = 2000;
/// Or at any line, in a text that has no blank ones; and a line this long is split itself.
const BYTES_MAX: usize = 6000;
const TITLE_BYTES_MAX: usize = 200;

#[derive(Clone)]
pub(super) struct Passage {
    /// The headings above it, such as `Travel policy > Hotels`.
    pub heading: String,
    /// Counted from 1.
    pub first_line: usize,
    pub text: String,
}

/// Code has no headings, so it is split by length alone.
pub(super) fn split(document: &str, kind: Kind) -> Vec<Passage> {
    let lines: Vec<_> = document.lines().collect();
    let front_matter = lines.iter().skip(1).position(|line| *line == "---").filter(|_| lines[0] == "---");
    let (mut passages, mut headings) = (Vec::<Passage>::new(), Vec::<(usize, &str)>::new());
    let (mut fence, mut is_break) = (None, true);
    for (index, line) in lines.iter().enumerate().flat_map(|(index, line)| pieces(line).map(move |it| (index, it))) {
        let is_prose = kind == Kind::Docs && fence.is_none() && front_matter.is_none_or(|end| index > end + 1);
        let heading = heading(line, lines.get(index + 1).copied()).filter(|_| is_prose);
        if let Some(mark) = ["```", "~~~"].into_iter().find(|mark| line.trim_start().starts_with(mark)) {
            fence = if fence == Some(mark) { None } else { fence.or(Some(mark)) };
        }
        if let Some((level, title)) = heading {
            headings.retain(|(above, _)| *above < level);
            headings.push((level, prefix(title, TITLE_BYTES_MAX)));
        }
        let length = passages.last().map_or(0, |passage| passage.text.len());
        is_break |= heading.is_some()
            || line.len() < lines[index].len()
            || length > BYTES_MAX
            || (length > LONG_BYTES && line.trim().is_empty());
        match passages.last_mut() {
            Some(passage) if !is_break => passage.text.extend(["\n", line]),
            _ if line.trim().is_empty() => {}
            _ => {
                let heading = headings.iter().map(|(_, title)| *title).collect::<Vec<_>>().join(" > ");
                passages.push(Passage { heading, first_line: index + 1, text: line.to_owned() });
                is_break = false;
            }
        }
    }
    // A heading with nothing under it is found through the sections below it.
    let is_bare = |at: usize| {
        let has_sections = passages.get(at + 1).is_some_and(|next| next.heading.starts_with(&passages[at].heading));
        kind == Kind::Docs
            && has_sections
            && passages[at].text.starts_with('#')
            && !passages[at].text.trim_end().contains('\n')
    };
    let kept: Vec<_> = (0..passages.len()).map(|at| !is_bare(at)).collect();
    passages.into_iter().zip(kept).filter_map(|(passage, is_kept)| is_kept.then_some(passage)).collect()
}

/// A line, whole or in parts that end between words.
fn pieces(line: &str) -> impl Iterator<Item = &str> {
    let mut rest = Some(line);
    std::iter::from_fn(move || {
        let text = rest.take()?;
        let most = prefix(text, BYTES_MAX);
        let end = most.rfind(' ').filter(|_| most.len() < text.len()).map_or(most.len(), |space| space + 1);
        rest = Some(&text[end..]).filter(|rest| !rest.is_empty());
        Some(&text[..end])
    })
}

/// `## Title`, `== Title`, or a title with `===` or `---` under it.
pub(crate) fn heading<'a>(line: &'a str, next: Option<&str>) -> Option<(usize, &'a str)> {
    let title = line.trim_start_matches(['#', '=']);
    let level = line.len() - title.len();
    if (1..=6).contains(&level) && title.starts_with([' ', '\t']) {
        return Some((level, title.trim().trim_end_matches([' ', '#', '='])));
    }
    let under = next?.trim_end();
    let level = ['=', '-'].iter().position(|mark| under.len() >= 3 && under.chars().all(|it| it == *mark))?;
    line.starts_with(char::is_alphanumeric).then(|| (level + 1, line.trim()))
}

/// The offset and the text of the stretch, within `tokens`, that holds the most of a query's different words.
/// `matches` are the offsets of those words in order, each with the number of its word.
pub(super) fn excerpt<'a>(text: &'a str, matches: &[(usize, usize)], tokens: usize) -> (usize, &'a str) {
    let from = |start: usize| {
        let shown = size::within(&text[start..], tokens);
        let is_whole = start + shown.len() == text.len();
        (
            start,
            shown.rsplit_once(char::is_whitespace).filter(|_| !is_whole).map_or(shown, |(words, _)| words).trim_end(),
        )
    };
    // A stretch starts with the sentence of some match, unless that began too long before it.
    let starts = matches.iter().map(|&(at, _)| {
        let sentence = text[..at].rfind('\n').map(|end| end + 1).max(text[..at].rfind(". ").map(|end| end + 2));
        sentence.filter(|start| at - start < tokens).unwrap_or(at)
    });
    let mut starts: Vec<_> = [0].into_iter().chain(starts).collect();
    starts.dedup();
    let covered = |(start, shown): &(usize, &str)| {
        let inside = matches.iter().filter(|(at, _)| (*start..start + shown.len()).contains(at));
        inside.map(|(_, word)| word).collect::<HashSet<_>>().len()
    };
    // Of equals the last is taken, so the earliest must come last.
    starts.into_iter().rev().map(from).max_by_key(covered).unwrap_or((0, ""))
}
