//! The Anthropic Messages API.

use super::{Base64, Failure, Parser, Prompt, Report, Stop, Wire, overwrite, parsed, raw_object, to_json};
use crate::history::{Message, is_blank};
use crate::stream::Output;
use caravan_proto::PDF;
use caravan_proto::common::Media;
use caravan_proto::conversations::{CallRequest, Setup, Thinking, TurnEnd, block};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::borrow::Cow;
use std::collections::HashMap;

const VERSION: &str = "2026-10-21";

pub(super) struct Messages;

impl Wire for Messages {
    fn path(&self) -> &'static str {
        "/v1/messages"
    }

    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        [("anthropic-version", VERSION)]
            .into_iter()
            .chain(key.map(|key| ("x-api-key", key)))
            .map(|(name, value)| (name, value.to_owned()))
            .collect()
    }

    fn fixed_fields(&self, setup: &Setup) -> Value {
        // One marker caches the set-up for every conversation; the top-level one follows each history as it grows.
        let marker = json!({"type": "ephemeral"});
        let mut fields = json!({"model": setup.model, "stream": true, "cache_control": marker});
        let tools = setup.tools.iter().map(|tool| {
            json!({"name": tool.name, "description": tool.description, "input_schema": parsed(&tool.input_schema)})
        });
        let mut tools: Vec<Value> = tools.collect();
        if !is_blank(&setup.system_prompt) {
            fields["system"] = json!([{"type": "text", "text": setup.system_prompt, "cache_control": marker}]);
        } else if let Some(last) = tools.last_mut() {
            last["cache_control"] = marker;
        }
        if !tools.is_empty() {
            fields["tools"] = tools.into();
        }
        if thinks_unasked(&setup.model) {
            fields["thinking"] = json!({"type": "adaptive", "display": "summarized"});
        }
        if !setup.effort.is_empty() {
            fields["output_config"] = json!({"effort": setup.effort});
        }
        fields
    }

    fn turn_fields(&self, _: &Setup, prompt: Prompt) -> Vec<u8> {
        #[derive(Serialize)]
        struct Fields<'a> {
            max_tokens: i64,
            messages: Vec<WireMessage<'a>>,
            #[serde(skip_serializing_if = "Option::is_none")]
            tool_choice: Option<Value>,
        }
        let mut messages: Vec<_> = prompt.messages.iter().map(wire_message).collect();
        // The two markers that are left go after a client's instructions, which come first, and after its history.
        let seeded = prompt.seeded.min(messages.len());
        for index in (seeded > 0).then(|| [0, seeded - 1]).into_iter().flatten() {
            if let Some(last @ &mut Content::Text { text }) = messages[index].content.last_mut() {
                *last = Content::MarkedText { text, cache_control: json!({"type": "ephemeral"}) };
            }
        }
        to_json(&Fields {
            max_tokens: prompt.max_output_tokens,
            messages,
            tool_choice: prompt.forbids_tools.then(|| json!({"type": "none"})),
        })
    }

    fn parser(&self) -> Box<dyn Parser> {
        Box::<Events>::default()
    }
}

/// From generation 5, a model thinks whether or not it is asked to, but shows nothing of it unless it is.
fn thinks_unasked(model: &str) -> bool {
    let generation = model.strip_prefix("claude-").and_then(|name| name.split('-').nth(1)?.parse::<u8>().ok());
    generation.is_some_and(|generation| generation >= 5)
}

