//! The Responses API's wire format.

use serde_json::{Value, json};

use super::answer::{Answer, Block, Frame};

/// The events up to the end of the content.
pub(super) fn content(answer: &Answer) -> Vec<Frame> {
    let mut frames = vec![Frame::new(json!({"type": "response.created", "response": {"id": answer.id}}))];
    for (index, block) in answer.blocks.iter().enumerate() {
        let reasoning = |sealed: &str, summary: Value| json!({"type": "reasoning", "summary": summary, "encrypted_content": sealed});
        let (item, event, pieces) = match block {
            Block::Text(pieces) => {
                let content = json!([{"type": "output_text", "text": pieces.concat()}]);
                (
                    json!({"type": "message", "role": "assistant", "phase": "commentary", "content": content}),
                    "output_text",
                    &pieces[..],
                )
            }
            Block::Thinking { thought, signature } => {
                let summary = json!([{"type": "summary_text", "text": thought}]);
                (reasoning(signature, summary), "reasoning_summary_text", std::slice::from_ref(thought))
            }
            Block::RedactedThinking { data } => (reasoning(data, json!([])), "", &[][..]),
            Block::ServerCall => continue,
            Block::Call { id, name, arguments } => (
                json!({"type": "function_call", "call_id": format!("call_{id}"), "name": name, "arguments": arguments.concat()}),
                "function_call_arguments",
                &arguments[..],
            ),
        };
        let about = |kind: &str, item: Value| Frame::new(json!({"type": kind, "output_index": index, "item": item}));
        // An item is whole only when it is done.
        frames.push(about("response.output_item.added", json!({"type": item["type"]})));
        frames.extend(pieces.iter().map(|piece| {
            Frame::new(json!({"type": format!("response.{event}.delta"), "output_index": index, "delta": piece}))
                .carrying(piece)
        }));
        frames.push(about("response.output_item.done", item));
    }
    frames
}

/// The event that closes a healthy stream.
pub(super) fn ending(answer: &Answer) -> Vec<Frame> {
    let (kind, details) = match answer.stop.as_str() {
        "end_turn" | "stop_sequence" | "tool_use" => ("response.completed", Value::Null),
        "max_tokens" => ("response.incomplete", json!({"reason": "max_output_tokens"})),
        "refusal" => ("response.incomplete", json!({"reason": "content_filter"})),
        other => ("response.incomplete", json!({"reason": other})),
    };
    let bill = answer.bill;
    let usage = json!({
        "input_tokens": bill.prompt(),
        "input_tokens_details": {
            "cached_tokens": bill.cache_read,
            "cache_write_tokens": bill.cache_write_5m + bill.cache_write_1h,
        },
        "output_tokens": bill.output,
    });
    vec![Frame::new(
        json!({"type": kind, "response": {"id": answer.id, "incomplete_details": details, "usage": usage}}),
    )]
}

pub(super) fn overloaded() -> Value {
    json!({"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Overloaded"}}})
}

/// One item of `input`, as a role and Anthropic's blocks.
pub(super) fn as_blocks(item: &Value) -> (&str, Vec<Value>) {
    let parts = |content: &Value| match content {
        Value::Array(parts) => Vec::from_iter(parts.iter().map(|part| match part["type"].as_str() {
            Some("input_text" | "output_text") => json!({"type": "text", "text": part["text"]}),
            _ => part.clone(),
        })),
        text => vec![json!({"type": "text", "text": text})],
    };
    match item["type"].as_str() {
        Some("function_call") => (
            "assistant",
            vec![json!({"type": "tool_use", "id": item["call_id"], "name": item["name"], "input": item["arguments"]})],
        ),
        Some("function_call_output") => (
            "user",
            vec![json!({"type": "tool_result", "tool_use_id": item["call_id"], "content": parts(&item["output"])})],
        ),
        Some("reasoning") => {
            let thought = item["summary"][0]["text"].as_str().unwrap_or_default();
            (
                "assistant",
                vec![json!({"type": "thinking", "thinking": thought, "signature": item["encrypted_content"]})],
            )
        }
        _ => (item["role"].as_str().unwrap_or_default(), parts(&item["content"])),
    }
}
