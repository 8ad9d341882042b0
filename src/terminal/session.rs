//! A conversation at the terminal: sending messages, following their runs, and asking for approvals.

use super::api::{Api, Refusal};
use super::events::{Source, events};
use super::form;
use super::keyboard::{Keyboard, Typed};
use super::screen::Screen;
use super::text::{excerpt, shell_word};
use crate::cli::ChatArgs;
use crate::signals::{Signals, Stop};
use anyhow::{Context, Result};
use caravan_chassis::env_var;
use caravan_proto::conversations::{Approval, Run, RunStatus};
use caravan_proto::orchestrator::{CreateRunRequest, ListAgentsResponse, event::Kind};
use futures::StreamExt;
use reqwest::StatusCode;
use serde_json::{Map, Value, json};
use std::process::ExitCode;

const NOT_COMPLETED: u8 = 1;
const UNDECIDED: u8 = 3;
/// What a shell reports for SIGINT.
pub const INTERRUPTED: u8 = 130;

const CHAT_HELP: &str = "Ctrl-C cancels an answer. /continue goes on after a stop, /new starts over, /exit leaves.";

#[derive(Clone, Copy, PartialEq)]
enum Outcome {
    Ended(RunStatus),
    /// The user cancelled it, and it has ended.
    Interrupted,
    /// It waits for an approval that nobody here can give.
    Undecided,
    /// The user would not wait for it to end.
    Left,
}

impl Outcome {
    fn exit_code(self) -> ExitCode {
        ExitCode::from(match self {
            Self::Ended(RunStatus::Completed) => 0,
            Self::Ended(_) => NOT_COMPLETED,
            Self::Undecided => UNDECIDED,
            Self::Interrupted | Self::Left => INTERRUPTED,
        })
    }
}

enum Asked {
    /// Here or elsewhere, now or later: the stream will tell.
    Decided,
    Interrupted,
    NoAnswer,
}

pub struct Session<'a> {
    api: &'a Api,
    args: &'a ChatArgs,
    signals: &'a mut Signals,
    /// Whether the mesh ends with this process.
    is_hosted: bool,
    screen: Screen,
    keyboard: Keyboard,
    can_ask: bool,
    conversation_id: Option<String>,
}

impl<'a> Session<'a> {
    pub fn new(api: &'a Api, args: &'a ChatArgs, signals: &'a mut Signals, is_hosted: bool) -> Self {
        Self {
            api,
            args,
            signals,
            is_hosted,
            screen: Screen::of_process(args.json),
            keyboard: Keyboard::default(),
            can_ask: Keyboard::is_terminal(),
            conversation_id: args.conversation.clone(),
        }
    }

    pub async fn run(&mut self, input: Option<String>) -> Result<ExitCode> {
        self.greet().await?;
        let outcome = self.send(input).await;
        self.screen.end_line()?;
        let outcome = outcome?;
        if let (Outcome::Ended(RunStatus::Stopped), false) = (outcome, self.args.json) {
            self.screen.note(&format!("To continue: {}", self.command("run")))?;
        }
        Ok(outcome.exit_code())
    }

    pub async fn chat(&mut self) -> Result<ExitCode> {
        // Whoever pipes messages in can pipe decisions too.
        self.can_ask = true;
        self.greet().await?;
        if Keyboard::is_terminal() {
            self.screen.note(CHAT_HELP)?;
        }
        let mut last = self.rejoin().await?;
        while !matches!(last, Outcome::Left | Outcome::Undecided) {
            let line = match self.keyboard.read("> ", self.signals).await? {
                Typed::Line(line) => line,
                Typed::Interrupt => "/help".to_owned(),
                Typed::End => break,
            };
            let input = match line.trim() {
                "" => continue,
                "/exit" | "/quit" => break,
                "/help" => {
                    self.screen.note(CHAT_HELP)?;
                    continue;
                }
                "/new" => {
                    self.conversation_id = None;
                    continue;
                }
                "/continue" => None,
                _ => Some(line),
            };
            last = match self.send(input).await {
                // A refused message or a lost connection need not end the chat, but a closed output does.
                Err(error) if Keyboard::is_terminal() && !error.is::<std::io::Error>() => {
                    self.screen.end_line()?;
                    super::report(&error);
                    Outcome::Ended(RunStatus::Failed)
                }
                outcome => outcome?,
            };
        }
        if self.conversation_id.is_some() && last != Outcome::Undecided {
            self.screen.note(&format!("To come back: {}", self.command("chat")))?;
        }
        // A person has seen how each run ended. A script has only the exit status.
        let has_quit = Keyboard::is_terminal() && matches!(last, Outcome::Ended(_) | Outcome::Interrupted);
        Ok(if has_quit { ExitCode::SUCCESS } else { last.exit_code() })
    }

