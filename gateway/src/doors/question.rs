//! Approvals and input requests, as a door's client is asked them.

use crate::Site;
use crate::extract::Mesh;
use caravan_proto::common::Role;
use caravan_proto::conversations::{Approval, Run};
use caravan_proto::name_of;
use caravan_proto::orchestrator::DecideApprovalRequest;
use serde_json::{Value, json};
use std::fmt;
use tonic::Status;

/// Its text form is the id that a client hands back, to any replica. That grants nothing, so it needs no signature:
/// the services check the caller's rights as on any other request.
pub struct Question {
    pub run_id: String,
    /// The event after which the run's stream goes on.
    pub after: String,
    pub call_id: String,
    /// Whether a tool's server asks for input, as opposed to a call waiting for leave.
    pub is_input: bool,
}

impl Question {
    pub fn new(run_id: &str, after: &str, asked: &Approval) -> Self {
        let (call_id, is_input) = (asked.call_id.clone(), asked.request.is_some());
        Self { run_id: run_id.to_owned(), after: after.to_owned(), call_id, is_input }
    }

    pub fn parse(id: &str) -> Option<Self> {
        let [kind @ ("input" | "approval"), run_id, after, call_id] = Vec::from_iter(id.splitn(4, '~'))[..] else {
            return None;
        };
        Some(Self { run_id: run_id.into(), after: after.into(), call_id: call_id.into(), is_input: kind == "input" })
    }

    /// `form` fits [`form_of`], and is `None` if the person declined. Only an explicit `approved` lets a call run.
    pub async fn answer(&self, mesh: &Mesh, form: Option<&Value>) -> Result<(), Status> {
        let mut request =
            DecideApprovalRequest { run_id: self.run_id.clone(), call_id: self.call_id.clone(), ..Default::default() };
        request.approve = Some(form.is_some_and(|form| self.is_input || form["approved"] == true));
        match form {
            Some(form) if self.is_input => request.content = (!form.is_null()).then(|| form.to_string()),
            Some(form) => request.reason = form["reason"].as_str().unwrap_or_default().to_owned(),
            None => {}
        }
        mesh.peers.runs().decide_approval(mesh.request(request)).await.map(drop)
    }
}

impl fmt::Display for Question {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let kind = if self.is_input { "input" } else { "approval" };
        write!(output, "{kind}~{}~{}~{}", self.run_id, self.after, self.call_id)
    }
}

/// Plain text for the person who answers.
pub fn wording(asked: &Approval) -> String {
    match &asked.request {
        Some(request) => format!("{} asks: {}", asked.tool, request.message),
        None => format!("Allow {} to run with this input?\n{}", asked.tool, asked.input),
    }
}

/// The JSON Schema of an answer. `None` if the person is only to visit a page.
pub fn form_of(asked: &Approval) -> Option<Value> {
    let Some(request) = &asked.request else {
        let approved = json!({"type": "boolean", "title": "Approve"});
        let reason = json!({"type": "string", "title": "Reason", "description": "Told to the agent with a refusal."});
        let fields = json!({"approved": approved, "reason": reason});
        return Some(json!({"type": "object", "properties": fields, "required": ["approved"]}));
    };
    serde_json::from_str(request.schema.as_ref()?).ok()
}

/// For a client that cannot ask. It leaves out what the model and the tools wrote, since it may be shown as Markdown.
pub fn invitation(site: &Site, run: &Run) -> String {
    let lines = run.pending().map(|asked| match asked.approver() {
        _ if asked.request.is_some() => format!("`{}` needs your input.", asked.tool),
        role if role >= Role::Staff => format!("`{}` needs approval by {}.", asked.tool, name_of(role)),
        _ => format!("`{}` needs your approval.", asked.tool),
    });
    let (needs, link) = (Vec::from_iter(lines).join(" "), site.url(&format!("/c/{}", run.conversation_id)));
    format!("{needs} Open {link} and then write here again. A message before the decision cancels the request.")
}
