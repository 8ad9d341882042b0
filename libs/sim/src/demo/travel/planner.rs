//! Decides each turn of the demo: what the user wants, and so which tools to call or what to answer.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::json;

use super::history::{History, Step};
use super::trip::Trip;
use super::{bookings, pattern, planning, questions, russian};
use crate::Request;
use crate::demo::today;
use crate::world::Spot;

/// Between the user's messages, in the prompt of a sub-agent.
const SEPARATOR: &str = "\n---\n";

type Errand = fn(&Session) -> Step<String>;

/// The first that matches the user's last message decides. Anything else is about the plan.
static ERRANDS: LazyLock<[(Regex, Errand); 9]> = LazyLock::new(|| {
    let errands: [(_, Errand); 9] = [
        (r"list_bookings|/trip-status|my bookings", bookings::status),
        (r"^\W*(?:please |yes\W+)?cancel\b", bookings::cancel),
        (r"\bpolic(?:y|ies)\b|\bper diem\b", questions::policy),
        (r"\bbook\b(?:\W*$| (?:it|this|that|the|its|hotel|\p{Cyrillic}))", bookings::book),
        (r"\brefresh\b|\bupdate the prices\b", planning::refresh),
        (r"\bvisas?\b", questions::visa),
        (r"\bcompare\b|\bother dates\b", questions::compare),
        (r"\bconvert\b", questions::convert),
        (r"\bwhat to see\b|\bguide\b", questions::guide),
    ];
    errands.map(|(words, errand)| (pattern(words), errand))
});

/// All that the planner knows on one turn.
pub(super) struct Session<'a> {
    pub history: History<'a>,
    pub trip: Trip,
    /// Whether the last message said anything about the trip.
    pub understood: bool,
    /// The last message as it was typed, and as the planner reads it.
    pub typed: &'a str,
    pub said: String,
    pub is_russian: bool,
    messages: Vec<&'a str>,
}

pub(in crate::demo) fn turn(request: &Request) -> Step<String> {
    let session = Session::of(request);
    let asked = ERRANDS.iter().find(|(words, _)| words.is_match(&session.said)).map(|(_, errand)| *errand);
    let errand = match request.system() {
        system if system.starts_with("You design routes") => questions::route,
        _ => asked.unwrap_or(planning::plan),
    };
    errand(&session)
}

impl<'a> Session<'a> {
    fn of(request: &'a Request) -> Self {
        let messages: Vec<_> = request.user_texts().into_iter().flat_map(|text| text.split(SEPARATOR)).collect();
        let (mut trip, mut understood, mut said) = (Trip::default(), false, String::new());
        for message in &messages {
            said = russian::in_english(message);
            // A command's text is the app's, and not the traveller's.
            understood = !said.contains("list_bookings") && trip.read(&said, today(request));
        }
        let spoken = messages.iter().rfind(|message| !message.contains("list_bookings"));
        let has_russian_locale = || request.context().is_some_and(|context| context.contains(": ru"));
        let is_russian = spoken.map_or_else(has_russian_locale, |message| russian::is_russian(message));
        let typed = messages.last().copied().unwrap_or_default();
        Self { history: History::of(request), trip, understood, typed, said, is_russian, messages }
    }

    /// One of two texts, by the user's language.
    pub(super) fn pick<T>(&self, english: T, russian: T) -> T {
        if self.is_russian { russian } else { english }
    }

    /// A place's name in the user's language.
    pub(super) fn name<'b>(&self, english: &'b str) -> &'b str {
        Spot::named(english).map_or(english, |spot| self.pick(spot.name, spot.russian))
    }

    /// The call that hands the conversation so far to a sub-agent.
    pub(super) fn delegation(&self, agent: &str) -> (&'static str, serde_json::Value) {
        ("Agent", json!({"subagent_type": agent, "prompt": self.messages.join(SEPARATOR)}))
    }

    /// `question` with a reminder of what the planner is.
    pub(super) fn puzzled(&self, question: &str) -> String {
        let abilities = self.pick(
            "I am a simulated planner, not a language model, and know about fifty large cities. Try \"Lisbon from \
             London, 10-14 May, two adults\" or \"Two weeks in Japan from Paris, from 3 April, family of four\", then \
             \"make it cheaper\" and \"book it\".",
            "Я имитация планировщика, а не языковая модель, и знаю около пятидесяти крупных городов. Попробуйте \
             «Лиссабон из Москвы, 10–14 мая, двое взрослых» или «Две недели в Японии из Москвы с 3 апреля, семья из \
             четырёх человек», а затем «сделай дешевле» и «забронируй».",
        );
        format!("{question} {abilities}")
    }

    pub(super) fn lacks(&self, tool: &str) -> String {
        let [english, russian] = [format!("This agent has no {tool}."), format!("У этого агента нет {tool}.")];
        self.puzzled(self.pick(&english, &russian))
    }
}
