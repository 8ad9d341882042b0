//! `create_refund`: one refund of one order, within a cap, made once however often the call is repeated.

use std::collections::HashMap;
use std::sync::Arc;

use caravan_chassis::{ids, prefix};
use rmcp::model::ToolAnnotations;
use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::Shop;
use super::amounts::{decimals, major, minor};
use super::stripe::{Charge, Customer, List, PAGE};
use crate::ServeError;
use crate::kit::schema::{Amount, Currency, Id};
use crate::kit::{Call, Failure, Settings, Sight, Tool, ToolError, changes};

const CAPS: &str = "PRODUCT_REFUND_MAX";
const DEFAULT_CAP: i64 = 500;
const KEY_BYTES_MAX: usize = 255;
const METADATA_BYTES_MAX: usize = 500;
/// Stripe forgets an idempotency key after a day. In the refund's metadata it lasts.
const KEY_FIELD: &str = "caravan_call";
const LANES: usize = 64;

pub(super) struct CreateRefund {
    shop: Arc<Shop>,
    /// By currency, and under "" for all others.
    caps: HashMap<String, Decimal>,
    /// An order's refunds take turns in its lane. Two at once could each fit under the cap, and pass it together.
    lanes: [Mutex<()>; LANES],
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// From get_customer_orders. Example: "ch_3QaB7c2eZvKYlo2C".
    #[schemars(with = "Id")]
    order_id: String,
    /// The order's `summary`, unchanged, for whoever approves. Example: "Steel kettle, 2027-01-02".
    #[schemars(length(max = 300))]
    summary: Option<String>,
    /// How much to pay back, at most the order's `refundable`. Example: "49.90".
    #[schemars(with = "Amount")]
    amount: Decimal,
    /// The order's currency. Example: "EUR".
    #[schemars(with = "Currency")]
    currency: String,
    /// `duplicate` if the customer paid twice. Example: "requested_by_customer".
    #[serde(default)]
    reason: Reason,
    /// Why, in a sentence, for whoever approves and for the books. Example: "Arrived dented, see ticket 1042".
    #[schemars(length(max = 300))]
    note: Option<String>,
}

// Stripe's third reason, `fraudulent`, blocks the customer's card and address, so no model is offered it.
#[derive(Clone, Copy, Default, Deserialize, JsonSchema, Serialize)]
#[serde(rename_all = "snake_case")]
enum Reason {
    #[default]
    RequestedByCustomer,
    Duplicate,
}

#[derive(Deserialize)]
struct Refund {
    id: String,
    amount: i64,
    currency: String,
    status: Option<String>,
    #[serde(default)]
    metadata: Value,
}

#[derive(Serialize)]
pub(super) struct Refunded {
    refund_id: String,
    order_id: String,
    amount: Decimal,
    currency: String,
    status: Option<String>,
    note: Option<&'static str>,
}

impl Tool for CreateRefund {
    const NAME: &str = "create_refund";
    const DESCRIPTION: &str = "Pays back all or part of one order, to the card or account that paid. It cannot be \
        undone, and staff must approve it. Take the id, summary and currency from get_customer_orders. Returns the \
        refund and its status: only `succeeded` means that the money is on its way. The operator caps how much of \
        one order can be refunded here, and splitting a refund does not get around that.";
    type Input = Input;
    type Output = Refunded;

    fn annotations() -> ToolAnnotations {
        changes("Refund an order").idempotent(true)
    }

    fn approver(&self) -> Option<&str> {
        Some("staff")
    }

    async fn run(&self, input: Input, call: &Call) -> Result<Refunded, ToolError> {
        let caller = self.shop.business.sight(call)?;
        let is_approved = caller.is_staff || !call.known_caller()?.is_direct;
        ToolError::unless(is_approved, "Only staff may refund. Tell the user to ask them.")?;
        let _turn = self.lanes[usize::from(ids::sha256(&input.order_id)[0]) % LANES].lock().await;
        // The order is read first, so any refund that it shows is in the list too.
        let (order, key) = (self.order(&input.order_id, &caller).await?, input.key(call, &caller));
        let (refund, note) = match self.made_with(&key, &order.id).await? {
            Some(earlier) if Some(earlier.amount) != minor(input.amount, &order.currency) => {
                return Err(ToolError::new("Nothing was refunded: this call's key belongs to another refund."));
            }
            Some(earlier) => (earlier, Some("An earlier call made this same refund. Nothing more was refunded.")),
            None => (self.send(&input, self.checked(&input, &order)?, &key, &caller).await?, None),
        };
        let (amount, currency) = (major(refund.amount, &refund.currency), refund.currency.to_uppercase());
        Ok(Refunded { refund_id: refund.id, order_id: order.id, amount, currency, status: refund.status, note })
    }
}

impl Input {
    /// For a client that sends no call key, the same arguments are the same refund.
    fn key(&self, call: &Call, caller: &Sight) -> String {
        match &call.key {
            Some(key) if (1..=KEY_BYTES_MAX).contains(&key.len()) && key.bytes().all(|it| it.is_ascii_graphic()) => {
                key.clone()
            }
            Some(key) if !key.is_empty() => ids::content_hash(key),
            _ => {
                let intent = json!([caller.user, self.order_id, self.amount.normalize(), self.reason, self.note]);
                ids::content_hash(intent.to_string())
            }
        }
    }
}

