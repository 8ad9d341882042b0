//! What the user sees of a run: the answer on standard output, and everything else on standard error.

use super::events::Frame;
use super::text::{excerpt, indented, inert, inert_json};
use caravan_chassis::env_var;
use caravan_proto::common::{CallStatus, Role};
use caravan_proto::conversations::{Approval, RunStatus};
use caravan_proto::name_of;
use caravan_proto::orchestrator::{DoneEvent, ToolResultEvent, event::Kind};
use jiff::{Timestamp, tz::TimeZone};
use std::collections::HashMap;
use std::io::{self, IsTerminal, Write};

const EXCERPT_CHARS: usize = 120;
const NAME_CHARS: usize = 200;

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    /// Text appears as it arrives.
    Live,
    /// A program cannot take back what it has read, so a turn's text waits until no `reset` can follow.
    Piped,
    Json,
}

pub struct Screen<Out = io::Stdout, Notes = io::Stderr> {
    out: Out,
    notes: Notes,
    mode: Mode,
    is_styled: bool,
    pub is_demo: bool,
    held: String,
    is_mid_line: bool,
    /// Whether this attempt at a turn has shown any text, or any thinking.
    has_text: bool,
    has_thought: bool,
    tools_by_call: HashMap<String, String>,
}

impl Screen {
    pub fn of_process(wants_json: bool) -> Self {
        let mode = match (wants_json, io::stdout().is_terminal()) {
            (true, _) => Mode::Json,
            (false, true) => Mode::Live,
            (false, false) => Mode::Piped,
        };
        let is_plain = env_var("NO_COLOR").is_some() || env_var("TERM").is_none_or(|term| term == "dumb");
        Self::new(io::stdout(), io::stderr(), mode, io::stderr().is_terminal() && !is_plain)
    }
}

impl<Out: Write, Notes: Write> Screen<Out, Notes> {
    fn new(out: Out, notes: Notes, mode: Mode, is_styled: bool) -> Self {
        Self {
            out,
            notes,
            mode,
            is_styled,
            is_demo: false,
            held: String::new(),
            is_mid_line: false,
            has_text: false,
            has_thought: false,
            tools_by_call: HashMap::new(),
        }
    }

    pub fn show(&mut self, frame: &Frame) -> io::Result<()> {
        if self.mode == Mode::Json {
            return writeln!(self.out, "{}", inert_json(&frame.json));
        }
        let Some(kind) = &frame.kind else { return Ok(()) };
        match kind {
            Kind::Text(delta) => {
                self.has_text = true;
                self.held += &inert(&delta.text);
                if self.mode == Mode::Live { self.release() } else { Ok(()) }
            }
            Kind::Thinking(_) if std::mem::replace(&mut self.has_thought, true) => Ok(()),
            Kind::Thinking(_) => self.note("· thinking"),
            Kind::Reset(_) => {
                self.held.clear();
                if std::mem::take(&mut self.has_text) && self.mode == Mode::Live {
                    self.note("↺ The answer broke off. Ignore the text above: it starts over.")?;
                }
                Ok(())
            }
            Kind::Run(_) | Kind::Turn(_) | Kind::Approval(_) | Kind::InputRequest(_) => self.end_turn(),
            Kind::Progress(report) => {
                let percent = report.fraction.map(|done| format!("{:.0}% ", done * 100.0)).unwrap_or_default();
                self.note(&format!("· {percent}{}", excerpt(&report.text, EXCERPT_CHARS)))
            }
            Kind::Summary(_) => self.note("· older turns were summarized for the model"),
            Kind::Feedback(feedback) => {
                self.end_turn()?;
                self.note(&format!("↺ {}", excerpt(&feedback.text, 2 * EXCERPT_CHARS)))
            }
            Kind::BudgetWarning(warning) => {
                self.alert(&format!("The {}'s {} budget is 80% spent.", warning.budget, warning.kind))
            }
            Kind::ToolCall(call) => {
                self.end_turn()?;
                let tool = excerpt(&call.tool, NAME_CHARS);
                self.note(&format!("→ {tool} {}", excerpt(&call.input, EXCERPT_CHARS)))?;
                self.tools_by_call.insert(call.call_id.clone(), tool);
                Ok(())
            }
            Kind::ToolResult(result) => self.tool_result(result),
            Kind::Artifact(artifact) => self.note(&format!(
                "◆ {} {}",
                excerpt(&artifact.kind, NAME_CHARS),
                excerpt(&artifact.data, EXCERPT_CHARS)
            )),
            Kind::Done(done) => {
                self.end_turn()?;
                self.note(&summary(done, self.is_demo))
            }
        }
    }

    /// A line of progress.
    pub fn note(&mut self, text: &str) -> io::Result<()> {
        self.write_note(text, "\x1b[2m")
    }

    /// Something that the user must act on.
    pub fn alert(&mut self, text: &str) -> io::Result<()> {
        self.write_note(text, "\x1b[1m")
    }