#[derive(Serialize)]
struct WireMessage<'a> {
    role: &'static str,
    content: Vec<Content<'a>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Content<'a> {
    Text {
        text: &'a str,
    },
    #[serde(rename = "text")]
    MarkedText {
        text: &'a str,
        cache_control: Value,
    },
    Thinking {
        thinking: &'a str,
        signature: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: ResultContent<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
    },
    #[serde(untagged)]
    Opaque(&'a RawValue),
}

#[derive(Serialize)]
#[serde(untagged)]
enum ResultContent<'a> {
    Text(&'a str),
    Blocks(Vec<Content<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: Base64<'a>,
}

fn wire_media(file: &Media) -> Content<'_> {
    let source = Source { media_type: &file.media_type, data: Base64 { file, is_url: false } };
    if file.media_type == PDF { Content::Document { source } } else { Content::Image { source } }
}

fn wire_message(message: &Message) -> WireMessage<'_> {
    match message {
        Message::User { results, media, texts } => {
            let results = results.iter().map(|answer| Content::ToolResult {
                tool_use_id: &answer.provider_id,
                content: match answer.media.as_slice() {
                    [] => ResultContent::Text(&answer.text),
                    media => {
                        let text = Content::Text { text: &answer.text };
                        ResultContent::Blocks([text].into_iter().chain(media.iter().map(wire_media)).collect())
                    }
                },
                is_error: answer.is_error,
            });
            WireMessage {
                role: "user",
                content: results
                    .chain(media.iter().map(wire_media))
                    .chain(texts.iter().map(|text| Content::Text { text }))
                    .collect(),
            }
        }
        Message::Assistant(blocks) => {
            let content = blocks.iter().map(|block| match block {
                block::Kind::Text(text) => Content::Text { text },
                block::Kind::Thinking(Thinking { text, signature }) => Content::Thinking { thinking: text, signature },
                block::Kind::Call(call) => {
                    Content::ToolUse { id: &call.provider_id, name: &call.tool, input: raw_object(&call.input) }
                }
                block::Kind::Opaque(text) => Content::Opaque(raw_object(text)),
            });
            WireMessage { role: "assistant", content: content.collect() }
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Event<'a> {
    #[serde(rename = "type", borrow)]
    kind: Cow<'a, str>,
    index: u32,
    #[serde(borrow)]
    delta: Delta<'a>,
    content_block: Value,
    message: Opening,
    usage: Option<WireUsage>,
    error: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Delta<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
    #[serde(borrow)]
    thinking: Cow<'a, str>,
    #[serde(borrow)]
    partial_json: Cow<'a, str>,
    signature: Option<String>,
    stop_reason: Option<String>,
    stop_details: Value,
}

#[derive(Default, Deserialize)]
struct Opening {
    usage: Option<WireUsage>,
}

#[derive(Deserialize)]
struct WireUsage {
    input_tokens: Option<u32>,
    cache_read_input_tokens: Option<u32>,
    cache_creation_input_tokens: Option<u32>,
    cache_creation: Option<CacheCreation>,
    output_tokens: Option<u32>,
}

#[derive(Deserialize)]
struct CacheCreation {
    ephemeral_1h_input_tokens: Option<u32>,
}

#[derive(Default)]
struct Events {
    /// Where each call and thought is in the output. Some servers open a block before they close the last.
    places: HashMap<u32, usize>,
}

impl Parser for Events {
    fn feed(&mut self, data: &str, output: &mut Output, report: &mut Report) -> Result<bool, Failure> {
        let event: Event = serde_json::from_str(data).map_err(|error| Failure::garbled(&error))?;
        match &*event.kind {
            "content_block_delta" => self.add(event.index, &event.delta, output),
            "content_block_start" => self.open(event.index, event.content_block, output),
            "message_start" => event.message.usage.iter().for_each(|usage| usage.report_in(report)),
            "message_delta" => {
                event.usage.iter().for_each(|usage| usage.report_in(report));
                report.has_output_usage |= event.usage.is_some_and(|usage| usage.output_tokens.is_some());
                if let Some(reason) = &event.delta.stop_reason {
                    report.stop = Some(stop(reason, &event.delta.stop_details, report)?);
                }
            }
            "message_stop" => return Ok(true),
            "error" => return Err(Failure::in_stream(&event.error)),
            _ => {}
        }
        Ok(false)
    }
}

impl Events {
    fn open(&mut self, index: u32, block: Value, output: &mut Output) {
        let field = |name: &str| block[name].as_str().unwrap_or_default();
        match field("type") {
            "text" => output.add_text(field("text")),
            "thinking" => {
                let thinking = Thinking { text: String::new(), signature: field("signature").to_owned() };
                self.places.insert(index, output.push(block::Kind::Thinking(thinking)));
                output.add_thinking(field("thinking"));
            }
            "tool_use" => {
                let whole =
                    block["input"].as_object().filter(|input| !input.is_empty()).map(|_| block["input"].to_string());
                let (provider_id, tool) = (field("id").to_owned(), field("name").to_owned());
                let call =
                    CallRequest { provider_id, tool, input: whole.unwrap_or_default(), ..CallRequest::default() };
                self.places.insert(index, output.push(block::Kind::Call(call)));
            }
            _ => drop(output.push(block::Kind::Opaque(block.to_string()))),
        }
    }

    fn add(&self, index: u32, delta: &Delta, output: &mut Output) {
        output.add_text(&delta.text);
        output.add_thinking(&delta.thinking);
        let Some(&place) = self.places.get(&index) else { return };
        if let Some(signature) = &delta.signature {
            output.sign(place, signature);
        } else if let Some(call) = output.call(place) {
            call.input.push_str(&delta.partial_json);
        }
    }
}

impl WireUsage {
    /// Counts are cumulative, so a later one replaces an earlier.
    fn report_in(&self, report: &mut Report) {
        report.has_input_usage |= self.input_tokens.is_some();
        overwrite(&mut report.usage.input_tokens, self.input_tokens);
        overwrite(&mut report.usage.cache_read_tokens, self.cache_read_input_tokens);
        overwrite(&mut report.usage.cache_write_tokens, self.cache_creation_input_tokens);
        overwrite(&mut report.usage.output_tokens, self.output_tokens);
        let kept_an_hour = self.cache_creation.as_ref().and_then(|split| split.ephemeral_1h_input_tokens);
        overwrite(&mut report.cache_write_1h_tokens, kept_an_hour);
    }
}

fn stop(reason: &str, details: &Value, report: &mut Report) -> Result<Stop, Failure> {
    Ok(match reason {
        "end_turn" | "stop_sequence" => Stop::Answered,
        "tool_use" => Stop::WantsCalls,
        "max_tokens" | "model_context_window_exceeded" => Stop::early(TurnEnd::Cut, "max_tokens"),
        "pause_turn" => Stop::early(TurnEnd::Paused, ""),
        "refusal" => {
            // A refusal reports usage even when it is free, as most are that come before any output.
            let is_billed =
                matches!(details["category"].as_str(), Some("bio" | "frontier_llm" | "reasoning_extraction"));
            if report.usage.output_tokens == 0 && !is_billed {
                (report.usage, report.cache_write_1h_tokens) = Default::default();
            }
            let message = details["explanation"].as_str().unwrap_or_default().to_owned();
            Stop::Other { end: TurnEnd::Refused, reason: "refusal", message }
        }
        "schema_enforcement_failed" | "server_timeout" => {
            return Err(Failure::passing("provider_unavailable", format!("the model stopped with `{reason}`")));
        }
        _ => Stop::early(TurnEnd::Cut, "unknown_stop_reason"),
    })
}
