//! The review: findings placed on the diff, what was not read, and what it cost. It is written for a terminal and for GitHub.

use super::agent::Work;
use super::change::{Code, DESCRIPTION_BYTES_MAX, Reading, Unread};
use super::findings::{self, Finding};
use super::markdown::{code, prose};
use caravan_chassis::ids::content_hash;
use caravan_chassis::money::format_usd;
use caravan_chassis::prefix;
use serde::Serialize;
use serde_json::{Value, json};
use std::collections::HashSet;

/// Begins the hidden note by which a later run knows a finding or a review.
const MARKER: &str = "<!-- caravan-review ";
const COMMENTS_MAX: usize = 50;
/// Even with every character escaped, these keep a body under GitHub's 65,536.
const TEXT_BYTES_MAX: usize = 2_000;
const FINDINGS_BYTES_MAX: usize = 24_000;
const UNREAD_BYTES_MAX: usize = 14_000;

#[derive(Serialize)]
pub struct Placed {
    #[serde(flatten)]
    finding: Finding,
    /// Whether its line is inside a hunk.
    in_diff: bool,
    #[serde(skip)]
    key: String,
}

#[derive(Serialize)]
pub struct Report<'a> {
    commit: &'a str,
    summary: String,
    pub findings: Vec<Placed>,
    /// False if a cap or a failure ended the run.
    complete: bool,
    notes: Vec<String>,
    not_read: &'a [Unread],
    turns: usize,
    cost_usd: String,
    demo: bool,
}

/// What this command has already posted on a pull request.
#[derive(Default)]
pub struct Earlier {
    keys: HashSet<String>,
    pub findings: Vec<String>,
}

impl Earlier {
    /// `path` is that of a comment on a line.
    pub fn add(&mut self, path: Option<&str>, body: &str) {
        for (text, note) in body.lines().filter_map(|line| line.rsplit_once(MARKER)) {
            self.keys.extend(note.split(' ').next().map(str::to_owned));
            self.findings
                .extend((!text.is_empty()).then(|| format!("{} {}", path.unwrap_or_default(), prefix(text, 400))));
        }
    }
}

impl Placed {
    /// The key leaves the wording out where it can, since a model never says the same twice.
    fn new(mut finding: Finding, reading: &Reading) -> Self {
        let file = finding.path.as_deref().and_then(|path| reading.file(path));
        finding.path = file.map(|file| file.path.clone()).or(finding.path);
        let identity = file.zip(finding.line).and_then(|(file, line)| file.hunks.identity(finding.side, line));
        let place =
            identity.clone().or(finding.line.map(|line| line.to_string())).unwrap_or_else(|| finding.text.clone());
        Self { key: key_of(json!([finding.kind, finding.path, place])), in_diff: identity.is_some(), finding }
    }

    fn place(&self) -> Option<String> {
        let line = self.finding.line.map(|line| format!(":{line}")).unwrap_or_default();
        Some(format!("{}{line}", prefix(self.finding.path.as_ref()?, 400)))
    }

    fn markdown(&self, place: Option<String>) -> String {
        let place = place.map(|place| format!(" in {}", code(&place))).unwrap_or_default();
        format!("**{}**{place}: {} {MARKER}{} -->", self.finding.kind.label(), shortened(&self.finding.text), self.key)
    }
}

