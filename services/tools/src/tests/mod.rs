//! The service as the orchestrator and staff meet it: over gRPC, with real MCP servers and both databases.

mod audit;
mod catalog;
mod claims;
mod conformance;
mod connections;
mod hooks;
mod inputs;
mod legacy_server;
mod limits;
mod modern_server;
mod offerings;
mod permissions;
mod results;
mod search;
mod vetting;

use crate::{SCHEMA, Tools, register};
use caravan_chassis::db::Db;
use caravan_chassis::db::testing::on_both_databases;
use caravan_chassis::grpc::{Access, Authenticator, InMemory, MeshKey, Peers, Server};
use caravan_chassis::ids;
use caravan_project::{Current, Environment, Folder, Project};
use caravan_proto::billing::identity_service_server::{IdentityService, IdentityServiceServer};
use caravan_proto::billing::{
    GetPausesRequest, GetPausesResponse, IdentifyRequest, IdentifyResponse, PauseScope, RecheckRequest, RecheckResponse,
};
use caravan_proto::common::{CallStatus, Caller, Decision, Role};
use caravan_proto::tools::call_tool_response::Outcome;
use caravan_proto::tools::*;
use legacy_server::{LegacyServer, tool};
use serde_json::{Value, json};
use std::time::Duration;
use tonic::{Code, Request, Response, Status};

/// Each one's API key is `tenant/user`.
const PEOPLE: [(&str, &str, Role); 5] = [
    ("acme", "ann", Role::User),
    ("acme", "bob", Role::User),
    ("acme", "sam", Role::Staff),
    ("acme", "root", Role::Admin),
    ("other", "olga", Role::Staff),
];

fn person(name: &str) -> Caller {
    let (tenant, user, role) = PEOPLE.into_iter().find(|(_, user, _)| *user == name).unwrap();
    Caller { tenant_id: tenant.into(), user: user.into(), role: role.into(), ..Caller::default() }
}

fn key_of(name: &str) -> String {
    format!("{}/{name}", person(name).tenant_id)
}

fn from<T>(name: &str, message: T) -> Request<T> {
    let mut request = Request::new(message);
    request.metadata_mut().insert("authorization", format!("Bearer {}", key_of(name)).parse().unwrap());
    request
}

/// Stands in for billing, which knows the keys and the pauses.
struct Identity(Vec<PauseScope>);

#[tonic::async_trait]
impl IdentityService for Identity {
    async fn identify(&self, request: Request<IdentifyRequest>) -> Result<Response<IdentifyResponse>, Status> {
        let found = PEOPLE.iter().find(|(_, user, _)| ids::sha256(key_of(user)) == *request.get_ref().key_hash);
        Ok(Response::new(IdentifyResponse { caller: found.map(|(_, user, _)| person(user)), expires_at: None }))
    }

    async fn recheck(&self, _: Request<RecheckRequest>) -> Result<Response<RecheckResponse>, Status> {
        Ok(Response::new(RecheckResponse::default()))
    }

    async fn get_pauses(&self, _: Request<GetPausesRequest>) -> Result<Response<GetPausesResponse>, Status> {
        Ok(Response::new(GetPausesResponse { scopes: self.0.clone() }))
    }
}

/// A project with the agent `main`, and what its replicas start with.
struct Setup {
    folder: tempfile::TempDir,
    variables: Vec<(String, String)>,
    pauses: Vec<PauseScope>,
}

impl Setup {
    fn new(servers: Value) -> Self {
        let variables = vec![("PATH".to_owned(), std::env::var("PATH").unwrap())];
        Self { folder: tempfile::tempdir().unwrap(), variables, pauses: Vec::new() }
            .file("agents/main.md", "Be brief.")
            .file(".mcp.json", json!({ "mcpServers": servers }))
    }

    /// The server is named `t`, and a wildcard allows its tools.
    fn allowing(server: &LegacyServer) -> Self {
        Self::new(json!({"t": {"url": server.url}})).rules(json!({"allow": ["mcp__t__*"]}))
    }

    fn file(self, name: &str, text: impl ToString) -> Self {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text.to_string()).unwrap();
        self
    }

    fn rules(self, permissions: Value) -> Self {
        self.file("settings.json", json!({ "permissions": permissions }))
    }

    fn variable(mut self, name: &str, value: &str) -> Self {
        self.variables.push((name.to_owned(), value.to_owned()));
        self
    }

    fn start(&self, db: &Db) -> (Client, Tools) {
        let project = Project::load(&Folder::Disk(self.folder.path().to_owned())).unwrap();
        let routes = InMemory::default();
        let peers = Peers::in_memory(MeshKey::new("mesh").unwrap(), &routes);
        let mut server = Server::new(Authenticator::new(&peers));
        let environment = Environment::default().with(self.variables.clone());
        let tools = register(&mut server, db.clone(), &peers, Current::new(project), environment);
        server.add(Access::Mesh, IdentityServiceServer::new(Identity(self.pauses.clone())));
        routes.set(server.into_routes().unwrap());
        (Client(peers), tools)
    }
}

