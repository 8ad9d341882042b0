//! The HTTP side: keys, versions, lists and their pages, and idempotent requests.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::body::to_bytes;
use axum::extract::{Request, State};
use axum::http::{Method, StatusCode};
use axum::response::{IntoResponse, Response};
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::books::Books;
use super::search::Query;
use super::{Account, RefundFault, Stripe};

const BODY_BYTES_MAX: usize = 1 << 20;
const KEY_BYTES_MAX: usize = 255;
const METADATA_CHARS_MAX: usize = 500;

type Form = HashMap<String, String>;

#[derive(Clone, Debug)]
pub(super) struct Answer(u16, Value);

impl Answer {
    pub(super) fn refusal(status: u16, code: Option<&str>, message: &str) -> Self {
        let kind = if status < 500 { "invalid_request_error" } else { "api_error" };
        Self(status, json!({"error": {"type": kind, "code": code, "message": message}}))
    }

    fn of(outcome: Result<Value, Self>) -> Self {
        outcome.map_or_else(|refusal| refusal, |body| Self(200, body))
    }
}

pub(super) async fn answer(State(account): State<Arc<Mutex<Account>>>, request: Request) -> Response {
    let (request, body) = request.into_parts();
    let body = to_bytes(body, BODY_BYTES_MAX).await.unwrap_or_default();
    let header = |name| request.headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let Answer(status, body) = if header("authorization").strip_prefix("Bearer ") != Some(Stripe::KEY) {
        Answer::refusal(401, None, "Invalid API Key provided.")
    } else if header("stripe-version").is_empty() {
        invalid("This account's default API version is older than any client expects.")
    } else if request.method == Method::GET {
        let query = form(request.uri.query().unwrap_or_default().as_bytes());
        Answer::of(read(&account.lock().books, request.uri.path(), &query))
    } else if request.uri.path() != "/v1/refunds" || header("content-type") != "application/x-www-form-urlencoded" {
        invalid("Unrecognized request.")
    } else {
        let fault = account.lock().faults.pop_front();
        let carry_out = || once(&mut account.lock(), header("idempotency-key"), &body);
        match fault {
            None => carry_out(),
            Some(RefundFault::Refuse(status)) => Answer::refusal(status, None, "Simulated failure."),
            Some(RefundFault::LoseAnswer) => {
                carry_out();
                return StatusCode::BAD_GATEWAY.into_response();
            }
            Some(RefundFault::HoldAnswer(release)) => {
                let answer = carry_out();
                release.notified().await;
                answer
            }
        }
    };
    (StatusCode::from_u16(status).unwrap_or_default(), Json(body)).into_response()
}

fn read(books: &Books, path: &str, query: &Form) -> Result<Value, Answer> {
    let (kind, filters): (_, &[_]) = match path.trim_start_matches("/v1/") {
        "customers/search" => return search(books, query),
        "customers" => ("customer", &["email"]),
        "charges" => ("charge", &["customer"]),
        "refunds" => ("refund", &["charge"]),
        "balance_transactions" => ("balance_transaction", &[]),
        "prices" => ("price", &["active", "type"]),
        one => {
            let (kinds, id) = one.split_once('/').unwrap_or_default();
            return books.get(kinds.trim_end_matches('s'), id).map(|object| shown(books, object, query));
        }
    };
    let mut objects = books.all(kind);
    for (name, value) in query {
        let (time, created) = (value.parse::<i64>().ok(), |object: &Value| object["created"].as_i64());
        match name.as_str() {
            "limit" | "starting_after" | "expand[]" => {}
            "created[gte]" => objects.retain(|object| created(object) >= time),
            "created[lte]" => objects.retain(|object| created(object) <= time),
            "created[lt]" => objects.retain(|object| created(object) < time),
            name if filters.contains(&name) => {
                objects.retain(|object| {
                    object[name] == **value || object[name].as_bool().is_some_and(|it| value.parse() == Ok(it))
                });
            }
            name => return Err(invalid(&format!("Received unknown parameter: {name}"))),
        }
    }
    page(books, "list", &objects, query.get("starting_after"), query)
}

