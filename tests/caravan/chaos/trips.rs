//! One traveller: a run that books, then a second message, whose request holds all of the first run's history.

use super::WAVE_MS;
use crate::harness::*;
use caravan_sim::Request;
use fastrand::Rng;
use reqwest::{Method, RequestBuilder};

const RETRY: Duration = Duration::from_millis(250);
/// Reached only by a run that is lost.
const GIVE_UP: Duration = Duration::from_secs(180);
const PLAN: [&str; 4] = ["Let ", "me ", "book ", "it. "];
const ANSWER: [&str; 4] = ["That ", "is ", "all ", "done."];

/// A message is the booking's arguments, or else the thanks that follow.
pub fn script(request: &Request) -> Reply {
    let reply = Reply::new().thinking("Hm.").pace(Duration::from_millis(50));
    match serde_json::from_str::<Value>(&request.said()) {
        Ok(booking) => reply.deltas(PLAN).call("look", json!({})).call(text(&booking["tool"]), booking.clone()),
        Err(_) => reply.deltas(ANSWER),
    }
}

#[derive(Debug)]
pub struct Trip {
    number: usize,
    pub delay_ms: u64,
    agent: &'static str,
    tool: &'static str,
    booking_ms: u64,
    pub approves: bool,
}

#[derive(Debug, Default)]
pub struct Outcome {
    pub run_ids: Vec<String>,
    /// The status of the booking's result.
    pub booking: String,
    pub decisions: usize,
    pub repeats: usize,
    pub resumes: usize,
}

/// A client that does what the API asks of it, and goes to the other gateway whenever something fails.
struct Traveller<'a> {
    trip: &'a Trip,
    gateways: &'a [Client],
    outcome: Outcome,
}

impl Trip {
    pub fn new(number: usize, rng: &mut Rng) -> Self {
        let (tool, approves) = match rng.u8(..10) {
            0..6 => ("book", true),
            6..9 => ("pay", true),
            _ => ("pay", false),
        };
        let (delay_ms, booking_ms) = (rng.u64(..WAVE_MS), rng.u64(..1000));
        Self { number, delay_ms, agent: AGENTS[rng.usize(..2)], tool, booking_ms, approves }
    }

    pub async fn take(&self, gateways: &[Client]) -> Outcome {
        let mut traveller = Traveller { trip: self, gateways, outcome: Outcome::default() };
        let is_done = tokio::time::timeout(GIVE_UP, traveller.travel()).await.is_ok();
        assert!(is_done, "{self:?} never ended: {:?}", traveller.outcome);
        traveller.outcome
    }
}

impl Traveller<'_> {
    async fn travel(&mut self) {
        let Trip { number, agent, tool, booking_ms, .. } = *self.trip;
        let booking = json!({"trip": number, "tool": tool, "delay_ms": booking_ms});
        let run = self.follow(json!({"agent": agent, "input": booking.to_string()})).await;
        assert_eq!(run.shown(), [PLAN, ANSWER].concat().concat(), "{:?}", run.events);
        let counts = ["turn", "tool_call", "approval", "tool_result"].map(|kind| run.of(kind).len());
        assert_eq!(counts, [2, 2, usize::from(tool == "pay"), 2], "{:?}", run.events);
        let [look, booking] = [0, 1].map(|place| {
            let call_id = &run.of("tool_call")[place]["call_id"];
            run.of("tool_result").into_iter().find(|result| result["call_id"] == *call_id).unwrap()
        });
        assert_eq!(look["status"], "ok", "{look}");
        self.outcome.booking = text(&booking["status"]).to_owned();
        assert_eq!(self.follow(run.then("Thanks")).await.shown(), ANSWER.concat());
    }

    async fn follow(&mut self, message: Value) -> Stream {
        let key = format!("{}-{}", self.trip.number, self.outcome.run_ids.len());
        let start = |gateway: &Client| gateway.run_request(message.clone()).header("idempotency-key", &key);
        let mut run = self.insist(start).await;
        loop {
            let known = run.events.len();
            if !run.advance().await {
                self.outcome.resumes += 1;
                run = match known {
                    0 => self.insist(start).await,
                    _ => self
                        .insist(|gateway| gateway.watch_request(&run.run_id(), run.last_id()))
                        .await
                        .after(run.events),
                };
                continue;
            }
            match run.events.get(known).map(Event::kind) {
                Some("run") => self.outcome.run_ids.push(run.run_id()),
                Some("approval") => {
                    let decision = json!({"approve": self.trip.approves});
                    self.insist(|gateway| gateway.request(Method::POST, &run.approval_path()).json(&decision)).await;
                    self.outcome.decisions += 1;
                }
                Some("done") => {
                    assert_eq!(run.ending(), "completed", "{:?}", run.events);
                    return run;
                }
                _ => {}
            }
        }
    }

    /// Repeats a request until it is answered with 200. The only refusal allowed is a 503.
    async fn insist(&mut self, request: impl Fn(&Client) -> RequestBuilder) -> Stream {
        loop {
            let turn = self.trip.number + self.outcome.repeats + self.outcome.resumes;
            match Stream::try_open(request(&self.gateways[turn % self.gateways.len()])).await {
                Ok(Ok(stream)) => return stream,
                Ok(Err(refusal)) => assert_eq!(refusal.problem().0, 503, "{refusal:?}"),
                Err(_) => {}
            }
            self.outcome.repeats += 1;
            tokio::time::sleep(RETRY).await;
        }
    }
}
