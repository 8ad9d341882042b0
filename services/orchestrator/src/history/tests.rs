use super::*;
use caravan_proto::conversations::{Block, CallRequest, Thinking};
use fastrand::Rng;

const SETUP: Size = Size { most: 400, likely: 100 };

/// What every provider asks of a prompt.
pub(crate) fn assert_valid(messages: &[Message]) {
    let (mut open, mut seen) = (Vec::new(), Vec::new());
    for message in messages {
        match message {
            Message::User { results, texts, media } => {
                assert!(results.iter().map(|answer| &answer.provider_id).eq(open.drain(..)), "results follow calls");
                assert!(results.iter().map(|answer| &answer.text).chain(texts).all(|text| !is_blank(text)));
                assert!(results.len() + texts.len() + media.len() > 0, "a message is empty");
            }
            Message::Assistant(blocks) => {
                assert!(open.is_empty() && !blocks.is_empty());
                for block in blocks {
                    match block {
                        block::Kind::Text(text) => assert!(!is_blank(text)),
                        block::Kind::Thinking(thinking) => assert!(!thinking.signature.is_empty()),
                        block::Kind::Call(call) => {
                            assert!(!seen.contains(&&call.provider_id), "call ids are unique");
                            seen.push(&call.provider_id);
                            open.push(&call.provider_id);
                        }
                        block::Kind::Opaque(_) => {}
                    }
                }
            }
        }
    }
    assert!([messages.first(), messages.last()].iter().all(|end| matches!(end, Some(Message::User { .. }))));
}

impl History {
    fn log(&mut self, kind: entry::Kind) {
        self.push(&Entry { kind: Some(kind), ..Entry::default() });
    }

    fn hear(&mut self, input: &str) {
        self.log(entry::Kind::Started(RunStarted { input: Some(input.to_owned()), ..RunStarted::default() }));
    }

    fn reply(&mut self, text: &str, result: Option<ToolResult>) {
        let call_id = format!("call_{}", self.next_position);
        let call = CallRequest { call_id: call_id.clone(), tool: "t".into(), input: "{}".into(), ..Default::default() };
        let thinking = block::Kind::Thinking(Thinking { text: String::new(), signature: "signed".into() });
        let kinds = [thinking, block::Kind::Text(text.into())]
            .into_iter()
            .chain(result.as_ref().map(|_| block::Kind::Call(call)));
        self.log(entry::Kind::Turn(Turn {
            blocks: kinds.map(|kind| Block { kind: Some(kind) }).collect(),
            ..Turn::default()
        }));
        if let Some(result) = result {
            self.log(entry::Kind::Result(ToolResult { call_id, ..result }));
        }
    }

    /// Plays a provider whose real window is `window`, until it takes the turn or the turn fails. Counts the summaries.
    fn fit(&mut self, room: Room, window: i64) -> Result<usize, ()> {
        let mut summaries = 0;
        for _ in 0..500 {
            let ask = self.summary_due(room);
            let messages = ask.as_ref().map_or(self.messages(), |ask| &ask.messages);
            assert_valid(messages);
            let mut turn = Turn { summary: ask.as_ref().map(SummaryAsk::unanswered), ..Turn::default() };
            if messages.iter().map(Message::size).sum::<Size>().likely + SETUP.likely > window {
                turn.overflow_tokens = ask.map_or_else(|| self.overflow_tokens(SETUP), |ask| ask.overflow_tokens);
                let survives = self.survives_overflow(turn.overflow_tokens, SETUP);
                turn.set_end(if survives { TurnEnd::Broken } else { TurnEnd::Failed });
                self.log(entry::Kind::Turn(Turn { reason: TOO_LONG.into(), ..turn }));
                if !survives {
                    return Err(());
                }
            } else if let Some(ask) = ask {
                self.log(entry::Kind::Turn(Turn { summary: Some(ask.answered("Gist.")), ..turn }));
                assert!(!self.has_thinking(), "thinking outlived its prefix");
                summaries += 1;
            } else {
                return Ok(summaries);
            }
        }
        panic!("summaries and refusals never end");
    }
}

fn room(window_tokens: i64) -> Room {
    Room { setup: SETUP, window_tokens, affordable_tokens: i64::MAX }
}

#[test]
fn any_conversation_goes_on_in_any_window() {
    for seed in 0..300 {
        let (mut rng, mut history) = (Rng::with_seed(seed), History::default());
        let mut window = 200_000;
        let text = |rng: &mut Rng| "я ".repeat([1, 50, 1000, 20_000][rng.usize(..4)]);
        for _ in 0..20 {
            if rng.u8(..5) == 0 {
                window = [2000, 8000, 200_000][rng.usize(..3)];
            }
            let room = room(if rng.bool() { window * 8 / 10 } else { 800_000 });
            history.hear(&text(&mut rng));
            while history.fit(room, window).is_ok() {
                let result = rng.bool().then(|| ToolResult { text: text(&mut rng), ..Default::default() });
                let is_last = result.is_none();
                history.reply(&text(&mut rng), result);
                if is_last {
                    break;
                }
            }
        }
        history.hear("hi");
        assert!(history.fit(room(800_000), window).is_ok(), "seed {seed}: a short message fails");
    }
}

#[test]
fn a_summary_in_mid_run_keeps_the_request_and_the_latest_artifact() {
    let mut history = History::default();
    history.hear("PLAN LISBON");
    for version in 0..10 {
        let artifact =
            (version < 3).then(|| Artifact { kind: "itinerary".into(), data: format!("{{\"v\":{version}}}") });
        history.reply("Looking.", Some(ToolResult { text: "x".repeat(4000), artifact, ..Default::default() }));
    }
    assert_eq!(history.fit(room(10_000), 12_000), Ok(1));
    let shown = format!("{:?}", history.messages());
    assert!(shown.contains("PLAN LISBON") && shown.contains(r#"\"v\":2"#) && !shown.contains(r#"\"v\":1"#));
}

#[test]
fn a_huge_message_costs_no_summary_and_is_withdrawn() {
    let mut history = History::default();
    history.hear("one");
    history.reply("FIRST ANSWER", None);
    history.hear(&"x".repeat(100_000));
    assert_eq!(history.fit(room(4000), 5000), Err(()));
    history.hear("two");
    assert_eq!(history.fit(room(4000), 5000), Ok(0));
    assert!(format!("{:?}", history.messages()).contains("FIRST ANSWER"));
}

#[test]
fn the_cost_cap_brings_a_summary_before_the_window_does() {
    let mut history = History::default();
    for _ in 0..10 {
        history.hear(&"x".repeat(4000));
        history.reply("Fine.", None);
    }
    history.hear("more");
    assert_eq!(history.fit(room(800_000), 1_000_000), Ok(0));
    assert_eq!(history.fit(Room { affordable_tokens: 100_000, ..room(800_000) }, 1_000_000), Ok(1));
}

#[test]
fn a_message_that_no_run_could_afford_does_not_block_the_next() {
    let (mut history, room) = (History::default(), Room { affordable_tokens: 100_000, ..room(800_000) });
    history.hear(&"x".repeat(1_000_000));
    history.hear("hi");
    assert!(history.summary_due(room).unwrap().input.most < 50_000);
    assert_eq!(history.fit(room, 1_000_000), Ok(1));
    assert!(history.input_tokens(SETUP).most < 5000);
}
