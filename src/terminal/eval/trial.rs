//! One run of one case: a conversation of its own, and what was wrong with it.

use crate::terminal::api::Api;
use crate::terminal::events::{Source, events};
use anyhow::Result;
use caravan_chassis::money::{format_usd, parse_usd};
use caravan_project::evals::{Case, comparable};
use caravan_proto::conversations::OnBusy;
use caravan_proto::orchestrator::CreateRunRequest;
use futures::StreamExt;
use serde_json::{Value, json};
use std::time::{Duration, Instant};

pub struct Trial {
    /// Empty if it passed.
    pub faults: Vec<String>,
    pub answer: String,
    pub cost_nanos: i64,
    pub time: Duration,
}

/// The `tool_call` events of a conversation and its sub-agents, each with the `status` of its result.
#[derive(Default)]
struct Calls(Vec<Value>);

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub async fn run(api: &Api, case: &Case) -> Result<Trial> {
    let (mut calls, mut conversation_id) = (Calls::default(), None);
    let mut trial = Trial { faults: Vec::new(), answer: String::new(), cost_nanos: 0, time: Duration::ZERO };
    for input in &case.input {
        let (agent, input) = (case.agent.clone(), Some(input.clone()));
        let request = CreateRunRequest {
            agent,
            input,
            conversation_id: conversation_id.take(),
            on_busy: OnBusy::Queue.into(),
            ..Default::default()
        };
        let started = Instant::now();
        let (run_id, mut children) = calls.follow(api, Source::New(Box::new(request)), Some(case)).await?;
        trial.time += started.elapsed();
        while let Some(run_id) = children.pop() {
            children.extend(calls.follow(api, Source::Existing { run_id }, None).await?.1);
        }
        let run: Value = api.get(&["runs", &run_id]).await?;
        conversation_id = Some(text(&run["conversation_id"]).to_owned());
        trial.cost_nanos += parse_usd(text(&run["cost_usd"]))?;
        trial.answer = text(&run["output"]).to_owned();
        if run["status"] != "completed" {
            let why = ["status", "reason", "message"].map(|field| text(&run[field]));
            let why: Vec<_> = why.into_iter().filter(|part| !part.is_empty()).collect();
            trial.faults.push(format!("the run ended as {}", why.join(": ")));
            return Ok(trial);
        }
    }
    trial.faults = faults(case, &calls, &trial);
    Ok(trial)
}

impl Calls {
    /// Reads a run to its end, deciding its approvals as `case` says. Returns its id, and those of its sub-agents.
    async fn follow(&mut self, api: &Api, source: Source, case: Option<&Case>) -> Result<(String, Vec<String>)> {
        let (mut run_id, mut children, first) = (String::new(), Vec::new(), self.0.len());
        let mut frames = std::pin::pin!(events(api, source));
        while let Some(frame) = frames.next().await {
            let event: Value = serde_json::from_str(&frame?.json)?;
            match (text(&event["type"]), case) {
                ("run", _) => run_id = text(&event["run_id"]).to_owned(),
                ("tool_call", _) => self.0.push(event),
                ("tool_result", _) => {
                    let call = self.0[first..].iter_mut().rfind(|call| call["call_id"] == event["call_id"]);
                    call.into_iter().for_each(|call| call["status"] = event["status"].clone());
                    children.extend(event["child_run_id"].as_str().map(str::to_owned));
                }
                (kind @ ("approval" | "input_request"), Some(case)) => {
                    let is_wanted =
                        case.approve.iter().any(|check| check.matches(text(&event["tool"]), &event["input"]));
                    let decision = json!({"approve": kind == "approval" && is_wanted});
                    api.post(&["runs", &run_id, "approvals", text(&event["call_id"])], &decision).await?;
                }
                _ => {}
            }
        }
        Ok((run_id, children))
    }
}

fn faults(case: &Case, calls: &Calls, trial: &Trial) -> Vec<String> {
    let (mut faults, answer) = (Vec::new(), comparable(&trial.answer));
    for (check, is_wanted) in
        case.calls.iter().map(|it| (it, true)).chain(case.forbidden_calls.iter().map(|it| (it, false)))
    {
        let made: Vec<_> = calls.0.iter().filter(|call| check.matches(text(&call["tool"]), &call["input"])).collect();
        match (is_wanted, made.is_empty()) {
            (true, true) => faults.push(format!("it did not call {check}")),
            (true, false) if made.iter().all(|call| call["status"] == "error") => {
                faults.push(format!("its call of {check} ended in an error"));
            }
            (false, false) => faults.push(format!("it called {check}")),
            _ => {}
        }
    }
    let has = |words: &&String| answer.contains(&comparable(words));
    faults.extend(case.contains.iter().filter(|it| !has(it)).map(|words| format!("the answer lacks {words:?}")));
    faults.extend(case.not_contains.iter().filter(has).map(|words| format!("the answer has {words:?}")));
    let unmatched = case.matches.iter().filter(|expression| !expression.is_match(&trial.answer));
    faults.extend(unmatched.map(|expression| format!("the answer does not match /{expression}/")));
    let ceiling = case.max_cost_usd.filter(|ceiling| trial.cost_nanos > ceiling.nanos);
    faults.extend(ceiling.map(|ceiling| format!("it cost more than ${}", format_usd(ceiling.nanos))));
    faults
}
