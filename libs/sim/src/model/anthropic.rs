//! The Messages API's wire format.

use serde_json::{Value, json};

use super::answer::{Answer, Block, Frame, unique_id};
use super::request::Request;

/// The events up to the end of the content.
pub(super) fn content(request: &Request, answer: &Answer) -> Vec<Frame> {
    let bill = answer.bill;
    let message = json!({
        "id": format!("msg_{}", answer.id), "type": "message", "role": "assistant", "model": request.model(),
        "content": [], "stop_reason": null, "stop_sequence": null,
        "usage": {
            "input_tokens": bill.input,
            "cache_read_input_tokens": bill.cache_read,
            "cache_creation_input_tokens": bill.cache_write_5m + bill.cache_write_1h,
            "cache_creation": {
                "ephemeral_5m_input_tokens": bill.cache_write_5m,
                "ephemeral_1h_input_tokens": bill.cache_write_1h,
            },
            "output_tokens": bill.output.min(1),
        },
    });
    let mut frames =
        vec![Frame::new(json!({"type": "message_start", "message": message})), Frame::new(json!({"type": "ping"}))];
    for (index, block) in answer.blocks.iter().enumerate() {
        let delta = |kind: &str, field: &str, piece: &str| {
            Frame::new(json!({"type": "content_block_delta", "index": index, "delta": {"type": kind, field: piece}}))
        };
        let (start, deltas) = match block {
            Block::Text(pieces) => (
                json!({"type": "text", "text": ""}),
                pieces.iter().map(|piece| delta("text_delta", "text", piece).carrying(piece)).collect(),
            ),
            Block::Thinking { thought, signature } => {
                let shown =
                    (!thought.is_empty()).then(|| delta("thinking_delta", "thinking", thought).carrying(thought));
                (
                    json!({"type": "thinking", "thinking": "", "signature": ""}),
                    shown.into_iter().chain([delta("signature_delta", "signature", signature)]).collect(),
                )
            }
            Block::RedactedThinking { data } => (json!({"type": "redacted_thinking", "data": data}), Vec::new()),
            Block::ServerCall => {
                let id = format!("srvtoolu_{}", answer.id);
                (json!({"type": "server_tool_use", "id": id, "name": "web_search", "input": {}}), Vec::new())
            }
            Block::Call { id, name, arguments } => (
                json!({"type": "tool_use", "id": format!("toolu_{id}"), "name": name, "input": {}}),
                arguments
                    .iter()
                    .map(|piece| delta("input_json_delta", "partial_json", piece).carrying(piece))
                    .collect(),
            ),
        };
        frames.push(Frame::new(json!({"type": "content_block_start", "index": index, "content_block": start})));
        frames.extend(deltas);
        frames.push(Frame::new(json!({"type": "content_block_stop", "index": index})));
    }
    frames
}

/// The events that close a healthy stream.
pub(super) fn ending(answer: &Answer) -> Vec<Frame> {
    let bill = answer.bill;
    let delta = json!({"stop_reason": answer.stop, "stop_sequence": null, "stop_details": null});
    // Counts are cumulative and may be null, so a client must neither add them up nor overwrite blindly.
    let usage = json!({
        "input_tokens": bill.input,
        "cache_read_input_tokens": bill.cache_read,
        "cache_creation_input_tokens": null,
        "output_tokens": bill.output,
    });
    vec![
        Frame::new(json!({"type": "message_delta", "delta": delta, "usage": usage})),
        Frame::new(json!({"type": "message_stop"})),
    ]
}

pub(super) fn error(status: u16, message: &str) -> Value {
    let kind = match status {
        401 => "authentication_error",
        402 => "billing_error",
        403 => "permission_error",
        404 => "not_found_error",
        409 => "conflict_error",
        413 => "request_too_large",
        429 => "rate_limit_error",
        504 => "timeout_error",
        529 => "overloaded_error",
        500.. => "api_error",
        _ => "invalid_request_error",
    };
    json!({"type": "error", "error": {"type": kind, "message": message}, "request_id": format!("req_{}", unique_id())})
}
