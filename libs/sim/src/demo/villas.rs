//! The planner of the villas app. It knows one English phrasing or two for each thing that the three sides do.

use std::sync::LazyLock;

use jiff::civil::Date;
use regex::Regex;
use serde_json::{Value, json};

use super::history::{History, Step, items, text};
use super::{dates, pattern};
use crate::Request;

const HELP: &str = "This demo follows rules, so keep close to these:\n\
    Find a villa on Samui, 10-17 May, 4 guests\n\
    Request Villa Lotus, 10-17 May, 4 guests, my name is Ada King\n\
    Are dogs allowed at Villa Lotus?\n\
    Show my bookings / Cancel my stay\n\
    List my Villa Palm in Lamai, 6 guests, 200 EUR a night, 15% fee\n\
    Invite a manager for Villa Palm\n\
    Close Villa Palm 1-5 June / Price Villa Palm 1-5 July at 300\n\
    Add a document to Villa Palm, Arrival: The gate code is 1234.\n\
    Confirm Grace's request / Decline Grace's request\n\
    Statement for Villa Palm, May";

type Errand = fn(&Session) -> Step<String>;

/// The first that matches the user's last message decides.
static ERRANDS: LazyLock<[(Regex, Errand); 13]> = LazyLock::new(|| {
    let errands: [(_, Errand); 13] = [
        (r"\binvite_\w+", accept),
        (r"^\W*(?:invite|dismiss)\b", manager),
        (r"^\W*list (?:my |a )?villa .* a night", list),
        (r"^\W*add a (?:public )?document", document),
        (r"^\W*(?:close|open|price)\b", calendar),
        (r"^\W*(?:confirm|decline|cancel)\b", decide),
        (r"\bstatement\b", statement),
        (r"\b(?:bookings?|requests|my stays?)\b", bookings),
        (r"^\W*(?:request|book)\b", request),
        (r"\b(?:find|search|villas|free|available)\b", search),
        (r"\bwhat can you do\b", |_| Ok(HELP.to_owned())),
        (r"\?", question),
        ("", |_| Ok(HELP.to_owned())),
    ];
    errands.map(|(words, errand)| (pattern(words), errand))
});

struct Session<'a> {
    history: History<'a>,
    /// Newest first.
    messages: Vec<&'a str>,
    today: Date,
}

pub(super) fn turn(request: &Request) -> Option<Step<String>> {
    request.tool("search_villas")?;
    let messages = Vec::from_iter(request.user_texts().into_iter().rev());
    let said = messages.first()?;
    let (_, errand) = ERRANDS.iter().find(|(words, _)| words.is_match(said))?;
    Some(errand(&Session { history: History::of(request), messages, today: super::today(request) }))
}

impl Session<'_> {
    /// The first group of `words` in the last message.
    fn said(&self, words: &str) -> Option<&str> {
        Some(pattern(words).captures(self.messages[0])?.get(1)?.as_str().trim())
    }

    /// The same, in the latest message that has it.
    fn recalled(&self, words: &str) -> Option<&str> {
        let words = pattern(words);
        self.messages.iter().find_map(|message| Some(words.captures(message)?.get(1)?.as_str().trim()))
    }

    fn guests(&self) -> Option<u8> {
        self.recalled(r"\b(\d+) (?:guests?|people|adults?)")?.parse().ok()
    }

    fn dates(&self) -> Option<(Date, Date)> {
        self.messages.iter().find_map(|message| match dates::take(&mut message.to_string(), self.today)[..] {
            [start, end, ..] => start.until(end, self.today),
            _ => None,
        })
    }

    /// Calls a tool, and goes on with its result. A failure is the answer.
    fn call(&self, tool: &'static str, mut input: Value, then: impl FnOnce(&Value) -> Step<String>) -> Step<String> {
        input.as_object_mut().into_iter().for_each(|fields| fields.retain(|_, value| !value.is_null()));
        match self.history.one("", tool, input)? {
            None => Ok("This service cannot do that.".to_owned()),
            Some(exchange) if exchange.failed() => Ok(format!("That was not done. {}", exchange.text)),
            Some(exchange) => then(&exchange.output),
        }
    }

    /// Goes on with the villa that was last named, or else the only one.
    fn villa(&self, mine: bool, then: impl FnOnce(&Value) -> Step<String>) -> Step<String> {
        self.call("search_villas", json!({"mine": mine, "limit": 30}), |found| {
            let villas = items(&found["villas"]);
            let names_one = self.said(r"\b(villa (?-i:[A-Z]))").is_some();
            let named = self.messages.iter().take(if names_one { 1 } else { usize::MAX }).find_map(|message| {
                let name = |villa: &Value| text(&villa["name"]).to_lowercase().replace("villa ", "");
                villas.iter().find(|villa| message.to_lowercase().contains(&name(villa)))
            });
            match (named, villas) {
                (Some(villa), _) => then(villa),
                (None, [villa]) if !names_one => then(villa),
                _ if mine => Ok("Name a villa that you own or manage.".to_owned()),
                _ => Ok("Which villa do you mean?".to_owned()),
            }
        })
    }
}

