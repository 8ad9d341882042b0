//! Turns log entries and unfinished output into events. An event's id is the reader's place just after it.

use caravan_chassis::money::format_usd;
use caravan_proto::conversations::{Block, Entry, Run, RunEnded, block, entry};
use caravan_proto::orchestrator::event::Kind;
use caravan_proto::orchestrator::{
    DoneEvent, Event, FeedbackEvent, ProgressEvent, RunEvent, SummaryEvent, TextEvent, ToolResultEvent, TurnEvent,
};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Cursor {
    /// The first entry that the reader has not had in full.
    pub position: i64,
    /// The last turn announced.
    turn: u32,
    /// With `position`, names the attempt whose output the reader has begun: one owner makes one attempt at a position.
    epoch: i64,
    /// Bytes of that attempt's text and thinking.
    offset: usize,
    /// Other events sent for the entry at `position`.
    step: usize,
    /// The stamp of the last `progress` event.
    progress: i64,
}

impl Cursor {
    pub fn skip_to(&mut self, first_position: i64) {
        self.position = self.position.max(first_position);
    }

    /// Whether the reader has had an attempt's first words, which wait for nothing.
    pub fn is_inside_text(&self) -> bool {
        self.offset > 0
    }

    /// The first event of every stream.
    pub fn opening(&self, run: &Run) -> Event {
        self.event(Kind::Run(RunEvent { run_id: run.id.clone(), conversation_id: run.conversation_id.clone() }))
    }

    /// The last event of a run that was cancelled in the queue, and so has no entries.
    pub fn closing(&mut self, run: &Run, events: &mut Vec<Event>) {
        self.steps([done(&RunEnded { status: run.status, ..RunEnded::default() })], events);
    }

    /// Adds what the reader lacks of the entry at `position`, and moves past it.
    pub fn entry(&mut self, entry: &Entry, events: &mut Vec<Event>) {
        match &entry.kind {
            Some(entry::Kind::Turn(turn)) if turn.is_kept() => {
                self.output(turn.number, turn.epoch, &turn.blocks, events);
                self.steps(turn.calls().map(|call| Kind::ToolCall(call.into())), events);
            }
            other => {
                self.take_back(events);
                match other {
                    Some(entry::Kind::Result(result)) => {
                        let (call_id, status, text) = (result.call_id.clone(), result.status, result.text.clone());
                        let child_run_id = result.child.as_ref().map(|child| child.run_id.clone());
                        let shown = Kind::ToolResult(ToolResultEvent { call_id, status, text, child_run_id });
                        self.steps([shown].into_iter().chain(result.artifact.clone().map(Kind::Artifact)), events);
                    }
                    Some(entry::Kind::Question(question)) => {
                        let shown = question.approval.clone().map(|asked| match asked.request {
                            Some(_) => Kind::InputRequest(asked),
                            None => Kind::Approval(asked),
                        });
                        self.steps(shown, events);
                    }
                    Some(entry::Kind::Turn(turn)) => {
                        self.steps(turn.finished_summary().map(|_| Kind::Summary(SummaryEvent {})), events);
                    }
                    Some(entry::Kind::Review(review)) => {
                        let shown = review.objection().map(|text| Kind::Feedback(FeedbackEvent { text: text.clone() }));
                        self.steps(shown, events);
                    }
                    Some(entry::Kind::BudgetWarning(warning)) => {
                        self.steps([Kind::BudgetWarning(warning.clone())], events)
                    }
                    Some(entry::Kind::Ended(ended)) => self.steps([done(ended)], events),
                    _ => {}
                }
            }
        }
        *self = Self { position: self.position + 1, turn: self.turn, progress: self.progress, ..Self::default() };
    }

    /// Adds a report of progress, unless the reader has had it. Stamps only grow.
    pub fn progress(&mut self, stamp: i64, report: &ProgressEvent, events: &mut Vec<Event>) {
        if stamp > self.progress {
            self.progress = stamp;
            events.push(self.event(Kind::Progress(report.clone())));
        }
    }

    /// Adds what the reader lacks of an attempt at `position`, finished or not.
    pub fn output(&mut self, turn: u32, epoch: i64, blocks: &[Block], events: &mut Vec<Event>) {
        if self.epoch != epoch {
            self.take_back(events);
        }
        if self.turn < turn {
            self.turn = turn;
            events.push(self.event(Kind::Turn(TurnEvent { turn })));
        }
        let mut start = 0;
        for block in blocks {
            let (text, kind): (_, fn(_) -> _) = match &block.kind {
                Some(block::Kind::Text(text)) => (text, Kind::Text),
                Some(block::Kind::Thinking(thinking)) => (&thinking.text, Kind::Thinking),
                _ => continue,
            };
            let unseen = text.get(self.offset.saturating_sub(start)..).filter(|unseen| !unseen.is_empty());
            start += text.len();
            if let Some(unseen) = unseen {
                (self.epoch, self.offset) = (epoch, start);
                events.push(self.event(kind(TextEvent { text: unseen.to_owned() })));
            }
        }
    }

    fn take_back(&mut self, events: &mut Vec<Event>) {
        if self.offset > 0 {
            (self.epoch, self.offset) = (0, 0);
            events.push(self.event(Kind::Reset(TurnEvent { turn: self.turn })));
        }
    }

    fn steps(&mut self, kinds: impl IntoIterator<Item = Kind>, events: &mut Vec<Event>) {
        for kind in kinds.into_iter().skip(self.step) {
            self.step += 1;
            events.push(self.event(kind));
        }
    }

    fn event(&self, kind: Kind) -> Event {
        Event { id: self.to_string(), kind: Some(kind) }
    }
}

fn done(ended: &RunEnded) -> Kind {
    let RunEnded { status, reason, message, usage, cost_nanos, result } = ended.clone();
    let (usage, cost_usd) = (Some(usage.unwrap_or_default()), format_usd(cost_nanos));
    Kind::Done(DoneEvent { status, reason, message, usage, cost_usd, result })
}

impl fmt::Display for Cursor {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        write!(output, "{}.{}.{}.{}.{}", self.position, self.turn, self.epoch, self.offset, self.step)?;
        if self.progress > 0 { write!(output, "p{}", self.progress) } else { Ok(()) }
    }
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(id: &str) -> Result<Self, ()> {
        let (id, progress) =
            id.split_once('p').map_or(Ok((id, 0)), |(id, stamp)| Ok((id, stamp.parse().map_err(drop)?)))?;
        let parts: Vec<u32> = id.split('.').map(str::parse).collect::<Result<_, _>>().map_err(drop)?;
        let [position, turn, epoch, offset, step] = parts[..] else { return Err(()) };
        Ok(Self {
            position: position.into(),
            turn,
            epoch: epoch.into(),
            offset: offset as usize,
            step: step as usize,
            progress,
        })
    }
}
