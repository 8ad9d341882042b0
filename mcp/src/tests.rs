//! What the servers' tests share, and the tests of the servers together.

use std::path::PathBuf;
use std::sync::Arc;

use axum::Router;
use caravan_chassis::http_server;
use caravan_sim::{Duffel, OpenMeteo, Reference};
use jiff::Timestamp;
use jiff::civil::{Date, date};
use rmcp::RoleClient;
use rmcp::model::{CallToolRequestParams, CallToolResult, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, ClientServiceExt, RunningService};
use serde_json::{Value, json};

use crate::kit::{Server, Settings, stdio};
use crate::{NAMES, build};

pub(crate) const TODAY: Date = date(2027, 1, 2);

/// An MCP client, and the user and the role that it names as the caller.
#[derive(Clone)]
pub(crate) struct Client(pub Arc<RunningService<RoleClient, ()>>, pub &'static str, pub &'static str);

/// The simulated providers, on [`TODAY`].
pub(crate) struct Providers {
    pub duffel: Duffel,
    open_meteo: OpenMeteo,
    reference: Reference,
}

impl Providers {
    pub(crate) async fn start() -> Self {
        Self {
            duffel: Duffel::start_on(TODAY).await.unwrap(),
            open_meteo: OpenMeteo::start_on(TODAY).await.unwrap(),
            reference: Reference::start_on(TODAY).await.unwrap(),
        }
    }

    /// A server that reaches only these. `variables` replace the usual ones.
    pub(crate) async fn client(&self, name: &str, variables: &[(&str, &str)]) -> Client {
        let usual = [
            ("DUFFEL_API_KEY", Duffel::TOKEN),
            ("DUFFEL_BASE_URL", self.duffel.url()),
            ("OPEN_METEO_BASE_URL", self.open_meteo.url()),
        ];
        let others = self.reference.env();
        let others = others.each_ref().map(|(name, url)| (*name, url.as_str()));
        Client::of(name, &[&usual, &others, variables].concat()).await
    }
}

pub(crate) fn modern() -> ClientLifecycleMode {
    ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] }
}

impl Client {
    /// Starts one of our servers at noon on [`TODAY`].
    pub(crate) async fn of(name: &str, variables: &[(&str, &str)]) -> Self {
        let noon = || "2027-01-02T12:00:00Z".parse::<Timestamp>().unwrap();
        Self::over_pipes(build(name, &Settings::of(variables)).unwrap().with_clock(noon), modern()).await
    }

    pub(crate) async fn over_pipes(server: Server, era: ClientLifecycleMode) -> Self {
        let (ours, theirs) = tokio::io::duplex(4096);
        tokio::spawn(stdio::serve(server, tokio::io::split(theirs)));
        Self(Arc::new(().serve_with_lifecycle(ours, era).await.unwrap()), "ada", "user")
    }

    pub(crate) fn acting_for(&self, user: &'static str) -> Self {
        Self(self.0.clone(), user, self.2)
    }

    pub(crate) fn with_role(&self, role: &'static str) -> Self {
        Self(self.0.clone(), self.1, role)
    }

    pub(crate) fn meta(&self) -> Value {
        json!({"caravan/caller": {"tenant": "default", "user": self.1, "role": self.2}})
    }

    pub(crate) async fn tool_names(&self) -> Vec<String> {
        self.0.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name.into_owned()).collect()
    }

    pub(crate) async fn result(&self, tool: &str, arguments: Value) -> CallToolResult {
        self.call(json!({"name": tool, "arguments": arguments, "_meta": self.meta()})).await.unwrap()
    }

    pub(crate) async fn call(&self, request: Value) -> Result<CallToolResult, rmcp::ServiceError> {
        self.0.call_tool(serde_json::from_value::<CallToolRequestParams>(request).unwrap()).await
    }

    /// The structured result of a call that must succeed.
    pub(crate) async fn output(&self, tool: &str, arguments: Value) -> Value {
        let result = self.result(tool, arguments).await;
        assert_eq!(result.is_error, Some(false), "{}", text(&result));
        assert_eq!(serde_json::from_str(text(&result)).ok(), result.structured_content);
        result.structured_content.unwrap()
    }

    /// The message of a call that must fail.
    pub(crate) async fn failure(&self, tool: &str, arguments: Value) -> String {
        let result = self.result(tool, arguments).await;
        assert_eq!(result.is_error, Some(true), "{}", text(&result));
        text(&result).to_owned()
    }
}

pub(crate) fn text(result: &CallToolResult) -> &str {
    &result.content[0].as_text().unwrap().text
}

