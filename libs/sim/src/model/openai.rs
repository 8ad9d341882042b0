//! The Chat Completions wire format.

use serde_json::{Value, json};

use super::answer::{Answer, Block, Frame};
use super::request::Request;

/// The chunks up to the end of the content.
pub(super) fn content(request: &Request, answer: &Answer) -> Vec<Frame> {
    let delta = |delta: Value| Frame::new(chunk(request, answer, json!([choice(delta, None)])));
    let mut frames = vec![delta(json!({"role": "assistant", "content": ""}))];
    let mut index = 0;
    for block in &answer.blocks {
        match block {
            Block::Text(pieces) => {
                frames.extend(pieces.iter().map(|piece| delta(json!({"content": piece})).carrying(piece)));
            }
            // OpenAI streams no reasoning; this is where compatible servers put it.
            Block::Thinking { thought, .. } => frames.push(delta(json!({"reasoning": thought})).carrying(thought)),
            Block::RedactedThinking { .. } | Block::ServerCall => {}
            Block::Call { id, name, arguments } => {
                let function = json!({"name": name, "arguments": ""});
                let call =
                    json!({"index": index, "id": format!("call_{id}"), "type": "function", "function": function});
                frames.push(delta(json!({"tool_calls": [call]})));
                frames.extend(arguments.iter().map(|piece| {
                    delta(json!({"tool_calls": [{"index": index, "function": {"arguments": piece}}]})).carrying(piece)
                }));
                index += 1;
            }
        }
    }
    frames
}

/// The chunks that close a healthy stream. Usage is sent only when it was asked for.
pub(super) fn ending(request: &Request, answer: &Answer) -> Vec<Frame> {
    let reason = match answer.stop.as_str() {
        "end_turn" | "stop_sequence" => "stop",
        "tool_use" => "tool_calls",
        "max_tokens" => "length",
        "refusal" => "content_filter",
        other => other,
    };
    let mut frames = vec![Frame::new(chunk(request, answer, json!([choice(json!({}), Some(reason))])))];
    if request.body["stream_options"]["include_usage"] == true {
        let bill = answer.bill;
        let mut last = chunk(request, answer, json!([]));
        last["usage"] = json!({
            "prompt_tokens": bill.prompt(),
            "completion_tokens": bill.output,
            "total_tokens": bill.prompt() + bill.output,
            "prompt_tokens_details": {
                "cached_tokens": bill.cache_read,
                "cache_write_tokens": bill.cache_write_5m + bill.cache_write_1h,
            },
        });
        frames.push(Frame::new(last));
    }
    frames.push(Frame { text: "data: [DONE]\n\n".to_owned(), output_bytes: None });
    frames
}

pub(super) fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        429 => "rate_limit_error",
        500.. => "server_error",
        _ => "invalid_request_error",
    };
    json!({"error": {"message": message, "type": kind, "param": null, "code": null}})
}

fn chunk(request: &Request, answer: &Answer, choices: Value) -> Value {
    let id = format!("chatcmpl-{}", answer.id);
    json!({"id": id, "object": "chat.completion.chunk", "created": 0, "model": request.model(), "choices": choices})
}

fn choice(delta: Value, finish_reason: Option<&str>) -> Value {
    json!({"index": 0, "delta": delta, "finish_reason": finish_reason})
}
