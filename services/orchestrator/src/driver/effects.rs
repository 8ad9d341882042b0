//! Carries out the machine's effects, each in a task that waits out its peer. Dropping this stops them all.

use super::scope::Scope;
use crate::history::History;
use crate::measures::MEASURES;
use crate::model::{Ask, Plan};
use crate::run::{Effect, Input, Outcome, ToolOrder};
use caravan_chassis::grpc::status::internal;
use caravan_chassis::retry::until_answered;
use caravan_chassis::telemetry::link_to;
use caravan_proto::conversations::ReadInboxRequest;
use futures::FutureExt;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tonic::Status;
use tracing::Instrument;

pub(super) struct Effects {
    scope: Arc<Scope>,
    /// What the latest hold was asked for.
    plan: Option<Plan>,
    interrupt: CancellationToken,
    tasks: JoinSet<Result<Input, Status>>,
}

impl Effects {
    pub(super) fn new(scope: Scope) -> Self {
        Self { scope: Arc::new(scope), plan: None, interrupt: CancellationToken::new(), tasks: JoinSet::new() }
    }

    pub(super) fn agent(&self) -> &str {
        &self.scope.agent
    }

    pub(super) fn start(&mut self, effect: Effect, history: &History) {
        let scope = self.scope.clone();
        match effect {
            Effect::Fence { logged } => self.spawn(scope.fence(logged)),
            Effect::Hold { attempt, waiting_since_ms } => {
                // The project's cap and not the run's: one thrifty request must not cost a conversation its detail.
                let cap_nanos = scope.replica.project.get().settings.limits.max_cost_usd.nanos;
                let plan = Plan::new(&scope.setup, history, cap_nanos);
                self.spawn(scope.hold_for_model(&plan, attempt, waiting_since_ms));
                self.plan = Some(plan);
            }
            Effect::AskModel { turn, max_output_tokens } => self.ask_model(turn, max_output_tokens, history),
            Effect::Interrupt => self.interrupt.cancel(),
            Effect::Settle(charge) => self.spawn(scope.settle(charge)),
            Effect::Call(order) => self.spawn(async move { answer(&scope, &order, scope.call(&order)).await }),
            Effect::Close(order, if_unsent) => {
                self.spawn(async move { answer(&scope, &order, scope.close(&order, *if_unsent)).await });
            }
            Effect::Review { answer, objections } => {
                self.spawn(async move { scope.review(answer, objections).await.map(Input::Reviewed) });
            }
        }
    }

    fn ask_model(&mut self, turn: u32, max_output_tokens: i64, history: &History) {
        let plan = self.plan.take().expect("the machine asks the model only under a hold");
        // Nobody is shown a summary as it is written.
        let live = if plan.is_summary() { Arc::default() } else { self.scope.live.clone() };
        live.begin_attempt(turn, self.scope.epoch);
        let idle_seconds = self.scope.replica.project.get().settings.limits.model_idle_seconds.get();
        let ask = Ask::new(plan, history, max_output_tokens, Duration::from_secs(idle_seconds.into()));
        let (span, interrupt) = (ask.span(), self.interrupt.clone());
        self.tasks.spawn(async move { Ok(Input::Replied(Box::new(ask.send(span, &live, &interrupt).await))) });
    }

    pub(super) fn check_mail(&mut self) {
        self.spawn(self.read_inbox());
    }

    pub(super) fn read_inbox(&self) -> impl Future<Output = Result<Input, Status>> + use<> {
        let (peers, request) =
            (self.scope.replica.peers.clone(), ReadInboxRequest { key: Some(self.scope.key.clone()) });
        async move {
            let inbox = until_answered("ReadInbox", || async { peers.log().read_inbox(request.clone()).await }).await?;
            inbox.mail.iter().for_each(|mail| link_to(&mail.traceparent));
            Ok(Input::Mail(inbox.mail))
        }
    }

    /// Waits for an effect's answer. Safe to cancel.
    pub(super) async fn answer(&mut self) -> Result<Input, Status> {
        let Some(joined) = self.tasks.join_next().await else { return std::future::pending().await };
        joined.map_err(|panic| internal(&panic))?
    }

    /// `first`, with the other answers that are ready by the time that the log can be written.
    pub(super) async fn gather(&mut self, first: Input) -> Result<Vec<Input>, Status> {
        // A hold is not logged, and the model is waiting.
        if !matches!(first, Input::Held(_)) {
            let replica = &self.scope.replica;
            replica.beats.log.wait(replica.run_slots.in_use()).await;
        }
        let others = std::iter::from_fn(|| self.tasks.try_join_next());
        [Ok(first)].into_iter().chain(others.map(|joined| joined.map_err(|panic| internal(&panic))?)).collect()
    }

    /// Boxed, so that tokio's task machinery is compiled once.
    fn spawn(&mut self, work: impl Future<Output = Result<Input, Status>> + Send + 'static) {
        self.tasks.spawn(work.boxed().in_current_span());
    }
}

async fn answer(
    scope: &Scope,
    ToolOrder { request, .. }: &ToolOrder,
    work: impl Future<Output = Result<Outcome, Status>>,
) -> Result<Input, Status> {
    let (began, outcome) = (Instant::now(), work.await?);
    let is_listed = scope.setup.setup.tools.iter().any(|tool| tool.name == request.tool);
    MEASURES.call_answered(is_listed.then_some(&request.tool), &outcome, began.elapsed());
    Ok(Input::Answered { call_id: request.call_id.clone(), outcome })
}