/// Serves a provider that a test has written, and gives its address.
pub(crate) fn stand_in(router: Router) -> String {
    let listener = http_server::bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(http_server::serve(listener, router));
    url
}

/// A reply captured from a real provider. Recordings have licences of their own, so they are kept elsewhere.
pub(crate) fn recording(file: &str) -> Value {
    serde_json::from_str(&recorded_text(file)).unwrap()
}

pub(crate) fn recorded_text(file: &str) -> String {
    let folder = PathBuf::from(std::env::var_os("CARAVAN_RECORDINGS").expect("CARAVAN_RECORDINGS names a folder"));
    std::fs::read_to_string(folder.join(file)).expect(file)
}

/// One field of each item in a list.
pub(crate) fn column(items: &Value, field: &str) -> Value {
    items.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "`{part}` is missing from: {}", text.to_string());
}

/// Who the tests book for.
pub(crate) fn contact() -> Value {
    json!({"email": "ada@example.com", "phone_number": "+442080160508"})
}

/// `base` with some fields replaced.
pub(crate) fn with(mut base: Value, changes: Value) -> Value {
    base.as_object_mut().unwrap().extend(changes.as_object().unwrap().clone());
    base
}

#[test]
fn an_unknown_name_lists_the_servers() {
    let error = build("trains", &Settings::of(&[])).err().unwrap();
    assert_has(error, "there is no MCP server named `trains`: choose from flights, hotels");
}

#[test]
fn a_bad_setting_stops_the_start_without_being_quoted() {
    for (name, value) in [
        ("DUFFEL_BASE_URL", "user:s3cret@duffel"),
        ("DUFFEL_API_KEY", "Bearer s3cret"),
        ("DUFFEL_API_KEY", "${s3cret}"),
        ("DUFFEL_LIVE_BOOKING", "s3cret"),
        ("BOOKING_APPROVER", "s3cret"),
        ("MUTATIONS_PER_MINUTE", "s3cret"),
        ("AMADEUS_API_KEY", "s3cret"),
    ] {
        let error = build("flights", &Settings::of(&[(name, value)])).err().unwrap().to_string();
        assert!(error.starts_with(name) && !error.contains("s3cret"), "{error}");
    }
}

/// The arguments under `schema` that have no example.
fn unexplained(schema: &Value) -> Vec<String> {
    let fields = schema["properties"].as_object().into_iter().flatten();
    let fields = fields.flat_map(|(name, field)| {
        let has_parts = [field, &field["items"]].iter().any(|it| it.get("properties").is_some());
        let has_example = field["description"].as_str().is_some_and(|text| text.contains("Example:") || has_parts);
        (!has_example).then(|| name.clone()).into_iter().chain(unexplained(field)).chain(unexplained(&field["items"]))
    });
    fields.collect()
}

#[tokio::test]
async fn every_tool_is_described_annotated_and_bounded() {
    let (providers, folder) = (Providers::start().await, tempfile::tempdir().unwrap());
    let tickets = folder.path().join("tickets.json");
    std::fs::write(&tickets, "[]").unwrap();
    let variables = [
        ("DOCS_INDEX_PATH", folder.path().to_str().unwrap()),
        ("VILLAS_DATA_DIR", folder.path().to_str().unwrap()),
        ("PRODUCT_API_KEY", "sk_test_unused"),
        ("TICKETS_PATH", tickets.to_str().unwrap()),
    ];
    for name in NAMES {
        let mut readers = Vec::new();
        for tool in providers.client(name, &variables).await.0.list_all_tools().await.unwrap() {
            let (schema, hints) = (tool.schema_as_json_value(), json!(tool.annotations));
            assert_eq!((&schema["type"], &schema["additionalProperties"]), (&json!("object"), &json!(false)));
            assert!(!["$ref", "$schema", "uint8"].iter().any(|word| schema.to_string().contains(word)), "{schema}");
            assert_eq!(unexplained(&schema), [""; 0], "{}", tool.name);
            assert_has(tool.description.as_ref().unwrap(), "Returns");
            let limit = &schema["properties"]["limit"];
            let is_list = tool.name.starts_with("search_") || tool.name.starts_with("list_");
            assert!(!is_list || (limit["default"].is_u64() && limit["maximum"].is_u64()), "{schema}");
            assert_eq!(hints.as_object().unwrap().len(), 5, "{hints}");
            readers.extend((hints["readOnlyHint"] == true).then(|| tool.name.into_owned()));
        }
        assert!(!readers.iter().any(|tool| tool.starts_with("book_") || tool.starts_with("cancel_")));
        let read_only = providers.client(name, &[&variables[..], &[("READ_ONLY", "1")]].concat()).await;
        assert_eq!(read_only.tool_names().await, readers);
    }
}
