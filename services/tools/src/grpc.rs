//! The two gRPC services: the orchestrator's bridge, and the catalogue and audit log for people.

use crate::bridge::Bridge;
use crate::claims;
use crate::hooks;
use crate::listing;
use crate::result;
use crate::store::Key;
use caravan_chassis::grpc::status::{forbidden, invalid, not_found, refuse};
use caravan_chassis::grpc::{Reply, caller, detached};
use caravan_chassis::page::Page;
use caravan_project::{AGENT_TOOL, SKILL_TOOL};
use caravan_proto::common::{CallStatus, Caller, Role};
use caravan_proto::tools::bridge_service_server::BridgeService;
use caravan_proto::tools::tool_service_server::ToolService;
use caravan_proto::tools::{
    BeginConnectingRequest, BeginConnectingResponse, Call, CallToolRequest, CallToolResponse, CloseCallRequest,
    CloseCallResponse, DisconnectAccountRequest, DisconnectAccountResponse, FinishConnectingRequest,
    FinishConnectingResponse, GetPromptRequest, GetPromptResponse, GetToolsetRequest, GetToolsetResponse,
    ListAccountsRequest, ListAccountsResponse, ListCallsRequest, ListCallsResponse, ListSkillsRequest,
    ListSkillsResponse, ListToolsRequest, ListToolsResponse, Progress, ReadResultRequest, ReadResultResponse,
    ResolveCallRequest, ResolveCallResponse, RunHooksRequest, RunHooksResponse, VetCallRequest, VetCallResponse,
    vet_call_response,
};
use caravan_proto::unix_ms;
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt};
use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::watch;
use tonic::{Code, Request, Response, Status};
use tracing::Instrument;

const MAX_NOTE_BYTES: usize = 4000;
const PROGRESS_EVERY: Duration = Duration::from_millis(250);

/// The bridge, in a form that a call's stream can own.
#[derive(Clone)]
pub struct Mesh(pub Arc<Bridge>);

impl Deref for Mesh {
    type Target = Bridge;

    fn deref(&self) -> &Bridge {
        &self.0
    }
}

#[tonic::async_trait]
impl BridgeService for Mesh {
    type CallToolStream = BoxStream<'static, Result<CallToolResponse, Status>>;

    async fn get_toolset(&self, request: Request<GetToolsetRequest>) -> Reply<GetToolsetResponse> {
        let request = request.into_inner();
        let table = self.warm_table(&request.caller.unwrap_or_default()).await?;
        let toolset = table.toolset(&request.agent, &request.ancestors).ok_or_else(|| not_found("agent"))?;
        Ok(Response::new(if toolset.version == request.known_version {
            GetToolsetResponse { version: request.known_version, tools: Vec::new() }
        } else {
            toolset.into_owned()
        }))
    }

    /// The response begins with the first news, so a call that reports no progress goes out as a unary one would.
    async fn call_tool(&self, request: Request<CallToolRequest>) -> Reply<Self::CallToolStream> {
        let (bridge, request, (reporter, mut reports)) =
            (self.clone(), request.into_inner(), watch::channel(Progress::default()));
        let work = async move {
            let (caller, call) = keyed(request.call.as_ref())?;
            Ok(CallToolResponse { outcome: Some(bridge.call(caller, call, reporter).await?), progress: None })
        };
        let mut work = work.in_current_span().boxed();
        tokio::select! {
            last = &mut work => return last.map(|last| Response::new(stream::iter([Ok(last)]).boxed())),
            Ok(()) = reports.changed() => {}
        }
        Ok(Response::new(Box::pin(async_stream::stream! {
            loop {
                let progress = Some(reports.borrow_and_update().clone());
                yield Ok(CallToolResponse { outcome: None, progress });
                let next_report = async {
                    tokio::time::sleep(PROGRESS_EVERY).await;
                    reports.changed().await
                };
                tokio::select! {
                    last = &mut work => break yield last,
                    Ok(()) = next_report => {}
                }
            }
        })))
    }

    async fn close_call(&self, request: Request<CloseCallRequest>) -> Reply<CloseCallResponse> {
        let CloseCallRequest { call, if_unsent } = request.into_inner();
        let (caller, call) = keyed(call.as_ref())?;
        let if_unsent =
            if_unsent.unwrap_or_else(|| result::with_text(CallStatus::Cancelled, "The call was cancelled."));
        Ok(Response::new(CloseCallResponse { result: Some(self.close(caller, call, if_unsent).await?) }))
    }

    async fn vet_call(&self, request: Request<VetCallRequest>) -> Reply<VetCallResponse> {
        let (caller, call) = keyed(request.get_ref().call.as_ref())?;
        if ![AGENT_TOOL, SKILL_TOOL].contains(&call.tool.as_str()) {
            return Err(invalid("call.tool", "must be `Agent` or `Skill`"));
        }
        let outcome = self.vet(caller, call).await.unwrap_or_else(vet_call_response::Outcome::Denied);
        Ok(Response::new(VetCallResponse { outcome: Some(outcome) }))
    }

    async fn run_hooks(&self, request: Request<RunHooksRequest>) -> Reply<RunHooksResponse> {
        let request = request.get_ref();
        let caller = request.caller.as_ref().ok_or_else(|| invalid("caller", "must be given"))?;
        let answer = hooks::on_event(&self.launcher, &self.catalog.table().project, caller, request).await;
        answer.map(Response::new).ok_or_else(|| invalid("event", "must be an event of a run"))
    }

