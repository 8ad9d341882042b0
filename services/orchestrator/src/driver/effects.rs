//! Carries out the machine's effects, each in a task that waits out its peer. Dropping this stops them all.

use crate::Replica;
use crate::history::History;
use crate::model::{Ask, Prepared};
use crate::run::{Admission, Effect, Ending, Input, ToolOrder};
use crate::stream::Live;
use caravan_chassis::grpc::status::{self, internal};
use caravan_chassis::grpc::with_timeout;
use caravan_chassis::retry::until_answered;
use caravan_proto::billing::{Charge, FenceRequest, HoldId, HoldRequest, SettleRequest};
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::conversations::{Claim, ReadInboxRequest, RunKey, RunStarted};
use caravan_proto::tools::{Call, CallResult, CallToolRequest, CloseCallRequest, call_tool_response::Outcome};
use std::sync::Arc;
use std::time::Duration;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::{Code, Response, Status};
use tracing::Instrument;

/// The tools service times each call out by its server's own limit.
const CALL_DEADLINE: Duration = Duration::from_secs(24 * 60 * 60);

pub(super) struct Effects {
    scope: Arc<Scope>,
    live: Arc<Live>,
    interrupt: CancellationToken,
    tasks: JoinSet<Result<Input, Status>>,
}

/// What every effect of a run needs.
struct Scope {
    replica: Arc<Replica>,
    key: RunKey,
    conversation_id: String,
    epoch: i64,
    caller: Caller,
    agent: String,
    max_cost_nanos: i64,
    setup: Arc<Prepared>,
}

impl Effects {
    pub(super) fn new(
        replica: Arc<Replica>,
        claim: Claim,
        started: RunStarted,
        setup: Arc<Prepared>,
        live: Arc<Live>,
    ) -> Self {
        let scope = Scope {
            replica,
            key: claim.key.unwrap_or_default(),
            conversation_id: claim.conversation_id,
            epoch: claim.epoch,
            caller: started.caller.unwrap_or_default(),
            agent: started.agent,
            max_cost_nanos: started.caps.unwrap_or_default().max_cost_nanos,
            setup,
        };
        Self { scope: Arc::new(scope), live, interrupt: CancellationToken::new(), tasks: JoinSet::new() }
    }

    pub(super) fn start(&mut self, effect: Effect, history: &History) {
        let scope = self.scope.clone();
        match effect {
            Effect::Fence { logged } => self.spawn(scope.fence(logged)),
            Effect::Hold { attempt } => {
                let request = scope.hold_request(attempt, history);
                self.spawn(scope.hold(request));
            }
            Effect::AskModel { turn, max_output_tokens } => {
                self.live.begin_attempt(turn, scope.epoch);
                let idle_seconds = scope.replica.project.settings.limits.model_idle_seconds.get();
                let ask = Ask::new(&scope.setup, history, max_output_tokens, Duration::from_secs(idle_seconds.into()));
                let (live, interrupt) = (self.live.clone(), self.interrupt.clone());
                self.spawn(async move { Ok(Input::Replied(Box::new(ask.send(&live, &interrupt).await))) });
            }
            Effect::Interrupt => self.interrupt.cancel(),
            Effect::Settle(charge) => self.spawn(scope.settle(charge)),
            Effect::Call(order) => self.spawn(scope.call(order)),
            Effect::Close(order, if_unsent) => {
                self.spawn(async move { scope.close(scope.describe(order), if_unsent).await })
            }
        }
    }

    pub(super) fn check_mail(&mut self) {
        self.spawn(self.read_inbox());
    }

    pub(super) fn read_inbox(&self) -> impl Future<Output = Result<Input, Status>> + use<> {
        let (peers, request) =
            (self.scope.replica.peers.clone(), ReadInboxRequest { key: Some(self.scope.key.clone()) });
        async move {
            let inbox = until_answered("ReadInbox", || async { peers.log().read_inbox(request.clone()).await }).await?;
            Ok(Input::Mail(inbox.mail))
        }
    }

    /// Waits for an effect's answer, and adds any others that are ready. Safe to cancel.
    pub(super) async fn answers(&mut self) -> Result<Vec<Input>, Status> {
        let Some(first) = self.tasks.join_next().await else { return std::future::pending().await };
        let ready = std::iter::once(first).chain(std::iter::from_fn(|| self.tasks.try_join_next()));
        ready.map(|joined| joined.map_err(|panic| internal(&panic))?).collect()
    }

    fn spawn(&mut self, work: impl Future<Output = Result<Input, Status>> + Send + 'static) {
        self.tasks.spawn(work.in_current_span());
    }
}

