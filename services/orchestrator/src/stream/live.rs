//! What a run's owner keeps in memory for its readers. They pull from it, so a slow one costs the run nothing.

use super::Cursor;
use caravan_chassis::now_ms;
use caravan_proto::conversations::{Block, CallRequest, Entry, Thinking, block, entry};
use caravan_proto::orchestrator::{Event, ProgressEvent};
use parking_lot::Mutex;
use tokio::sync::Notify;

#[derive(Default)]
pub struct Live {
    state: Mutex<State>,
    pub(super) changed: Notify,
}

#[derive(Default)]
struct State {
    first_position: i64,
    /// The run's own entries, all committed.
    entries: Vec<Entry>,
    /// The turn and the epoch of the attempt that follows them.
    attempt: Option<(u32, i64)>,
    output: Output,
    /// The latest report of each call that has no result yet, with its stamp. Oldest first.
    progress: Vec<(i64, ProgressEvent)>,
    last_stamp: i64,
    is_closed: bool,
}

pub(super) enum Pulled {
    Some,
    Nothing,
    /// The owner has let the run go, and the reader has had all that it knew.
    Closed,
}

impl Live {
    /// Adds committed entries, the first at `position`. They take the place of any unfinished attempt.
    pub fn commit(&self, position: i64, entries: Vec<Entry>) {
        let mut state = self.state.lock();
        state.first_position = position - state.entries.len() as i64;
        for entry in &entries {
            if let Some(entry::Kind::Result(result)) = &entry.kind {
                state.progress.retain(|(_, report)| report.call_id != result.call_id);
            }
        }
        state.entries.extend(entries);
        (state.attempt, state.output) = (None, Output::default());
        drop(state);
        self.changed.notify_waiters();
    }

    pub fn begin_attempt(&self, turn: u32, epoch: i64) {
        self.state.lock().attempt = Some((turn, epoch));
        self.changed.notify_waiters();
    }

    pub fn write<T>(&self, change: impl FnOnce(&mut Output) -> T) -> T {
        let mut state = self.state.lock();
        let shown_before = state.output.shown_bytes;
        let answer = change(&mut state.output);
        let has_grown = state.output.shown_bytes > shown_before;
        drop(state);
        if has_grown {
            self.changed.notify_waiters();
        }
        answer
    }

    pub fn report(&self, report: ProgressEvent) {
        let mut state = self.state.lock();
        // From the clock, so that a later owner's stamps are greater.
        let stamp = now_ms().max(state.last_stamp + 1);
        state.progress.retain(|(_, earlier)| earlier.call_id != report.call_id);
        state.progress.push((stamp, report));
        state.last_stamp = stamp;
        drop(state);
        self.changed.notify_waiters();
    }

    pub fn close(&self) {
        self.state.lock().is_closed = true;
        self.changed.notify_waiters();
    }

    /// Adds at most one entry's events, so that a reader far behind holds little.
    pub(super) fn pull(&self, cursor: &mut Cursor, events: &mut Vec<Event>) -> Pulled {
        let state = self.state.lock();
        cursor.skip_to(state.first_position);
        let index = (cursor.position - state.first_position) as usize;
        if let Some(entry) = state.entries.get(index) {
            cursor.entry(entry, events);
            return Pulled::Some;
        }
        if state.is_closed {
            return Pulled::Closed;
        }
        if let Some((turn, epoch)) = state.attempt.filter(|_| index == state.entries.len()) {
            cursor.output(turn, epoch, &state.output.blocks, events);
        }
        state.progress.iter().for_each(|(stamp, report)| cursor.progress(*stamp, report, events));
        Pulled::Nothing
    }
}

/// An attempt's blocks as they arrive. What readers are shown only ever grows at its end.
#[derive(Default)]
pub struct Output {
    blocks: Vec<Block>,
    shown_bytes: usize,
}

impl Output {
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// Returns the new block's place.
    pub fn push(&mut self, kind: block::Kind) -> usize {
        self.blocks.push(Block { kind: Some(kind) });
        self.blocks.len() - 1
    }

    pub fn add_text(&mut self, delta: &str) {
        self.shown_bytes += delta.len();
        match self.last() {
            _ if delta.is_empty() => {}
            Some(block::Kind::Text(text)) => text.push_str(delta),
            _ => drop(self.push(block::Kind::Text(delta.to_owned()))),
        }
    }

    pub fn add_thinking(&mut self, delta: &str) {
        self.shown_bytes += delta.len();
        match self.last() {
            _ if delta.is_empty() => {}
            Some(block::Kind::Thinking(thinking)) => thinking.text.push_str(delta),
            _ => drop(self.push(block::Kind::Thinking(Thinking { text: delta.to_owned(), ..Thinking::default() }))),
        }
    }

    pub fn sign(&mut self, place: usize, signature: &str) {
        if let Some(Block { kind: Some(block::Kind::Thinking(thinking)) }) = self.blocks.get_mut(place) {
            signature.clone_into(&mut thinking.signature);
        }
    }

    pub fn call(&mut self, place: usize) -> Option<&mut CallRequest> {
        match &mut self.blocks.get_mut(place)?.kind {
            Some(block::Kind::Call(call)) => Some(call),
            _ => None,
        }
    }

    fn last(&mut self) -> Option<&mut block::Kind> {
        self.blocks.last_mut()?.kind.as_mut()
    }
}
