//! The invariants, and a reader who keeps nothing but the last event's id and what is on the screen.

use super::{MAX_TURNS, PRICED, World};
use crate::history::History;
use crate::history::tests::assert_valid;
use crate::run::Effect;
use crate::stream::Cursor;
use caravan_proto::common::{CallStatus, Decision};
use caravan_proto::conversations::{Entry, Mail, ToolResult, Turn, entry, mail};
use caravan_proto::orchestrator::{Event, event::Kind};

#[derive(Default)]
pub struct Reader {
    last_id: Option<String>,
    earlier_turns: String,
    this_turn: String,
    others: Vec<Kind>,
}

impl Reader {
    /// Where a replica would go on from, once past the entries that have nothing more for this reader.
    pub fn place_in(&self, log: &[Entry]) -> Cursor {
        let mut cursor: Cursor = self.last_id.as_ref().map(|id| id.parse().unwrap()).unwrap_or_default();
        while let Some(entry) = log.get(cursor.position as usize) {
            let (mut next, mut events) = (cursor, Vec::new());
            next.entry(entry, &mut events);
            if !events.is_empty() {
                break;
            }
            cursor = next;
        }
        cursor
    }

    pub fn read_log(&mut self, log: &[Entry], count: usize) {
        let (mut cursor, mut events) = (self.place_in(log), Vec::new());
        log.iter().skip(cursor.position as usize).for_each(|entry| cursor.entry(entry, &mut events));
        self.take(events, count);
    }

    pub fn take(&mut self, events: Vec<Event>, count: usize) {
        for Event { id, kind } in events.into_iter().take(count) {
            self.last_id = Some(id);
            match kind.unwrap() {
                Kind::Turn(_) => self.earlier_turns += &std::mem::take(&mut self.this_turn),
                Kind::Reset(_) => self.this_turn.clear(),
                Kind::Text(event) => self.this_turn += &event.text,
                Kind::Thinking(_) => {}
                other => self.others.push(other),
            }
        }
    }
}

pub fn decision_in<'a>(inbox: &'a [Mail], call_id: &str) -> Option<&'a Decision> {
    inbox.iter().find_map(|mail| match &mail.kind {
        Some(mail::Kind::Decision(decision)) if decision.call_id == call_id => Some(decision),
        _ => None,
    })
}

fn turns(log: &[Entry]) -> impl Iterator<Item = &Turn> {
    log.iter().filter_map(|entry| if let Some(entry::Kind::Turn(turn)) = &entry.kind { Some(turn) } else { None })
}

fn results(log: &[Entry]) -> impl Iterator<Item = &ToolResult> {
    log.iter().filter_map(|entry| if let Some(entry::Kind::Result(result)) = &entry.kind { Some(result) } else { None })
}

/// An effect starts only after its cause is committed.
pub fn before_effect(world: &World, epoch: i64, effect: &Effect) {
    match effect {
        Effect::AskModel { .. } => assert!(world.billing.covers(epoch), "a model call has no hold"),
        Effect::Call(order) => {
            assert!(
                turns(&world.log).flat_map(Turn::calls).any(|call| *call == order.request),
                "a call is not in the log"
            );
            assert!(order.request.malformed.is_none(), "a malformed call was sent");
            let is_logged = |decision: &Decision| {
                world.log.iter().any(|entry| entry.kind == Some(entry::Kind::Decision(decision.clone())))
            };
            let mut decisions = order.decision.iter().chain(order.answers.iter().map(|(_, decision)| decision));
            assert!(decisions.all(is_logged), "a decision is not in the log");
        }
        Effect::Settle(charge) if charge.usage.is_some() => {
            assert!(turns(&world.log).any(|turn| (turn.epoch, turn.attempt) == (charge.epoch, charge.attempt)));
        }
        _ => {}
    }
}

pub fn at_the_end(world: &World) {
    let kept: Vec<_> = turns(&world.log).filter(|turn| turn.is_kept()).collect();
    assert!(kept.iter().map(|turn| turn.number).eq(1..=kept.len() as u32) && kept.len() as u32 <= MAX_TURNS);

    for call in kept.iter().flat_map(|turn| turn.calls()) {
        let results: Vec<_> = results(&world.log).filter(|result| result.call_id == call.call_id).collect();
        let times_made = world.tools.side_effects.iter().filter(|made| **made == call.call_id).count();
        assert_eq!(results.len(), 1, "every call has one result");
        let is_told = call.tool != "read" && matches!(results[0].status(), CallStatus::Ok | CallStatus::Unknown);
        assert_eq!(times_made, usize::from(is_told), "the log tells of each side effect, and each happened once");
        let is_approved = decision_in(&world.inbox, &call.call_id).is_some_and(|decision| decision.approve);
        assert!(call.tool != "ask" || times_made == 0 || is_approved, "a call ran unapproved");
        let fee = results[0].fee.map(|fee| world.billing.ledger.get(&(fee.epoch, fee.attempt)));
        assert!(fee.is_none() || (call.tool == PRICED && is_told), "a call that did nothing was charged");
    }

    assert!(!world.billing.holds_anything(), "a late request left money held");
    let children: i64 = results(&world.log).filter_map(|result| Some(result.child.as_ref()?.cost_nanos)).sum();
    assert_eq!(world.ended().unwrap().cost_nanos, world.billing.total().cost_nanos + children);
    for (epoch, attempt) in &world.billing.fees_paid {
        let is_paid_by =
            |result: &ToolResult| result.fee.is_some_and(|fee| (fee.epoch, fee.attempt) == (*epoch, *attempt));
        assert_eq!(results(&world.log).filter(|result| is_paid_by(result)).count(), 1, "a fee has no call");
    }
    for turn in turns(&world.log) {
        assert_eq!(world.billing.ledger[&(turn.epoch, turn.attempt)], turn.usage.unwrap().output_tokens);
    }

    let Reader { earlier_turns, this_turn, others, .. } = &world.reader;
    assert_eq!(format!("{earlier_turns}{this_turn}"), kept.iter().map(|turn| turn.text()).collect::<String>());
    let mut unbroken = Reader::default();
    unbroken.read_log(&world.log, usize::MAX);
    assert_eq!(*others, unbroken.others, "a reader who resumes has no gap and no repeat");
    assert!(matches!(others.last(), Some(Kind::Done(_))));

    next_message_is_valid(&world.log);
}

fn next_message_is_valid(log: &[Entry]) {
    let mut history = History::default();
    log.iter().chain(&log[..1]).for_each(|entry| history.push(entry));
    assert_valid(history.messages());
}
