//! Input schemas, and the kinds of value that many tools take. The kit enforces every bound in a schema.

use std::borrow::Cow;

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::Deserialize;

/// Declares a type that stands for a string's schema in `#[schemars(with = "…")]`.
macro_rules! string_schemas {
    ($($(#[$doc:meta])* $name:ident { $($keyword:literal: $value:expr),* })*) => {$(
        $(#[$doc])*
        pub(crate) enum $name {}

        impl JsonSchema for $name {
            fn inline_schema() -> bool {
                true
            }

            fn schema_name() -> Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut SchemaGenerator) -> Schema {
                json_schema!({"type": "string", $($keyword: $value),*})
            }
        }
    )*};
}

string_schemas! {
    /// Far enough from the calendar's ends that no arithmetic on it overflows.
    IsoDate { "format": "date", "pattern": "^(19|20)[0-9]{2}-[0-9]{2}-[0-9]{2}$" }
    LocalTime { "pattern": "^[0-9]{2}:[0-9]{2}$" }
    LocalDateTime { "pattern": "^20[0-9]{2}-[0-9]{2}-[0-9]{2}T[0-9]{2}:[0-9]{2}$" }
    Rfc3339 { "format": "date-time" }
    /// Small enough that no sum or conversion overflows.
    Amount { "pattern": "^[0-9]{1,12}([.][0-9]{1,4})?$" }
    Currency { "pattern": "^[A-Z]{3}$" }
    Country { "pattern": "^[A-Z]{2}$" }
    Email { "pattern": "^[^@ ]+@[^@ ]+$", "maxLength": 200 }
    Phone { "pattern": "^[+][0-9]{7,15}$" }
    /// A provider's id, which is safe in a URL's path.
    Id { "pattern": "^[A-Za-z0-9_]{1,100}$" }
    /// A name or a title.
    Line { "pattern": "\\S", "maxLength": 200 }
    Paragraph { "pattern": "\\S", "maxLength": 1000 }
}

/// How many items a tool returns.
#[derive(Clone, Copy, Deserialize)]
pub(crate) struct Limit<const DEFAULT: usize, const MAX: usize>(pub usize);

impl<const DEFAULT: usize, const MAX: usize> Default for Limit<DEFAULT, MAX> {
    fn default() -> Self {
        Self(DEFAULT)
    }
}

impl<const DEFAULT: usize, const MAX: usize> JsonSchema for Limit<DEFAULT, MAX> {
    fn schema_name() -> Cow<'static, str> {
        format!("Limit_{DEFAULT}_{MAX}").into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        let description = format!("The most results to return. Example: {DEFAULT}.");
        json_schema!({"type": "integer", "minimum": 1, "maximum": MAX, "default": DEFAULT, "description": description})
    }
}

/// Serde takes a default only from a function.
pub(crate) fn number<const N: u8>() -> u8 {
    N
}

/// The settings for any schema of ours: JSON Schema 2020-12 without Rust's number formats.
pub(crate) fn settings() -> SchemaSettings {
    SchemaSettings::draft2020_12().with_transform(RecursiveTransform(|schema: &mut Schema| {
        let format = schema.get("format").and_then(|format| format.as_str());
        if format.is_some_and(|format| !format.starts_with("date")) {
            schema.remove("format");
        }
    }))
}

/// A schema that every model provider takes, so one with no references.
pub(super) fn of_input<T: JsonSchema>() -> JsonObject {
    let settings = settings().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    std::mem::take(schema.ensure_object())
}