impl CreateRefund {
    pub(super) fn new(shop: Arc<Shop>, settings: &Settings) -> Result<Self, ServeError> {
        let mut caps = HashMap::new();
        for entry in settings.get(CAPS).iter().flat_map(|list| list.split(',')) {
            let (currency, amount) = entry.split_once('=').unwrap_or(("", entry));
            let (currency, amount) = (currency.trim().to_uppercase(), amount.trim().parse::<Decimal>().ok());
            // Only the first may lack a currency, or "1,500" would pass for two caps.
            let is_named = currency.len() == 3 || (currency.is_empty() && caps.is_empty());
            let amount = amount.filter(|amount| is_named && amount.is_sign_positive());
            caps.insert(currency, amount.ok_or(ServeError::Setting(CAPS, "a list such as `500,JPY=75000`"))?);
        }
        Ok(Self { shop, caps, lanes: std::array::from_fn(|_| Mutex::default()) })
    }

    /// Another customer's order gets the same answer as one that does not exist.
    async fn order(&self, id: &str, caller: &Sight) -> Result<Charge<Customer>, ToolError> {
        let found =
            self.shop.stripe.find::<Charge<Customer>>(&format!("charges/{id}"), &[("expand[]", "customer")]).await?;
        found
            .filter(|order| caller.is_staff || order.customer.as_ref().is_some_and(|customer| customer.is_of(caller)))
            .ok_or_else(|| ToolError::new("There is no such order. Take `order_id` from get_customer_orders."))
    }

    async fn made_with(&self, key: &str, order_id: &str) -> Result<Option<Refund>, Failure> {
        let refunds: List<Refund> = self.shop.stripe.get("refunds", &[("charge", order_id), ("limit", PAGE)]).await?;
        Ok(refunds.data.into_iter().find(|refund| refund.metadata[KEY_FIELD] == key))
    }

    /// The amount in minor units, if what was approved is true of the order and within the cap.
    fn checked(&self, input: &Input, order: &Charge<Customer>) -> Result<i64, ToolError> {
        let (currency, summary) = (order.currency.to_uppercase(), order.summary());
        let sum = |minor| format!("{} {currency}", major(minor, &currency));
        let cap = self.caps.get(&currency).or(self.caps.get("")).copied().unwrap_or(DEFAULT_CAP.into());
        let problem = match minor(input.amount, &currency) {
            _ if input.currency != currency => format!("the order was paid in {currency}. Give the amount in that"),
            _ if input.summary.as_ref().is_some_and(|given| given.trim() != summary) => {
                format!("this order's summary is \"{summary}\". Check that it is the one that was meant")
            }
            _ if order.refundable() == 0 => format!("the order's status is `{}`. Do not retry", order.state()),
            None | Some(0) => format!("`amount` must be above zero, with at most {} decimals", decimals(&currency)),
            Some(amount) if amount > order.refundable() => format!("only {} is refundable", sum(order.refundable())),
            Some(amount) if major(order.amount_refunded + amount, &currency) > cap => format!(
                "the order's refunds would come to {}, and {CAPS} allows {cap} {currency}. Do not retry: staff \
                 must refund it in Stripe's dashboard",
                sum(order.amount_refunded + amount)
            ),
            Some(amount) => return Ok(amount),
        };
        Err(ToolError::new(format!("Nothing was refunded: {problem}.")))
    }

    /// The one request that moves money. When its answer is lost, the key makes a second try safe.
    async fn send(&self, input: &Input, amount: i64, key: &str, caller: &Sight) -> Result<Refund, ToolError> {
        let (amount, reason, key_field) = (amount.to_string(), json!(input.reason), format!("metadata[{KEY_FIELD}]"));
        let mut form = vec![
            ("charge", input.order_id.as_str()),
            ("amount", &amount),
            ("reason", reason.as_str().unwrap_or_default()),
            (&key_field, key),
            ("metadata[caravan_requested_by]", prefix(&caller.user, METADATA_BYTES_MAX)),
        ];
        form.extend(input.note.as_deref().map(|note| ("metadata[note]", note)));
        let post = async || self.shop.stripe.post("refunds", key, &form).await;
        let doubt = match post().await {
            Ok(refund) => return Ok(refund),
            // 409 means that another request with this key is still being carried out.
            Err(failure) if failure.was_sent && failure.status.is_none_or(|it| it >= 500 || it == 409) => failure,
            Err(failure) => return Err(ToolError::new(format!("Nothing was refunded. {}", ToolError::from(failure)))),
        };
        if let Ok(refund) = post().await {
            return Ok(refund);
        }
        self.made_with(key, &input.order_id).await.ok().flatten().ok_or_else(|| {
            ToolError::unknown(format!(
                "{} The refund may or may not have been made. Do not make another: see `refunded` in \
                 get_customer_orders in a minute, and tell the user.",
                doubt.what
            ))
        })
    }
}
