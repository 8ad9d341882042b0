use super::*;
use caravan_proto::conversations::Turn;
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::json;

fn read(wire: &dyn Wire, events: &[Value]) -> (Turn, Report) {
    let (mut parser, mut output, mut report) = (wire.parser(), Output::default(), Report::default());
    for event in events {
        parser.feed(&event.to_string(), &mut output, &mut report).unwrap();
    }
    (Turn { blocks: output.blocks().to_vec(), ..Turn::default() }, report)
}

fn calls(turn: &Turn) -> Vec<(&str, &str)> {
    turn.calls().map(|call| (call.tool.as_str(), call.input.as_str())).collect()
}

const CHAT: openai::ChatCompletions = openai::ChatCompletions { is_openai: false };

#[test]
fn both_shapes_of_usage_give_the_same_counts_and_a_later_report_replaces_an_earlier() {
    let expected = Usage { input_tokens: 10, cache_read_tokens: 1000, cache_write_tokens: 0, output_tokens: 7 };
    let anthropic = [
        json!({"type": "message_start", "message": {"usage": {"input_tokens": 10, "cache_read_input_tokens": 1000, "output_tokens": 1}}}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"},
            "usage": {"input_tokens": null, "cache_read_input_tokens": 1000, "output_tokens": 7}}),
    ];
    let chat = [
        json!({"choices": [], "usage": {"prompt_tokens": 1010, "completion_tokens": 7, "prompt_tokens_details": {"cached_tokens": 1000}}}),
    ];
    assert_eq!(read(&anthropic::Messages, &anthropic).1.usage, expected);
    assert_eq!(read(&CHAT, &chat).1.usage, expected);
}

#[test]
fn blocks_that_overlap_are_told_apart_by_index() {
    let start = |index, name| json!({"type": "content_block_start", "index": index, "content_block": {"type": "tool_use", "id": name, "name": name}});
    let piece = |index, text| json!({"type": "content_block_delta", "index": index, "delta": {"partial_json": text}});
    let events =
        [start(0, "a"), piece(0, "{\"x\""), start(1, "b"), piece(1, "{}"), piece(0, ":1}"), json!({"type": "news"})];
    assert_eq!(calls(&read(&anthropic::Messages, &events).0), [("a", "{\"x\":1}"), ("b", "{}")]);
}

#[test]
fn chat_calls_are_told_apart_with_a_missing_or_repeated_index() {
    for index in [json!(null), json!(0)] {
        let delta = |call: Value| json!({"choices": [{"delta": {"content": null, "tool_calls": [call]}}]});
        let events = [
            delta(json!({"index": index, "id": "1", "function": {"name": "a", "arguments": "{\"x\""}})),
            delta(json!({"index": index, "function": {"arguments": ":1}"}})),
            delta(json!({"index": index, "id": "2", "function": {"name": "b", "arguments": {"y": 2}}})),
            json!({"choices": [{"finish_reason": "stop"}]}),
        ];
        let (turn, report) = read(&CHAT, &events);
        assert_eq!(calls(&turn), [("a", "{\"x\":1}"), ("b", "{\"y\":2}")]);
        assert!(matches!(report.stop, Some(Stop::WantsCalls)));
    }
}

#[test]
fn only_failures_that_may_pass_are_retried() {
    let error = |kind: &str, message: &str| json!({"error": {"type": kind, "message": message}}).to_string();
    for (status, header, body, expected) in [
        (529, ("retry-after", "2"), error("overloaded_error", "busy"), ("provider_unavailable", true, Some(2000))),
        (429, ("retry-after-ms", "250"), String::new(), ("provider_rate_limited", true, Some(250))),
        (429, ("x", "y"), error("enforced_spend_limit_reached", "cap"), ("provider_billing", false, None)),
        (500, ("x-should-retry", "false"), "<html>".to_owned(), ("provider_unavailable", false, None)),
        (400, ("x", "y"), error("exceed_context_size_error", "big"), ("context_too_long", false, None)),
        (401, ("x", "y"), error("authentication_error", "no"), ("provider_auth", false, None)),
    ] {
        let headers = HeaderMap::from_iter([(header.0.parse().unwrap(), header.1.parse().unwrap())]);
        let failure = Failure::of_response(StatusCode::from_u16(status).unwrap(), &headers, &body);
        assert_eq!((failure.code, failure.may_pass, failure.retry_after_ms), expected);
    }
}

#[test]
fn a_local_server_is_shown_no_rule_that_its_grammars_cannot_express() {
    let text = json!({"type": "string", "pattern": "(?!x)", "maxLength": 100_000});
    let input_schema = json!({"type": "object", "properties": {"pattern": {"anyOf": [text]}}}).to_string();
    let tools = vec![caravan_proto::common::ToolDefinition { input_schema, ..Default::default() }];
    let shown = CHAT.fixed_fields(&Setup { tools, ..Setup::default() });
    assert_eq!(
        shown["tools"][0]["function"]["parameters"]["properties"],
        json!({"pattern": {"anyOf": [{"type": "string"}]}})
    );
}

#[test]
fn openrouters_signed_reasoning_goes_back_whole() {
    let piece = |detail: Value| json!({"choices": [{"delta": {"reasoning_details": [detail]}}]});
    let (mut parser, mut output, mut report) = (CHAT.parser(), Output::default(), Report::default());
    let thought = |text, signature: Option<&str>| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
    for data in
        [piece(thought("So ", None)).to_string(), piece(thought("then.", Some("seal"))).to_string(), "[DONE]".into()]
    {
        parser.feed(&data, &mut output, &mut report).unwrap();
    }
    let messages = [Message::Assistant(output.blocks().iter().filter_map(|block| block.kind.clone()).collect())];
    let sent = CHAT.turn_fields(
        &Setup::default(),
        Prompt { messages: &messages, seeded: 0, max_output_tokens: 1, forbids_tools: false },
    );
    let sent: Value = serde_json::from_slice(&sent).unwrap();
    assert_eq!(sent["messages"][0]["reasoning_details"], json!([thought("So then.", Some("seal"))]));
}