    /// Shows all of the input: it is what the user is asked to answer for.
    pub fn approval(&mut self, approval: &Approval) -> io::Result<()> {
        let approver = match approval.approver() {
            role @ (Role::Staff | Role::Admin) => format!("approval by {}", name_of(role)),
            _ => "your approval".to_owned(),
        };
        let caller = approval.agent.as_ref().map(|agent| format!(" (called by {agent})")).unwrap_or_default();
        let tool = excerpt(&format!("{}{caller}", approval.tool), NAME_CHARS);
        self.alert(&match &approval.request {
            Some(request) => format!("{tool} asks: {}\n{}", request.message, request.url()).trim_end().to_owned(),
            None => format!("{tool} needs {approver} to run with:\n{}", indented(&approval.input)),
        })?;
        match approval.expires_at.and_then(|time| Timestamp::from_second(time.seconds).ok()) {
            Some(deadline) => {
                let deadline = deadline.to_zoned_datetime(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z");
                self.alert(&format!("With no decision by {deadline}, it is denied."))
            }
            None => Ok(()),
        }
    }

    fn tool_result(&mut self, result: &ToolResultEvent) -> io::Result<()> {
        let tool = self.tools_by_call.remove(&result.call_id).unwrap_or_default();
        self.note(&match result.status() {
            CallStatus::Ok => format!("✓ {tool}"),
            status => format!("✗ {tool} {}: {}", name_of(status), excerpt(&result.text, 2 * EXCERPT_CHARS)),
        })
    }

    fn write_note(&mut self, text: &str, style: &str) -> io::Result<()> {
        if self.mode == Mode::Live {
            self.end_line()?;
        }
        let (style, plain) = if self.is_styled { (style, "\x1b[0m") } else { ("", "") };
        self.notes.write_all(format!("{style}{}{plain}\n", inert(text)).as_bytes())
    }

    fn end_turn(&mut self) -> io::Result<()> {
        (self.has_text, self.has_thought) = (false, false);
        self.release()?;
        self.end_line()
    }

    fn release(&mut self) -> io::Result<()> {
        if !self.held.is_empty() {
            self.is_mid_line = !self.held.ends_with('\n');
            self.out.write_all(std::mem::take(&mut self.held).as_bytes())?;
        }
        self.out.flush()
    }

    pub fn end_line(&mut self) -> io::Result<()> {
        if std::mem::take(&mut self.is_mid_line) { self.out.write_all(b"\n") } else { Ok(()) }
    }
}

fn summary(done: &DoneEvent, is_demo: bool) -> String {
    let mut ending = name_of(done.status());
    if done.status() != RunStatus::Completed {
        for detail in [&done.reason, &done.message].into_iter().flatten() {
            ending += &format!(": {}", excerpt(detail, 1000));
        }
    }
    let usage = done.usage.unwrap_or_default();
    let simulated = if is_demo { " (simulated)" } else { "" };
    let (prompt, output) = (usage.prompt_tokens(), usage.output_tokens);
    format!("{ending} · {prompt} tokens in, {output} out · cost ${}{simulated}", done.cost_usd)
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::{Value, json};

    /// What standard output and standard error get for a run that breaks once and calls a tool.
    fn shown(mode: Mode) -> (String, String) {
        let events = [
            json!({"type": "turn", "turn": 1}),
            json!({"type": "text", "text": "bad"}),
            json!({"type": "reset", "turn": 1}),
            json!({"type": "text", "text": "Looking."}),
            json!({"type": "tool_call", "call_id": "c", "tool": "weather", "input": {"q": "\u{9b}"}}),
            json!({"type": "tool_result", "call_id": "c", "status": "error", "text": "no\n\u{1b}[2J"}),
            json!({"type": "turn", "turn": 2}),
            json!({"type": "text", "text": "Rain\u{9b}"}),
            json!({"type": "done", "status": "stopped", "reason": "max_turns", "cost_usd": "0.01"}),
        ];
        let mut screen = Screen::new(Vec::new(), Vec::new(), mode, false);
        for json in events.iter().map(Value::to_string) {
            screen.show(&Frame { kind: Some(serde_json::from_str(&json).unwrap()), json }).unwrap();
        }
        (String::from_utf8(screen.out).unwrap(), String::from_utf8(screen.notes).unwrap())
    }

    #[test]
    fn a_pipe_gets_only_the_text_that_stands() {
        let (out, notes) = shown(Mode::Piped);
        assert_eq!(out, "Looking.\nRain�\n");
        assert_eq!(
            notes,
            "→ weather {\"q\":\"�\"}\n✗ weather error: no �[2J\nstopped: max_turns · 0 tokens in, 0 out · cost $0.01\n"
        );
    }

    #[test]
    fn a_terminal_is_told_when_text_is_taken_back() {
        let (out, notes) = shown(Mode::Live);
        assert_eq!(out, "bad\nLooking.\nRain�\n");
        assert!(notes.starts_with('↺'));
    }

    #[test]
    fn json_lines_keep_every_event_and_its_meaning() {
        let (out, notes) = shown(Mode::Json);
        let events: Vec<Value> = out.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        assert_eq!((events.len(), &events[7]["text"]), (9, &json!("Rain\u{9b}")));
        assert!(notes.is_empty() && !out.contains('\u{9b}'));
    }
}
