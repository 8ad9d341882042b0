//! Runs the machine against small models of its peers. One seed decides the model's answers, the order and the
//! repeats of messages, people's decisions, crashes, stalls and handovers.

mod checks;
mod peers;

use super::*;
use crate::stream::{Cursor, Output};
use caravan_proto::common::Usage;
use caravan_proto::conversations::{Cancel, RunKey, RunStarted, Thinking, TurnEnd, block};
use checks::Reader;
use fastrand::Rng;
use peers::{Billing, Tools};
use std::collections::BTreeMap;

const SEEDS: u64 = 10_000;
const APPROVAL_MS: i64 = 60_000;
const MAX_TURNS: u32 = 4;
const PRICED: &str = "book";
const MAX_MOVES: usize = 20_000;

/// An orchestrator with the run in memory. One whose epoch has passed is stalled, and does not know.
struct Owner {
    run: Run,
    arrived: Vec<Input>,
    attempt: Option<Streaming>,
}

struct Streaming {
    turn: u32,
    position: i64,
    output: Output,
    is_interrupted: bool,
}

enum Packet {
    /// The answer to a repeat is thrown away, as its sender has stopped waiting for it.
    Request {
        epoch: i64,
        effect: Box<Effect>,
        is_repeat: bool,
    },
    Answer {
        epoch: i64,
        input: Input,
    },
}

struct World {
    rng: Rng,
    now_ms: i64,
    log: Vec<Entry>,
    inbox: Vec<Mail>,
    pending: Vec<String>,
    epoch: i64,
    lost_owners: i64,
    parked_until: Option<i64>,
    owners: BTreeMap<i64, Owner>,
    network: Vec<Packet>,
    billing: Billing,
    tools: Tools,
    reader: Reader,
    appends: usize,
    crash_after_append: Option<usize>,
    /// In a thousand moves.
    fault_rate: u32,
    reviews_answers: bool,
}

impl World {
    fn new(seed: u64, crash_after_append: Option<usize>) -> Self {
        let mut rng = Rng::with_seed(seed);
        let caps =
            Caps { max_turns: MAX_TURNS, max_cost_nanos: 0, max_work_ms: [3000, 900_000, 900_000][rng.usize(..3)] };
        let started = RunStarted { input: Some("go".into()), caps: Some(caps), ..Default::default() };
        let mut world = Self {
            fault_rate: [0, 5, 40][rng.usize(..3)],
            reviews_answers: rng.bool(),
            rng,
            now_ms: 0,
            log: vec![Entry { kind: Some(entry::Kind::Started(started)), ..Default::default() }],
            inbox: Vec::new(),
            pending: Vec::new(),
            epoch: 0,
            lost_owners: 0,
            parked_until: None,
            owners: BTreeMap::new(),
            network: Vec::new(),
            billing: Billing::default(),
            tools: Tools::default(),
            reader: Reader::default(),
            appends: 0,
            crash_after_append,
        };
        world.claim();
        world
    }

    fn play(mut self) -> Self {
        for _ in 0..MAX_MOVES {
            if self.ended().is_some() && self.network.is_empty() {
                self.reader.read_log(&self.log, usize::MAX);
                checks::at_the_end(&self);
                return self;
            }
            self.now_ms += self.rng.i64(0..40);
            if self.rng.u32(..1000) < self.fault_rate {
                self.fault();
            }
            match self.rng.u8(..10) {
                0..4 => self.deliver(),
                4..6 => self.with_some_owner(Self::step),
                6..8 => self.with_some_owner(Self::stream),
                8 => self.read(),
                _ => self.act_as_people_and_leases(),
            }
        }
        panic!("the run never ended");
    }

    fn ended(&self) -> Option<&RunEnded> {
        match &self.log.last()?.kind {
            Some(entry::Kind::Ended(ended)) => Some(ended),
            _ => None,
        }
    }

    fn claim(&mut self) {
        (self.epoch, self.parked_until) = (self.epoch + 1, None);
        let claim = Claim {
            key: Some(RunKey::default()),
            epoch: self.epoch,
            lost_owners: self.lost_owners,
            ..Default::default()
        };
        let has_price = Box::new(|tool: &str| tool == PRICED);
        let rules = Rules { approval_ms: APPROVAL_MS, reviews_answers: self.reviews_answers, has_price };
        let run = Run::resume(&claim, 0, &self.log, rules, self.now_ms);
        self.owners.insert(self.epoch, Owner { run, arrived: vec![Input::Mail(self.inbox.clone())], attempt: None });
    }

