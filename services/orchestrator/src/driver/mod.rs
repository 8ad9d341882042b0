//! Drives one run: feeds the machine, commits what it appends, and only then starts its effects.

mod billing;
mod calls;
mod children;
mod effects;
mod review;
mod scope;
mod skills;

use crate::Replica;
use crate::fleet::{Berth, Signal};
use crate::history::History;
use crate::measures::MEASURES;
use crate::model::Prepared;
use crate::run::{Input, Rules, Run, Step};
use crate::slots::Slot;
use crate::stream::Live;
use caravan_chassis::grpc::status::{self, FENCED};
use caravan_chassis::retry::until_answered;
use caravan_chassis::telemetry::continue_trace;
use caravan_chassis::{money::format_usd, now_ms};
use caravan_proto::conversations::{AppendRequest, Claim, Entry, RunKey, RunStarted, entry};
use caravan_proto::name_of;
use effects::Effects;
use futures::TryStreamExt;
use scope::Scope;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;
use tonic::Status;
use tracing::{Instrument, Span, field::Empty};

/// What a run's owner knows when it begins.
pub struct Beginning {
    pub setup: Arc<Prepared>,
    /// The run's first entry, if it is also the first of its conversation and so the whole log.
    pub whole_log: Option<Entry>,
    /// A sub-agent takes none.
    pub slot: Option<Slot>,
}

/// Drives a run that this replica has just opened.
pub fn start(replica: &Arc<Replica>, claim: Claim, beginning: Beginning) -> Option<Arc<Live>> {
    spawn(replica, claim, beginning.slot, Some(beginning.setup), beginning.whole_log)
}

/// Drives a run from wherever its log stands.
pub fn take_over(replica: &Arc<Replica>, claim: Claim) {
    if claim.lost_owners > 0 {
        MEASURES.runs_recovered.inc();
    }
    let slot = claim.key.as_ref().map(|key| replica.run_slots.take(&key.tenant_id));
    spawn(replica, claim, slot, None, None);
}

fn spawn(
    replica: &Arc<Replica>,
    claim: Claim,
    slot: Option<Slot>,
    setup: Option<Arc<Prepared>>,
    whole_log: Option<Entry>,
) -> Option<Arc<Live>> {
    let key = claim.key.clone().filter(|_| !replica.draining.is_cancelled())?;
    let berth = replica.fleet.join(&key.run_id, claim.epoch)?;
    let (live, owner) = (berth.live.clone(), replica.clone());
    replica.drivers.spawn(async move {
        let _slot = slot;
        let drive = async {
            let log = Log::read(&owner, &key, &claim.conversation_id, whole_log).await?;
            let span = log.span(&key, &claim);
            Driver::drive(owner.clone(), claim, berth, log, setup).instrument(span).await
        };
        match owner.stopped.run_until_cancelled(drive).await {
            // The run stays this replica's on record, so the next renewals claim it anew.
            Some(Err(error)) if status::reason(&error).as_deref() != Some(FENCED) => {
                tracing::error!(run_id = key.run_id, error = error.message(), "a run's driver gave up");
            }
            _ => {}
        }
    });
    Some(live)
}

/// A conversation's log, as its active run needs it.
#[derive(Default)]
struct Log {
    history: History,
    first_position: i64,
    /// The run's own entries.
    own: Vec<Entry>,
    started: RunStarted,
}

impl Log {
    async fn read(
        replica: &Replica,
        key: &RunKey,
        conversation_id: &str,
        whole: Option<Entry>,
    ) -> Result<Self, Status> {
        let mut log = Self::default();
        if let Some(entry) = whole {
            log.add(&key.run_id, 0, entry);
        } else {
            let mut entries = pin!(replica.read_log(&key.tenant_id, conversation_id, None));
            while let Some((position, entry)) = entries.try_next().await? {
                log.add(&key.run_id, position, entry);
            }
        }
        match log.own.last().and_then(|entry| entry.kind.as_ref()) {
            // Another owner has come and gone while this one was stalled.
            Some(entry::Kind::Ended(_)) => Err(status::fenced()),
            Some(_) => Ok(log),
            None => Err(status::not_found("run in the log")),
        }
    }

    fn add(&mut self, run_id: &str, position: i64, entry: Entry) {
        self.history.skip_to(position);
        self.history.push(&entry);
        if entry.run_id != run_id {
            return;
        }
        if let Some(entry::Kind::Started(started)) = &entry.kind {
            (self.first_position, self.started) = (position, started.clone());
        }
        self.own.push(entry);
    }

