//! Errors over HTTP, as RFC 9457 problem documents.

use crate::grpc::status;
use axum::response::{IntoResponse, Response};
use http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use http::{HeaderValue, StatusCode};
use serde::{Deserialize, Serialize};
use tonic::{Code, Status};

/// An RFC 9457 problem document.
#[derive(Debug, Serialize, Deserialize, utoipa::ToSchema)]
pub struct Problem {
    /// Always `about:blank`.
    #[serde(rename = "type")]
    pub kind: String,
    pub title: String,
    pub status: u16,
    /// Stable: branch on this.
    pub code: String,
    pub detail: String,
}

impl Problem {
    pub fn new(status: StatusCode, code: &str, detail: impl Into<String>) -> Self {
        Self {
            kind: "about:blank".to_owned(),
            title: status.canonical_reason().unwrap_or_default().to_owned(),
            status: status.as_u16(),
            code: code.to_owned(),
            detail: detail.into(),
        }
    }
}

impl From<Status> for Problem {
    fn from(error: Status) -> Self {
        let (status, code) = match error.code() {
            _ if status::is_transient(&error) => (StatusCode::SERVICE_UNAVAILABLE, "unavailable"),
            Code::InvalidArgument => (StatusCode::BAD_REQUEST, "invalid_argument"),
            Code::Unauthenticated => (StatusCode::UNAUTHORIZED, "unauthenticated"),
            Code::PermissionDenied => (StatusCode::FORBIDDEN, "forbidden"),
            Code::NotFound => (StatusCode::NOT_FOUND, "not_found"),
            Code::AlreadyExists | Code::Aborted | Code::FailedPrecondition => (StatusCode::CONFLICT, "conflict"),
            Code::OutOfRange => (StatusCode::PAYLOAD_TOO_LARGE, "too_large"),
            Code::ResourceExhausted => (StatusCode::TOO_MANY_REQUESTS, "too_many"),
            _ => (StatusCode::INTERNAL_SERVER_ERROR, "internal"),
        };
        let reason = status::reason(&error).map(|reason| reason.to_lowercase());
        Self::new(status, reason.as_deref().unwrap_or(code), error.message())
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let status = StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let mut response = (status, [(CONTENT_TYPE, "application/problem+json")], axum::Json(self)).into_response();
        let advice = match status {
            StatusCode::UNAUTHORIZED => Some((WWW_AUTHENTICATE, "Bearer")),
            StatusCode::SERVICE_UNAVAILABLE | StatusCode::TOO_MANY_REQUESTS => Some((RETRY_AFTER, "2")),
            _ => None,
        };
        response.headers_mut().extend(advice.map(|(name, value)| (name, HeaderValue::from_static(value))));
        response
    }
}
