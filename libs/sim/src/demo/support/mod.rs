//! The planner of the support app, and the shop that it serves.

mod cases;
mod documents;
mod figures;
mod shop;

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

pub(super) use self::shop::Shop;
use super::history::{History, Step, Wanted};
use super::pattern;
use crate::Request;

type Errand = fn(&Talk) -> Result<String, Stop>;

/// The first that matches the user's last message decides. Anything else is a question for the documents.
static ERRANDS: LazyLock<[(Regex, Errand); 10]> = LazyLock::new(|| {
    let errands: [(_, Errand); 10] = [
        (r"revenue|\bsales\b|выручк", figures::revenue),
        (r"\b(?:add|leave)\b.*\bnote\b|добав.*заметк", cases::note),
        (
            r"^\W*(?:how|when|what is (?:the|your)|сколько|когда|как\b).*(?:refund|return|cancel|возврат|вернуть)",
            documents::answer,
        ),
        (r"\brefund\b|\bmoney back\b|верни(?:те)? деньги|оформи\w* возврат", cases::refund),
        (r"\btickets?\b|обращени|тикет", cases::tickets),
        (r"\bwhere\b.*\bmy (?:order|parcel)|где мо\w+ (?:заказ|посылк)", cases::whereabouts),
        (r"\borders\b|\b(?:last|latest|recent) order\b|заказы|последний заказ", cases::orders),
        (r"\b(?:find|search)\b.*\bcustomers?\b|найди\w* клиента", cases::customers),
        (r"\bplans\b|тариф", figures::plans),
        (r"^\W*(?:hi|hello|help|what can you do|привет|что ты умеешь)\W*$", |talk| {
            Ok(talk.abilities().to_owned())
        }),
    ];
    errands.map(|(words, errand)| (pattern(words), errand))
});

/// Why an errand ends early.
enum Stop {
    Calls(Wanted),
    Answer(String),
}

/// All that the planner knows on one turn.
struct Talk<'a> {
    request: &'a Request,
    history: History<'a>,
    said: &'a str,
    is_russian: bool,
}

pub(super) fn turn(request: &Request) -> Option<Step<String>> {
    request.tool("get_ticket").or(request.tool("get_customer_orders"))?;
    let said = request.user_texts().last().copied().unwrap_or_default();
    let is_russian = said.contains(|letter| ('а'..='я').contains(&letter));
    let talk = Talk { request, history: History::of(request), said, is_russian };
    let errand = ERRANDS.iter().find(|(words, _)| words.is_match(said)).map_or(documents::answer as Errand, |it| it.1);
    Some(match errand(&talk) {
        Ok(answer) | Err(Stop::Answer(answer)) => Ok(answer),
        Err(Stop::Calls(wanted)) => Err(wanted),
    })
}

impl Talk<'_> {
    /// One of two texts, by the user's language.
    fn pick<T>(&self, english: T, russian: T) -> T {
        if self.is_russian { russian } else { english }
    }

    /// The first group of `source` in the message.
    fn mention(&self, source: &str) -> Option<&str> {
        Some(pattern(source).captures(self.said)?.get(1)?.as_str())
    }

    /// A tool's output. If it fails, that is the answer.
    fn call(&self, saying: &str, tool: &'static str, input: Value) -> Result<Value, Stop> {
        let Some(exchange) = self.history.one(saying, tool, input).map_err(Stop::Calls)? else {
            let advice = self.pick("Staff have more in the agent", "У сотрудников есть агент");
            let lack = self.pick("This agent has no", "У этого агента нет");
            return Err(Stop::Answer(format!("{lack} `{tool}`. {advice} `back-office`.")));
        };
        // A resource comes under a line that names it.
        let output = || exchange.text.split_once('\n')?.1.parse().ok();
        let failure = || format!("{}\n\n> {}", self.pick("That did not go through:", "Не получилось:"), exchange.text);
        if exchange.failed() { output().ok_or_else(|| Stop::Answer(failure())) } else { Ok(exchange.output.clone()) }
    }

    fn abilities(&self) -> &'static str {
        self.pick(
            "I am a simulated assistant, not a language model, at an imaginary tea shop. Try \"How long do I have to \
             return an item?\", \"Show my orders\", \"What is happening with ticket 1042?\" or \"Refund my kettle\".",
            "Я имитация помощника вымышленного чайного магазина, а не языковая модель. Попробуйте «Сколько идёт \
             доставка?», «Покажи мои заказы», «Что с обращением 1042?» или «Верните деньги за последний заказ».",
        )
    }
}

/// A Markdown table. `heading` has its columns' names between bars.
fn table<const N: usize>(heading: &str, rows: impl IntoIterator<Item = [String; N]>) -> String {
    let rows =
        rows.into_iter().map(|cells| format!("\n| {} |", cells.map(|cell| cell.replace('|', "\\|")).join(" | ")));
    format!("| {heading} |\n|{}{}", "---|".repeat(N), String::from_iter(rows))
}

fn quoted(text: &str) -> String {
    format!("> {}", text.trim().replace('\n', "\n> "))
}
