//! Errands about somebody's tickets and orders.

use serde_json::{Value, json};

use super::{Stop, Talk, documents, quoted, table};
use crate::demo::history::{items, text};

const TICKET: &str = r"(?:ticket|обращени\w*|тикет\w*)\s*[#№]?\s*([0-9]+)";
const EMAIL: &str = r"([\w.+-]+@[\w-]+(?:\.[\w-]+)+)";
const MINE: &str = r"\b(my|мо(?:и|их|ими|им|ё|е|й))\b";

pub(super) fn tickets(talk: &Talk) -> Result<String, Stop> {
    if let Some(id) = talk.mention(TICKET) {
        return ticket(talk, id);
    }
    let status = talk.mention(r"\b(open|pending|solved|new)\b").or(talk.mention("(открыт)").map(|_| "open"));
    let requester = talk.mention(EMAIL).or(talk.mention(MINE).map(|_| "me"));
    let found = talk.call("", "search_tickets", stated([("status", status), ("requester", requester)]))?;
    let heading = talk.pick("Ticket | Subject | Status | From", "Обращение | Тема | Статус | От кого");
    Ok(match items(&found["tickets"]) {
        [] => talk.pick("There are no such tickets.", "Таких обращений нет.").to_owned(),
        tickets => table(heading, tickets.iter().map(|it| cells(it, ["ticket_id", "subject", "status", "requester"]))),
    })
}

fn ticket(talk: &Talk, id: &str) -> Result<String, Stop> {
    let ticket = talk.call("", "get_ticket", json!({"ticket_id": id}))?;
    let [subject, status] = cells(&ticket, ["subject", "status"]);
    let mut parts = vec![format!("**{id}: {subject}** ({status})"), quoted(text(&ticket["description"]))];
    for message in items(&ticket["messages"]) {
        parts.push(format!(
            "{} ({}):\n\n{}",
            text(&message["author"]),
            text(&message["kind"]),
            quoted(text(&message["text"]))
        ));
    }
    if let Some(order) = order_in(talk, &ticket)? {
        let [summary, amount, currency, status] = cells(&order, ["summary", "amount", "currency", "status"]);
        parts.push(format!("{} {summary}: {amount} {currency}, {status}.", talk.pick("The order is", "Заказ:")));
    }
    Ok(parts.join("\n\n"))
}

/// The order that a ticket names.
fn order_in(talk: &Talk, ticket: &Value) -> Result<Option<Value>, Stop> {
    let Some(id) = ticket.get("order") else { return Ok(None) };
    let found = talk.call("", "get_customer_orders", json!({"customer": ticket["email"], "limit": 25}))?;
    Ok(items(&found["orders"]).iter().find(|order| order["order_id"] == *id).cloned())
}

pub(super) fn note(talk: &Talk) -> Result<String, Stop> {
    let Some((id, words)) = talk.mention(TICKET).zip(talk.mention(r"(?s):\s*(\S.*)")) else {
        return Ok(talk
            .pick("Say \"Add a note to ticket 1042: …\".", "Напишите «Добавь заметку к обращению 1042: …».")
            .to_owned());
    };
    talk.call("", "add_ticket_note", json!({"ticket_id": id, "text": words}))?;
    Ok(format!("{} {id}.", talk.pick("The note is on ticket", "Заметка добавлена к обращению")))
}

pub(super) fn customers(talk: &Talk) -> Result<String, Stop> {
    let query = talk.mention(r"(?:customers?|клиента)\s+(?:named |called )?(\w.*?)\W*$").unwrap_or("@example");
    let found = talk.call("", "search_customers", json!({"query": query}))?;
    Ok(match items(&found["customers"]) {
        [] => talk.pick("Nobody matches.", "Никого не найдено.").to_owned(),
        people => {
            table(talk.pick("Name | E-mail", "Имя | Почта"), people.iter().map(|it| cells(it, ["name", "email"])))
        }
    })
}

pub(super) fn orders(talk: &Talk) -> Result<String, Stop> {
    let found = talk.call("", "get_customer_orders", stated([("customer", talk.mention(EMAIL))]))?;
    Ok(listed(talk, items(&found["orders"])))
}

pub(super) fn whereabouts(talk: &Talk) -> Result<String, Stop> {
    let orders = orders(talk)?;
    let rule = documents::cited(talk, talk.pick("Where is my parcel?", "Сколько идёт доставка?"))?;
    Ok(format!("{}\n\n{orders}", rule.unwrap_or_default()))
}

fn listed(talk: &Talk, orders: &[Value]) -> String {
    let heading = talk.pick("Order | Amount | Currency | Status", "Заказ | Сумма | Валюта | Статус");
    table(heading, orders.iter().map(|order| cells(order, ["summary", "amount", "currency", "status"])))
}

pub(super) fn refund(talk: &Talk) -> Result<String, Stop> {
    let order = order_meant(talk)?;
    if !["paid", "partly_refunded"].contains(&text(&order["status"])) {
        let opening = talk.pick("There is nothing left to refund.", "Возвращать больше нечего.");
        return Ok(format!("{opening}\n\n{}", listed(talk, &[order])));
    }
    let rule = documents::cited(talk, talk.pick("When does a refund arrive?", "Когда придут деньги за возврат?"))?;
    let asked = talk.mention(r"([0-9]+(?:\.[0-9]{1,2})?)\s*(?:EUR|USD|€|евро)");
    let input = json!({
        "order_id": order["order_id"], "summary": order["summary"], "amount": asked.unwrap_or(text(&order["refundable"])),
        "currency": order["currency"], "note": String::from_iter(talk.said.chars().take(300)),
    });
    let waiting = talk
        .pick("A refund needs the approval of staff, so I am asking them.", "Возврат должен подтвердить сотрудник.");
    let [amount, currency] = cells(&talk.call(waiting, "create_refund", input)?, ["amount", "currency"]);
    let done = talk.pick("Refunded", "Возвращено");
    Ok(format!("{done} {amount} {currency}: {}.\n\n{}", text(&order["summary"]), rule.unwrap_or_default()))
}

/// The order of a ticket that the message names, or one of whose words it has, or the last if it says so.
fn order_meant(talk: &Talk) -> Result<Value, Stop> {
    if let Some(id) = talk.mention(TICKET)
        && let Some(order) = order_in(talk, &talk.call("", "get_ticket", json!({"ticket_id": id}))?)?
    {
        return Ok(order);
    }
    let found = talk.call("", "get_customer_orders", stated([("customer", talk.mention(EMAIL))]))?;
    let (orders, said) = (items(&found["orders"]), talk.said.to_lowercase().replace("чайник", "kettle"));
    let is_named = |order: &&Value| {
        let summary = text(&order["summary"]).to_lowercase();
        summary.split(|it: char| !it.is_alphabetic()).any(|word| word.len() > 3 && said.contains(word))
    };
    let last = talk.mention("(last|latest|последн)").and(orders.first());
    orders.iter().find(is_named).or(last).cloned().ok_or_else(|| {
        let question = talk.pick(
            "Which order? Say, for example, \"Refund the kettle\".",
            "За какой заказ? Например: «Верните деньги за чайник».",
        );
        Stop::Answer(format!("{question}\n\n{}", listed(talk, orders)))
    })
}

fn stated<const N: usize>(fields: [(&str, Option<&str>); N]) -> Value {
    fields.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

pub(super) fn cells<const N: usize>(item: &Value, fields: [&str; N]) -> [String; N] {
    fields.map(|field| if item[field].is_number() { item[field].to_string() } else { text(&item[field]).to_owned() })
}
