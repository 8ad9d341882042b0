//! A decimal amount in a currency.

use std::fmt;

use rust_decimal::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::kit::schema::{Amount, Currency};

/// The amount keeps the digits that it was written with, and serializes as a string.
#[derive(Clone, Debug, Deserialize, JsonSchema, PartialEq, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Money {
    /// A decimal string. Example: "1500.00".
    #[schemars(with = "Amount")]
    pub amount: Decimal,
    /// An ISO 4217 code. Example: "EUR".
    #[schemars(with = "Currency")]
    pub currency: String,
}

impl Money {
    pub(crate) fn new(amount: Decimal, currency: &str) -> Self {
        Self { amount, currency: currency.to_owned() }
    }

    /// For a pair of fields that a provider may leave out.
    pub(crate) fn stated(amount: Option<Decimal>, currency: &Option<String>) -> Option<Self> {
        Some(Self::new(amount?, currency.as_ref()?))
    }
}

impl fmt::Display for Money {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        write!(output, "{} {}", self.amount, self.currency)
    }
}
