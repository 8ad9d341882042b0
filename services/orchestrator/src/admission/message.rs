//! What the model is to read of a message: its command expanded, its files, and what hooks add.

use crate::builtins::skill_text;
use crate::{Replica, output};
use caravan_chassis::files;
use caravan_chassis::grpc::status::{forbidden, internal, refuse};
use caravan_chassis::grpc::with_timeout;
use caravan_chassis::retry::twice;
use caravan_project::{Callee, HookEvent, Project};
use caravan_proto::TEXT;
use caravan_proto::common::Media;
use caravan_proto::conversations::{GetUploadsRequest, RunStarted};
use caravan_proto::orchestrator::FileInput;
use caravan_proto::tools::{GetPromptRequest, RunHooksRequest};
use std::time::Duration;
use tonic::{Code, Status};

/// A little more than a prompt hook's default time.
const HOOKS_DEADLINE: Duration = Duration::from_secs(35);
const PROMPT_DEADLINE: Duration = Duration::from_secs(30);

pub(super) fn expand_command(project: &Project, started: &mut RunStarted) -> Result<(), Status> {
    let Some(expansion) = project.expand_command(started.input()) else { return Ok(()) };
    let name = &expansion.skill.name;
    if project.permissions.denies(Callee::Skill(name)) {
        return Err(forbidden(format!("a rule denies `/{name}`")));
    }
    // A command whose file is empty would leave the model nothing to answer.
    let text = Some(skill_text(expansion.skill, expansion.text)).filter(|text| !crate::history::is_blank(text));
    (started.prompt, started.skill) = (text, Some(name.clone()));
    Ok(())
}

/// For `/mcp__server__prompt`. It comes after the hooks, so that no server is sent a message that they block.
pub(super) async fn expand_prompt(replica: &Replica, started: &mut RunStarted) -> Result<(), Status> {
    if started.skill.is_some() || !started.input().trim_start().starts_with("/mcp__") {
        return Ok(());
    }
    let (caller, agent, message) = (started.caller.clone(), started.agent.clone(), started.input().to_owned());
    let request = GetPromptRequest { caller, agent, message };
    let ask = || async { replica.peers.bridge().get_prompt(with_timeout(request.clone(), PROMPT_DEADLINE)).await };
    let prompt = twice(ask).await?;
    started.prompt = prompt.text;
    started.attachments.splice(..0, prompt.media.iter().map(Into::into));
    started.media.splice(..0, prompt.media);
    Ok(())
}

pub(super) fn ask_for_schema(started: &mut RunStarted) {
    started.notes.extend(started.output_schema.as_deref().map(output::instruction));
}

pub(super) async fn attach(
    replica: &Replica,
    started: &mut RunStarted,
    ids: Vec<String>,
    inline: Vec<FileInput>,
) -> Result<(), Status> {
    let mut files = Vec::new();
    if !ids.is_empty() {
        let request = GetUploadsRequest { caller: started.caller.clone(), ids };
        files = twice(|| async { replica.peers.log().get_uploads(request.clone()).await }).await?.files;
    }
    for file in inline {
        files.push(recognize(file).await?);
    }
    if files.iter().map(|file| file.data.len()).sum::<usize>() > files::MAX_UPLOAD_BYTES {
        return Err(refuse(Code::OutOfRange, "TOO_LARGE", "a message's files may be at most 20 MB in all"));
    }
    let (texts, media): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| file.media_type == TEXT);
    started.attachments = media.iter().chain(&texts).map(Into::into).collect();
    started.notes.extend(texts.iter().map(Media::as_note));
    started.media = media;
    Ok(())
}

pub(super) async fn recognize(FileInput { name, data }: FileInput) -> Result<Media, Status> {
    tokio::task::spawn_blocking(|| files::recognize(name, data.into())).await.map_err(|panic| internal(&panic))?
}

/// Before anything is stored, so that a blocked message, which may hold a secret, is kept nowhere.
pub(super) async fn run_hooks(
    replica: &Replica,
    started: &mut RunStarted,
    events: Vec<HookEvent>,
    ids: [&str; 2],
) -> Result<(), Status> {
    for event in events {
        let context = ask_hooks(replica, started, event, started.input().to_owned(), ids).await?;
        started.notes.extend(Some(context).filter(|context| !context.is_empty()));
    }
    Ok(())
}

/// Returns what the hooks add for the model.
pub(super) async fn ask_hooks(
    replica: &Replica,
    started: &RunStarted,
    event: HookEvent,
    text: String,
    [conversation_id, run_id]: [&str; 2],
) -> Result<String, Status> {
    let request = RunHooksRequest {
        caller: started.caller.clone(),
        agent: started.agent.clone(),
        conversation_id: conversation_id.to_owned(),
        run_id: run_id.to_owned(),
        event: event.into(),
        text,
        stop_hook_active: false,
    };
    let ask = || async { replica.peers.bridge().run_hooks(with_timeout(request.clone(), HOOKS_DEADLINE)).await };
    let answer = twice(ask).await?;
    answer.block.map_or(Ok(answer.context), |reason| Err(refuse(Code::InvalidArgument, "BLOCKED_BY_HOOK", reason)))
}
