//! Runs the reviewing agent within its caps, and keeps all that it writes.

use super::ReviewArgs;
use super::github::TOKEN_VARIABLES;
use crate::data::DataFolder;
use crate::host::{AllInOne, ProjectSource};
use crate::terminal::{Api, Source, events, host};
use anyhow::Result;
use caravan_chassis::money::{format_usd, parse_usd};
use caravan_proto::conversations::{OnBusy, RunStatus};
use caravan_proto::orchestrator::{CreateRunRequest, Limits, event::Kind};
use futures::StreamExt;
use serde_json::json;
use std::num::NonZeroU32;
use std::path::Path;
use std::time::Instant;

const APP: &str = "review";
/// A model may hold its findings back until the end. So one turn, and this share of the money and the time, are kept
/// for asking it to stop and write them.
const RESERVED_SHARE: u32 = 5;
const LAST_WORD: &str = "The review has reached a cap. Call no tool. Write the findings that you have not yet \
    written, and then the summary.";

pub struct Reviewer {
    pub mesh: AllInOne,
    api: Api,
    max_turns: u32,
    max_cost_nanos: i64,
    max_seconds: u32,
}

#[derive(Default)]
pub struct Work {
    /// The text of each.
    pub turns: Vec<String>,
    pub cost_nanos: i64,
    /// Why it stopped early, to complete "The review …".
    pub cap: Option<String>,
    pub failure: Option<String>,
    /// Whether the last turn is the model's answer, and not a remark on the way to it.
    pub has_answer: bool,
    conversation_id: Option<String>,
}

impl Reviewer {
    pub async fn start(args: &ReviewArgs, scratch: &Path, code: &Path) -> Result<Self> {
        let mut source = match &args.project {
            Some(given) => ProjectSource::find(Some(given))?,
            // A folder of that name would be the repository's own, and so perhaps the change's.
            None => ProjectSource::built_in(Path::new(APP))?,
        };
        let confined = [("PROJECT_ROOT", code.display().to_string()), ("CARAVAN_READ_ONLY", "1".to_owned())];
        let variables = confined.into_iter().chain(TOKEN_VARIABLES.map(|name| (name, String::new())));
        source.variables = variables.map(|(name, value)| (name.to_owned(), value)).collect();
        let caps = source.load()?.settings.limits;
        let lowered = |cap: NonZeroU32, asked: Option<NonZeroU32>| cap.min(asked.unwrap_or(cap)).get();
        let mesh = host(&source, &DataFolder::scratch(&scratch.join("data"), args.demo)).await?;
        Ok(Self {
            api: Api::new(&mesh.url, mesh.admin_key.clone())?,
            mesh,
            max_turns: lowered(caps.max_turns, args.max_turns),
            max_cost_nanos: caps.max_cost_usd.nanos.min(args.max_cost.unwrap_or(i64::MAX)),
            max_seconds: lowered(caps.max_seconds, args.max_seconds),
        })
    }

    pub async fn review(&self, prompt: String) -> Result<Work> {
        let (mut work, started) = (Work::default(), Instant::now());
        let cost_nanos = self.max_cost_nanos - self.max_cost_nanos / i64::from(RESERVED_SHARE);
        let seconds = self.max_seconds - self.max_seconds / RESERVED_SHARE;
        let Some(reason) = self.run(&mut work, prompt, (self.max_turns - 1).max(1), cost_nanos, seconds).await? else {
            return Ok(work);
        };
        work.cap = Some(match reason.as_str() {
            "max_turns" => format!("reached its cap of {} turns", self.max_turns),
            "max_cost" => format!("reached its cap of ${}", format_usd(self.max_cost_nanos)),
            "max_seconds" => format!("reached its cap of {} seconds", self.max_seconds),
            "max_tokens" => "reached the cap on the length of one answer".to_owned(),
            other => format!("was stopped ({other})"),
        });
        let cost_nanos = self.max_cost_nanos - work.cost_nanos;
        let seconds = self.max_seconds.saturating_sub(started.elapsed().as_secs() as u32);
        if reason.starts_with("max_") && work.turns.len() < self.max_turns as usize && cost_nanos > 0 && seconds > 0 {
            self.run(&mut work, LAST_WORD.to_owned(), 1, cost_nanos, seconds).await?;
        }
        Ok(work)
    }

    /// Gives the reason, if the run ended as `stopped`.
    async fn run(
        &self,
        work: &mut Work,
        input: String,
        turns: u32,
        cost_nanos: i64,
        seconds: u32,
    ) -> Result<Option<String>> {
        let limits =
            Limits { max_turns: Some(turns), max_cost_usd: Some(format_usd(cost_nanos)), max_seconds: Some(seconds) };
        let request = CreateRunRequest {
            input: Some(input),
            conversation_id: work.conversation_id.clone(),
            on_busy: OnBusy::Queue.into(),
            limits: Some(limits),
            ..Default::default()
        };
        let mut frames = std::pin::pin!(events(&self.api, Source::New(Box::new(request))));
        let (mut run_id, mut turn) = (String::new(), None);
        while let Some(frame) = frames.next().await {
            match (frame?.kind, work.turns.last_mut()) {
                (Some(Kind::Run(run)), _) => (run_id, work.conversation_id) = (run.run_id, Some(run.conversation_id)),
                (Some(Kind::Turn(next)), _) if turn.replace(next.turn) != Some(next.turn) => {
                    work.turns.push(String::new())
                }
                (Some(Kind::Text(more)), Some(text)) => *text += &more.text,
                (Some(Kind::Reset(_)), Some(text)) => text.clear(),
                // Nobody is there to ask.
                (Some(Kind::Approval(asked) | Kind::InputRequest(asked)), _) => {
                    self.api.post(&["runs", &run_id, "approvals", &asked.call_id], &json!({"approve": false})).await?;
                }
                (Some(Kind::Done(done)), _) => {
                    work.cost_nanos += parse_usd(&done.cost_usd)?;
                    work.has_answer = done.status() == RunStatus::Completed;
                    match done.status() {
                        RunStatus::Completed => {}
                        RunStatus::Stopped => return Ok(done.reason),
                        _ => {
                            work.failure = Some(done.message.or(done.reason).unwrap_or_else(|| "cancelled".to_owned()))
                        }
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }
}