    fn fault(&mut self) {
        let Some(owner) = self.owners.get_mut(&self.epoch) else { return };
        match self.rng.u8(..8) {
            0..3 => drop(self.owners.remove(&self.epoch)),
            3..6 => {
                self.lost_owners += 1;
                self.claim();
            }
            6 => owner.arrived.push(Input::HandOver),
            _ => self.post(mail::Kind::Cancel(Cancel::default())),
        }
    }

    fn act_as_people_and_leases(&mut self) {
        if self.ended().is_some() {
            return;
        }
        if !self.pending.is_empty() && self.rng.u8(..4) > 0 {
            let call_id = self.pending.swap_remove(self.rng.usize(..self.pending.len()));
            let decision = Decision { call_id, approve: self.rng.u8(..4) > 0, ..Default::default() };
            self.post(mail::Kind::Decision(decision));
        } else if let Some(wake_at_ms) = self.parked_until {
            self.now_ms = self.now_ms.max(wake_at_ms);
            self.claim();
        } else if self.owners.contains_key(&self.epoch) {
            self.network.push(Packet::Answer { epoch: self.epoch, input: Input::Mail(self.inbox.clone()) });
        } else {
            self.lost_owners += 1;
            self.claim();
        }
    }

    fn post(&mut self, mail: mail::Kind) {
        self.inbox.push(Mail { kind: Some(mail), ..Mail::default() });
        if self.parked_until.is_some() {
            self.claim();
        }
    }

    fn with_some_owner(&mut self, act: fn(&mut Self, i64, Owner) -> Option<Owner>) {
        let Some(&epoch) = self.rng.choice(self.owners.keys()) else { return };
        if let Some(owner) = self.owners.remove(&epoch).and_then(|owner| act(self, epoch, owner)) {
            self.owners.insert(epoch, owner);
        }
    }

    /// Does what the driver does. Returns the owner unless it has stopped.
    fn step(&mut self, epoch: i64, mut owner: Owner) -> Option<Owner> {
        let step = owner.run.step(owner.arrived.drain(..), self.now_ms);
        if !step.entries.is_empty() || step.park.is_some() {
            if epoch != self.epoch {
                return None;
            }
            assert!(self.ended().is_none() && step.position == self.log.len() as i64, "an append is out of place");
            owner.attempt = owner.attempt.filter(|_| step.entries.is_empty());
            self.log.extend(step.entries);
            let is_decided = |call_id: &String| checks::decision_in(&self.inbox, call_id).is_some();
            let pending = owner.run.progress().pending_approvals.into_iter().map(|approval| approval.call_id);
            self.pending = pending.filter(|call_id| !is_decided(call_id)).collect();
            (self.appends, self.lost_owners) = (self.appends + 1, 0);
            self.parked_until =
                step.park.filter(|park| park.mail_read >= self.inbox.len() as i64).map(|park| park.wake_at_ms);
            if self.parked_until.is_some() || self.ended().is_some() {
                assert!(!self.billing.holds_anything(), "money is held for a run that waits or has ended");
                return None;
            } else if self.crash_after_append == Some(self.appends) {
                return None;
            }
        }
        for effect in step.effects {
            checks::before_effect(self, epoch, &effect);
            match effect {
                Effect::AskModel { turn, .. } => {
                    let position = owner.run.next_position;
                    owner.attempt =
                        Some(Streaming { turn, position, output: Output::default(), is_interrupted: false });
                }
                Effect::Interrupt => owner.attempt.as_mut().unwrap().is_interrupted = true,
                effect => self.network.push(Packet::Request { epoch, effect: Box::new(effect), is_repeat: false }),
            }
        }
        (!step.is_last).then_some(owner)
    }

    fn deliver(&mut self) {
        let Some(place) = self.rng.choice(0..self.network.len()) else { return };
        match self.network.swap_remove(place) {
            Packet::Answer { epoch, input } => {
                self.owners.get_mut(&epoch).into_iter().for_each(|owner| owner.arrived.push(input.clone()))
            }
            Packet::Request { epoch, effect, is_repeat } => {
                if self.rng.u8(..4) == 0 {
                    self.network.push(Packet::Request { epoch, effect: effect.clone(), is_repeat: true });
                }
                let answer = match *effect {
                    Effect::Hold { attempt, .. } => {
                        Input::Held(self.billing.hold((epoch, attempt), false, &mut self.rng))
                    }
                    Effect::Settle(charge) => Input::Settled(self.billing.settle(&charge), Vec::new()),
                    Effect::Fence { logged } => Input::Settled(self.billing.fence(epoch, &logged), Vec::new()),
                    Effect::Call(order) => self.call(epoch, &order),
                    Effect::Close(order, if_unsent) => self.tools.close(&order, *if_unsent),
                    Effect::Review { .. } => {
                        let feedback = self.rng.bool().then(|| "Again.".to_owned());
                        Input::Reviewed(Review { misses_schema: feedback.is_some(), feedback, ..Default::default() })
                    }
                    Effect::AskModel { .. } | Effect::Interrupt => unreachable!("the model is not on the network"),
                };
                self.network.extend((!is_repeat).then_some(Packet::Answer { epoch, input: answer }));
            }
        }
    }

