//! One trace runs from the HTTP request through each role to the model and the tool, and the logs name it.

use crate::harness::*;
use axum::Router;
use axum::body::Bytes;
use axum::routing::post;
use caravan_chassis::http_server;
use opentelemetry_proto::tonic::collector::trace::v1::trace_service_server::{TraceService, TraceServiceServer};
use opentelemetry_proto::tonic::collector::trace::v1::{ExportTraceServiceRequest, ExportTraceServiceResponse};
use opentelemetry_proto::tonic::common::v1::{KeyValue, any_value};
use parking_lot::Mutex;
use prost::Message;
use std::collections::BTreeSet;
use std::sync::Arc;
use tonic::{Request, Response, Status};

const TRACE_ID: &str = "0af7651916cd43dd8448eb211c80319c";
const CLIENT_SPAN: &str = "b7ad6b7169203331";
const OTHER_TRACE_ID: &str = "4bf92f3577b34da6a3ce929d0e0e4736";
const PRIVATE: &str = "a private matter";

#[derive(Clone, Debug)]
struct Span {
    service: String,
    name: String,
    trace_id: String,
    id: String,
    parent: String,
    attributes: Value,
    linked_traces: Vec<String>,
}

#[derive(Clone, Default)]
struct Collector {
    spans: Arc<Mutex<Vec<Span>>>,
}

fn to_json(attributes: &[KeyValue]) -> Value {
    let value = |pair: &KeyValue| match pair.value.clone().and_then(|value| value.value) {
        Some(any_value::Value::StringValue(text)) => json!(text),
        Some(any_value::Value::IntValue(number)) => json!(number),
        other => json!(format!("{other:?}")),
    };
    attributes.iter().map(|pair| (pair.key.clone(), value(pair))).collect()
}

impl Collector {
    /// It takes only `protocol`, and the world's processes are pointed at it.
    fn start(world: &mut World, protocol: &str) -> Self {
        let (collector, listener) = (Self::default(), http_server::bind(([127, 0, 0, 1], 0).into()).unwrap());
        world.set("OTEL_EXPORTER_OTLP_ENDPOINT", format!("http://{}", listener.local_addr().unwrap()));
        let keeper = collector.clone();
        let routes = if protocol == "grpc" {
            world.set("OTEL_EXPORTER_OTLP_PROTOCOL", protocol);
            let path = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
            Router::new().route_service(path, TraceServiceServer::new(keeper))
        } else {
            Router::new()
                .route("/v1/traces", post(async move |body: Bytes| keeper.keep(Message::decode(body).unwrap())))
        };
        tokio::spawn(http_server::serve(listener, routes));
        collector
    }

    fn trace(&self) -> Vec<Span> {
        self.spans.lock().iter().filter(|span| span.trace_id == TRACE_ID).cloned().collect()
    }

    fn keep(&self, export: ExportTraceServiceRequest) {
        for batch in export.resource_spans {
            let service = text(&to_json(&batch.resource.unwrap().attributes)["service.name"]).to_owned();
            let spans = batch.scope_spans.into_iter().flat_map(|scope| scope.spans).map(|span| Span {
                service: service.clone(),
                attributes: to_json(&span.attributes),
                linked_traces: span.links.iter().map(|link| hex::encode(&link.trace_id)).collect(),
                name: span.name,
                trace_id: hex::encode(span.trace_id),
                id: hex::encode(span.span_id),
                parent: hex::encode(span.parent_span_id),
            });
            self.spans.lock().extend(spans);
        }
    }
}

#[tonic::async_trait]
impl TraceService for Collector {
    async fn export(
        &self,
        request: Request<ExportTraceServiceRequest>,
    ) -> Result<Response<ExportTraceServiceResponse>, Status> {
        self.keep(request.into_inner());
        Ok(Response::new(ExportTraceServiceResponse::default()))
    }
}

async fn traced_run(world: &World, caravan: &Client) -> Stream {
    world.play([call("book", json!({"city": PRIVATE, "say": PRIVATE})), Reply::say(PRIVATE)]);
    tracing_as(caravan, TRACE_ID).ask(PRIVATE).await
}

