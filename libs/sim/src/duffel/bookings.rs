//! The account's orders and stays, and the ways in which the answer to a change can go wrong.

use axum::Json;
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};

use super::{Page, Refusal, Shared, data};

/// A way for a booking or a cancellation to be answered.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    /// It is made, and the answer is a proxy's 504.
    AnswerLost,
    /// It is made, and the answer is a 200 with no details.
    DetailsLate,
    /// The answer is 202, and it is not made yet.
    Pending,
    /// It is not made, and the answer is a proxy's 504.
    RequestLost,
    /// It is not made, and the answer is Duffel's 503.
    Unavailable,
}

#[derive(Default)]
pub(super) struct Bookings {
    /// Oldest first.
    made: Vec<Value>,
    pending: Vec<Value>,
    pub requests: Vec<Value>,
    pub mishap: Option<Mishap>,
}

impl Bookings {
    pub(super) fn get(&mut self, id: &str) -> Result<&mut Value, Refusal> {
        self.made.iter_mut().find(|booking| booking["id"] == id).ok_or_else(Refusal::not_found)
    }

    /// Stores a new or changed booking and answers with `reply`, unless a mishap is due.
    pub(super) fn commit(&mut self, booking: Value, status: StatusCode, reply: Value) -> Response {
        let mishap = self.mishap.take();
        match mishap {
            None | Some(Mishap::AnswerLost | Mishap::DetailsLate) => self.store(booking),
            Some(Mishap::Pending) => self.pending.push(booking),
            Some(Mishap::RequestLost | Mishap::Unavailable) => {}
        }
        let later = data(json!({"message": "It is being processed."}));
        match mishap {
            None => (status, data(reply)).into_response(),
            Some(Mishap::DetailsLate) => (StatusCode::OK, later).into_response(),
            Some(Mishap::Pending) => (StatusCode::ACCEPTED, later).into_response(),
            Some(Mishap::AnswerLost | Mishap::RequestLost) => StatusCode::GATEWAY_TIMEOUT.into_response(),
            Some(Mishap::Unavailable) => {
                Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "api_error", "service_unavailable", "Try again later.")
                    .into_response()
            }
        }
    }

    pub(super) fn settle(&mut self) {
        std::mem::take(&mut self.pending).into_iter().for_each(|booking| self.store(booking));
    }

    fn store(&mut self, booking: Value) {
        match self.made.iter_mut().find(|made| made["id"] == booking["id"]) {
            Some(made) => *made = booking,
            None => self.made.push(booking),
        }
    }
}

/// Six characters, as an airline or a hotel would give.
pub(super) fn reference(id: &str) -> String {
    id[id.len() - 6..].to_uppercase()
}

pub(super) async fn list(
    prefix: &str,
    State(shared): State<Shared>,
    Query(page): Query<Page>,
) -> Result<Json<Value>, Refusal> {
    let is_wanted = |booking: &&Value| booking["id"].as_str().is_some_and(|id| id.starts_with(prefix));
    page.of(shared.lock().bookings.made.iter().rev().filter(is_wanted).cloned().collect())
}

pub(super) async fn read(
    prefix: &str,
    State(shared): State<Shared>,
    Path(id): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let found = shared.lock().bookings.get(&id)?.clone();
    if id.starts_with(prefix) { Ok(data(found)) } else { Err(Refusal::not_found()) }
}