    fn call(&mut self, epoch: i64, order: &ToolOrder) -> Input {
        match order.fee_attempt.map(|attempt| self.billing.hold((epoch, attempt), true, &mut self.rng)) {
            None | Some(Admission::Billing(hold_response::Outcome::Granted(_))) => {
                self.tools.call(order, self.now_ms, &mut self.rng)
            }
            Some(_) => self.tools.close(order, ToolResult::saying(CallStatus::Denied, "")),
        }
    }

    /// The model sends one more piece, or ends its attempt.
    fn stream(&mut self, _: i64, mut owner: Owner) -> Option<Owner> {
        let has_replied = owner.arrived.iter().any(|input| matches!(input, Input::Replied(_)));
        let Some(Streaming { output, is_interrupted, .. }) = owner.attempt.as_mut().filter(|_| !has_replied) else {
            return Some(owner);
        };
        let word = [" ", "да ", "🧳", "word "][self.rng.usize(..4)];
        let end = match self.rng.u8(..32) {
            _ if *is_interrupted && self.rng.bool() => TurnEnd::Interrupted,
            0..10 => return (output.add_text(word), Some(owner)).1,
            10..12 => return (output.add_thinking(word), Some(owner)).1,
            12..14 => {
                output.push(block::Kind::Thinking(Thinking { text: String::new(), signature: "signed".into() }));
                return Some(owner);
            }
            14..23 => {
                let tool = ["read", PRICED, "ask", "ask", "form", "Agent"][self.rng.usize(..6)].to_owned();
                let malformed = (self.rng.u8(..10) == 0).then(String::new);
                output.push(block::Kind::Call(CallRequest {
                    tool,
                    provider_id: "same".into(),
                    malformed,
                    ..Default::default()
                }));
                return Some(owner);
            }
            23..29 => TurnEnd::Finished,
            29..31 => TurnEnd::Broken,
            _ => [TurnEnd::Cut, TurnEnd::Refused, TurnEnd::Failed, TurnEnd::Paused][self.rng.usize(..4)],
        };
        let may_fall_back = end == TurnEnd::Broken && self.rng.u8(..4) == 0;
        let usage = Some(Usage { output_tokens: self.rng.i64(1..100), ..Default::default() });
        let turn = Turn {
            blocks: output.blocks().to_vec(),
            end: end.into(),
            usage,
            reason: "max_tokens".into(),
            ..Default::default()
        };
        owner.arrived.push(Input::Replied(Box::new(Reply { turn, retry_after_ms: None, may_fall_back })));
        Some(owner)
    }

    /// The reader reconnects to the log or to any owner, stalled ones too, and takes a few events.
    fn read(&mut self) {
        let count = self.rng.usize(1..4);
        let live = self.rng.choice(&self.owners).and_then(|(epoch, owner)| Some((*epoch, owner.attempt.as_ref()?)));
        match live.filter(|(_, attempt)| attempt.position == self.reader.place_in(&self.log).position) {
            Some((epoch, attempt)) => {
                let mut events = Vec::new();
                Cursor::output(
                    &mut self.reader.place_in(&self.log),
                    attempt.turn,
                    epoch,
                    attempt.output.blocks(),
                    &mut events,
                );
                self.reader.take(events, count);
            }
            None => self.reader.read_log(&self.log, count),
        }
    }
}

#[test]
fn every_run_ends_whole_whatever_crashes_repeats_or_comes_late() {
    let play = |seed, crash_after_append| {
        let played = std::panic::catch_unwind(|| World::new(seed, crash_after_append).play());
        played.unwrap_or_else(|_| panic!("seed {seed}, crashing after append {crash_after_append:?}"))
    };
    let (mut endings, mut plays) = (BTreeMap::<_, u32>::new(), 0);
    for seed in 0..SEEDS {
        let world = play(seed, None);
        let ended = world.ended().unwrap();
        *endings
            .entry((ended.status(), ended.reason.clone().filter(|_| ended.status() != RunStatus::Failed)))
            .or_default() += 1;
        (1..world.appends).for_each(|append| drop(play(seed, Some(append))));
        plays += world.appends;
    }
    println!("{plays} plays of {SEEDS} seeds, which ended: {endings:?}");
    assert_eq!(endings.len(), 8, "the seeds must reach every kind of ending: {endings:?}");
}
