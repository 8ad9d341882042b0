//! The mesh as a gRPC client meets it.

use crate::harness::*;
use caravan_proto::conversations::{ReadLogRequest, RunStatus, log_service_client::LogServiceClient};
use caravan_proto::orchestrator::{self as api, event::Kind, run_service_client::RunServiceClient};
use futures::{StreamExt, TryStreamExt, stream};
use tonic::{Code, Status};
use tonic_health::pb::{HealthCheckRequest, health_check_response::ServingStatus, health_client::HealthClient};
use tonic_reflection::pb::v1::server_reflection_client::ServerReflectionClient;
use tonic_reflection::pb::v1::server_reflection_response::MessageResponse;
use tonic_reflection::pb::v1::{ServerReflectionRequest, server_reflection_request::MessageRequest};
use tonic_types::StatusExt;

const SERVICES: [(&str, &str); 4] = [
    ("billing", "caravan.billing.v1.BillingService"),
    ("conversations", "caravan.conversations.v1.ConversationService"),
    ("tools", "caravan.tools.v1.ToolService"),
    ("orchestrator", "caravan.orchestrator.v1.RunService"),
];

fn refusal(status: &Status) -> (Code, String) {
    (status.code(), status.get_details_error_info().unwrap().reason)
}

async fn health(caravan: &Client, service: &str) -> Result<ServingStatus, Code> {
    let request = HealthCheckRequest { service: service.to_owned() };
    let answer = HealthClient::new(caravan.channel().await).check(request).await;
    answer.map(|answer| answer.get_ref().status()).map_err(|status| status.code())
}

async fn reflect(caravan: &Client, question: MessageRequest) -> MessageResponse {
    let request = ServerReflectionRequest { host: String::new(), message_request: Some(question) };
    let mut client = ServerReflectionClient::new(caravan.channel().await);
    let mut answers = client.server_reflection_info(caravan.signed(stream::iter([request]))).await.unwrap();
    answers.get_mut().message().await.unwrap().unwrap().message_response.unwrap()
}

async fn describes_itself(caravan: &Client, service: &str) {
    assert_eq!([health(caravan, "").await, health(caravan, service).await], [Ok(ServingStatus::Serving); 2]);
    assert_eq!(health(caravan, "no.such.Service").await, Err(Code::NotFound));
    let listed = reflect(caravan, MessageRequest::ListServices(String::new())).await;
    let MessageResponse::ListServicesResponse(listed) = listed else { panic!("{listed:?}") };
    assert!(listed.service.iter().any(|listed| listed.name == service), "{listed:?}");
    let file = reflect(caravan, MessageRequest::FileContainingSymbol(service.to_owned())).await;
    assert!(matches!(file, MessageResponse::FileDescriptorResponse(_)), "{file:?}");
}

#[tokio::test]
async fn every_role_answers_health_and_reflection_together_or_apart() {
    let world = World::postgres().await;
    let mut mesh = world.mesh(1).await;
    let mut all_in_one = world.up().await;
    for (role, service) in SERVICES {
        describes_itself(&all_in_one, service).await;
        describes_itself(mesh.role(role), service).await;
    }
    all_in_one.kill();
    mesh.role("conversations").kill();
    until("the orchestrator to say so", async || {
        health(mesh.role("orchestrator"), "").await == Ok(ServingStatus::NotServing)
    })
    .await;
}

#[tokio::test]
async fn a_run_is_streamed_approved_and_resumed() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let mut runs = RunServiceClient::new(caravan.channel().await);
    world.play([call("pay", json!({"city": "Lisbon"}))]);
    let request = api::StreamRunRequest { input: Some("go".into()), ..Default::default() };
    let replies = runs.stream_run(caravan.signed(request)).await.unwrap().into_inner();
    let events: Vec<_> = replies.take(4).map(|reply| reply.unwrap().event.unwrap()).collect().await;
    let (Some(Kind::Run(run)), Some(Kind::Approval(approval))) = (&events[0].kind, &events[3].kind) else {
        panic!("{events:?}")
    };
    assert_eq!(approval.input, r#"{"city":"Lisbon"}"#);

    let (run_id, call_id) = (run.run_id.clone(), approval.call_id.clone());
    let decision = api::DecideApprovalRequest { run_id: run_id.clone(), call_id, ..Default::default() };
    let decide = |approve| caravan.signed(api::DecideApprovalRequest { approve, ..decision.clone() });
    assert_eq!(runs.decide_approval(decide(None)).await.unwrap_err().code(), Code::InvalidArgument);
    runs.decide_approval(decide(Some(true))).await.unwrap();
    let late = runs.decide_approval(decide(Some(false))).await.unwrap_err();
    assert_eq!(refusal(&late), (Code::AlreadyExists, "ALREADY_DECIDED".into()));

    let request = api::WatchRunRequest { run_id: run_id.clone(), after: events[3].id.clone() };
    let replies = runs.watch_run(caravan.signed(request)).await.unwrap().into_inner();
    let rest: Vec<_> = replies.map_ok(|reply| reply.event.unwrap().kind.unwrap().name()).try_collect().await.unwrap();
    assert_eq!(rest, ["tool_result", "turn", "text", "done"]);
    let stored = runs.get_run(caravan.signed(api::GetRunRequest { run_id })).await.unwrap().into_inner().run.unwrap();
    assert_eq!((stored.status(), stored.output.as_str(), world.mcp.count()), (RunStatus::Completed, "Fine.", 1));
}

#[tokio::test]
async fn an_error_carries_a_reason_and_names_its_field() {
    let world = World::sqlite().await;
    let caravan = world.up().await;
    let mut runs = RunServiceClient::new(caravan.channel().await);
    let create = |input: &str| api::CreateRunRequest { input: Some(input.into()), ..Default::default() };

    let keyless = runs.create_run(create("go")).await.unwrap_err();
    assert_eq!(refusal(&keyless), (Code::Unauthenticated, "UNAUTHENTICATED".into()));
    let blank = runs.create_run(caravan.signed(create(" "))).await.unwrap_err();
    assert_eq!(refusal(&blank), (Code::InvalidArgument, "INVALID_ARGUMENT".into()));
    assert_eq!(blank.get_details_bad_request().unwrap().field_violations[0].field, "input");
    let missing = runs.get_run(caravan.signed(api::GetRunRequest { run_id: "run_0".into() })).await.unwrap_err();
    assert_eq!(refusal(&missing), (Code::NotFound, "NOT_FOUND".into()));
    let mut log = LogServiceClient::new(caravan.channel().await);
    let private = log.read_log(caravan.signed(ReadLogRequest::default())).await.unwrap_err();
    assert_eq!(refusal(&private), (Code::PermissionDenied, "FORBIDDEN".into()));
}
