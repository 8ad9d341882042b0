//! The `Skill` tool: a skill's instructions or one of its files, a page at a time.

use super::scope::Scope;
use crate::builtins::skill_text;
use crate::run::{Outcome, ToolOrder};
use caravan_chassis::grpc::status::internal;
use caravan_chassis::prefix;
use caravan_proto::common::CallStatus;
use caravan_proto::conversations::ToolResult;
use serde::Deserialize;
use tonic::Status;

/// Room for the notice of a cut.
const NOTICE_BYTES: usize = 100;

#[derive(Deserialize)]
struct Wanted {
    skill: String,
    args: Option<String>,
    file: Option<String>,
    offset: Option<usize>,
}

impl Scope {
    pub(super) async fn load_skill(&self, order: &ToolOrder) -> Result<Outcome, Status> {
        let wanted = match self.vet(order).await?.map(|input| serde_json::from_str::<Wanted>(&input)) {
            Ok(Ok(wanted)) => wanted,
            Ok(Err(error)) => {
                return Ok(Outcome::saying(CallStatus::Error, format!("The arguments do not fit: {error}.")));
            }
            Err(outcome) => return Ok(outcome),
        };
        let project = self.replica.project.get();
        let reach = self.reach(&project);
        // A skill that the user named, or that the agent starts with, has files too.
        let is_active = |name: &String| {
            order.skills.contains(name) || project.agent(&self.agent).is_some_and(|agent| agent.skills.contains(name))
        };
        let Some(skill) = project.skill(&wanted.skill).filter(|skill| reach.may_load(skill) || is_active(&skill.name))
        else {
            let names = Vec::from_iter(reach.skills().map(|skill| skill.name.as_str())).join(", ");
            return Ok(Outcome::saying(
                CallStatus::Denied,
                format!("You may not load that skill. You may load: [{names}]."),
            ));
        };
        let (text, loaded) = match wanted.file.filter(|file| !file.is_empty()) {
            None => (Ok(skill_text(skill, skill.render(&wanted.args.unwrap_or_default()))), Some(skill.name.clone())),
            Some(file) => {
                let (project, name) = (project.clone(), skill.name.clone());
                let read = tokio::task::spawn_blocking(move || project.skills[&name].read_file(&file));
                (read.await.map_err(|panic| internal(&panic))?, None)
            }
        };
        Ok(match text {
            Err(problem) => Outcome::saying(CallStatus::Error, problem),
            Ok(text) => {
                let text = page(&text, wanted.offset.unwrap_or(0), order.max_result_bytes as usize);
                Outcome::Result(Box::new(ToolResult { skill: loaded, ..ToolResult::saying(CallStatus::Ok, text) }))
            }
        })
    }
}

fn page(text: &str, offset: usize, max_bytes: usize) -> String {
    let start = text.floor_char_boundary(offset);
    match &text[start..] {
        rest if rest.len() <= max_bytes => rest.to_owned(),
        rest => {
            let shown = prefix(rest, max_bytes - NOTICE_BYTES);
            format!("{shown}\n[Cut here. For more, call again with `offset`: {}.]", start + shown.len())
        }
    }
}