    fn span(&self, key: &RunKey, claim: &Claim) -> Span {
        let agent = &self.started.agent;
        let span = tracing::info_span!(parent: None, "run", otel.name = format!("invoke_agent {agent}"), otel.status_code = Empty,
            gen_ai.operation.name = "invoke_agent", gen_ai.agent.name = agent, gen_ai.conversation.id = claim.conversation_id,
            caravan.run.id = key.run_id, caravan.run.epoch = claim.epoch, caravan.tenant.id = key.tenant_id);
        continue_trace(&span, &self.started.traceparent);
        span
    }
}

struct Driver {
    replica: Arc<Replica>,
    claim: Claim,
    berth: Berth,
    run: Run,
    history: History,
    effects: Effects,
    is_in_doubt: bool,
}

impl Driver {
    async fn drive(
        replica: Arc<Replica>,
        claim: Claim,
        berth: Berth,
        log: Log,
        setup: Option<Arc<Prepared>>,
    ) -> Result<(), Status> {
        let Log { history, first_position, own, started } = log;
        let is_takeover = setup.is_none();
        let setup = match (setup, &started.caller) {
            (Some(setup), _) => setup,
            (None, caller) => {
                let tenant_id = caller.as_ref().map_or("", |caller| &caller.tenant_id);
                replica.setups().stored(tenant_id, &started.setup_hash).await?
            }
        };
        let scope = Scope::new(replica.clone(), claim.clone(), started, setup, berth.live.clone());
        let project = replica.project.get();
        let rules = Rules {
            approval_ms: i64::from(project.settings.limits.approval_seconds.get()) * 1000,
            reviews_answers: scope.reviews_answers(&project),
            has_price: Box::new(move |tool| project.settings.tool_prices.contains_key(tool)),
        };
        let run = Run::resume(&claim, first_position, &own, rules, now_ms());
        berth.live.commit(first_position, own);
        let effects = Effects::new(scope);
        let mut inputs = if is_takeover { vec![effects.read_inbox().await?] } else { Vec::new() };

        let mut driver = Self { replica, claim, berth, run, history, effects, is_in_doubt: false };
        loop {
            let mut step = driver.run.step(inputs, now_ms());
            if driver.commit(&mut step).await? || step.is_last {
                return Ok(());
            }
            step.effects.into_iter().for_each(|effect| driver.effects.start(effect, &driver.history));
            inputs = driver.next_inputs().await?;
        }
    }

    /// Returns whether the run has parked.
    async fn commit(&mut self, step: &mut Step) -> Result<bool, Status> {
        if step.entries.is_empty() && step.park.is_none() && !self.is_in_doubt {
            return Ok(false);
        }
        let request = AppendRequest {
            claim: Some(self.claim.clone()),
            position: step.position,
            entries: std::mem::take(&mut step.entries),
            progress: Some(self.run.progress()),
            park: step.park,
        };
        let log = &self.replica.peers;
        let appended = until_answered("Append", || async { log.log().append(request.clone()).await }).await?;
        self.is_in_doubt = false;
        if appended.next_started {
            self.replica.unowned_run.notify_one();
        }
        if step.park.is_some() && !appended.parked {
            self.effects.check_mail();
        }
        if let Some(last) = request.entries.last() {
            report(self.effects.agent(), last);
            request.entries.iter().for_each(|entry| self.history.push(entry));
            self.berth.live.commit(request.position, request.entries);
        }
        Ok(appended.parked)
    }

    /// Waits for something to happen, and takes along whatever else has, so that it shares one append.
    async fn next_inputs(&mut self) -> Result<Vec<Input>, Status> {
        let wait_ms = self.run.wake_at_ms().map(|wake_at| (wake_at - now_ms()).max(0) as u64);
        let mut timer = pin!(tokio::time::sleep(wait_ms.map_or(Duration::MAX, Duration::from_millis)));
        loop {
            tokio::select! {
                biased;
                signal = self.berth.signals.recv() => match signal.ok_or_else(status::fenced)? {
                    Signal::Mail(size) if size > self.run.mail_read() => self.effects.check_mail(),
                    Signal::Mail(_) => {}
                    Signal::HandOver => return Ok(vec![Input::HandOver]),
                    Signal::Doubt => {
                        self.is_in_doubt = true;
                        return Ok(Vec::new());
                    }
                },
                first = self.effects.answer() => return self.effects.gather(first?).await,
                () = &mut timer => return Ok(Vec::new()),
            }
        }
    }
}

fn report(agent: &str, entry: &Entry) {
    let Some(entry::Kind::Ended(ended)) = &entry.kind else { return };
    MEASURES.run_ended(agent, ended.status(), entry.worked_ms);
    if ended.status() == caravan_proto::conversations::RunStatus::Failed {
        Span::current().record("otel.status_code", "error");
    }
    tracing::info!(
        run_id = entry.run_id,
        status = name_of(ended.status()),
        reason = ended.reason,
        cost_usd = format_usd(ended.cost_nanos),
        worked_ms = entry.worked_ms,
        "a run ended"
    );
}
