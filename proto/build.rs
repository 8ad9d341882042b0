//! Compiles the protos. Messages outside `mesh_*.proto` also get their JSON form and OpenAPI schema here, so that
//! HTTP and gRPC cannot drift apart.

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{DescriptorProto, FieldDescriptorProto};
use std::path::{Path, PathBuf};
use std::{env, error::Error, fs, io};
use tonic_prost_build::Builder;

const DERIVE: &str = "#[derive(serde::Serialize, serde::Deserialize, utoipa::ToSchema)]";

/// Strings that hold JSON text, and appear over HTTP as the value itself.
const JSON_FIELDS: &[&str] = &[
    "Approval.input",
    "Artifact.data",
    "AuditedCall.input",
    "CreateRunRequest.output_schema",
    "DecideApprovalRequest.content",
    "Decision.content",
    "DoneEvent.result",
    "InputRequest.schema",
    "Run.result",
    "StreamRunRequest.output_schema",
    "Tool.input_schema",
    "ToolCall.input",
    "ToolDefinition.input_schema",
];

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=caravan");
    let files = protox::compile(proto_files(Path::new("caravan"))?, ["."])?;
    fs::write(Path::new(&env::var("OUT_DIR")?).join("descriptor.bin"), files.encode_to_vec())?;

    let mut builder =
        tonic_prost_build::configure().build_transport(false).btree_map(".").bytes(".caravan.common.v1.Media");
    // A result is passed around as an error, and so should be small.
    builder = builder.boxed(".caravan.tools.v1.CallResult.artifact");
    for file in files.file.iter().filter(|file| file.name().starts_with("caravan/") && !file.name().contains("/mesh_"))
    {
        for item in &file.enum_type {
            let path = format!(".{}.{}", file.package(), item.name());
            builder = builder
                .enum_attribute(&path, format!("{DERIVE} #[serde(rename_all = \"snake_case\")]"))
                .field_attribute(format!("{path}.{}", item.value[0].name()), "#[serde(skip_deserializing)]");
        }
        for message in &file.message_type {
            builder = with_json(builder, &format!(".{}.{}", file.package(), message.name()), message);
        }
    }
    Ok(builder.compile_fds(files)?)
}

fn proto_files(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut found = Vec::new();
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        found.extend(if path.is_dir() { proto_files(&path)? } else { vec![path] });
    }
    found.sort();
    Ok(found)
}

fn with_json(mut builder: Builder, path: &str, message: &DescriptorProto) -> Builder {
    // Over HTTP an event is its kind alone, and the id goes in the SSE frame.
    if message.name() == "Event" {
        let tagged = format!("{DERIVE} #[serde(tag = \"type\", rename_all = \"snake_case\")] #[schema(as = Event)]");
        return builder.enum_attribute(format!("{path}.kind"), tagged);
    }
    if message.field.iter().any(|field| field.type_name().ends_with(".Event")) {
        return builder;
    }
    // A misspelt field must not pass for an absent one: it could be a spending cap.
    let is_input = ["Request", "Input", "Limits", "Scope"].iter().any(|ending| message.name().ends_with(ending));
    let is_query = message.field.iter().any(|field| field.name() == "page_token");
    builder = builder.message_attribute(path, DERIVE);
    if is_input {
        builder = builder.message_attribute(path, "#[serde(deny_unknown_fields)]");
    }
    if is_query {
        builder = builder.message_attribute(path, "#[derive(utoipa::IntoParams)] #[into_params(parameter_in = Query)]");
    }
    for field in &message.field {
        let default = if is_input || is_option(field) { "#[serde(default)]" } else { "" };
        let attributes = format!("{default} {}", field_attributes(message, field, is_query));
        builder = builder.field_attribute(format!("{path}.{}", field.name()), attributes);
    }
    builder
}

fn is_option(field: &FieldDescriptorProto) -> bool {
    field.proto3_optional() || (field.r#type() == Type::Message && field.label() != Label::Repeated)
}

fn field_attributes(message: &DescriptorProto, field: &FieldDescriptorProto, is_query: bool) -> String {
    let is_option = is_option(field);
    let skip = if is_option { "#[serde(skip_serializing_if = \"Option::is_none\")]" } else { "" };
    let shown_as = |schema: &str| {
        let param = if is_query { format!("#[param(value_type = Option<{schema}>)]") } else { String::new() };
        format!("#[schema(value_type = {schema})] {param}")
    };
    let form = if field.r#type() == Type::Enum {
        let name = field.type_name().replace(".caravan", "crate").replace(".v1", "").replace('.', "::");
        let form = if is_option { "OptionalEnum" } else { "Enum" };
        format!("#[serde(with = \"crate::json::{form}::<{name}>\")] {}", shown_as(&name))
    } else if field.type_name() == ".google.protobuf.Timestamp" {
        "#[serde(with = \"crate::json::timestamp\")] #[schema(value_type = String, format = DateTime)]".to_owned()
    } else if JSON_FIELDS.contains(&format!("{}.{}", message.name(), field.name()).as_str()) {
        let (form, schema) = if is_option { ("optional_embedded", "Option<Value>") } else { ("embedded", "Value") };
        format!("#[serde(with = \"crate::json::{form}\")] {}", shown_as(schema))
    } else if field.r#type() == Type::Bytes && message.name() == "FileInput" {
        "#[serde(with = \"crate::json::base64_text\")] #[schema(value_type = String, format = Byte)]".to_owned()
    } else if is_option || is_query {
        String::new()
    } else {
        "#[serde(deserialize_with = \"crate::json::null_as_default\")]".to_owned()
    };
    format!("{skip} {form}")
}
