//! Reads a backlog: the items of a Markdown file's lists, above or in its archive section.

use std::ops::Range;
use std::sync::LazyLock;

use caravan_chassis::{ids, prefix};
use regex::Regex;

use crate::docs::heading;

const ARCHIVE_TITLES: [&str; 10] =
    ["archive", "archived", "closed", "completed", "done", "архив", "выполнено", "готово", "закрыто", "сделано"];
const MADE_UP_ID_BYTES: usize = 6;

fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("the pattern is valid")
}

/// A bullet or a number, and any checkbox. People leave the space out before a checkbox, or inside it.
static BULLET: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^\s*(?:[-*+•–—]|[0-9]{1,9}[.)])(?:\s*\[(?<tick>\s?|[xXхХ])\](?:\s+|$)|\s+)"));
static ID: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^[\[(*_`]*(#[0-9]+|\p{L}+[-‑–]?[0-9]+(?:[.\-][0-9]+)*)(?:\b|_)"));
static OWNER_MARK: LazyLock<Regex> = LazyLock::new(|| {
    let word = r"(?:(?:for|to|needs)\s+(?:the\s+)?)?owner(?:[\s-]only)?";
    pattern(&format!(
        r"(?i)[\[(*_`«]\s*{word}\s*[\])*_`»]|[@#]owner\b|\b{word}\W{{0,2}}:|\bfor\s+the\s+owner\b|владельцу"
    ))
});
static OWNER_TITLE: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\bowner|владел"));
static RULE: LazyLock<Regex> = LazyLock::new(|| pattern(r"^\s*(?:[-*_=]\s*){3,}$"));

pub(super) struct Item {
    /// As written at its start, or else made from its text.
    pub id: String,
    /// Without its bullet. Lines under it are included.
    pub text: String,
    /// The heading above it.
    pub section: Option<String>,
    pub lines: Range<usize>,
    /// Where the inside of its checkbox is, in its first line.
    pub checkbox: Option<Range<usize>>,
    pub is_ticked: bool,
    pub is_for_owner: bool,
    pub is_archived: bool,
}

#[derive(Default)]
pub(super) struct Backlog<'a> {
    /// Each with its own ending, so that together they are the file, less any byte-order mark.
    pub lines: Vec<&'a str>,
    pub items: Vec<Item>,
    /// The last line of the first archive section, before any heading inside it.
    pub archive_end: Option<usize>,
    /// Lines that may be meant as items and are none: tables' rows, and what starts with an id.
    pub doubtful: Vec<usize>,
    /// The line of a code fence or a comment that is never closed, and so hides the rest.
    pub unclosed: Option<usize>,
    /// The level of the highest heading that is not the file's title.
    pub section_level: Option<usize>,
}

/// One spelling for an id, however it was typed.
pub(super) fn comparable(id: &str) -> String {
    id.trim().trim_start_matches('#').to_lowercase().replace(['‑', '–'], "-")
}

impl<'a> Backlog<'a> {
    pub(super) fn parse(text: &'a str) -> Self {
        let mut backlog = Self { lines: split_lines(text), ..Self::default() };
        let lines: Vec<_> = backlog.lines.iter().map(|line| line.trim_end()).collect();
        let (mut headings, mut archives) = (Vec::<(usize, &str)>::new(), 0);
        let mut at = front_matter_end(&lines);
        while let Some(&line) = lines.get(at) {
            let (start, is_rule) = (at, RULE.is_match(line));
            at += 1;
            if let Some(closer) = closer(line) {
                let end = lines[at..].iter().position(|line| line.contains(closer));
                backlog.unclosed = end.is_none().then_some(start);
                at = end.map_or(lines.len(), |end| at + end + 1);
            } else if BULLET.is_match(line) && !is_rule {
                at = item_end(&lines, start);
                backlog.items.push(Item::new(&lines, start..at, &headings));
            } else if let Some((level, title)) = title(line, lines.get(at).copied()) {
                if start > 0 && !headings.is_empty() {
                    backlog.section_level = Some(backlog.section_level.map_or(level, |known| known.min(level)));
                }
                headings.retain(|(above, _)| *above < level);
                headings.push((level, title));
                archives += usize::from(is_archive(title));
                at += usize::from(
                    !line.trim_start().starts_with('#') && lines.get(at).is_some_and(|it| RULE.is_match(it)),
                );
                backlog.doubtful.extend(ID.is_match(title).then_some(start));
            } else if line.is_empty() || is_rule {
                continue;
            } else if line.trim_start().starts_with('|') || ID.is_match(line.trim_start().trim_start_matches('-')) {
                backlog.doubtful.push(start);
            }
            if archives == 1 && headings.last().is_some_and(|(_, title)| is_archive(title)) {
                backlog.archive_end = Some(at - 1);
            }
        }
        backlog
    }
}

impl Item {
    fn new(all: &[&str], lines: Range<usize>, headings: &[(usize, &str)]) -> Self {
        let first = all[lines.start];
        let bullet = BULLET.captures(first);
        let tick = bullet.as_ref().and_then(|bullet| bullet.name("tick"));
        let opening = &first[bullet.as_ref().map_or(0, |bullet| bullet.get_match().end())..];
        let rest = all[lines.start + 1..lines.end].iter().map(|line| line.trim()).filter(|line| !line.is_empty());
        let spaced = |line: &str| line.split_whitespace().collect::<Vec<_>>().join(" ");
        let text = [opening].into_iter().chain(rest).map(spaced).collect::<Vec<_>>().join("\n");
        let made_up = || prefix(&ids::content_hash(&text), MADE_UP_ID_BYTES).to_owned();
        Self {
            id: ID.captures(opening).map_or_else(made_up, |found| found[1].to_owned()),
            section: headings.last().map(|(_, title)| spaced(title)),
            checkbox: tick.map(|tick| tick.range()),
            is_ticked: tick.is_some_and(|tick| !tick.as_str().trim().is_empty()),
            is_for_owner: OWNER_MARK.is_match(&text) || headings.iter().any(|(_, title)| OWNER_TITLE.is_match(title)),
            is_archived: headings.iter().any(|(_, title)| is_archive(title)),
            text,
            lines,
        }
    }
}

fn split_lines(text: &str) -> Vec<&str> {
    let ends_at_return = !text.contains('\n');
    text.split_inclusive(if ends_at_return { '\r' } else { '\n' }).collect()
}

fn front_matter_end(lines: &[&str]) -> usize {
    let end = lines.iter().skip(1).position(|line| *line == "---").filter(|_| lines[0] == "---");
    end.map_or(0, |end| end + 2)
}

/// What ends the code or the comment that this line begins.
fn closer(line: &str) -> Option<&'static str> {
    let pairs = [("```", "```"), ("~~~", "~~~"), ("<!--", "-->")];
    let opens =
        |(opener, closer)| line.trim_start().strip_prefix(opener).filter(|it| !it.contains(closer)).map(|_| closer);
    pairs.into_iter().find_map(opens)
}

/// A heading, also with no space after its marks. A line in bold stands for the lowest one.
fn title<'a>(line: &'a str, next: Option<&str>) -> Option<(usize, &'a str)> {
    let line = line.trim_start();
    let marked = line.trim_start_matches('#');
    let cramped = marked.len() < line.len() && marked.trim_start().starts_with(char::is_alphabetic);
    let bold = line.trim_end_matches(':').strip_prefix("**").and_then(|rest| rest.strip_suffix("**"));
    heading(line, next).or(cramped.then(|| (line.len() - marked.len(), marked.trim()))).or(bold.map(|it| (7, it)))
}

fn is_archive(title: &str) -> bool {
    let mut words = title.split(|letter: char| !letter.is_alphabetic()).filter(|word| !word.is_empty());
    words.next().is_some_and(|word| ARCHIVE_TITLES.contains(&&*word.to_lowercase()))
        && words.all(|word| ["items", "tasks"].contains(&&*word.to_lowercase()))
}

/// An item takes what is indented under it, and plain lines that follow it with no gap.
fn item_end(lines: &[&str], start: usize) -> usize {
    let indent = |line: &str| -> usize {
        line.chars().take_while(|it| it.is_whitespace()).map(|it| if it == '\t' { 4 } else { 1 }).sum()
    };
    let mut end = start + 1;
    for (at, line) in lines.iter().enumerate().skip(end).filter(|(_, line)| !line.is_empty()) {
        let is_plain = || {
            let is_other = BULLET.is_match(line) || RULE.is_match(line) || ID.is_match(line.trim_start_matches('-'));
            !is_other
                && !line.starts_with(['|', '<'])
                && closer(line).is_none()
                && title(line, lines.get(at + 1).copied()).is_none()
        };
        if indent(line) < indent(lines[start]) + 2 && !(at == end && is_plain()) {
            break;
        }
        end = at + 1;
    }
    end
}
