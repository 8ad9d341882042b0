//! Why an attempt failed, and whether another may do better.

use crate::history::{REJECTED, TOO_LONG};
use caravan_chassis::{error_chain, prefix};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::Value;
use std::time::SystemTime;

const MAX_MESSAGE_BYTES: usize = 1000;

/// How providers say that a prompt does not fit.
const TOO_LONG_SIGNS: [&str; 6] = [
    "prompt is too long",
    "request_too_large",
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "exceeds the context window",
];
/// The words in which providers say that they cannot take a file.
const MEDIA_WORDS: [&str; 8] = ["image", "images", "pdf", "pdfs", "document", "documents", "multimodal", "vision"];
/// Limits on spending, which waiting does not lift.
const SPENT_SIGNS: [&str; 2] = ["spend_limit_reached", "insufficient_quota"];

#[derive(Debug, PartialEq)]
pub(super) struct Failure {
    pub code: &'static str,
    pub message: String,
    pub may_pass: bool,
    pub retry_after_ms: Option<i64>,
    /// The provider would not take the signed thinking in the history.
    pub rejects_thinking: bool,
    pub rejects_media: bool,
}

impl Failure {
    pub(super) fn passing(code: &'static str, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            may_pass: true,
            retry_after_ms: None,
            rejects_thinking: false,
            rejects_media: false,
        }
    }

    pub(super) fn garbled(cause: &(dyn std::error::Error + 'static)) -> Self {
        Self::passing("provider_stream_broken", format!("the model's stream broke: {}", error_chain(cause)))
    }

    /// An error inside a stream that began well.
    pub(super) fn in_stream(error: &Value) -> Self {
        let is = |names: &[&str]| names.iter().any(|name| error["type"] == *name || error["code"] == *name);
        let status =
            if is(&["invalid_request_error", "exceed_context_size_error", "context_length_exceeded", "invalid_prompt"])
            {
                StatusCode::BAD_REQUEST
            } else if is(&["rate_limit_error", "rate_limit_exceeded", "insufficient_quota"]) {
                StatusCode::TOO_MANY_REQUESTS
            } else {
                StatusCode::INTERNAL_SERVER_ERROR
            };
        Self::of_response(status, &HeaderMap::new(), &error.to_string())
    }

    pub(super) fn of_response(status: StatusCode, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let says = |signs: &[&str]| signs.iter().any(|sign| body.contains(sign));
        let (code, may_pass) = match status.as_u16() {
            413 => (TOO_LONG, false),
            400..500 if says(&TOO_LONG_SIGNS) => (TOO_LONG, false),
            400..500 if status == StatusCode::PAYMENT_REQUIRED || says(&SPENT_SIGNS) => ("provider_billing", false),
            401 | 403 => ("provider_auth", false),
            404 => ("model_not_found", false),
            429 => ("provider_rate_limited", true),
            408 | 409 | 500.. => ("provider_unavailable", true),
            _ => (REJECTED, false),
        };
        let about_thinking =
            says(&["bound to a different conversation"]) || (says(&["thinking"]) && says(&["signature"]));
        Self {
            code,
            message: format!("the model's provider answered {}: {}", status.as_u16(), explanation(body)),
            may_pass: header("x-should-retry").and_then(|advice| advice.parse().ok()).unwrap_or(may_pass),
            retry_after_ms: retry_after_ms(header("retry-after-ms"), header("retry-after")),
            rejects_thinking: status == StatusCode::BAD_REQUEST && about_thinking,
            // llama.cpp says it with a 500, and OpenRouter with a 404.
            rejects_media: matches!(status.as_u16(), 400 | 404 | 415 | 422 | 500)
                && code != TOO_LONG
                && is_about_media(&explanation(body)),
        }
    }

    /// Whether another model would be likely to do better.
    pub(super) fn is_outage(&self) -> bool {
        self.may_pass || self.code == "model_not_found"
    }
}

/// Whole words, since files that are dropped never come back, and "documentation" is no "document".
fn is_about_media(message: &str) -> bool {
    let mut words = message.split(|letter: char| !letter.is_alphanumeric());
    message.contains("file_data") || words.any(|word| MEDIA_WORDS.iter().any(|sign| word.eq_ignore_ascii_case(sign)))
}

fn explanation(body: &str) -> String {
    let error: Value = serde_json::from_str(body).unwrap_or_default();
    let places = ["/error/message", "/0/error/message", "/message", "/error"];
    let message = places.into_iter().find_map(|place| error.pointer(place)?.as_str());
    prefix(message.unwrap_or(body).trim(), MAX_MESSAGE_BYTES).to_owned()
}

fn retry_after_ms(milliseconds: Option<&str>, seconds_or_date: Option<&str>) -> Option<i64> {
    let number = |text: Option<&str>| text?.trim().parse::<f64>().ok();
    let until_date = || {
        let date = httpdate::parse_http_date(seconds_or_date?).ok()?;
        Some(date.duration_since(SystemTime::now()).unwrap_or_default().as_secs_f64())
    };
    let delay_ms = number(milliseconds).or_else(|| Some(number(seconds_or_date).or_else(until_date)? * 1000.0))?;
    Some((delay_ms as i64).max(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_message_about_files_costs_a_conversation_its_files() {
        let rejects = |message: &str| {
            let body = serde_json::json!({"error": {"message": message}, "see": "image"}).to_string();
            Failure::of_response(StatusCode::INTERNAL_SERVER_ERROR, &HeaderMap::new(), &body).rejects_media
        };
        let about_files = ["Images are not supported", "messages.0.content.1.image.source: bad", "Invalid `image_url`"];
        assert!(about_files.into_iter().all(rejects));
        assert!(!["See the documentation", "No capacity is provisioned"].into_iter().any(rejects));
    }
}