    async fn get_prompt(&self, request: Request<GetPromptRequest>) -> Reply<GetPromptResponse> {
        let GetPromptRequest { caller, agent, message } = request.into_inner();
        let caller = caller.ok_or_else(|| invalid("caller", "must be given"))?;
        self.prompt(&caller, &agent, &message).await.map(Response::new)
    }
}

/// Calls with an empty key would all get the first one's result.
fn keyed(call: Option<&Call>) -> Result<(&Caller, &Call), Status> {
    let call = call.filter(|call| !call.run_id.is_empty() && !call.call_id.is_empty());
    let keyed = call.and_then(|call| Some((call.caller.as_ref()?, call)));
    keyed.ok_or_else(|| invalid("call", "must have a caller, a run id and a call id"))
}

#[tonic::async_trait]
impl ToolService for Bridge {
    async fn list_tools(&self, request: Request<ListToolsRequest>) -> Reply<ListToolsResponse> {
        let (caller, request) = caller(request)?;
        let table = self.warm_table(&caller).await?;
        let (items, next_page_token) = listing::tools(&table, &caller, &request)?;
        let mut servers = self.catalog.servers();
        if caller.role() < Role::Admin {
            servers.iter_mut().for_each(|server| server.error = None);
        }
        Ok(Response::new(ListToolsResponse { items, next_page_token, servers, set_aside: table.set_aside.clone() }))
    }

    async fn list_skills(&self, request: Request<ListSkillsRequest>) -> Reply<ListSkillsResponse> {
        let (caller, request) = caller(request)?;
        listing::skills(&*self.warm_table(&caller).await?, &caller, &request).map(Response::new)
    }

    async fn read_result(&self, request: Request<ReadResultRequest>) -> Reply<ReadResultResponse> {
        let (caller, request) = caller(request)?;
        let page: u32 = match request.page_token.as_str() {
            "" => 0,
            token => token.parse().map_err(|_| invalid("page_token", "is not a token that this result gave out"))?,
        };
        let key = Key::new(&caller, &request.run_id, &request.call_id);
        let found = self.store.read_whole(&caller, &key, page.into()).await?;
        let (text, has_more) = found.ok_or_else(|| not_found("result"))?;
        let next_page_token = if has_more { (page + 1).to_string() } else { String::new() };
        Ok(Response::new(ReadResultResponse { text, next_page_token }))
    }

    async fn list_calls(&self, request: Request<ListCallsRequest>) -> Reply<ListCallsResponse> {
        let (staff, request) = staff(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let after = match (page.after(0)?, page.after(1)?, page.after(2)?) {
            (Some(created_at), Some(run_id), Some(call_id)) => Some((created_at, run_id, call_id)),
            _ => None,
        };
        self.store.abandon_lapsed(&staff, &claims::orphaned()).await?;
        let mut items = self.store.list_calls(&staff, &request, after, page.limit()).await?;
        let next_page_token = page.finish(&mut items, |call| {
            [call.created_at.map_or(0, unix_ms).to_string(), call.run_id.clone(), call.call_id.clone()]
        });
        Ok(Response::new(ListCallsResponse { items, next_page_token }))
    }

    async fn resolve_call(&self, request: Request<ResolveCallRequest>) -> Reply<ResolveCallResponse> {
        let (staff, request) = staff(request)?;
        if !matches!(request.status(), CallStatus::Ok | CallStatus::Error) {
            return Err(invalid("status", "must be `ok` or `error`"));
        }
        if request.note.len() > MAX_NOTE_BYTES {
            return Err(invalid("note", format!("must have at most {MAX_NOTE_BYTES} bytes")));
        }
        self.store.abandon_lapsed(&staff, &claims::orphaned()).await?;
        let key = Key::new(&staff, &request.run_id, &request.call_id);
        let call = self.store.resolve(&staff, &key, request.status(), &request.note).await?;
        let call = call.ok_or_else(|| not_found("call"))?;
        // Saying the same again is no conflict, so the request is safe to repeat.
        if call.resolved_by.is_none() || call.status() != request.status() {
            return Err(refuse(Code::Aborted, "CALL_NOT_UNKNOWN", "only a call that is `unknown` can be resolved"));
        }
        Ok(Response::new(ResolveCallResponse { call: Some(call) }))
    }

    async fn list_accounts(&self, request: Request<ListAccountsRequest>) -> Reply<ListAccountsResponse> {
        let items = self.accounts.list(&caller(request)?.0).await?;
        Ok(Response::new(ListAccountsResponse { items, next_page_token: String::new() }))
    }

    async fn begin_connecting(&self, request: Request<BeginConnectingRequest>) -> Reply<BeginConnectingResponse> {
        let (caller, request) = caller(request)?;
        Ok(Response::new(BeginConnectingResponse { url: self.accounts.begin(&caller, &request.server).await? }))
    }

    async fn finish_connecting(&self, request: Request<FinishConnectingRequest>) -> Reply<FinishConnectingResponse> {
        let (caller, grant) = caller(request)?;
        let server = detached(self.accounts.clone().finish(caller, grant)).await?;
        Ok(Response::new(FinishConnectingResponse { server }))
    }

    async fn disconnect_account(&self, request: Request<DisconnectAccountRequest>) -> Reply<DisconnectAccountResponse> {
        let (caller, request) = caller(request)?;
        self.accounts.disconnect(&caller, &request.server).await?;
        Ok(Response::new(DisconnectAccountResponse {}))
    }
}

fn staff<T>(request: Request<T>) -> Result<(Caller, T), Status> {
    let (caller, message) = caller(request)?;
    if !caller.sees_whole_tenant() {
        return Err(forbidden("this needs a key with the role `staff`"));
    }
    Ok((caller, message))
}
