//! What clients ask about runs.

use crate::Replica;
use crate::admission::{Admitted, admit};
use crate::slots::Slot;
use crate::stream::{Cursor, watch};
use caravan_chassis::grpc::status::{invalid, refuse, unavailable};
use caravan_chassis::grpc::{Reply, caller, detached};
use caravan_chassis::retry::twice;
use caravan_proto::common::{Caller, Decision};
use caravan_proto::conversations::{
    Cancel, DeliverRequest, FindRunRequest, FindRunsRequest, Mail, Run, StoredRun, mail,
};
use caravan_proto::orchestrator::run_service_server::RunService;
use caravan_proto::orchestrator::*;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use jiff::{Span, Timestamp, tz::TimeZone};
use serde_json::Map;
use std::sync::Arc;
use tonic::{Code, Request, Response, Status};

const MAX_REASON_BYTES: usize = 4000;
const MAX_CONTENT_BYTES: usize = 64 << 10;

type Stream<T> = BoxStream<'static, Result<T, Status>>;

pub struct Runs(pub Arc<Replica>);

#[tonic::async_trait]
impl RunService for Runs {
    async fn create_run(&self, request: Request<CreateRunRequest>) -> Reply<CreateRunResponse> {
        let (caller, request) = caller(request)?;
        Ok(Response::new(CreateRunResponse { run: detached(admit(self.0.clone(), caller, request)).await?.stored.run }))
    }

    type StreamRunStream = Stream<StreamRunResponse>;

    async fn stream_run(&self, request: Request<StreamRunRequest>) -> Reply<Self::StreamRunStream> {
        let (caller, request) = caller(request)?;
        let slot = self.stream_slot(&caller)?;
        let admitted = detached(admit(self.0.clone(), caller.clone(), request.into())).await?;
        let events = self.events(caller, admitted, None, slot);
        Ok(Response::new(events.map_ok(|event| StreamRunResponse { event: Some(event) }).boxed()))
    }

    type WatchRunStream = Stream<WatchRunResponse>;

    async fn watch_run(&self, request: Request<WatchRunRequest>) -> Reply<Self::WatchRunStream> {
        let (caller, request) = caller(request)?;
        let slot = self.stream_slot(&caller)?;
        let (after, stored) = (super::cursor(&request.after)?, self.find(&caller, request.run_id).await?);
        let events = self.events(caller, Admitted { stored, live: None }, after, slot);
        Ok(Response::new(events.map_ok(|event| WatchRunResponse { event: Some(event) }).boxed()))
    }

    async fn get_run(&self, request: Request<GetRunRequest>) -> Reply<GetRunResponse> {
        let (caller, request) = caller(request)?;
        Ok(Response::new(GetRunResponse { run: self.find(&caller, request.run_id).await?.run }))
    }

    async fn list_runs(&self, request: Request<ListRunsRequest>) -> Reply<ListRunsResponse> {
        let (caller, ListRunsRequest { status, user, conversation_id, older_than, page_size, page_token }) =
            caller(request)?;
        let created_before_ms = older_than.as_deref().map(moment_ms).transpose()?;
        let filter = FindRunsRequest {
            caller: Some(caller),
            status,
            user,
            conversation_id,
            created_before_ms,
            page_size,
            page_token,
        };
        let found = twice(|| async { self.0.peers.log().find_runs(filter.clone()).await }).await?;
        Ok(Response::new(ListRunsResponse { items: found.items, next_page_token: found.next_page_token }))
    }

    async fn cancel_run(&self, request: Request<CancelRunRequest>) -> Reply<CancelRunResponse> {
        let (caller, request) = caller(request)?;
        Ok(Response::new(CancelRunResponse {
            run: self.deliver(caller, request.run_id, mail::Kind::Cancel(Cancel::default())).await?,
        }))
    }