fn tracing_as(caravan: &Client, trace_id: &str) -> Client {
    caravan.header("traceparent", &format!("00-{trace_id}-{CLIENT_SPAN}-01"))
}

/// The names from the client's span down to `span`, with a method standing for its RPC.
fn path<'a>(trace: &'a [Span], span: &'a Span) -> Vec<&'a str> {
    let parent = |span: &&Span| {
        let parent = trace.iter().find(|other| other.id == span.parent);
        assert!(parent.is_some() || span.parent == CLIENT_SPAN, "{span:?} has no parent");
        parent
    };
    let names = std::iter::successors(Some(span), parent).map(|span| match span.name.starts_with("caravan.") {
        true => span.name.rsplit('/').next().unwrap(),
        false => &span.name,
    });
    names.collect::<Vec<_>>().into_iter().rev().collect()
}

/// `service` gives the name that a role reports.
fn check(world: &World, collector: &Collector, run: &Stream, service: fn(&str) -> String) {
    let written = format!("{:?}{}", collector.spans.lock(), world.log());
    assert!(!written.contains(PRIVATE), "what was said is in a span or a log");
    let trace = collector.trace();
    let paths = Vec::from_iter(trace.iter().map(|span| path(&trace, span)));
    let find = |role, steps: &[&str]| {
        let wanted = [&["POST /v1/runs", "StreamRun"], steps].concat();
        let place =
            paths.iter().position(|path| *path == wanted).unwrap_or_else(|| panic!("no {wanted:?} in {paths:#?}"));
        assert_eq!(trace[place].service, service(role));
        &trace[place]
    };
    assert_eq!(trace.iter().find(|span| span.parent == CLIENT_SPAN).unwrap().service, service("gateway"));
    find("conversations", &["OpenRun"]);
    let invoke = "invoke_agent claude";
    for (role, method) in [("billing", "Hold"), ("conversations", "Append"), ("billing", "Settle")] {
        find(role, &[invoke, method]);
    }
    let agent = find("orchestrator", &[invoke]);
    assert_eq!(agent.attributes["gen_ai.conversation.id"], run.conversation_id());

    let (chat, bill) = (&find("orchestrator", &[invoke, "chat claude-sonnet-5-6"]).attributes, world.model.bills()[0]);
    let named = ["operation.name", "provider.name", "request.model"].map(|name| &chat[format!("gen_ai.{name}")]);
    assert_eq!(named, ["chat", "anthropic", "claude-sonnet-5-6"]);
    assert_eq!([&chat["gen_ai.usage.input_tokens"], &chat["gen_ai.usage.output_tokens"]], [bill.prompt(), bill.output]);

    let tool = find("tools", &[invoke, "CallTool", "execute_tool mcp__shop__book"]);
    assert_eq!(tool.attributes["gen_ai.tool.call.id"], run.of("tool_call")[0]["call_id"]);
    assert_eq!(world.mcp.calls()[0]["_meta"]["traceparent"], format!("00-{TRACE_ID}-{}-01", tool.id));

    let ending = world.log_lines().into_iter().find(|line| line["run_id"] == run.run_id()).unwrap();
    assert_eq!([&ending["trace_id"], &ending["span_id"]], [TRACE_ID, &agent.id]);
}

#[tokio::test]
async fn five_processes_export_one_trace_over_grpc() {
    let mut world = World::postgres().await;
    let collector = Collector::start(&mut world, "grpc");
    let mut mesh = world.mesh(1).await;
    let run = traced_run(&world, &mesh).await;
    futures::future::join_all(mesh.nodes.iter_mut().map(|(_, node)| node.terminate())).await;
    check(&world, &collector, &run, |role| format!("caravan-{role}"));
}

