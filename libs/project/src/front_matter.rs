//! The front matter of a Markdown file, as people write it. Each key is read by itself, because a description is often
//! not YAML at all: it has colons, a `#`, or examples that start at the margin.

use crate::Place;
use crate::node::{Node, Shape, is_same_key};
use crate::reader::Reader;
use regex::Regex;
use serde_json::Value;
use std::sync::LazyLock;

/// Keys whose value is taken as it is typed.
const PROSE: [&str; 3] = ["description", "when_to_use", "argument-hint"];
/// How far down a file its front matter may have slipped and still be noticed.
const MAX_SLIP_LINES: usize = 15;

static KEY: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r#"^(\s*)["']?([A-Za-z_][\w-]*)["']?\s*:(.*)"#).expect("the pattern is valid"));

pub(crate) struct Markdown {
    /// A map, which is empty if the file has no front matter.
    pub head: Node,
    pub body: String,
    /// How many lines of the file come before `body`.
    lines_above: usize,
}

/// A key and the lines of its value.
struct Chunk<'a> {
    key: &'a str,
    line: usize,
    text: String,
}

impl Markdown {
    /// `known` are the keys that the file's kind has.
    pub fn read(reader: &mut Reader, file: &str, known: &[&str]) -> Option<Self> {
        let text = reader.text(file)?;
        let lines: Vec<_> = text.lines().collect();
        let is_known = |key: &str| known.iter().any(|known| is_same_key(key, known));
        let parsed = fences(&lines, is_known).and_then(|fences| {
            let Some((open, close)) = fences else { return Ok((Vec::new(), 0)) };
            let chunks = chunks(&lines[..close], open + 1, is_known)?;
            let entries = chunks.iter().map(|chunk| match chunk.value() {
                Ok(value) => Ok(Node::from_value(chunk.key, &value, &Place::line(file, chunk.line))),
                Err(_) if !is_known(chunk.key) => {
                    Ok(Node::from_value(chunk.key, &Value::Null, &Place::line(file, chunk.line)))
                }
                Err(error) => Err((chunk.line, format!("`{}` is not valid YAML: {error}", chunk.key))),
            });
            Ok((entries.collect::<Result<_, _>>()?, close + 1))
        });
        let (entries, start) =
            parsed.map_err(|(line, problem)| reader.error(&Place::line(file, line), problem)).ok()?;
        let lines_above = start + lines[start..].iter().take_while(|line| line.trim().is_empty()).count();
        let head = Node { place: Place::file(file), key: "front matter".to_owned(), shape: Shape::Map(entries) };
        Some(Self { head, body: lines[lines_above..].join("\n").trim().to_owned(), lines_above })
    }

    /// The place of the byte at `offset` in the body.
    pub fn place(&self, offset: usize) -> Place {
        let place = Place::offset(&self.head.place.file, &self.body, offset);
        Place { line: place.line.map(|line| line + self.lines_above), ..place }
    }
}

type Flaw = (usize, String);

/// The indexes of the two `---` lines.
fn fences(lines: &[&str], is_known: impl Fn(&str) -> bool) -> Result<Option<(usize, usize)>, Flaw> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let is_fence = |line: &str| line.trim().len() >= 3 && line.trim().bytes().all(|byte| byte == b'-');
    let Some(open) = lines.iter().position(|line| !line.trim().is_empty()) else { return Ok(None) };
    if is_fence(lines[open]) {
        let closes = |line: &str| (is_fence(line) || line.trim() == "...") && indent(line) <= indent(lines[open]);
        let close = (open + 1..lines.len()).find(|index| closes(lines[*index]));
        return Ok(Some((open, close.ok_or((open + 1, "the front matter has no closing `---`".to_owned()))?)));
    }
    // Taken for prose, a list of tools or roles would restrict nothing.
    let top = lines.iter().take(open + MAX_SLIP_LINES).take_while(|line| !line.starts_with("```"));
    let is_setting =
        |line: &str| KEY.captures(line).is_some_and(|it| it[2].starts_with(char::is_lowercase) && is_known(&it[2]));
    let is_rule = |index: usize| lines.get(index).is_some_and(|line| is_fence(line) || is_setting(line));
    let mut settings = top.enumerate().filter(|(_, line)| is_setting(line));
    match settings.find(|(index, _)| is_rule(index + 1)) {
        Some((index, _)) => Err((index + 1, "front matter must open the file, between two `---` lines".to_owned())),
        None => Ok(None),
    }
}

fn chunks<'a>(lines: &[&'a str], first: usize, is_known: impl Fn(&str) -> bool) -> Result<Vec<Chunk<'a>>, Flaw> {
    let (mut chunks, mut margin) = (Vec::<Chunk>::new(), None);
    for (index, line) in lines.iter().copied().enumerate().skip(first) {
        let prose = chunks.last().filter(|chunk| chunk.is_bare_prose());
        let is_in_example = prose.is_some_and(Chunk::has_open_example);
        let start = KEY.captures(line).filter(|found| {
            let is_at_margin = found[1].len() <= *margin.get_or_insert(found[1].len());
            if is_known(&found[2]) { is_at_margin || prose.is_some() } else { is_at_margin && !is_in_example }
        });
        let is_comment =
            line.trim_start().starts_with('#') && line.len() - line.trim_start().len() <= margin.unwrap_or(0);
        match (start.and_then(|found| found.get(2).zip(found.get(3))), chunks.last_mut()) {
            (Some((key, rest)), _) => {
                chunks.push(Chunk { key: key.as_str(), line: index + 1, text: rest.as_str().trim().to_owned() });
            }
            (None, Some(chunk)) if !is_comment => chunk.text += &format!("\n{line}"),
            _ if line.trim().is_empty() || line.trim_start().starts_with('#') => {}
            _ => return Err((index + 1, "each line of the front matter must be `key: value`".to_owned())),
        }
    }
    Ok(chunks)
}

impl Chunk<'_> {
    fn is_prose(&self) -> bool {
        PROSE.iter().any(|key| is_same_key(self.key, key))
    }

    fn is_bare_prose(&self) -> bool {
        self.is_prose() && !self.text.trim_start().starts_with(['"', '\'', '|', '>'])
    }

    fn has_open_example(&self) -> bool {
        self.text.matches("<example>").count() > self.text.matches("</example>").count()
    }

    fn value(&self) -> Result<Value, String> {
        let typed = self.text.trim();
        let as_typed = || Value::from(typed.lines().map(str::trim).collect::<Vec<_>>().join("\n"));
        if self.is_bare_prose() {
            return Ok(as_typed());
        }
        let spaced = self.text.replace('\t', "  ").replace('\u{a0}', " ");
        match yaml_serde::from_str::<Value>(&format!("value: {spaced}")) {
            // More than one key is a line of the value that YAML took for a key of its own.
            Ok(Value::Object(mut map)) if map.len() == 1 => Ok(map.remove("value").unwrap_or_default()),
            _ if self.is_prose() => Ok(as_typed()),
            // Such as `tools: *`, or `allowed-tools: Bash(git commit: *)`.
            _ if !typed.contains('\n') && !typed.starts_with(['"', '\'', '[', '{', '-']) => Ok(as_typed()),
            Ok(_) => Err("a line below it is neither indented nor `key: value`".to_owned()),
            // Its own line numbers count from this key.
            Err(error) => Err(error.to_string().split(" at line ").next().unwrap_or_default().to_owned()),
        }
    }
}