fn money(money: &Value) -> String {
    format!("{} {}", text(&money["amount"]), text(&money["currency"]))
}

fn lines(list: &Value, none: &str, line: impl Fn(&Value) -> String) -> Step<String> {
    Ok(if items(list).is_empty() { none.to_owned() } else { Vec::from_iter(items(list).iter().map(line)).join("\n") })
}

fn search(session: &Session) -> Step<String> {
    let (words, mine) = (session.said(r"\b(?:on|in|near|with an?) (\p{L}+)"), session.said(r"\b(my)\b").is_some());
    let ((check_in, check_out), guests) =
        (session.dates().filter(|_| !mine).unzip(), session.guests().filter(|_| !mine));
    let input = json!({"words": words, "check_in": check_in, "check_out": check_out, "guests": guests, "mine": mine});
    session.call("search_villas", input, |found| {
        lines(&found["villas"], "No villa fits that.", |villa| {
            let nightly = || format!("usually {} a night", money(&villa["usual_nightly_price"]));
            let price = villa.get("total").map_or_else(nightly, |total| format!("{} in all", money(total)));
            format!("{}, {}: {price}. {}", text(&villa["name"]), text(&villa["place"]), text(&villa["description"]))
        })
    })
}

fn request(session: &Session) -> Step<String> {
    let name = session.recalled(r"\bmy name is ([^,.]+)");
    let (Some((check_in, check_out)), Some(guests), Some(name)) = (session.dates(), session.guests(), name) else {
        return Ok(
            "Give the dates, the party and your name, as in: Request Villa Lotus, 10-17 May, 4 guests, my name \
            is Ada King"
                .to_owned(),
        );
    };
    session.villa(false, |villa| {
        let stay = json!({"villa_id": villa["villa_id"], "check_in": check_in, "check_out": check_out});
        session.call("get_villa", stay.clone(), |quote| {
            let Some(total) = quote.get("total") else { return Ok("Some of those nights are taken.".to_owned()) };
            let mut input = stay;
            (input["villa_name"], input["total"]) = (villa["name"].clone(), total.clone());
            (input["guests"], input["guest_name"]) = (guests.into(), name.into());
            session.call("request_stay", input, |booking| {
                Ok(format!("Requested: {}. It is not a booking until the host confirms it.", text(&booking["summary"])))
            })
        })
    })
}

fn bookings(session: &Session) -> Step<String> {
    session.call("list_bookings", json!({}), |found| lines(&found["bookings"], "You have no bookings.", booking_line))
}

fn booking_line(booking: &Value) -> String {
    format!("{} ({}): {}", text(&booking["summary"]), text(&booking["booking_id"]), text(&booking["status"]))
}

fn decide(session: &Session) -> Step<String> {
    let verb = session.said(r"(confirm|decline|cancel)").unwrap_or_default().to_lowercase();
    session.call("list_bookings", json!({}), |found| {
        let is_open = |it: &&Value| match verb.as_str() {
            "cancel" => it["status"] == "requested" || it["status"] == "confirmed",
            _ => it["status"] == "requested" && it["you_are"] == "host",
        };
        let mut open = Vec::from_iter(items(&found["bookings"]).iter().filter(is_open));
        if let Some(named) = session.said(r"\b(stay_\w+)").or(session.said(r"(\p{L}+)['’]s\b")) {
            open.retain(|booking| booking_line(booking).to_lowercase().contains(&named.to_lowercase()));
        } else if session.said(r"\b(my)\b").is_some() {
            open.retain(|booking| booking["you_are"] == "guest");
        }
        let [booking] = open[..] else {
            return lines(&json!(open), &format!("There is nothing to {verb}."), |it| {
                format!("Say: {verb} {}", booking_line(it))
            });
        };
        let (tool, confirm) =
            if verb == "cancel" { ("cancel_stay", None) } else { ("decide_request", Some(verb == "confirm")) };
        let input = json!({"booking_id": booking["booking_id"], "summary": booking["summary"], "confirm": confirm});
        session.call(tool, input, |booking| Ok(booking_line(booking)))
    })
}

