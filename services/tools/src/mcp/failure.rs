//! Why a request got no result, and so whether it may have run.
//!
//! The transport's own messages quote URLs and bodies, which can hold secrets, so none of them is passed on.

use crate::oauth::Challenge;
use rmcp::ServiceError;
use rmcp::service::ClientInitializeError;
use rmcp::transport::DynamicTransportError;
use rmcp::transport::streamable_http_client::StreamableHttpError;
use std::error::Error;
use std::fmt;
use std::time::Duration;

/// rmcp reports a reply that was lost with its session as if the server had sent one of these errors.
const LOST_WITH_SESSION: [&str; 2] =
    ["Session expired (HTTP 404)", "streamable HTTP session was re-initialized before the response arrived"];

const TIMED_OUT: &str = "it did not answer within";

#[derive(Debug)]
pub enum Failure {
    /// It never reached the server.
    Unreachable(String),
    /// The server answered that it would not, or could not, run it.
    Refused(String),
    /// The server will not run it without a token, or without a better one.
    Challenged(Challenge),
    /// The connection broke after it was sent.
    Broken(String),
    /// It was sent, and no answer that can be used came in time.
    Unanswered(String),
}

impl Failure {
    pub fn timed_out(after: Duration) -> Self {
        Self::Unanswered(format!("{TIMED_OUT} {after:?}"))
    }

    pub fn may_have_run(&self) -> bool {
        matches!(self, Self::Broken(_) | Self::Unanswered(_))
    }

    pub fn is_connection_fault(&self) -> bool {
        matches!(self, Self::Unreachable(_) | Self::Broken(_))
    }

    /// Whether it counts against the server's circuit breaker.
    pub fn is_silence(&self) -> bool {
        self.is_connection_fault() || matches!(self, Self::Unanswered(text) if text.starts_with(TIMED_OUT))
    }

    pub fn map_text(self, change: impl FnOnce(&str) -> String) -> Self {
        match self {
            Self::Unreachable(text) => Self::Unreachable(change(&text)),
            Self::Refused(text) => Self::Refused(change(&text)),
            Self::Challenged(_) => self,
            Self::Broken(text) => Self::Broken(change(&text)),
            Self::Unanswered(text) => Self::Unanswered(change(&text)),
        }
    }

    fn closed() -> Self {
        Self::Broken("the connection closed".to_owned())
    }

    pub fn unreadable() -> Self {
        Self::Unanswered("its answer could not be read".to_owned())
    }

    fn too_large() -> Self {
        Self::Unanswered("its answer was larger than 16 MiB".to_owned())
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Unreachable(text) | Self::Refused(text) | Self::Broken(text) | Self::Unanswered(text) => text,
            Self::Challenged(challenge) if challenge.wants_more_scope => "it answered HTTP 403",
            Self::Challenged(_) => "it answered HTTP 401",
        })
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) if LOST_WITH_SESSION.contains(&&*error.message) => Self::closed(),
            ServiceError::McpError(error) => Self::Refused(format!("{} (error {})", error.message, error.code.0)),
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed | ServiceError::Cancelled { .. } => Self::closed(),
            ServiceError::ResponseTooLarge { .. } => Self::too_large(),
            _ => Self::unreadable(),
        }
    }
}

impl From<ClientInitializeError> for Failure {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::JsonRpcError(error) => ServiceError::McpError(error).into(),
            ClientInitializeError::ConnectionClosed(_) | ClientInitializeError::Cancelled => Self::closed(),
            ClientInitializeError::NoCompatibleProtocolVersion { .. } => {
                Self::Refused("it speaks no version of MCP that Caravan knows".to_owned())
            }
            _ => Self::unreadable(),
        }
    }
}

impl From<DynamicTransportError> for Failure {
    fn from(error: DynamicTransportError) -> Self {
        use StreamableHttpError as Http;
        let Some(error) = error.error.downcast_ref::<Http<reqwest::Error>>() else { return Self::closed() };
        match error {
            Http::Client(error) if error.is_connect() || error.is_builder() => {
                let cause = std::iter::successors(error.source(), |&cause| cause.source()).last();
                Self::Unreachable(cause.map_or("no connection could be made".to_owned(), ToString::to_string))
            }
            Http::SessionExpired | Http::ReinitializationFailed(_) => {
                Self::Unreachable("its session expired and could not be renewed".to_owned())
            }
            Http::ReservedHeaderConflict(name) => Self::Refused(format!("its entry may not set the header `{name}`")),
            Http::AuthRequired(error) => Self::Challenged(Challenge::parse(&error.www_authenticate_header)),
            Http::InsufficientScope(error) => match Challenge::parse(&error.www_authenticate_header) {
                challenge if challenge.wants_more_scope => Self::Challenged(challenge),
                _ => by_status(403),
            },
            Http::HttpStatus(error) => by_status(error.status),
            Http::UnexpectedServerResponse(text) => {
                let status = text.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse().ok());
                status.map_or_else(Self::unreadable, by_status)
            }
            Http::ResponseBodyTooLarge { .. } => Self::too_large(),
            Http::UnexpectedContentType(_) | Http::Deserialize(_) => Self::unreadable(),
            _ => Self::closed(),
        }
    }
}

fn by_status(status: u16) -> Failure {
    if status == 401 {
        return Failure::Challenged(Challenge::default());
    }
    let text = format!("it answered HTTP {status}");
    // A 5xx may come from a proxy that gave up on a server which is still at work.
    if (300..500).contains(&status) { Failure::Refused(text) } else { Failure::Broken(text) }
}
