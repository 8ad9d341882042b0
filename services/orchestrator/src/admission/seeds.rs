//! The history that a client brings: it is checked, shown to the hooks, and put as the model is to read it.

use super::message::{ask_hooks, recognize};
use crate::Replica;
use crate::history::is_blank;
use caravan_chassis::grpc::status::{invalid, refuse};
use caravan_chassis::ids::is_name;
use caravan_project::HookEvent;
use caravan_proto::TEXT;
use caravan_proto::conversations::{RunStarted, Seed};
use caravan_proto::orchestrator::{CreateRunRequest, MessageInput, Speaker};
use tonic::{Code, Status};

const MAX_MESSAGES: usize = 5000;
const MAX_TEXT_BYTES: usize = 4_000_000;
/// With those of the message itself, as many as a provider takes in one request.
const MAX_FILES: usize = 80;

pub(super) fn check(request: &CreateRunRequest) -> Result<(), Status> {
    let history = &request.history;
    let files = || history.iter().flat_map(|message| &message.files);
    let text_bytes: usize = history.iter().map(|message| message.text.len()).sum();
    let is_instruction = |message: &MessageInput| message.role() == Speaker::System && message.files.is_empty();
    if history.len() > MAX_MESSAGES || text_bytes > MAX_TEXT_BYTES || files().count() > MAX_FILES {
        let limits = format!("{MAX_MESSAGES} messages, {MAX_TEXT_BYTES} bytes of text and {MAX_FILES} files");
        Err(refuse(Code::OutOfRange, "INPUT_TOO_LONG", format!("the history may have at most {limits}")))
    } else if history.iter().any(|message| message.role() == Speaker::Unspecified) {
        Err(invalid("history", "needs a `role` for each message: `user`, `assistant`, `system` or `tool`"))
    } else if history.iter().any(|message| message.role() == Speaker::Assistant && !message.files.is_empty()) {
        Err(invalid("history", "takes no files in an `assistant` message"))
    } else if !files().all(|file| is_name(&file.name)) {
        Err(invalid("history", "needs a name for each file"))
    } else if request.conversation_id.is_some() && !history.iter().all(is_instruction) {
        Err(invalid("history", "takes only `system` texts with `conversation_id`: the conversation has its own"))
    } else {
        Ok(())
    }
}

/// A client keeps a message that a hook has blocked, and sends it again as history.
pub(super) async fn run_hooks(
    replica: &Replica,
    started: &RunStarted,
    history: &[MessageInput],
    ids: [&str; 2],
) -> Result<(), Status> {
    if history.is_empty() {
        return Ok(());
    }
    let text = Vec::from_iter(history.iter().map(|message| message.text.as_str())).join("\n\n");
    ask_hooks(replica, started, HookEvent::UserPromptSubmit, text, ids).await.map(drop)
}

pub(super) async fn plant(started: &mut RunStarted, history: Vec<MessageInput>, is_first: bool) -> Result<(), Status> {
    let mut seeds = Vec::new();
    for message in history.into_iter().filter(|message| !is_blank(&message.text) || !message.files.is_empty()) {
        seeds.push(seed(message, &started.context).await?);
    }
    if !is_first {
        started.notes.splice(..0, seeds.into_iter().flat_map(|seed| seed.texts));
        return Ok(());
    }
    // Some providers refuse a conversation that the model begins.
    if seeds.first().is_some_and(|first| first.is_assistant) {
        seeds.insert(0, Seed { texts: vec![started.context.clone()], ..Seed::default() });
    }
    started.seeds = seeds;
    Ok(())
}

async fn seed(message: MessageInput, context: &str) -> Result<Seed, Status> {
    let role = message.role();
    let mut seed = Seed { is_assistant: role == Speaker::Assistant, ..Seed::default() };
    for file in message.files {
        let name = file.name.clone();
        match recognize(file).await {
            Ok(file) if file.media_type == TEXT => seed.texts.push(file.as_note()),
            Ok(file) => seed.media.push(file),
            Err(refusal) if refusal.code() == Code::Internal => return Err(refusal),
            // It was refused when it was new. A client sends it with every later message, and those must work.
            Err(_) => seed.texts.push(format!("[The file {name:?} cannot be shown to you.]")),
        }
    }
    match role {
        _ if is_blank(&message.text) => {}
        Speaker::System => seed.texts.push(format!("<instructions>\n{}\n</instructions>", message.text)),
        Speaker::Tool => seed.texts.push(format!("<tool_output>\n{}\n</tool_output>", message.text)),
        _ => seed.texts.push(message.text),
    }
    // The model read this beside the message when it was the input. The prompt cache needs the same bytes again.
    seed.texts.extend((role == Speaker::User).then(|| context.to_owned()));
    Ok(seed)
}