/// A new call by `ann` to a tool of the server `t`, in a new conversation.
fn call(tool: &str, input: Value) -> Call {
    Call {
        caller: Some(person("ann")),
        agent: "main".into(),
        conversation_id: ids::new_id("conversation"),
        run_id: ids::new_id("run"),
        call_id: ids::new_id("call"),
        tool: format!("mcp__t__{tool}"),
        input: input.to_string(),
        max_result_bytes: 10_000,
        ..Call::default()
    }
}

/// The same again under a new key, as a model would ask for it.
fn again(call: &Call) -> Call {
    Call { call_id: ids::new_id("call"), decision: None, ..call.clone() }
}

fn decided(call: &Call, decider: &str, approve: bool, reason: &str) -> Call {
    let decision = Decision {
        call_id: call.call_id.clone(),
        approve,
        reason: reason.into(),
        decider: Some(person(decider)),
        content: None,
    };
    Call { decision: Some(decision), ..call.clone() }
}

/// The call again, with `content` as the answer to its question. `None` declines.
fn answered(call: &Call, question: &Question, content: Option<Value>) -> Call {
    let (approve, content) = (content.is_some(), content.map(|content| content.to_string()));
    let decision = Some(Decision { approve, content, decider: call.caller.clone(), ..Decision::default() });
    let answer = Answer { round: crate::rounds::number(call) + 1, state: question.state.clone(), decision };
    Call { answer: Some(answer), ..call.clone() }
}

fn builtin(tool: &str, input: Value) -> Call {
    Call { tool: tool.into(), ..call("", input) }
}

#[derive(Clone)]
struct Client(Peers);

impl Client {
    async fn try_call(&self, call: &Call) -> Result<Outcome, Status> {
        let mut news = self.follow(call).await?;
        loop {
            if let Some(outcome) = news.message().await?.unwrap().outcome {
                return Ok(outcome);
            }
        }
    }

    async fn follow(&self, call: &Call) -> Result<tonic::Streaming<CallToolResponse>, Status> {
        let mut request = Request::new(CallToolRequest { call: Some(call.clone()) });
        request.set_timeout(Duration::from_secs(60));
        Ok(self.0.bridge().call_tool(request).await?.into_inner())
    }

    async fn question(&self, call: &Call) -> Question {
        match self.try_call(call).await.unwrap() {
            Outcome::Question(question) => question,
            other => panic!("expected a question from {}, got {other:?}", call.tool),
        }
    }

    /// Asserts the result's status, and returns the result.
    async fn expect(&self, status: CallStatus, call: &Call) -> CallResult {
        match self.try_call(call).await.unwrap() {
            Outcome::Result(result) if result.status() == status => result,
            other => panic!("expected {status:?} from {}, got {other:?}", call.tool),
        }
    }

    async fn ok(&self, call: &Call) -> String {
        self.expect(CallStatus::Ok, call).await.text
    }

    fn spawn(&self, status: CallStatus, call: &Call) -> tokio::task::JoinHandle<CallResult> {
        let (client, call) = (self.clone(), call.clone());
        tokio::spawn(async move { client.expect(status, &call).await })
    }

    async fn approver(&self, call: &Call) -> Role {
        match self.try_call(call).await.unwrap() {
            Outcome::ApprovalNeeded(needed) => needed.approver(),
            other => panic!("expected {} to ask, got {other:?}", call.tool),
        }
    }

    async fn close(&self, call: &Call) -> CallResult {
        let if_unsent = Some(crate::result::with_text(CallStatus::Cancelled, "Cancelled."));
        let request = CloseCallRequest { call: Some(call.clone()), if_unsent };
        self.0.bridge().close_call(request).await.unwrap().into_inner().result.unwrap()
    }

    async fn toolset(&self, agent: &str, known_version: &str) -> GetToolsetResponse {
        let request =
            GetToolsetRequest { agent: agent.into(), known_version: known_version.into(), ..Default::default() };
        self.0.bridge().get_toolset(request).await.unwrap().into_inner()
    }

    /// Of the servers' tools.
    async fn names(&self, agent: &str) -> Vec<String> {
        let names = self.toolset(agent, "").await.tools.into_iter().map(|tool| tool.name);
        names.filter(|name| name.starts_with("mcp__")).collect()
    }

    async fn catalog(&self, reader: &str) -> ListToolsResponse {
        self.0.tools().list_tools(from(reader, ListToolsRequest::default())).await.unwrap().into_inner()
    }

    async fn calls(&self, reader: &str, filter: ListCallsRequest) -> Result<ListCallsResponse, Status> {
        self.0.tools().list_calls(from(reader, filter)).await.map(Response::into_inner)
    }

    async fn audited(&self, call: &Call) -> AuditedCall {
        let calls = self.calls("sam", ListCallsRequest::default()).await.unwrap().items;
        calls.into_iter().find(|audited| audited.call_id == call.call_id).expect("the call is in the audit log")
    }
}

/// For state that announces no change.
async fn eventually(what: &str, holds: impl AsyncFn() -> bool) {
    let poll = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(20), poll).await.unwrap_or_else(|_| panic!("never saw {what}"));
}

/// A database that has no tables, so that any use of it fails.
fn unusable_database(setup: &Setup) -> Db {
    Db::open(&caravan_chassis::db::Location::Sqlite(setup.folder.path().to_owned()), &SCHEMA).unwrap()
}
