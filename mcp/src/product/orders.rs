//! `get_customer_orders`.

use std::cmp::Reverse;
use std::sync::Arc;

use futures::future::try_join_all;
use jiff::tz::TimeZone;
use rmcp::model::ToolAnnotations;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shop;
use super::amounts::major;
use super::customers::{Person, records_of};
use super::stripe::{Charge, Customer, List, PAGE, date};
use crate::kit::{Call, Limit, Sight, Tool, ToolError, looks_up, size};

const RECORDS_MAX: usize = 20;
const DESCRIPTION_TOKENS_MAX: usize = 50;

pub(super) struct GetCustomerOrders(pub Arc<Shop>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// A whole e-mail address, or an id from search_customers. Leave it out for the orders of the person whom you
    /// are talking to. Example: "ada@example.com".
    #[schemars(length(max = 200), pattern(r"^([A-Za-z0-9_]+|[^@ ]+@[^@ ]+)$"))]
    customer: Option<String>,
    #[serde(default)]
    limit: Limit<10, 25>,
    /// For older orders: `next_page` of the last answer. Example: "1767225600_ch_3QaB7c".
    #[schemars(pattern(r"^[0-9]{1,11}_[A-Za-z0-9_]{1,100}$"))]
    page: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Orders {
    customers: Vec<Person>,
    orders: Vec<Order>,
    next_page: Option<String>,
    note: Option<String>,
}

#[derive(Serialize)]
struct Order {
    order_id: String,
    summary: String,
    status: String,
    amount: Decimal,
    currency: String,
    refunded: Option<Decimal>,
    refundable: Decimal,
    failure: Option<String>,
}

impl<C> Charge<C> {
    /// What was bought, and when.
    pub(super) fn summary(&self) -> String {
        let description = size::within(self.description.as_deref().unwrap_or("Order"), DESCRIPTION_TOKENS_MAX);
        format!("{}, {}", description.trim(), date(self.created, &TimeZone::UTC))
    }

    pub(super) fn state(&self) -> &str {
        match self.status.as_str() {
            "succeeded" if self.disputed => "disputed",
            "succeeded" if !self.captured => "not_captured",
            "succeeded" if self.amount_refunded >= self.amount_captured => "refunded",
            "succeeded" if self.amount_refunded > 0 => "partly_refunded",
            "succeeded" => "paid",
            other => other,
        }
    }

    pub(super) fn refundable(&self) -> i64 {
        let is_paid = matches!(self.state(), "paid" | "partly_refunded");
        if is_paid { self.amount_captured - self.amount_refunded } else { 0 }
    }
}

impl From<Charge<String>> for Order {
    fn from(charge: Charge<String>) -> Self {
        let major = |minor| major(minor, &charge.currency);
        Self {
            summary: charge.summary(),
            status: charge.state().to_owned(),
            amount: major(if charge.captured { charge.amount_captured } else { charge.amount }),
            refunded: (charge.amount_refunded > 0).then(|| major(charge.amount_refunded)),
            refundable: major(charge.refundable()),
            currency: charge.currency.to_uppercase(),
            failure: charge.failure_message,
            order_id: charge.id,
        }
    }
}

impl Tool for GetCustomerOrders {
    const NAME: &str = "get_customer_orders";
    const DESCRIPTION: &str = "Lists one customer's orders, newest first. Returns what each was for, its date, its \
        payment's status, the amount, and how much is refunded and still refundable. An order is a payment: nothing \
        here tells of delivery. A customer can list only their own orders, and staff anybody's.";
    type Input = Input;
    type Output = Orders;

    fn annotations() -> ToolAnnotations {
        looks_up("Get a customer's orders")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Orders, ToolError> {
        let mut records = self.records(self.0.business.sight(call)?, input.customer).await?;
        let note = (records.len() > RECORDS_MAX)
            .then(|| format!("Only {RECORDS_MAX} of this person's {} records in Stripe were read.", records.len()));
        records.truncate(RECORDS_MAX);

        let page = input.page.as_deref().and_then(|page| page.split_once('_'));
        let lists = try_join_all(records.iter().map(async |record| {
            let mut query = vec![("customer", record.id.as_str()), ("limit", PAGE)];
            query.extend(page.map(|(created, _)| ("created[lte]", created)));
            self.0.stripe.get::<List<Charge<String>>>("charges", &query).await
        }));
        let mut charges = Vec::from_iter(lists.await?.into_iter().flat_map(|list| list.data));
        let last_shown = page.and_then(|(created, id)| Some((created.parse().ok()?, id)));
        charges.retain(|charge| last_shown.is_none_or(|last| (charge.created, charge.id.as_str()) < last));
        charges.sort_by_cached_key(|charge| Reverse((charge.created, charge.id.clone())));
        let has_more = charges.len() > input.limit.0;
        charges.truncate(input.limit.0);
        Ok(Orders {
            next_page: charges.last().filter(|_| has_more).map(|last| format!("{}_{}", last.created, last.id)),
            customers: records.into_iter().map(Person::from).collect(),
            orders: charges.into_iter().map(Order::from).collect(),
            note,
        })
    }
}

impl GetCustomerOrders {
    /// A customer who names somebody else learns nothing, not even whether they exist.
    async fn records(&self, caller: Sight, named: Option<String>) -> Result<Vec<Customer>, ToolError> {
        let stripe = &self.0.stripe;
        let (records, if_none) = match named {
            None => (
                records_of(stripe, &caller).await?,
                "No customer is linked to the user whom you are talking to. Staff can name one in `customer`.",
            ),
            Some(named) if !caller.is_staff => {
                let is_named = |it: &Customer| {
                    it.id == named || it.email.as_ref().is_some_and(|it| it.eq_ignore_ascii_case(&named))
                };
                (
                    records_of(stripe, &caller).await?.into_iter().filter(is_named).collect(),
                    "A customer can see only their own orders. Leave `customer` out.",
                )
            }
            Some(named) => (
                match named.contains('@') {
                    true => records_of(stripe, &Sight { user: named, is_staff: false }).await?,
                    false => Vec::from_iter(stripe.find(&format!("customers/{named}"), &[]).await?),
                },
                "There is no such customer. Look for them with search_customers.",
            ),
        };
        ToolError::unless(!records.is_empty(), if_none).map(|()| records)
    }
}