impl Scope {
    async fn fence(self: Arc<Self>, logged: Vec<Charge>) -> Result<Input, Status> {
        let RunKey { tenant_id, run_id } = self.key.clone();
        let request = FenceRequest {
            tenant_id,
            run_id,
            user: self.caller.user.clone(),
            epoch: self.epoch,
            logged,
            child_run_id: String::new(),
        };
        let fenced =
            until_answered("Fence", || async { self.replica.peers.meter().fence(request.clone()).await }).await?;
        Ok(Input::Settled(fenced.total.unwrap_or_default()))
    }

    async fn settle(self: Arc<Self>, charge: Charge) -> Result<Input, Status> {
        let RunKey { tenant_id, run_id } = self.key.clone();
        let request = SettleRequest {
            tenant_id,
            run_id,
            user: self.caller.user.clone(),
            charge: Some(charge),
            child_run_id: String::new(),
        };
        let settled =
            until_answered("Settle", || async { self.replica.peers.meter().settle(request.clone()).await }).await?;
        Ok(Input::Settled(settled.total.unwrap_or_default()))
    }

    fn hold_request(&self, attempt: i64, history: &History) -> HoldRequest {
        let (RunKey { tenant_id, run_id }, input) = (self.key.clone(), self.setup.input_tokens(history));
        HoldRequest {
            id: Some(HoldId { tenant_id, run_id, epoch: self.epoch, attempt, child_run_id: String::new() }),
            user: self.caller.user.clone(),
            agent: self.agent.clone(),
            provider: self.setup.setup.provider.clone(),
            model: self.setup.setup.model.clone(),
            keyless: self.setup.is_keyless(),
            max_input_tokens: input.most,
            likely_input_tokens: input.likely,
            max_output_tokens: self.replica.project.settings.limits.max_output_tokens.get().into(),
            run_cap_nanos: self.max_cost_nanos,
            ..HoldRequest::default()
        }
    }

    async fn hold(self: Arc<Self>, request: HoldRequest) -> Result<Input, Status> {
        let is_paused = || async { self.replica.brake.is_paused(&self.caller, None).await.map(Response::new) };
        if until_answered("GetPauses", is_paused).await? {
            return Ok(Input::Held(Admission::Paused));
        }
        Ok(Input::Held(
            match until_answered("Hold", || async { self.replica.peers.meter().hold(request.clone()).await }).await {
                Ok(held) => Admission::Billing(held.outcome.ok_or_else(|| status::invalid("outcome", "is missing"))?),
                Err(refusal) if refusal.code() == Code::FailedPrecondition => {
                    let code = status::reason(&refusal).unwrap_or_default().to_lowercase();
                    Admission::Impossible(Ending::failed(&code, refusal.message()))
                }
                Err(other) => return Err(other),
            },
        ))
    }

    async fn call(self: Arc<Self>, order: ToolOrder) -> Result<Input, Status> {
        let call = self.describe(order);
        let request = || with_timeout(CallToolRequest { call: Some(call.clone()) }, CALL_DEADLINE);
        let answer =
            until_answered("CallTool", || async { self.replica.peers.bridge().call_tool(request()).await }).await;
        match answer.map(|answer| answer.outcome) {
            Ok(Some(outcome)) => Ok(Input::Answered { call_id: call.call_id, outcome }),
            // Only closing the call tells whether it went out.
            failed => {
                let text = format!("The call could not be made: {}", failed.err().as_ref().map_or("", Status::message));
                self.close(call, CallResult { status: CallStatus::Error.into(), text, artifact: None }).await
            }
        }
    }

    async fn close(&self, call: Call, if_unsent: CallResult) -> Result<Input, Status> {
        let (call_id, request) =
            (call.call_id.clone(), CloseCallRequest { call: Some(call), if_unsent: Some(if_unsent) });
        let closed =
            until_answered("CloseCall", || async { self.replica.peers.bridge().close_call(request.clone()).await });
        Ok(Input::Answered { call_id, outcome: Outcome::Result(closed.await?.result.unwrap_or_default()) })
    }

    fn describe(&self, ToolOrder { request, max_result_bytes, decision }: ToolOrder) -> Call {
        Call {
            caller: Some(self.caller.clone()),
            agent: self.agent.clone(),
            conversation_id: self.conversation_id.clone(),
            run_id: self.key.run_id.clone(),
            call_id: request.call_id,
            tool: request.tool,
            input: request.input,
            max_result_bytes,
            decision,
            ..Call::default()
        }
    }
}
