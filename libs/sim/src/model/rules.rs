//! The requests that the real APIs answer with 400.

use std::collections::HashSet;

use serde_json::Value;

use super::request::{Protocol, Request, Turn, items, of_type, text};
use super::signature::{Signer, signed};

const VERSIONS: [&str; 2] = ["2023-06-01", "2026-10-21"];
const CACHE_MARKERS_MAX: usize = 4;

type Verdict = Result<(), String>;

macro_rules! require {
    ($holds:expr, $($message:tt)+) => {
        if !$holds {
            return Err(format!($($message)+));
        }
    };
}

/// Gives the first reason to refuse the request.
pub(super) fn check(request: &Request) -> Verdict {
    require!(!request.model().is_empty(), "model: field required");
    require!(request.body["stream"] == true, "stream: this simulator only streams");
    require!(request.max_tokens() != Some(0), "max_tokens: must be at least 1");
    require!(!request.turns.is_empty(), "messages: at least one message is required");
    tools(request)?;
    calls(request)?;
    match request.protocol {
        Protocol::Anthropic => {
            parameters(request)?;
            content(request)?;
            thinking(request)?;
            cache_markers(request)
        }
        Protocol::OpenAi => chat_messages(request),
        Protocol::Responses => {
            let ends_in_reasoning = |turn: &Turn| turn.blocks.last().and_then(signed).is_some();
            require!(!request.turns.iter().any(ends_in_reasoning), "input: reasoning lacks its following item");
            thinking(request)
        }
    }
}

fn parameters(request: &Request) -> Verdict {
    let version = request.header("anthropic-version").unwrap_or_default();
    require!(VERSIONS.contains(&version), "anthropic-version: header must be one of {VERSIONS:?}");
    require!(request.body["max_tokens"].is_u64(), "max_tokens: field required");
    for name in ["temperature", "top_p", "top_k"] {
        require!(request.body.get(name).is_none(), "{name}: sampling parameters are not supported");
    }
    Ok(())
}

fn tools(request: &Request) -> Verdict {
    let (name_max, schema_field) = match request.protocol {
        Protocol::Anthropic => (128, "input_schema"),
        Protocol::OpenAi | Protocol::Responses => (64, "parameters"),
    };
    let mut names = HashSet::new();
    for (index, tool) in request.tools.iter().enumerate() {
        let name = text(&tool["name"]);
        require!(is_identifier(name, "_-", name_max), "tools.{index}.name: must match [a-zA-Z0-9_-]{{1,{name_max}}}");
        require!(names.insert(name), "tools.{index}.name: tool names must be unique");
        // The provider's own tools have a versioned type and no schema.
        if tool["type"].as_str().is_some_and(|kind| !matches!(kind, "custom" | "function")) {
            continue;
        }
        let schema = &tool[schema_field];
        require!(schema["type"] == "object", "tools.{index}.{schema_field}: the root must have type object");
        for keyword in ["anyOf", "oneOf", "allOf"] {
            require!(
                schema.get(keyword).is_none(),
                "tools.{index}.{schema_field}: {keyword} is not allowed at the root"
            );
        }
        if request.protocol == Protocol::Anthropic {
            for key in schema["properties"].as_object().into_iter().flat_map(|properties| properties.keys()) {
                require!(is_identifier(key, "_.-", 64), "tools.{index}.{schema_field}: bad property key {key:?}");
            }
        }
    }
    Ok(())
}

/// Every call has an id of its own, and exactly one result at the head of the next message.
fn calls(request: &Request) -> Verdict {
    let mut seen = HashSet::new();
    let mut open: Vec<&str> = Vec::new();
    for (index, turn) in request.turns.iter().enumerate() {
        let mut answered: Vec<_> = of_type(&turn.blocks, "tool_result").map(|r| text(&r["tool_use_id"])).collect();
        let leading = turn.blocks.iter().take_while(|block| block["type"] == "tool_result").count();
        require!(leading == answered.len(), "messages.{index}: tool_result blocks must come first");
        answered.sort_unstable();
        open.sort_unstable();
        require!(answered == open, "messages.{index}: each tool_use needs one tool_result in the next message");
        open = of_type(&turn.blocks, "tool_use").map(|call| text(&call["id"])).collect();
        for id in &open {
            require!(is_identifier(id, "_-", usize::MAX), "messages.{index}: tool_use id must match [a-zA-Z0-9_-]+");
            require!(seen.insert(*id), "messages.{index}: tool_use ids must be unique");
        }
    }
    require!(open.is_empty(), "messages: the last tool_use has no tool_result");
    Ok(())
}