    async fn greet(&mut self) -> Result<()> {
        let agents = self.signals.unless_stopped(self.api.get::<ListAgentsResponse>(&["agents"])).await;
        self.screen.is_demo = agents.context("interrupted")??.demo;
        if self.screen.is_demo {
            self.screen.note("Demo: the model, its cost and the providers are simulated.")?;
        }
        Ok(())
    }

    /// Follows the conversation's active run, if it has one. A new message would cancel one that waits.
    async fn rejoin(&mut self) -> Result<Outcome> {
        if let Some(id) = self.conversation_id.clone() {
            self.api.get::<Value>(&["conversations", &id]).await?;
            for status in ["running", "waiting"] {
                let filters = [("conversation_id", Some(id.as_str())), ("status", Some(status))];
                if let Some(run) = self.api.list(&["runs"], &filters, 1).await?.pop() {
                    return self.follow(Source::Existing { run_id: serde_json::from_value::<Run>(run)?.id }).await;
                }
            }
        }
        Ok(Outcome::Ended(RunStatus::Completed))
    }

    async fn send(&mut self, input: Option<String>) -> Result<Outcome> {
        let request = CreateRunRequest {
            agent: self.args.agent.clone(),
            input,
            conversation_id: self.conversation_id.clone(),
            on_busy: caravan_proto::conversations::OnBusy::Queue.into(),
            locale: ["LC_ALL", "LC_MESSAGES", "LANG"].into_iter().find_map(env_var).as_deref().and_then(language_tag),
            time_zone: jiff::tz::TimeZone::system().iana_name().map(str::to_owned),
            ..Default::default()
        };
        self.follow(Source::New(request.into())).await
    }

    async fn follow(&mut self, source: Source) -> Result<Outcome> {
        let mut events = std::pin::pin!(events(self.api, source));
        let (mut run_id, mut stop, mut is_cancelled) = (None::<String>, None, false);
        loop {
            // A signal may come before the run has an id.
            if let Some(id) = run_id.as_deref().filter(|_| stop.is_some() && !is_cancelled) {
                is_cancelled = true;
                let sent = self.signals.unless_stopped(self.api.post(&["runs", id, "cancel"], &json!({}))).await;
                if sent.transpose().with_context(|| format!("{id} could not be cancelled"))?.is_none() {
                    return Ok(Outcome::Left);
                }
            }
            let frame = tokio::select! {
                frame = events.next() => frame.context("the event stream ended")??,
                signal = self.signals.next() => match stop.replace(signal) {
                    None => continue,
                    Some(_) => return Ok(Outcome::Left),
                },
            };
            self.screen.show(&frame)?;
            match (frame.kind, &run_id) {
                (Some(Kind::Run(run)), _) => {
                    (run_id, self.conversation_id) = (Some(run.run_id), Some(run.conversation_id));
                }
                (Some(Kind::Approval(approval) | Kind::InputRequest(approval)), Some(id)) if stop.is_none() => {
                    match self.ask(id, &approval).await? {
                        Asked::Decided => {}
                        Asked::Interrupted => stop = Some(Stop::Interrupt),
                        Asked::NoAnswer => {
                            return self.explain_how_to_decide(id, &approval).map(|()| Outcome::Undecided);
                        }
                    }
                }
                (Some(Kind::Done(done)), _) => {
                    return Ok(match stop {
                        Some(Stop::Terminate) => Outcome::Left,
                        Some(Stop::Interrupt) if done.status() == RunStatus::Cancelled => Outcome::Interrupted,
                        _ => Outcome::Ended(done.status()),
                    });
                }
                _ => {}
            }
        }
    }

