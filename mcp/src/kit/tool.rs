//! What a tool is: typed input and output, and failures written for a model.

use jiff::Timestamp;
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) trait Tool: Send + Sync + 'static {
    const NAME: &str;
    /// For the model: what the tool does, what it returns and where it stops.
    const DESCRIPTION: &str;
    /// Its fields' doc comments become the descriptions in the schema.
    type Input: DeserializeOwned + JsonSchema + Send;
    /// Must serialize as an object, since older clients accept no other structured result.
    type Output: Serialize;

    /// Clients decide from these whether to ask a person first, and `READ_ONLY` whether to offer the tool.
    fn annotations() -> ToolAnnotations;

    /// Dropped when the client cancels, if the tool is read-only. Any other tool runs to its end.
    fn run(&self, input: Self::Input, call: &Call) -> impl Future<Output = Result<Self::Output, ToolError>> + Send;
}

/// The annotations of a tool that only reads from the outside world.
pub(crate) fn looks_up(title: &str) -> ToolAnnotations {
    ToolAnnotations::with_title(title).read_only(true).destructive(false).idempotent(true).open_world(true)
}

/// What the kit knows about one call.
pub(crate) struct Call {
    /// `None` unless a trusted client named one.
    pub caller: Option<Caller>,
    pub now: Timestamp,
}

/// The person on whose behalf Caravan calls, from `_meta["caravan/caller"]`.
#[derive(Deserialize)]
pub(crate) struct Caller {
    pub tenant: String,
    pub user: String,
}

/// A failure for the model to read: what went wrong, then what to do about it.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub(crate) struct ToolError(String);

impl ToolError {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }

    /// Fails with `message` unless `condition` holds.
    pub(crate) fn unless(condition: bool, message: impl Into<String>) -> Result<(), Self> {
        if condition { Ok(()) } else { Err(Self::new(message)) }
    }
}

pub(super) fn definition<T: Tool>() -> rmcp::model::Tool {
    rmcp::model::Tool::new(T::NAME, T::DESCRIPTION, input_schema::<T::Input>()).with_annotations(T::annotations())
}

/// A schema that every model provider takes: no references, and none of Rust's number formats.
fn input_schema<T: JsonSchema>() -> JsonObject {
    let plain_numbers = RecursiveTransform(|schema: &mut Schema| {
        if schema.get("type").is_some_and(|kind| kind == "integer" || kind == "number") {
            schema.remove("format");
        }
    });
    let settings = SchemaSettings::draft2020_12().with_transform(plain_numbers).with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    std::mem::take(schema.ensure_object())
}
