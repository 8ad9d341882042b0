//! Errors on the wire. Each carries a stable reason that clients can branch on.

use std::collections::HashMap;
use std::error::Error;
use std::fmt::Display;
use tonic::{Code, Status};
use tonic_types::{ErrorDetails, StatusExt};

const DOMAIN: &str = "caravan";

/// The reason given to a run's former owner.
pub const FENCED: &str = "FENCED";

pub fn refuse(code: Code, reason: &str, message: impl Into<String>) -> Status {
    Status::with_error_details(code, message, ErrorDetails::with_error_info(reason, DOMAIN, HashMap::new()))
}

/// `problem` continues a sentence that begins with the field's name.
pub fn invalid(field: &str, problem: impl Display) -> Status {
    let mut details = ErrorDetails::with_error_info("INVALID_ARGUMENT", DOMAIN, HashMap::new());
    details.add_bad_request_violation(field, problem.to_string());
    Status::with_error_details(Code::InvalidArgument, format!("`{field}` {problem}"), details)
}

/// The one answer for what does not exist and for what belongs to someone else.
pub fn not_found(what: &str) -> Status {
    refuse(Code::NotFound, "NOT_FOUND", format!("there is no such {what}"))
}

pub fn unauthenticated(message: impl Into<String>) -> Status {
    refuse(Code::Unauthenticated, "UNAUTHENTICATED", message)
}

pub fn forbidden(message: impl Into<String>) -> Status {
    refuse(Code::PermissionDenied, "FORBIDDEN", message)
}

pub fn unavailable(message: impl Into<String>) -> Status {
    refuse(Code::Unavailable, "UNAVAILABLE", message)
}

pub fn fenced() -> Status {
    refuse(Code::Aborted, FENCED, "the run has passed to another owner")
}

/// Logs the whole cause, and tells the caller none of it.
pub fn internal(error: &(dyn Error + 'static)) -> Status {
    tracing::error!(error = crate::error_chain(error), "internal error");
    refuse(Code::Internal, "INTERNAL", "an internal error was logged")
}

pub fn reason(status: &Status) -> Option<String> {
    status.get_details_error_info().map(|info| info.reason)
}

/// Whether the same call may succeed later. A connection that breaks mid-reply gives one of several codes, none with
/// a reason.
pub fn is_transient(status: &Status) -> bool {
    match status.code() {
        Code::Unavailable | Code::DeadlineExceeded => true,
        Code::Unknown | Code::Internal | Code::Cancelled => status.details().is_empty(),
        _ => false,
    }
}
