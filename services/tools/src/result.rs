//! Turns what a server returned into text that a model can read, of a size that a conversation can bear.

use caravan_chassis::prefix;
use caravan_proto::common::{Artifact, CallStatus};
use caravan_proto::tools::{Call, CallResult};
use rmcp::model::{CallToolResult, ContentBlock, ResourceContents};
use serde_json::Value;

const ARTIFACT_KEY: &str = "caravan/artifact";
/// Set to `unknown` by a server that lost track of its own upstream call.
const OUTCOME_KEY: &str = "caravan/outcome";
const MAX_ARTIFACT_BYTES: usize = 1 << 20;
/// About 25,000 tokens, for a call that names no limit.
const DEFAULT_MAX_BYTES: usize = 100_000;

pub fn with_text(status: CallStatus, text: impl Into<String>) -> CallResult {
    CallResult { status: status.into(), text: text.into(), artifact: None }
}

/// `why` says what happened after the call was sent.
pub fn unknown(why: &str) -> CallResult {
    let advice = "It may or may not have taken effect. Do not repeat it before checking, and tell the user.";
    with_text(CallStatus::Unknown, format!("The call had been sent, but {why}. {advice}"))
}

pub fn from_server(result: CallToolResult) -> CallResult {
    let has_text = result.content.iter().any(|block| block.as_text().is_some_and(|text| !text.text.trim().is_empty()));
    // Servers should repeat structured content as text, so it is used only where they have not.
    let structured = result.structured_content.filter(|_| !has_text).map(|value| value.to_string());
    let mut parts: Vec<_> = result.content.into_iter().map(describe).chain(structured).collect();
    let is_unknown = result.meta.as_ref().and_then(|meta| meta.get(OUTCOME_KEY)).is_some_and(|said| said == "unknown");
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
    CallResult { status: status.into(), text, artifact }
}

fn describe(block: ContentBlock) -> String {
    match block {
        ContentBlock::Text(block) => block.text,
        ContentBlock::Image(image) => format!("[An image ({}) was left out.]", image.mime_type),
        ContentBlock::Audio(audio) => format!("[A sound ({}) was left out.]", audio.mime_type),
        ContentBlock::ResourceLink(link) => format!("[Link: {} <{}>]", link.name, link.uri),
        ContentBlock::Resource(embedded) => match embedded.resource {
            ResourceContents::TextResourceContents { uri, text, .. } => format!("[Resource <{uri}>]\n{text}"),
            ResourceContents::BlobResourceContents { uri, .. } => {
                format!("[The binary resource <{uri}> was left out.]")
            }
            _ => "[A resource was left out.]".to_owned(),
        },
        _ => "[Content of an unknown kind was left out.]".to_owned(),
    }
}

fn artifact(value: &Value) -> Option<Artifact> {
    let kind = value["kind"].as_str().filter(|kind| !kind.is_empty())?;
    Some(Artifact { kind: kind.to_owned(), data: value.get("data")?.to_string() })
}

/// Cuts the text to the call's limit, notice included. Returns the whole text if it did.
pub fn cap(result: &mut CallResult, call: &Call) -> Option<String> {
    let max_bytes = if call.max_result_bytes == 0 { DEFAULT_MAX_BYTES } else { call.max_result_bytes as usize };
    if result.text.len() <= max_bytes {
        return None;
    }
    let notice = format!("\n[The result was cut here: it has {} bytes in all. Ask for less.]", result.text.len());
    let notice = prefix(&notice, max_bytes);
    let cut = prefix(&result.text, max_bytes - notice.len()).to_owned() + notice;
    Some(std::mem::replace(&mut result.text, cut))
}
