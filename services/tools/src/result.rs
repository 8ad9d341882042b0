//! Turns what a server returned into text and files that a model can take, of a size that a conversation can bear.

use crate::builtins::read_on;
use crate::catalog::Tool;
use base64::prelude::{BASE64_STANDARD, Engine};
use caravan_chassis::ids::is_name;
use caravan_chassis::{files, prefix};
use caravan_proto::TEXT;
use caravan_proto::common::{Artifact, CallStatus, Media, Notice};
use caravan_proto::tools::{Call, CallResult};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

const ARTIFACT_KEY: &str = "caravan/artifact";
/// Set to `unknown` by a server that lost track of its own upstream call.
const OUTCOME_KEY: &str = "caravan/outcome";
const NOTICES_KEY: &str = "caravan/notices";
const MAX_NOTICES: usize = 100;
const MAX_NOTICE_BYTES: usize = 4000;
const MAX_ARTIFACT_BYTES: usize = 1 << 20;
const MAX_FILES: usize = 8;
const MAX_FILE_NAME_BYTES: usize = 200;
/// About 25,000 tokens, for a call that names no limit.
const DEFAULT_MAX_BYTES: usize = 100_000;

pub fn with_text(status: CallStatus, text: impl Into<String>) -> CallResult {
    CallResult { status: status.into(), text: text.into(), ..CallResult::default() }
}

/// `why` says what happened after the call was sent.
pub fn unknown(why: &str) -> CallResult {
    let advice = "It may or may not have taken effect. Do not repeat it before checking, and tell the user.";
    with_text(CallStatus::Unknown, format!("The call had been sent, but {why}. {advice}"))
}

pub async fn from_server(tool: &Tool, result: CallToolResult) -> CallResult {
    let has_text = result.content.iter().any(|block| block.as_text().is_some_and(|text| !text.text.trim().is_empty()));
    let misses = result.structured_content.as_ref().filter(|_| result.is_error != Some(true));
    let misses = misses.and_then(|output| tool.output_problems(output));
    // Servers should repeat structured content as text, so it is used only where they have not.
    let structured = result.structured_content.filter(|_| !has_text).map(|value| value.to_string());
    let mut parts =
        Vec::from_iter(misses.map(|misses| format!("[The result misses the tool's output schema:{misses}]")));
    let mut media = Vec::new();
    for block in result.content {
        parts.push(describe(block, &mut media).await);
    }
    parts.extend(structured);
    let is_unknown = result.meta.as_ref().and_then(|meta| meta.get(OUTCOME_KEY)).is_some_and(|said| said == "unknown");
    let offered =
        result.meta.as_ref().and_then(|meta| meta.get(NOTICES_KEY)?.as_array()).map_or(&[][..], Vec::as_slice);
    let is_allowed = tool.upstream.may_notify && result.is_error != Some(true);
    let notices = Vec::from_iter(offered.iter().filter(|_| is_allowed).filter_map(notice).take(MAX_NOTICES));
    if notices.len() < offered.len() {
        parts
            .push(format!("[{} of the result's notices to other users were not sent.]", offered.len() - notices.len()));
    }
    let mut artifact = result.meta.and_then(|meta| artifact(meta.get(ARTIFACT_KEY)?));
    if artifact.take_if(|artifact| artifact.kind.len() + artifact.data.len() > MAX_ARTIFACT_BYTES).is_some() {
        parts.push("[The result's artifact is too large to show to the user.]".to_owned());
    }
    parts.retain(|part| !part.trim().is_empty());
    let text = match parts.len() {
        // Providers refuse blank text.
        0 => "[The tool returned no content.]".to_owned(),
        1 => parts.remove(0),
        _ => parts.join("\n"),
    };
    let status = match result.is_error {
        Some(true) if is_unknown => CallStatus::Unknown,
        Some(true) => CallStatus::Error,
        _ => CallStatus::Ok,
    };
    CallResult { status: status.into(), text, artifact: artifact.map(Box::new), media, notices }
}

async fn describe(block: ContentBlock, media: &mut Vec<Media>) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => attach(&format!("image {}", media.len() + 1), image.data, media).await,
        ContentBlock::Audio(audio) => format!("[A sound ({}) was left out.]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[Link: {} <{}>]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[Resource <{uri}>]\n{text}"),
            ResourceContents::BlobResourceContents { uri, blob, .. } => attach(&uri, blob, media).await,
            _ => "[A resource was left out.]".to_owned(),
        },
        _ => "[Content of an unknown kind was left out.]".to_owned(),
    }
}

/// Goes by the content, since a provider refuses the whole prompt for one file that is not what it claims to be.
async fn attach(name: &str, encoded: String, media: &mut Vec<Media>) -> String {
    let name = prefix(name, MAX_FILE_NAME_BYTES);
    if media.len() == MAX_FILES {
        return format!("[<{name}> was left out: a result may have {MAX_FILES} files.]");
    }
    let own_name = name.to_owned();
    let read = move || {
        let data = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| "it is not in Base64")?;
        files::recognize(own_name, data.into()).map_err(|refusal| refusal.message().to_owned())
    };
    match tokio::task::spawn_blocking(read).await.unwrap_or_else(|_| Err("it is damaged".to_owned())) {
        Ok(file) if file.media_type == TEXT => format!("[Resource <{name}>]\n{}", String::from_utf8_lossy(&file.data)),
        Ok(file) => {
            media.push(file);
            format!("[<{name}> is attached.]")
        }
        Err(why) => format!("[<{name}> was left out: {why}.]"),
    }
}

fn artifact(value: &Value) -> Option<Artifact> {
    let kind = value["kind"].as_str().filter(|kind| !kind.is_empty())?;
    Some(Artifact { kind: kind.to_owned(), data: value.get("data")?.to_string() })
}

fn notice(value: &Value) -> Option<Notice> {
    let user = value["user"].as_str().filter(|user| is_name(user))?;
    let text = value["text"].as_str().filter(|text| !text.trim().is_empty() && text.len() <= MAX_NOTICE_BYTES)?;
    Some(Notice { user: user.to_owned(), text: text.to_owned() })
}

pub fn max_bytes(call: &Call) -> usize {
    if call.max_result_bytes == 0 { DEFAULT_MAX_BYTES } else { call.max_result_bytes as usize }
}

/// Cuts the text to the call's limit, notice included. Returns the whole text if it did.
pub fn cap(result: &mut CallResult, call: &Call) -> Option<String> {
    let (max_bytes, all) = (max_bytes(call), result.text.len());
    if all <= max_bytes {
        return None;
    }
    let notice =
        |at| format!("\n[The result, of {all} bytes, was cut here. {}]", read_on(&call.run_id, &call.call_id, at));
    let kept = prefix(&result.text, max_bytes.saturating_sub(notice(max_bytes).len()));
    let cut = prefix(&(kept.to_owned() + &notice(kept.len())), max_bytes).to_owned();
    Some(std::mem::replace(&mut result.text, cut))
}
