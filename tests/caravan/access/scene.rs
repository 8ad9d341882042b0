//! Ann, in a tenant of her own, with one of everything that has an id.

use super::wire::Fields;
use crate::harness::*;

/// In everything that Ann writes.
const SECRET: &str = "Zanzibar";

pub struct Scene {
    pub tenant_id: String,
    pub ann: Client,
    /// By the names that `classes.txt` uses.
    things: Value,
}

impl Scene {
    /// Her run has booked something with a result too long to show whole, and now waits for her approval.
    pub async fn set(world: &World, operator: &Client) -> Self {
        let tenant_id = operator.tenant(Some("77.123")).await;
        let ann = operator.member(&tenant_id, "ann", "user").await;
        let plan = json!({"title": SECRET, "events": [{"title": SECRET, "start": "2031-05-10"}]});
        let booking = json!({"city": SECRET, "say": SECRET, "times": 30_000, "artifact": plan});
        world.play([call("mcp__shop__book", booking), call("mcp__shop__pay", json!({"city": SECRET}))]);
        let upload = ann.request(reqwest::Method::POST, "/v1/attachments").body(&b"\x89PNG\r\n\x1a\nPIXELS"[..]);
        let attachment_id = ann.send(upload).await.ok()["id"].take();
        let mut run = ann.start(json!({"input": SECRET, "attachments": [attachment_id]})).await;
        let approval = run.until("approval").await;
        let share = ann.post(&format!("/v1/conversations/{}/shares", run.conversation_id()), json!({})).await.ok();
        let things = json!({
            "tenant_id": tenant_id,
            "conversation_id": run.conversation_id(),
            "run_id": run.run_id(),
            "call_id": run.of("tool_call")[0]["call_id"],
            "pending_call_id": approval["call_id"],
            "attachment_id": attachment_id,
            "slug": share["slug"],
            "message_id": ann.messages(&run).await[0]["id"],
        });
        Self { tenant_id, ann, things }
    }

    /// Waits out whatever was set going here, as the next scene uses the same model.
    pub async fn until_quiet(&self) {
        until("Ann's runs to rest", async || {
            let runs = self.ann.get("/v1/runs").await.body;
            !runs["items"]
                .as_array()
                .into_iter()
                .flatten()
                .any(|run| ["queued", "running"].contains(&text(&run["status"])))
        })
        .await;
    }

    /// Puts Ann's ids in, each changed by `spell`.
    pub fn fill(&self, fields: &Fields, spell: fn(&str) -> String) -> Fields {
        let month = &jiff::Timestamp::now().to_string()[..7];
        let mut filled = json!(fields).to_string().replace("$month", month);
        for (name, id) in self.things.as_object().unwrap() {
            filled = filled.replace(&format!("\"${name}\""), &json!(spell(text(id))).to_string());
        }
        assert!(!filled.contains("\"$"), "scene.rs must make one of each thing in {filled}");
        serde_json::from_str(&filled).unwrap()
    }

    /// A reader in her tenant may know its id and budget. One elsewhere has an Ann of their own.
    pub fn is_shown_in(&self, content: &str, in_tenant: bool) -> bool {
        let hers = [SECRET, text(&self.things["run_id"]), text(&self.things["conversation_id"])];
        // Her name, as JSON and protobuf spell it.
        let others = if in_tenant { ["\"ann\"", "\u{3}ann"] } else { [self.tenant_id.as_str(), "77.123"] };
        hers.into_iter().chain(others).any(|mark| content.contains(mark))
    }

    /// All that Ann can see of her own, and what is set for her.
    pub async fn state(&self, operator: &Client) -> Value {
        let mut parts =
            vec![operator.get(&format!("/v1/users?tenant_id={}", self.tenant_id)).await.ok()["items"][0].take()];
        let messages = format!("/v1/conversations/{}/messages", text(&self.things["conversation_id"]));
        for path in
            ["/v1/runs", "/v1/conversations", &messages, "/v1/shares", "/v1/billing/balance", "/v1/billing/ledger"]
        {
            parts.push(self.ann.get(path).await.ok());
        }
        parts.into()
    }
}