impl<'a> Report<'a> {
    pub fn new(reading: &'a Reading, work: &Work, demo: bool) -> Self {
        let (mut found, mut summary, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
        for (at, turn) in work.turns.iter().enumerate() {
            let (findings, prose) = findings::split(turn);
            found.extend(findings.into_iter().filter(|finding| seen.insert(json!(finding).to_string())));
            // A finding that is not valid JSON is still worth reading.
            let is_answer = work.has_answer && at + 1 == work.turns.len();
            summary.extend(prose.lines().filter(|line| is_answer || line.contains("\"kind\"")).map(str::to_owned));
        }
        found.sort_by(|a, b| (a.kind, &a.path, a.line).cmp(&(b.kind, &b.path, b.line)));
        let change = &reading.change;
        let notes = [
            work.cap.as_ref().map(|cap| format!("The review {cap}, so it is incomplete.")),
            work.failure.as_ref().map(|_| "The model failed before the end, so the review is incomplete.".to_owned()),
            reading.files.is_empty().then(|| "No changed file could be read, so nothing was reviewed.".to_owned()),
            (change.description.len() > DESCRIPTION_BYTES_MAX)
                .then(|| format!("Only the first {DESCRIPTION_BYTES_MAX} bytes of the description were read.")),
            (change.unlisted > 0)
                .then(|| format!("{} files were not read, as GitHub does not list them.", change.unlisted)),
            matches!(change.code, Code::Absent).then(|| {
                "Only the diff was read: the working folder has neither the pull request's commit nor its base."
                    .to_owned()
            }),
        ];
        Self {
            commit: &change.head,
            summary: summary.join("\n"),
            findings: found.into_iter().map(|finding| Placed::new(finding, reading)).collect(),
            complete: work.cap.is_none() && work.failure.is_none(),
            notes: notes.into_iter().flatten().collect(),
            not_read: &reading.unread,
            turns: work.turns.len(),
            cost_usd: format_usd(work.cost_nanos),
            demo,
        }
    }

    pub fn spending(&self) -> String {
        format!("Turns: {}. Cost: ${}{}.", self.turns, self.cost_usd, if self.demo { " (simulated)" } else { "" })
    }

    /// Each line of untrusted text is indented behind a bar, so that none can pass for a command to a CI runner.
    pub fn plain(&self) -> String {
        let quoted =
            |text: &str| String::from_iter(text.lines().map(|line| format!("  | {}\n", line.replace("##[", "## ["))));
        let findings = self.findings.iter().map(|it| {
            let place = it.place().map(|place| format!(" in {}", one_line(&place))).unwrap_or_default();
            format!("{}{place}\n{}", it.finding.kind.label(), quoted(&it.finding.text))
        });
        let summary = (!self.summary.is_empty()).then(|| format!("Summary\n{}", quoted(&self.summary)));
        let unread = self.not_read.iter().map(|file| format!("Not read: {} ({})\n", one_line(&file.path), file.reason));
        let notes = String::from_iter(unread.chain(self.notes.iter().map(|note| format!("{note}\n"))));
        let ending = format!("{notes}Findings: {}. {}\n", self.findings.len(), self.spending());
        Vec::from_iter(findings.chain(summary).chain([ending])).join("\n")
    }

    /// The request that posts what `earlier` lacks, or `None` if it has it all. Without `on_lines`, every finding goes
    /// in the body.
    pub fn posting(&self, earlier: &Earlier, on_lines: bool) -> Option<Value> {
        let key = key_of(json!([self.commit, self.complete, self.not_read.len()]));
        let new = Vec::from_iter(self.findings.iter().filter(|it| !earlier.keys.contains(&it.key)));
        if new.is_empty() && earlier.keys.contains(&key) {
            return None;
        }
        let (mut comments, mut listed) = (Vec::new(), Vec::new());
        for it in &new {
            if on_lines && it.in_diff && comments.len() < COMMENTS_MAX {
                let Finding { path, line, side, .. } = &it.finding;
                comments.push(json!({"path": path, "line": line, "side": side, "body": it.markdown(None)}));
            } else {
                listed.push(it.markdown(it.place()));
            }
        }
        let unread = self.not_read.iter().map(|file| format!("{} ({})", code(&file.path), file.reason)).collect();
        let counts = format!("New findings: {}. Reported before: {}.", new.len(), self.findings.len() - new.len());
        let parts = [
            "### Caravan review".to_owned(),
            String::from_iter(self.notes.iter().map(|note| format!("> **{note}**\n"))),
            if self.summary.is_empty() { String::new() } else { format!("**Summary**: {}", shortened(&self.summary)) },
            list("Findings", listed, FINDINGS_BYTES_MAX),
            list("Not read", unread, UNREAD_BYTES_MAX),
            format!("{counts} {} A model wrote this review, and may be wrong.", self.spending().replace('$', "&#36;")),
            format!("{MARKER}{key} -->"),
        ];
        let body =
            Vec::from_iter(parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty())).join("\n\n");
        Some(json!({"commit_id": self.commit, "event": "COMMENT", "body": body, "comments": comments}))
    }
}

fn key_of(parts: Value) -> String {
    prefix(&content_hash(parts.to_string()), 16).to_owned()
}

fn one_line(name: &str) -> String {
    name.replace('\n', "\\n").replace("##[", "## [")
}

fn shortened(text: &str) -> String {
    prose(prefix(text, TEXT_BYTES_MAX)) + if text.len() > TEXT_BYTES_MAX { "…" } else { "" }
}

fn list(title: &str, items: Vec<String>, mut room: usize) -> String {
    let mut fits = |item: &&String| room.checked_sub(item.len() + 3).inspect(|left| room = *left).is_some();
    let shown = Vec::from_iter(items.iter().filter(|item| fits(item)).map(|item| format!("- {item}\n")));
    let more = match items.len() - shown.len() {
        0 => String::new(),
        more => format!("- {more} more, which the command's output has\n"),
    };
    if items.is_empty() { String::new() } else { format!("**{title}**\n\n{}{more}", shown.concat()) }
}
