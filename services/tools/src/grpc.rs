//! The two gRPC services: the orchestrator's bridge, and the catalogue and audit log for people.

use crate::bridge::Bridge;
use crate::catalog;
use crate::claims;
use crate::policy::{self, Ruling};
use crate::result;
use crate::store::Key;
use caravan_chassis::grpc::caller;
use caravan_chassis::grpc::status::{forbidden, invalid, not_found, refuse};
use caravan_chassis::page::Page;
use caravan_proto::common::{CallStatus, Caller, Role};
use caravan_proto::tools::bridge_service_server::BridgeService;
use caravan_proto::tools::tool_service_server::ToolService;
use caravan_proto::tools::{
    Call, CallToolRequest, CallToolResponse, CloseCallRequest, CloseCallResponse, GetToolsetRequest,
    GetToolsetResponse, ListCallsRequest, ListCallsResponse, ListToolsRequest, ListToolsResponse, Permission,
    ReadResultRequest, ReadResultResponse, ResolveCallRequest, ResolveCallResponse, RunHooksRequest, RunHooksResponse,
    Tool, VetCallRequest, VetCallResponse,
};
use caravan_proto::unix_ms;
use tonic::{Code, Request, Response, Status};

const MAX_NOTE_BYTES: usize = 4000;

type Answer<T> = Result<Response<T>, Status>;

#[tonic::async_trait]
impl BridgeService for Bridge {
    async fn get_toolset(&self, request: Request<GetToolsetRequest>) -> Answer<GetToolsetResponse> {
        let request = request.into_inner();
        let table = self.catalog.warm_table().await;
        let toolset = table.toolsets.get(&request.agent).ok_or_else(|| not_found("agent"))?;
        Ok(Response::new(if toolset.version == request.known_version {
            GetToolsetResponse { version: request.known_version, tools: Vec::new() }
        } else {
            toolset.clone()
        }))
    }

    async fn call_tool(&self, request: Request<CallToolRequest>) -> Answer<CallToolResponse> {
        let (caller, call) = keyed(request.get_ref().call.as_ref())?;
        Ok(Response::new(CallToolResponse { outcome: Some(self.call(caller, call).await?) }))
    }

    async fn close_call(&self, request: Request<CloseCallRequest>) -> Answer<CloseCallResponse> {
        let CloseCallRequest { call, if_unsent } = request.into_inner();
        let (caller, call) = keyed(call.as_ref())?;
        let if_unsent =
            if_unsent.unwrap_or_else(|| result::with_text(CallStatus::Cancelled, "The call was cancelled."));
        Ok(Response::new(CloseCallResponse { result: Some(self.close(caller, call, if_unsent).await?) }))
    }

    async fn vet_call(&self, _: Request<VetCallRequest>) -> Answer<VetCallResponse> {
        Err(Status::unimplemented("calls of `Agent` and `Skill` cannot be vetted yet"))
    }

    async fn run_hooks(&self, _: Request<RunHooksRequest>) -> Answer<RunHooksResponse> {
        Err(Status::unimplemented("hooks cannot be run yet"))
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
    async fn list_tools(&self, request: Request<ListToolsRequest>) -> Answer<ListToolsResponse> {
        let (caller, request) = caller(request)?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let after = page.after::<String>(0)?.unwrap_or_default();
        let agent =
            request.agent.map(|name| self.project.agent(&name).ok_or_else(|| not_found("agent"))).transpose()?;
        let table = self.catalog.warm_table().await;
        let mut items: Vec<_> = table
            .tools
            .values()
            .filter(|tool| tool.definition.name > after && agent.is_none_or(|agent| agent.may_use(tool.real_name())))
            .filter_map(|tool| listed(tool, policy::ruling(&self.project, tool, None)))
            .take(page.limit() as usize)
            .collect();
        let next_page_token = page.finish(&mut items, |tool| [tool.name.clone()]);
        let mut servers = self.catalog.servers();
        if caller.role() < Role::Admin {
            servers.iter_mut().for_each(|server| server.error = None);
        }
        Ok(Response::new(ListToolsResponse { items, next_page_token, servers, set_aside: table.set_aside.clone() }))
    }

    async fn read_result(&self, request: Request<ReadResultRequest>) -> Answer<ReadResultResponse> {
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

    async fn list_calls(&self, request: Request<ListCallsRequest>) -> Answer<ListCallsResponse> {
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

    async fn resolve_call(&self, request: Request<ResolveCallRequest>) -> Answer<ResolveCallResponse> {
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
}

fn staff<T>(request: Request<T>) -> Result<(Caller, T), Status> {
    let (caller, message) = caller(request)?;
    if !caller.sees_whole_tenant() {
        return Err(forbidden("this needs a key with the role `staff`"));
    }
    Ok((caller, message))
}

fn listed(tool: &catalog::Tool, ruling: Ruling) -> Option<Tool> {
    let permission = match ruling {
        Ruling::Deny => return None,
        Ruling::Ask(_) => Permission::Ask,
        Ruling::Allow => Permission::Allow,
    };
    Some(Tool {
        name: tool.definition.name.clone(),
        server: tool.upstream.name.clone(),
        server_tool: tool.server_tool.clone(),
        description: tool.definition.description.clone(),
        input_schema: tool.definition.input_schema.clone(),
        read_only: tool.is_read_only,
        permission: permission.into(),
    })
}