#[tokio::test]
async fn one_trace_spans_five_roles_and_our_own_mcp_server() {
    let (mut world, provider) = (World::postgres().await, caravan_sim::OpenMeteo::start().await.unwrap());
    let collector = Collector::start(&mut world, "grpc");
    let weather =
        json!({"command": "caravan", "args": ["mcp", "weather"], "env": {"OPEN_METEO_BASE_URL": provider.url()}});
    world.write(".mcp.json", json!({"mcpServers": {"weather": weather}}));
    let today = &jiff::Timestamp::now().to_string()[..10];
    world.play([call("get_weather", json!({"place": "Lisbon", "start_date": today, "end_date": today}))]);
    let mut mesh = world.mesh(1).await;
    assert_eq!(tracing_as(&mesh, TRACE_ID).ask("Weather?").await.results(), ["ok"]);
    futures::future::join_all(mesh.nodes.iter_mut().map(|(_, node)| node.terminate())).await;

    let trace = collector.trace();
    let services = BTreeSet::from_iter(trace.iter().map(|span| span.service.strip_prefix("caravan-").unwrap()));
    assert_eq!(services, ROLES.into_iter().chain(["mcp-weather"]).collect());
    let deepest = path(&trace, trace.iter().find(|span| span.service == "caravan-mcp-weather").unwrap());
    assert_eq!(deepest[3..], ["CallTool", "execute_tool mcp__weather__get_weather", "tools/call get_weather"]);
}

#[tokio::test]
async fn the_trace_goes_on_through_a_sub_agent_an_approval_and_a_takeover() {
    let mut world = World::sqlite().await;
    let collector = Collector::start(&mut world, "grpc");
    let mut caravan = world.up().await;
    let delegate = call("Agent", json!({"subagent_type": "gpt", "prompt": "Look"}));
    world.play([delegate, Reply::say("Seen."), call("pay", json!({})), endless("Paid")]);
    let accepted = tracing_as(&caravan, TRACE_ID).submit("Look and pay").await;
    let mut run = caravan.watch(text(&accepted.body["id"])).await;
    run.until("approval").await;
    caravan.terminate().await;
    caravan.restart().await;
    tracing_as(&caravan, OTHER_TRACE_ID).decide(&run, true).await.ok();
    world.until_asked(4).await;
    caravan.restart().await;
    caravan.until_status(&run.run_id(), "completed").await;
    caravan.terminate().await;

    let trace = collector.trace();
    let child = trace.iter().find(|span| span.name == "invoke_agent gpt").unwrap();
    assert_eq!(path(&trace, child)[2..], ["invoke_agent claude", "invoke_agent gpt"]);
    // The second owner was killed before it could send its span.
    let owners = Vec::from_iter(trace.iter().filter(|span| span.name == "invoke_agent claude"));
    let [first, heir] = owners[..] else { panic!("{owners:#?}") };
    assert_eq!((&heir.parent, &heir.attributes["caravan.run.epoch"]), (&first.parent, &json!(3)));
    assert!(first.linked_traces.is_empty() && heir.linked_traces == [OTHER_TRACE_ID], "{owners:#?}");
}

#[tokio::test]
async fn one_process_exports_one_trace_over_http() {
    let mut world = World::sqlite().await;
    let collector = Collector::start(&mut world, "http/protobuf");
    let mut caravan = world.up().await;
    let run = traced_run(&world, &caravan).await;
    caravan.terminate().await;
    check(&world, &collector, &run, |_| "caravan".to_owned());
}

#[tokio::test]
async fn logs_carry_the_trace_id_with_no_collector_or_a_dead_one() {
    let (mut world, nobody) = (World::sqlite().await, Port::reserve());
    // It takes connections and never answers.
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    world.set("OTEL_BSP_SCHEDULE_DELAY", "1");
    for endpoint in [String::new(), nobody.url(), format!("http://{}", silent.local_addr().unwrap())] {
        world.set("OTEL_EXPORTER_OTLP_ENDPOINT", endpoint);
        let mut caravan = world.up().await;
        let run = traced_run(&world, &caravan).await;
        caravan.terminate().await;
        assert!(world.log_lines().iter().any(|line| line["run_id"] == run.run_id() && line["trace_id"] == TRACE_ID));
    }
}
