//! What a tool is: typed input and output, and failures written for a model.

use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Caller;

pub(crate) trait Tool: Send + Sync + 'static {
    const NAME: &str;
    /// For the model: what the tool does, what it returns and where it stops.
    const DESCRIPTION: &str;
    /// Its fields' doc comments become the descriptions in the schema. Each must give an example.
    type Input: DeserializeOwned + JsonSchema + Send;
    /// Must serialize as an object, since older clients accept no other structured result.
    type Output: Serialize;

    /// Clients decide from these whether to ask a person first, and `READ_ONLY` whether to offer the tool.
    fn annotations() -> ToolAnnotations;

    /// Dropped when the client cancels, if the tool is read-only. Any other tool runs to its end.
    fn run(&self, input: Self::Input, call: &Call) -> impl Future<Output = Result<Self::Output, ToolError>> + Send;

    /// The least role that must approve each call, whatever a project's rules allow.
    fn approver(&self) -> Option<&str> {
        None
    }

    /// What people are shown of a result and the model is not, as `{kind, data}`.
    fn artifact(_: &Self::Output) -> Option<Value> {
        None
    }

    /// What other users are told, as a list of `{user, text}`.
    fn notices(_: &Self::Output) -> Option<Value> {
        None
    }
}

/// The annotations of a tool that only reads from the outside world.
pub(crate) fn looks_up(title: &str) -> ToolAnnotations {
    ToolAnnotations::with_title(title).read_only(true).destructive(false).idempotent(true).open_world(true)
}

/// The annotations of a tool whose effect on the outside world cannot simply be undone or repeated.
pub(crate) fn changes(title: &str) -> ToolAnnotations {
    ToolAnnotations::with_title(title).read_only(false).destructive(true).idempotent(false).open_world(true)
}

/// What the kit knows about one call.
pub(crate) struct Call {
    /// `None` if the transport cannot tell.
    pub caller: Option<Caller>,
    /// The same on any repeat of the call, if the client gave one.
    pub key: Option<String>,
    pub now: Timestamp,
}

impl Call {
    /// In UTC, so a day ahead of the Americas at times.
    pub(crate) fn today(&self) -> Date {
        TimeZone::UTC.to_datetime(self.now).date()
    }

    /// For a tool whose data belongs to someone.
    pub(crate) fn known_caller(&self) -> Result<&Caller, ToolError> {
        self.caller.as_ref().ok_or_else(|| {
            ToolError::new(
                "This server cannot tell who is calling. Do not retry: the operator must give the client \
                 MCP_BEARER_TOKEN, or a token with this server's `delegate` scope.",
            )
        })
    }
}

/// A failure for the model to read: what went wrong, then what to do about it.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub(crate) struct ToolError {
    message: String,
    pub(super) is_outcome_unknown: bool,
}

impl ToolError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_outcome_unknown: false }
    }

    /// For a change that may or may not have been made.
    pub(crate) fn unknown(message: impl Into<String>) -> Self {
        Self { message: message.into(), is_outcome_unknown: true }
    }

    /// Fails with `message` unless `condition` holds.
    pub(crate) fn unless(condition: bool, message: impl Into<String>) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(Self::new(message)) }
    }
}

/// Does `work` off the async threads, as for reading files.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await.map_err(|_| ToolError::new("The tool failed. Tell the user."))
}
