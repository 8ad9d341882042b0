//! `search_customers`, and how a person is matched with their records.

use std::sync::Arc;

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Shop;
use super::stripe::{Customer, List, PAGE, Stripe, USER_LINK};
use crate::kit::schema::Line;
use crate::kit::{Call, Failure, Limit, Sight, Tool, ToolError, looks_up, size};

const SEARCH: &str = "customers/search";
/// Stripe looks for no shorter part of a word.
const PART_CHARS_MIN: usize = 3;
const NAME_TOKENS_MAX: usize = 40;

pub(super) struct SearchCustomers(pub Arc<Shop>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// Part of a name, an e-mail address or a phone number. Example: "Ada King".
    #[schemars(with = "Line")]
    query: String,
    #[serde(default)]
    limit: Limit<10, 20>,
    /// For more results: `next_page` of the last answer, with the same query. Example: "WzE3NjcyMjU2MDBd".
    #[schemars(length(max = 1000))]
    page: Option<String>,
}

#[derive(Serialize)]
pub(super) struct Found {
    customers: Vec<Person>,
    next_page: Option<String>,
    note: Option<&'static str>,
}

#[derive(Serialize)]
pub(super) struct Person {
    customer_id: String,
    name: Option<String>,
    email: Option<String>,
}

impl From<Customer> for Person {
    fn from(customer: Customer) -> Self {
        let name = customer.name.map(|name| size::within(&name, NAME_TOKENS_MAX).to_owned());
        Self { customer_id: customer.id, name, email: customer.email }
    }
}

impl Tool for SearchCustomers {
    const NAME: &str = "search_customers";
    const DESCRIPTION: &str = "Finds customers by part of their name, e-mail address or phone number. Returns each \
        one's id, name and address, and `next_page` if there are more. Only staff may search. If you have the whole \
        address, go straight to get_customer_orders.";
    type Input = Input;
    type Output = Found;

    fn annotations() -> ToolAnnotations {
        looks_up("Search customers")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Found, ToolError> {
        self.0.business.sight(call)?.require_staff()?;
        let text = input.query.trim();
        let operator = if text.chars().count() < PART_CHARS_MIN { ':' } else { '~' };
        let query = ["name", "email", "phone"].map(|field| format!("{field}{operator}{}", quoted(text))).join(" OR ");
        let limit = input.limit.0.to_string();
        let mut parameters = vec![("query", query.as_str()), ("limit", &limit)];
        parameters.extend(input.page.as_deref().map(|page| ("page", page)));
        let found: List<Customer> = self.0.stripe.get(SEARCH, &parameters).await?;
        let note = "Nobody matches. Try fewer letters. A new customer may take a minute to appear in a search.";
        Ok(Found {
            note: found.data.is_empty().then_some(note),
            customers: found.data.into_iter().map(Person::from).collect(),
            next_page: found.next_page,
        })
    }
}

/// All of one person's records: each checkout as a guest may have made another.
pub(super) async fn records_of(stripe: &Stripe, person: &Sight) -> Result<Vec<Customer>, Failure> {
    let query = format!("email:{0} OR metadata[\"{USER_LINK}\"]:{0}", quoted(&person.user));
    let searched = async { stripe.get::<List<Customer>>(SEARCH, &[("query", &query), ("limit", PAGE)]).await };
    // A search ignores case but lags. The list is the other way round.
    let listed = async { stripe.get::<List<Customer>>("customers", &[("email", &person.user), ("limit", PAGE)]).await };
    let (mut records, searched) = tokio::try_join!(listed, searched)?;
    records.data.extend(searched.data);
    // A search matches by words, so it also finds people whose addresses merely contain this one.
    records.data.retain(|record| record.is_of(person));
    records.data.sort_by(|one, other| one.id.cmp(&other.id));
    records.data.dedup_by(|one, other| one.id == other.id);
    Ok(records.data)
}

/// A string of Stripe's query language.
fn quoted(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}
