//! One Stripe account in test mode: its customers, charges, refunds, balance and prices.

mod api;
mod books;
mod search;

use std::collections::VecDeque;
use std::io;
use std::sync::Arc;

use axum::Router;
use jiff::Timestamp;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;

use self::books::Books;
use crate::server::Server;

/// A running account, empty at first. It stops when dropped.
pub struct Stripe {
    server: Server,
    account: Arc<Mutex<Account>>,
}

/// What goes wrong with one request for a refund.
#[derive(Clone)]
pub enum RefundFault {
    /// It never reaches the books, and this is the status.
    Refuse(u16),
    /// It is carried out, and a proxy answers 502.
    LoseAnswer,
    /// It is carried out, and answered only once this is notified.
    HoldAnswer(Arc<Notify>),
}

#[derive(Default)]
struct Account {
    books: Books,
    faults: VecDeque<RefundFault>,
    /// Each idempotency key with its request's body, and the answer.
    replays: Vec<(String, Vec<u8>, api::Answer)>,
}

impl Stripe {
    /// The one key that it accepts.
    pub const KEY: &str = "sk_test_simulatedProductKey";

    pub async fn start() -> io::Result<Self> {
        let account = Arc::<Mutex<Account>>::default();
        let router = Router::new().fallback(api::answer).with_state(account.clone());
        Ok(Self { server: Server::start(router, CancellationToken::new()).await?, account })
    }

    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// Gives the id, as the other `add_` methods do.
    pub fn add_customer(&self, name: &str, email: &str) -> String {
        let customer = json!({"name": name, "email": email, "phone": null, "metadata": {}});
        self.account.lock().books.add("customer", customer, Timestamp::now())
    }

    /// A payment that succeeded, in minor units. Stripe's fee on it is 2.9% and 30.
    pub fn add_charge(&self, customer: &str, description: &str, amount: i64, currency: &str, at: Timestamp) -> String {
        self.account.lock().books.charge(customer, description, amount, currency, at)
    }

    /// A refund that was made elsewhere, such as in the dashboard.
    pub fn add_refund(&self, charge: &str, amount: i64, at: Timestamp) -> String {
        let made = self.account.lock().books.refund(charge, Some(amount), json!({"metadata": {}}), at);
        made.expect("the charge can be refunded")
    }

    /// A movement of the balance that is neither a charge nor a refund.
    pub fn add_transaction(&self, category: &str, amount: i64, fee: i64, currency: &str, at: Timestamp) -> String {
        self.account.lock().books.transaction(category, amount, fee, currency, at)
    }

    /// A product with its default price.
    pub fn add_plan(&self, name: &str, amount: i64, currency: &str, interval: &str) -> String {
        let books = &mut self.account.lock().books;
        let product = books.add("product", json!({"name": name, "active": true}), Timestamp::now());
        let price = json!({
            "product": product, "active": true, "type": "recurring", "unit_amount": amount, "currency": currency,
            "recurring": {"interval": interval, "interval_count": 1},
        });
        let price = books.add("price", price, Timestamp::now());
        books.change(&product, json!({"default_price": price}));
        price
    }

    /// Replaces some fields of any object.
    pub fn change(&self, id: &str, fields: Value) {
        self.account.lock().books.change(id, fields);
    }

    /// For the next requests for a refund, in order.
    pub fn fail(&self, faults: impl IntoIterator<Item = RefundFault>) {
        self.account.lock().faults.extend(faults);
    }

    /// Newest first.
    pub fn refunds(&self) -> Vec<Value> {
        self.account.lock().books.all("refund").into_iter().cloned().collect()
    }

    /// Those of the requests that reached the books, oldest first.
    pub fn idempotency_keys(&self) -> Vec<String> {
        self.account.lock().replays.iter().map(|(key, ..)| key.clone()).collect()
    }
}
