//! A call that asks for input goes in rounds: one question, its answer, and the call again.
//!
//! All that a round needs travels in the question's state, so any replica can go on from an answer. It is pure.

use crate::catalog::problems;
use crate::mcp::Replies;
use crate::result;
use caravan_chassis::prefix;
use caravan_proto::common::{CallStatus, Decision};
use caravan_proto::tools::call_tool_response::Outcome;
use caravan_proto::tools::{Call, CallResult, Question};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::collections::VecDeque;

pub const MAX_QUESTIONS: u32 = 30;
const MAX_CONNECTS: u8 = 3;
const MAX_STATE_BYTES: usize = 256 << 10;
const MAX_MESSAGE_BYTES: usize = 8 << 10;

#[derive(Clone, Default, Deserialize, Serialize)]
pub struct Round {
    /// The server's questions, each with the key of its answer. The first is being asked.
    open: VecDeque<(Option<String>, Value)>,
    pub replies: Replies,
    /// Whether the server is waiting in mid-call.
    is_live: bool,
    /// For that server.
    #[serde(skip)]
    pub live_answer: Option<Value>,
    /// How often the user has been asked to connect an account for this round.
    connects: u8,
}

/// How many of the call's questions have been answered.
pub fn number(call: &Call) -> u32 {
    call.answer.as_ref().map_or(0, |answer| answer.round)
}

pub fn cancel() -> Value {
    json!({"action": "cancel"})
}

impl Round {
    /// Takes in the call's latest answer. The error is what comes of the call in place of its next sending.
    pub fn of(call: &Call) -> Result<Self, Box<Outcome>> {
        let Some(answer) = &call.answer else { return Ok(Self::default()) };
        let mut round: Self = serde_json::from_slice(&answer.state).unwrap_or_default();
        let Some((key, request)) = round.open.front().cloned() else { return Ok(round) };
        let decision = answer.decision.clone().unwrap_or_default();
        if refusal(call).is_some() {
            return Ok(round);
        }
        let response = match respond(&request, &decision) {
            Ok(response) => response,
            Err(problems) => return Err(Box::new(Outcome::Question(round.question(&problems)))),
        };
        round.open.pop_front();
        match key {
            _ if round.is_live => round.live_answer = Some(response),
            Some(key) => drop(round.replies.responses.insert(key, response)),
            None => {}
        }
        if round.open.is_empty() { Ok(round) } else { Err(Box::new(Outcome::Question(round.question("")))) }
    }

    /// The first of a stateless server's questions. The error says why they cannot be put to a person.
    pub fn ask(questions: Vec<(Option<String>, Value)>, state: Option<String>) -> Result<Question, &'static str> {
        Self { open: questions.into(), replies: Replies { state, ..Replies::default() }, ..Self::default() }.begin()
    }

    /// The question of a server that is waiting in mid-call.
    pub fn ask_live(request: Value) -> Result<Question, &'static str> {
        Self { open: [(None, request)].into(), is_live: true, ..Self::default() }.begin()
    }

    /// Asks the user to visit `url`, and keeps this round to be sent after that.
    pub fn ask_to_connect(&self, message: &str, url: &str) -> Result<Question, &'static str> {
        if self.connects >= MAX_CONNECTS {
            return Err("the user was asked three times, and the server still refuses");
        }
        let open = [(None, json!({"mode": "url", "message": message, "url": url}))].into();
        Self { open, replies: self.replies.clone(), connects: self.connects + 1, ..Self::default() }.begin()
    }

    fn begin(self) -> Result<Question, &'static str> {
        if self.open.len() > MAX_QUESTIONS as usize {
            return Err("it asked too many questions");
        }
        self.open.iter().try_for_each(|(_, request)| check(request))?;
        Some(self.question("")).filter(|it| it.state.len() <= MAX_STATE_BYTES).ok_or("its question is too large")
    }

    fn question(&self, problems: &str) -> Question {
        let request = self.open.front().map_or(&Value::Null, |(_, request)| request);
        let message = prefix(request["message"].as_str().unwrap_or_default(), MAX_MESSAGE_BYTES);
        Question {
            message: match problems {
                "" => message.to_owned(),
                problems => format!("{message}\n\nThe last answer did not fit the form:{problems}"),
            },
            schema: form(request).map(Value::to_string),
            url: page(request).map(String::from),
            state: json!(self).to_string().into_bytes(),
            expires_at: None,
        }
    }
}

/// The result of a call whose user would not visit a page. The server cannot be told that: it would only ask again.
pub fn refusal(call: &Call) -> Option<CallResult> {
    let answer = call.answer.as_ref().filter(|answer| !answer.decision.as_ref().is_some_and(|it| it.approve))?;
    let round: Round = serde_json::from_slice(&answer.state).unwrap_or_default();
    let takes_answer = round.is_live || round.open.front().is_some_and(|(key, _)| key.is_some());
    let text = "The user would not open the page that this call needs, so it was not made.";
    (!takes_answer).then(|| result::with_text(CallStatus::Denied, text))
}

fn form(request: &Value) -> Option<&Value> {
    (request["mode"] != "url").then(|| &request["requestedSchema"])
}

/// In its normal form, so that what a person reads is where a browser goes.
fn page(request: &Value) -> Option<reqwest::Url> {
    let url = reqwest::Url::parse(request["url"].as_str().filter(|_| form(request).is_none())?).ok()?;
    matches!(url.scheme(), "http" | "https").then_some(url)
}

fn check(request: &Value) -> Result<(), &'static str> {
    match form(request) {
        Some(schema) if schema.is_object() && jsonschema::validator_for(schema).is_ok() => Ok(()),
        Some(_) => Err("its form is not a JSON Schema"),
        None => page(request).map(drop).ok_or("it asked to open an address that is not http:// or https://"),
    }
}

/// What the server is told. The error has a line for each way in which the content misses the form.
fn respond(request: &Value, decision: &Decision) -> Result<Value, String> {
    if !decision.approve {
        return Ok(json!({"action": "decline"}));
    }
    let Some(schema) = form(request) else { return Ok(json!({"action": "accept"})) };
    let given = decision.content.as_deref().and_then(|content| serde_json::from_str(content).ok());
    let mut content = given.filter(|content: &Value| !content.is_null()).unwrap_or_else(|| json!({}));
    let fields = content.as_object_mut().ok_or("\n- the answer must be a JSON object")?;
    let properties = schema["properties"].as_object().cloned().unwrap_or_default();
    // Passed over, a misspelt field would send its default in place of what was meant.
    if let Some(stray) = fields.keys().find(|name| !properties.contains_key(*name)) {
        return Err(format!("\n- the form has no field `{}`", prefix(stray, 100)));
    }
    fields.retain(|_, value| !value.is_null());
    for (name, default) in properties.iter().filter_map(|(name, field)| Some((name, field.get("default")?))) {
        fields.entry(name).or_insert_with(|| default.clone());
    }
    let validator = jsonschema::options().should_validate_formats(true).build(schema);
    match validator.ok().and_then(|validator| problems(&validator, &content, "the answer")) {
        Some(problems) => Err(problems),
        None => Ok(json!({"action": "accept", "content": content})),
    }
}