/// Answers with the sentences that share a word with the question.
fn question(session: &Session) -> Step<String> {
    session.villa(false, |villa| {
        session.call("read_house_documents", json!({"villa_id": villa["villa_id"]}), |found| {
            let asked = session.messages[0].to_lowercase();
            let is_telling = |word: &&str| word.len() > 3 && !["what", "when", "allowed", "villa"].contains(word);
            let words = Vec::from_iter(asked.split(|it: char| !it.is_alphanumeric()).filter(is_telling));
            let mut answers = Vec::new();
            for document in items(&found["documents"]) {
                let sentences = text(&document["text"]).split_inclusive(". ").map(str::trim);
                let fitting = sentences.filter(|it| words.iter().any(|word| it.to_lowercase().contains(word)));
                answers.extend(fitting.map(|sentence| json!(format!("{sentence} ({})", text(&document["title"])))));
            }
            let withheld = if found["withheld"] == 0 { "" } else { " More of them open once a stay is confirmed." };
            lines(&answers.into(), &format!("The house documents do not say.{withheld}"), |it| text(it).to_owned())
        })
    })
}

fn list(session: &Session) -> Step<String> {
    let currency = session.said(r"\d ([a-z]{3}) a night").map(str::to_uppercase);
    let input = json!({
        "name": session.said(r"(villa .+?) in "),
        "place": session.said(r" in (.+?), \d"),
        "max_guests": session.guests(),
        "nightly_price": session.said(r"([\d.]+) [a-z]{3} a night").map(|it| json!({"amount": it, "currency": currency})),
        "manager_fee_percent": session.said(r"(\d+)%").and_then(|fee| fee.parse::<u8>().ok()),
    });
    session.call("save_villa", input, |villa| {
        Ok(format!("{} is listed at {} a night.", text(&villa["name"]), money(&villa["usual_nightly_price"])))
    })
}

fn manager(session: &Session) -> Step<String> {
    session.villa(true, |villa| {
        let input = json!({"villa_id": villa["villa_id"], "invite": session.said("(invite)").is_some()});
        session.call("set_manager", input, |done| match done["code"].as_str() {
            Some(code) => Ok(format!("Ask your manager to send me this code within 7 days: {code}")),
            None => Ok(format!("{} has no manager now.", text(&done["villa"]))),
        })
    })
}

fn accept(session: &Session) -> Step<String> {
    let input = json!({"code": session.said(r"(invite_\w+)")});
    session.call("accept_invitation", input, |villa| Ok(format!("You now manage {}.", text(&villa["name"]))))
}

fn calendar(session: &Session) -> Step<String> {
    let Some((first, last)) = session.dates() else { return Ok("Give the first and the last night.".to_owned()) };
    session.villa(true, |villa| {
        let price = |amount| json!({"amount": amount, "currency": villa["usual_nightly_price"]["currency"]});
        let closed = session.said(r"^\W*(close|open)").map(|verb| verb.eq_ignore_ascii_case("close"));
        let input = json!({"villa_id": villa["villa_id"], "first_night": first, "last_night": last, "closed": closed,
            "nightly_price": session.said(r" at (\d+(?:\.\d+)?)").map(price)});
        session.call("set_calendar", input, |done| {
            lines(&done["calendar"], "", |nights| {
                let price =
                    nights["nightly_price"].as_str().map(|it| format!("{it} {} a night", text(&done["currency"])));
                let state = price.unwrap_or_else(|| "not available".to_owned());
                format!("{} to {}: {state}", text(&nights["first_night"]), text(&nights["last_night"]))
            })
        })
    })
}

fn document(session: &Session) -> Step<String> {
    session.villa(true, |villa| {
        let input = json!({"villa_id": villa["villa_id"], "title": session.said(r", ([^:]+):"),
            "text": session.said(r"(?s):(.+)"), "is_public": session.said("a (public) document").is_some()});
        session.call("save_house_document", input, |_| Ok("The document is saved.".to_owned()))
    })
}

fn statement(session: &Session) -> Step<String> {
    // A month alone is read as its first day.
    let mut named = format!("1 {}", session.said(r"\b(\p{L}+(?: 20\d\d)?)\W*$").unwrap_or_default());
    let first =
        dates::take(&mut named, session.today).pop().and_then(|it| it.on_or_after(session.today.first_of_year()));
    let month = first.unwrap_or(session.today).strftime("%Y-%m").to_string();
    session.villa(true, |villa| {
        session.call("get_statement", json!({"villa_id": villa["villa_id"], "month": month}), |sums| {
            let stays = lines(&sums["stays"], "No stay ends in this month.", |stay| text(&stay["summary"]).to_owned())?;
            let [gross, fees, net] = ["gross", "manager_fees", "net"].map(|sum| money(&sums[sum]));
            Ok(format!("{}, {month}\n{stays}\nGross {gross}, manager's fees {fees}, net {net}.", text(&sums["villa"])))
        })
    })
}
