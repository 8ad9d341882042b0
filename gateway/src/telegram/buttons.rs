//! Approvals as buttons. A button only names a question: the press is passed on as its presser's own decision, and the
//! services say whether that person may make it, and let only the first one stand.

use super::job::Job;
use super::update::Task;
use crate::Site;
use crate::extract::Mesh;
use caravan_chassis::ids::content_hash;
use caravan_chassis::prefix;
use caravan_chassis::retry::backoff;
use caravan_proto::common::Role;
use caravan_proto::conversations::{Approval, InputRequest, Run, RunStatus};
use caravan_proto::orchestrator::{DecideApprovalRequest, GetRunRequest};
use serde_json::{Value, json};
use std::time::Duration;
use tonic::{Code, Status};

const FIRST_LOOK: Duration = Duration::from_secs(1);
const MAX_LOOK: Duration = Duration::from_secs(30);
const MAX_ALERT_BYTES: usize = 200;

/// A button holds 64 bytes, which a sub-agent's call id could pass.
fn short_name(asked: &Approval) -> String {
    content_hash(&asked.call_id)[..16].to_owned()
}

pub fn question(task: &Task, asked: &Approval, site: &Site) -> String {
    let tool = asked.tool.strip_prefix("mcp__").unwrap_or(&asked.tool).replacen("__", ": ", 1);
    match &asked.request {
        Some(InputRequest { message, url: Some(url), .. }) => format!("{tool}\n{message}\n{url}"),
        Some(InputRequest { message, .. }) => {
            format!("{tool}\n{message}\n\n{} {}", task.say("Fill in the form at", "Заполните форму:"), site.url("/"))
        }
        None => {
            let heading = match asked.approver() {
                Role::Staff | Role::Admin => {
                    task.say("This waits for staff to approve.", "Ожидает одобрения сотрудника.")
                }
                _ => task.say("Approve this?", "Подтвердить?"),
            };
            // As JSON, so that no value can pass for a line of its own.
            let input: serde_json::Map<_, _> = serde_json::from_str(&asked.input).unwrap_or_default();
            let lines = input.iter().map(|(name, value)| format!("\n{}: {value}", name.escape_debug()));
            format!("{heading}\n{tool}\n{}", String::from_iter(lines))
        }
    }
}

pub fn keyboard(task: &Task, run_id: &str, asked: &Approval) -> Value {
    let button =
        |text, verdict| json!({"text": text, "callback_data": format!("{verdict} {run_id} {}", short_name(asked))});
    let yes = match &asked.request {
        None => Some(task.say("Approve", "Подтвердить")),
        Some(request) => request.url.as_ref().map(|_| task.say("Done", "Готово")),
    };
    let row = yes.map(|text| button(text, "yes")).into_iter().chain([button(task.say("Decline", "Отклонить"), "no")]);
    json!({"inline_keyboard": [Vec::from_iter(row)]})
}

impl Job {
    /// An approval may be left for days, so no stream is kept open for it. A press ends the wait at once, and a decision
    /// that is made elsewhere at the next look.
    pub async fn wait_for_decision(&self, run_id: &str, asked: &[String]) -> Result<(), Status> {
        let (mut decided, mut looks) = (self.door.decided.subscribe(), 0);
        while self.only_waits(run_id, asked).await? {
            let pressed = async { while decided.recv().await.is_ok_and(|other| other != run_id) {} };
            let _ = tokio::time::timeout(backoff(FIRST_LOOK, MAX_LOOK, looks), pressed).await;
            looks += 1;
        }
        Ok(())
    }

    /// Whether the run waits, and only on questions about these calls.
    pub async fn only_waits(&self, run_id: &str, asked: &[String]) -> Result<bool, Status> {
        let (_, run) = self.find_run(run_id).await?;
        Ok(run.status() == RunStatus::Waiting && run.pending().all(|question| asked.contains(&question.call_id)))
    }

    async fn find_run(&self, run_id: &str) -> Result<(Mesh, Run), Status> {
        let mesh = self.door.person(&self.task).await?.mesh;
        let found = mesh.peers.runs().get_run(mesh.request(GetRunRequest { run_id: run_id.to_owned() })).await?;
        Ok((mesh, found.into_inner().run.unwrap_or_default()))
    }

    pub async fn press(&mut self, query_id: &str, data: &str, shown: &str) -> Result<(), Status> {
        let verdict = match self.decide(data).await {
            Ok(Some(true)) => self.task.say("Approved.", "Подтверждено."),
            Ok(Some(false)) => self.task.say("Declined.", "Отклонено."),
            Err(refusal) if refusal.code() == Code::NotFound => {
                self.tell_presser(query_id, self.task.say("This is not yours to answer.", "Это вопрос не к вам."))
                    .await;
                return Ok(());
            }
            Err(refusal) if refusal.code() != Code::AlreadyExists => return Err(refusal),
            _ => {
                let closed = self.task.say("This no longer waits for an answer.", "Ответ больше не требуется.");
                self.tell_presser(query_id, closed).await;
                return Ok(());
            }
        };
        self.tell_presser(query_id, verdict).await;
        // An edit that names no buttons removes them.
        let edit = json!({"message_id": self.task.message_id, "text": format!("{shown}\n\n{verdict}")});
        self.door.api.post(&mut self.door.api.pace.turn(self.task.chat).await, "editMessageText", edit).await;
        Ok(())
    }

    /// `None` if the question is closed.
    async fn decide(&self, data: &str) -> Result<Option<bool>, Status> {
        let [verdict @ ("yes" | "no"), run_id, name] = Vec::from_iter(data.split(' '))[..] else { return Ok(None) };
        let (mesh, run) = self.find_run(run_id).await?;
        let Some(asked) = run.pending().find(|asked| short_name(asked) == name) else { return Ok(None) };
        let (call_id, approve) = (asked.call_id.clone(), Some(verdict == "yes"));
        let decision = DecideApprovalRequest { run_id: run.id.clone(), call_id, approve, ..Default::default() };
        mesh.peers.runs().decide_approval(mesh.request(decision)).await?;
        // It fails only if nobody waits.
        let _ = self.door.decided.send(run.id);
        Ok(approve)
    }

    /// Only the presser sees it, and only for a moment, so it is not tried again.
    pub async fn tell_presser(&mut self, query_id: &str, text: &str) {
        self.acting = None;
        let alert = json!({"callback_query_id": query_id, "text": prefix(text, MAX_ALERT_BYTES)});
        let _ = self.door.api.call("answerCallbackQuery", &alert).await;
    }
}