    async fn decide_approval(&self, request: Request<DecideApprovalRequest>) -> Reply<DecideApprovalResponse> {
        let (caller, DecideApprovalRequest { run_id, call_id, approve, reason, content }) = caller(request)?;
        let approve = approve.ok_or_else(|| invalid("approve", "is required"))?;
        if reason.len() > MAX_REASON_BYTES {
            return Err(invalid("reason", format!("must be at most {MAX_REASON_BYTES} bytes")));
        }
        let is_form = |text: &str| text.len() <= MAX_CONTENT_BYTES && serde_json::from_str::<Map<_, _>>(text).is_ok();
        if !content.as_deref().is_none_or(is_form) {
            return Err(invalid("content", format!("must be a JSON object of at most {MAX_CONTENT_BYTES} bytes")));
        }
        let decision = mail::Kind::Decision(Decision { call_id, approve, reason, decider: None, content });
        Ok(Response::new(DecideApprovalResponse { run: self.deliver(caller, run_id, decision).await? }))
    }

    async fn list_agents(&self, request: Request<ListAgentsRequest>) -> Reply<ListAgentsResponse> {
        let ((caller, _), setups) = (caller(request)?, self.0.setups());
        let project = &setups.project;
        let items = project.agents.values().filter(|agent| agent.is_open_to(&caller)).map(|agent| Agent {
            name: agent.name.clone(),
            description: agent.description.clone(),
            model: setups.models.of(agent, None).unwrap_or_default().model,
            is_default: project.default_agent().is_some_and(|default| default.name == agent.name),
        });
        Ok(Response::new(ListAgentsResponse {
            items: items.collect(),
            next_page_token: String::new(),
            demo: self.0.is_demo,
        }))
    }
}

impl Runs {
    async fn find(&self, caller: &Caller, run_id: String) -> Result<StoredRun, Status> {
        let request = FindRunRequest { caller: Some(caller.clone()), run_id };
        Ok(twice(|| async { self.0.peers.log().find_run(request.clone()).await }).await?.run.unwrap_or_default())
    }

    async fn deliver(&self, caller: Caller, run_id: String, mail: mail::Kind) -> Result<Option<Run>, Status> {
        let request = DeliverRequest {
            caller: Some(caller),
            run_id,
            mail: Some(Mail { kind: Some(mail), ..Mail::default() }),
            from_run_id: None,
        };
        let stored =
            twice(|| async { self.0.peers.log().deliver(request.clone()).await }).await?.run.unwrap_or_default();
        self.0.nudge(&stored);
        Ok(stored.run)
    }

    fn stream_slot(&self, caller: &Caller) -> Result<Slot, Status> {
        let limit = self.0.project.get().settings.limits.max_open_streams.get();
        let full =
            || refuse(Code::ResourceExhausted, "TOO_MANY_STREAMS", "too many streams are open (`max_open_streams`)");
        self.0.stream_slots.try_take(&caller.tenant_id, limit).ok_or_else(full)
    }

    /// The stream holds its slot. When this replica stops, it fails, so that the reader resumes elsewhere.
    fn events(&self, caller: Caller, run: Admitted, after: Option<Cursor>, slot: Slot) -> Stream<Event> {
        let stopped = self.0.stopped.clone();
        let events = watch(self.0.clone(), caller, run.stored, after, run.live, |_| false)
            .take_until(stopped.clone().cancelled_owned());
        let farewell = futures::stream::once(async move {
            drop(slot);
            stopped.is_cancelled().then(|| Err(unavailable("this orchestrator is shutting down")))
        });
        events.chain(farewell.filter_map(std::future::ready)).boxed()
    }
}

/// A time, or an age counted back from now, as Unix milliseconds.
fn moment_ms(text: &str) -> Result<i64, Status> {
    let age =
        text.parse::<u32>().map_or_else(|_| text.parse::<Span>().ok(), |seconds| Span::new().try_seconds(seconds).ok());
    let back_from_now =
        |age: Span| Some(Timestamp::now().to_zoned_datetime(TimeZone::UTC).checked_sub(age).ok()?.timestamp());
    let moment = text.parse::<Timestamp>().ok().or_else(|| back_from_now(age.filter(|age| !age.is_negative())?));
    Ok(moment
        .ok_or_else(|| invalid("older_than", "must be an age such as `90`, `15m` or `2h`, or an RFC 3339 time"))?
        .as_millisecond())
}