fn search(books: &Books, query: &Form) -> Result<Value, Answer> {
    let wanted = query.get("query").and_then(|text| Query::parse(text));
    let wanted = wanted.ok_or_else(|| invalid("We were unable to parse your search query."))?;
    let found = Vec::from_iter(books.all("customer").into_iter().filter(|customer| wanted.matches(customer)));
    let mut page = page(books, "search_result", &found, query.get("page"), query)?;
    let last = page["data"].as_array().and_then(|data| data.last()).filter(|_| page["has_more"] == true);
    page["next_page"] = json!(last.map(|customer| &customer["id"]));
    Ok(page)
}

fn page(books: &Books, kind: &str, objects: &[&Value], after: Option<&String>, query: &Form) -> Result<Value, Answer> {
    let limit = query.get("limit").map_or(Some(10), |limit| limit.parse().ok()).filter(|it| (1..=100).contains(it));
    let limit: usize = limit.ok_or_else(|| invalid("The limit must be from 1 to 100."))?;
    let start = after.map_or(Some(0), |id| objects.iter().position(|object| object["id"] == **id).map(|at| at + 1));
    let rest = &objects[start.ok_or_else(|| invalid("No such object to start after."))?..];
    let data = Vec::from_iter(rest.iter().take(limit).map(|object| shown(books, object, query)));
    Ok(json!({"object": kind, "data": data, "has_more": rest.len() > limit}))
}

/// With the object that `expand[]` names in place of its id.
fn shown(books: &Books, object: &Value, query: &Form) -> Value {
    let mut object = object.clone();
    if let Some(field) = query.get("expand[]").map(|path| path.trim_start_matches("data."))
        && let Some(Ok(inner)) = object[field].as_str().map(|id| books.get(field, id))
    {
        object[field] = inner.clone();
    }
    object
}

/// A key that was seen before gets its first answer, whatever that was.
fn once(account: &mut Account, key: &str, body: &[u8]) -> Answer {
    match account.replays.iter().find(|(seen, ..)| seen == key && !key.is_empty()) {
        _ if key.len() > KEY_BYTES_MAX => invalid("The idempotency key is too long."),
        Some((_, first, answer)) if first == body => answer.clone(),
        Some(_) => {
            let message = "This idempotency key was first used with other parameters.";
            Answer(400, json!({"error": {"type": "idempotency_error", "message": message}}))
        }
        None => {
            let answer = Answer::of(refund(&mut account.books, &form(body)));
            account.replays.push((key.to_owned(), body.to_vec(), answer.clone()));
            answer
        }
    }
}

fn refund(books: &mut Books, form: &Form) -> Result<Value, Answer> {
    let mut more = json!({"reason": null, "metadata": {}});
    for (name, value) in form {
        match (name.as_str(), name.strip_prefix("metadata[").and_then(|rest| rest.strip_suffix(']'))) {
            ("charge" | "amount", _) => {}
            ("reason", _) if ["duplicate", "fraudulent", "requested_by_customer"].contains(&value.as_str()) => {
                more["reason"] = json!(value);
            }
            (_, Some(key)) if value.chars().count() <= METADATA_CHARS_MAX => more["metadata"][key] = json!(value),
            _ => return Err(invalid(&format!("Invalid {name}."))),
        }
    }
    let amount =
        form.get("amount").map(|amount| amount.parse()).transpose().map_err(|_| invalid("Invalid integer."))?;
    let id = books.refund(form.get("charge").map_or("", String::as_str), amount, more, Timestamp::now())?;
    books.get("refund", &id).cloned()
}

fn form(encoded: &[u8]) -> Form {
    form_urlencoded::parse(encoded).into_owned().collect()
}

fn invalid(message: &str) -> Answer {
    Answer::refusal(400, None, message)
}
