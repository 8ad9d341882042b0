//! Approvals as buttons. A button only names a question: the press is passed on as its presser's own decision, and the
//! services say whether that person may make it, and let only the first one stand.

use super::job::Job;
use super::update::Task;
use crate::Site;
use caravan_chassis::ids::content_hash;
use caravan_chassis::prefix;
use caravan_proto::common::Role;
use caravan_proto::conversations::{Approval, InputRequest};
use caravan_proto::orchestrator::{DecideApprovalRequest, GetRunRequest};
use serde_json::{Value, json};
use tonic::{Code, Status};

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
        let mesh = self.door.person(&self.task).await?.mesh;
        let [verdict @ ("yes" | "no"), run_id, name] = Vec::from_iter(data.split(' '))[..] else { return Ok(None) };
        let (run_id, approve) = (run_id.to_owned(), Some(verdict == "yes"));
        let found = mesh.peers.runs().get_run(mesh.request(GetRunRequest { run_id: run_id.clone() })).await?;
        let run = found.into_inner().run.unwrap_or_default();
        let Some(asked) = run.pending().find(|asked| short_name(asked) == name) else { return Ok(None) };
        let decision = DecideApprovalRequest { run_id, call_id: asked.call_id.clone(), approve, ..Default::default() };
        mesh.peers.runs().decide_approval(mesh.request(decision)).await?;
        Ok(approve)
    }

    /// Only the presser sees it, and only for a moment, so it is not tried again.
    pub async fn tell_presser(&mut self, query_id: &str, text: &str) {
        self.acting = None;
        let alert = json!({"callback_query_id": query_id, "text": prefix(text, MAX_ALERT_BYTES)});
        let _ = self.door.api.call("answerCallbackQuery", &alert).await;
    }
}
