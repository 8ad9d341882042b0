//! Errors in OpenAI's shape.

use crate::doors::follow::Shortfall;
use axum::Json;
use axum::body::to_bytes;
use axum::response::{IntoResponse, Response};
use caravan_chassis::problem::Problem;
use http::StatusCode;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use serde::Serialize;
use serde_json::{Value, json};
use utoipa::ToSchema;

#[derive(Serialize, ToSchema)]
pub struct OpenAiError {
    /// `{message, type, param, code}`. `code` is that of the API's problem documents, or the reason of a failed run.
    #[schema(value_type = Object)]
    error: Value,
}

impl OpenAiError {
    fn new(status: u16, code: &str, message: &str) -> Self {
        let kind = match status {
            401 => "authentication_error",
            403 => "permission_error",
            429 => "rate_limit_error",
            500.. => "server_error",
            _ => "invalid_request_error",
        };
        Self { error: json!({"message": message, "type": kind, "param": null, "code": code}) }
    }
}

impl From<Shortfall> for OpenAiError {
    fn from(failure: Shortfall) -> Self {
        Self::new(StatusCode::BAD_GATEWAY.as_u16(), &failure.code, &failure.message)
    }
}

/// For a run that has begun. The SDKs would repeat the request, and with it whatever the run has done.
impl IntoResponse for OpenAiError {
    fn into_response(self) -> Response {
        (StatusCode::BAD_GATEWAY, [("x-should-retry", "false")], Json(self)).into_response()
    }
}

/// Turns a problem document, from whichever layer, into OpenAI's error.
pub async fn restate(response: Response) -> Response {
    if response.headers().get(CONTENT_TYPE).is_none_or(|kind| kind != "application/problem+json") {
        return response;
    }
    let (mut parts, body) = response.into_parts();
    let body = to_bytes(body, usize::MAX).await.unwrap_or_default();
    let Ok(Problem { status, code, detail, .. }) = serde_json::from_slice(&body) else {
        return parts.status.into_response();
    };
    parts.headers.remove(CONTENT_TYPE);
    parts.headers.remove(CONTENT_LENGTH);
    (parts, Json(OpenAiError::new(status, &code, &detail))).into_response()
}