    async fn ask(&mut self, run_id: &str, approval: &Approval) -> Result<Asked> {
        // A replayed stream holds approvals that were decided long ago.
        let run: Run = self.api.get(&["runs", run_id]).await?;
        if !run.pending().any(|pending| pending.call_id == approval.call_id) {
            return Ok(Asked::Decided);
        }
        Keyboard::discard_typeahead();
        self.screen.approval(approval)?;
        if !self.can_ask {
            return Ok(Asked::NoAnswer);
        }
        let question = match &approval.request {
            None => "Approve? [y/n] ",
            Some(request) if request.url.is_some() => "Have you finished there? [y/n] ",
            Some(_) => "Answer it? [y/n] ",
        };
        let (approve, reason) = loop {
            match self.keyboard.read(question, self.signals).await? {
                Typed::Line(line) => match decision(&line) {
                    Some(decision) => break decision,
                    None => self.screen.alert("Answer y or n. Words after n go to the agent as your reason.")?,
                },
                Typed::Interrupt => return Ok(Asked::Interrupted),
                Typed::End => return Ok(Asked::NoAnswer),
            }
        };
        let mut answer = json!({"approve": approve, "reason": reason});
        if let Some(request) = approval.request.as_ref().filter(|request| approve && request.schema.is_some()) {
            match self.fill_in(form::fields(request.schema.as_deref())).await? {
                Ok(content) => answer["content"] = content.into(),
                Err(left) => return Ok(left),
            }
        }
        let path = ["runs", run_id, "approvals", &approval.call_id];
        if let Err(error) = self.api.post(&path, &answer).await {
            match error.downcast_ref::<Refusal>().map(|refusal| refusal.status) {
                Some(StatusCode::FORBIDDEN) => self.screen.alert(&format!("{error}. Waiting; Ctrl-C cancels."))?,
                Some(StatusCode::CONFLICT | StatusCode::NOT_FOUND) => {
                    self.screen.alert(&format!("Your answer came too late: {error}"))?;
                }
                _ => return Err(error),
            }
        }
        Ok(Asked::Decided)
    }

    async fn fill_in(&mut self, fields: Vec<form::Field>) -> Result<Result<Map<String, Value>, Asked>> {
        let mut content = Map::new();
        for field in fields {
            let prompt = format!("{}: ", excerpt(&field.label(), 300));
            let value = loop {
                match self.keyboard.read(&prompt, self.signals).await? {
                    Typed::Line(line) => match field.read(&line) {
                        Ok(value) => break value,
                        Err(advice) => self.screen.alert(advice)?,
                    },
                    Typed::Interrupt => return Ok(Err(Asked::Interrupted)),
                    Typed::End => return Ok(Err(Asked::NoAnswer)),
                }
            };
            content.extend(value.map(|value| (field.name, value)));
        }
        Ok(Ok(content))
    }

    fn explain_how_to_decide(&mut self, run_id: &str, approval: &Approval) -> Result<()> {
        let mut advice = format!("The run is waiting. To decide, at a terminal:\n  {}", self.command("chat"));
        if !self.is_hosted {
            let url = shell_word(self.api.url(&["runs", run_id, "approvals", &approval.call_id]).as_str());
            advice += &format!("\nor:\n  curl {url} -H \"Authorization: Bearer $KEY\" -d '{{\"approve\": true}}'");
        }
        Ok(self.screen.alert(&advice)?)
    }

    /// The command line that comes back to this conversation.
    fn command(&self, name: &str) -> String {
        let target = &self.args.target;
        let options = [
            ("url", target.url.clone()),
            ("project", self.args.project.as_ref().map(|path| path.display().to_string())),
            ("data-dir", target.data.data_dir.as_ref().map(|path| path.display().to_string())),
            ("conversation", self.conversation_id.clone()),
        ];
        let options =
            options.into_iter().filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(&value?))));
        format!("caravan {name}{}{}", if target.demo { " --demo" } else { "" }, options.collect::<String>())
    }
}

/// Only a bare yes approves: "yes, but cheaper" does not agree to the input that was shown.
fn decision(line: &str) -> Option<(bool, String)> {
    let (word, reason) = line.trim().split_once([' ', ',', ':']).unwrap_or((line.trim(), ""));
    match word.to_lowercase().as_str() {
        "y" | "yes" if reason.is_empty() => Some((true, String::new())),
        "n" | "no" => Some((false, reason.trim().to_owned())),
        _ => None,
    }
}

/// The BCP 47 tag of a POSIX locale such as `en_GB.UTF-8`. `C` and `POSIX` name no language.
fn language_tag(locale: &str) -> Option<String> {
    let tag = locale.split(['.', '@']).next()?.replace('_', "-");
    let is_tag =
        tag.split('-').all(|part| matches!(part.len(), 2 | 3) && part.bytes().all(|b| b.is_ascii_alphanumeric()));
    is_tag.then_some(tag)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_bare_yes_approves() {
        assert_eq!(decision(" Yes "), Some((true, String::new())));
        assert_eq!(decision("no, too dear"), Some((false, "too dear".to_owned())));
        for line in ["", "yes but cheaper", "yesterday", "next"] {
            assert_eq!(decision(line), None, "{line}");
        }
    }

    #[test]
    fn a_posix_locale_becomes_a_language_tag() {
        assert_eq!(language_tag("en_GB.UTF-8").as_deref(), Some("en-GB"));
        assert_eq!(language_tag("de_DE@euro").as_deref(), Some("de-DE"));
        assert_eq!([language_tag("C.UTF-8"), language_tag("POSIX")], [None, None]);
    }
}