fn content(request: &Request) -> Verdict {
    require!(request.turns.first().is_some_and(|turn| turn.role == "user"), "messages: the first must be the user's");
    let is_paused = |blocks: &[Value]| blocks.last().is_some_and(|block| block["type"] == "server_tool_use");
    require!(
        request.turns.last().is_some_and(|turn| turn.role != "assistant" || is_paused(&turn.blocks)),
        "messages: a final assistant message is not supported"
    );
    require!(!request.system.iter().any(is_blank_text), "system: text blocks must contain non-whitespace text");
    for (index, message) in items(&request.body["messages"]).iter().enumerate() {
        let role = text(&message["role"]);
        require!(matches!(role, "user" | "assistant" | "system"), "messages.{index}: unknown role {role:?}");
        let content = &message["content"];
        require!(
            !text(content).is_empty() || !items(content).is_empty(),
            "messages.{index}: content must not be empty"
        );
    }
    for (index, turn) in request.turns.iter().enumerate() {
        for block in &turn.blocks {
            let inner = &block["content"];
            let blank = is_blank_text(block) || items(inner).iter().any(is_blank_text);
            require!(!blank, "messages.{index}: text blocks must contain non-whitespace text");
            let silent_error = block["is_error"] == true && text(inner).is_empty() && items(inner).is_empty();
            require!(!silent_error, "messages.{index}: an error result must have content");
        }
        for call in of_type(&turn.blocks, "tool_use") {
            require!(call["input"].is_object(), "messages.{index}: tool_use input must be an object");
            require!(is_identifier(text(&call["name"]), "_-", 128), "messages.{index}: bad tool_use name");
        }
    }
    Ok(())
}

fn thinking(request: &Request) -> Verdict {
    for (index, turn) in request.turns.iter().enumerate() {
        let mut signer = None;
        for (thought, signature) in turn.blocks.iter().filter_map(signed) {
            require!(
                signer.get_or_insert_with(|| Signer::after(request, index)).verify(thought, signature),
                "messages.{index}: the thinking block was altered or is bound to a different conversation"
            );
        }
    }
    Ok(())
}

fn cache_markers(request: &Request) -> Verdict {
    let marked = request.prefix(usize::MAX).chain([&request.body]).filter(|block| block["cache_control"].is_object());
    let marked: Vec<_> = marked.collect();
    require!(marked.len() <= CACHE_MARKERS_MAX, "cache_control: at most {CACHE_MARKERS_MAX} markers are allowed");
    require!(marked.iter().all(|block| signed(block).is_none()), "cache_control: not allowed on thinking blocks");
    require!(
        marked.is_sorted_by_key(|block| block["cache_control"]["ttl"] != "1h"),
        "cache_control: 1h markers must come before 5m markers"
    );
    Ok(())
}

fn chat_messages(request: &Request) -> Verdict {
    require!(!request.body["tools"].as_array().is_some_and(Vec::is_empty), "tools: must not be an empty array");
    for (index, message) in items(&request.body["messages"]).iter().enumerate() {
        let (role, calls) = (text(&message["role"]), items(&message["tool_calls"]));
        require!(
            matches!(role, "system" | "developer" | "user" | "assistant" | "tool"),
            "messages.{index}: unknown role {role:?}"
        );
        require!(!message["content"].is_null() || !calls.is_empty(), "messages.{index}: content is required");
        require!(!message["tool_calls"].is_array() || !calls.is_empty(), "messages.{index}: tool_calls is empty");
        require!(
            calls.iter().all(|call| call["function"]["arguments"].is_string()),
            "messages.{index}: function arguments must be a string"
        );
    }
    Ok(())
}

fn is_blank_text(block: &Value) -> bool {
    block["type"] == "text" && text(&block["text"]).trim().is_empty()
}

fn is_identifier(name: &str, punctuation: &str, len_max: usize) -> bool {
    (1..=len_max).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}
