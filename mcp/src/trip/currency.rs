//! Exchange rates from Frankfurter, and `convert_currency`.

use std::sync::Arc;
use std::time::Duration;

use jiff::civil::Date;
use reqwest::Method;
use rmcp::model::ToolAnnotations;
use rust_decimal::{Decimal, RoundingStrategy};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::itinerary::Rate;
use crate::ServeError;
use crate::kit::schema::{Amount, Currency};
use crate::kit::{Call, Provider, Refusal, Settings, Tool, ToolError, looks_up};

pub(super) const CREDIT: &str = "Exchange rates from Frankfurter";
const SETTING: &str = "FRANKFURTER_BASE_URL";
const BASE_URL: &str = "https://api.frankfurter.dev";
/// Rates change once a day.
const LIFETIME: Duration = Duration::from_secs(3600);

pub(super) struct Frankfurter {
    provider: Provider,
    base_url: String,
}

#[derive(Deserialize)]
struct Problem {
    message: String,
}

impl Refusal for Problem {
    fn explain(self) -> (Vec<String>, String) {
        (Vec::new(), self.message)
    }
}

impl Frankfurter {
    pub(super) fn new(settings: &Settings) -> Result<Self, ServeError> {
        let base_url = settings.base_url(SETTING)?.unwrap_or_else(|| BASE_URL.to_owned());
        Ok(Self { provider: Provider::new::<Problem>("Frankfurter", SETTING, None)?, base_url })
    }

    pub(super) async fn rate(&self, from: &str, to: &str) -> Result<Rate, ToolError> {
        let request = self.provider.request(Method::GET, &format!("{}/v2/rate/{from}/{to}", self.base_url));
        let rate: Rate = self.provider.cached(request, LIFETIME).await?;
        // A rate of zero would make any cost fit any budget.
        let is_sound = rate.rate > Decimal::ZERO && rate.base == from && rate.quote == to;
        if is_sound { Ok(rate) } else { Err(self.provider.unreadable().into()) }
    }
}

/// To the currency's smallest unit in ISO 4217.
pub(super) fn rounded(amount: Decimal, currency: &str) -> Decimal {
    let digits = match currency {
        "BIF" | "CLP" | "DJF" | "GNF" | "ISK" | "JPY" | "KMF" | "KRW" | "PYG" | "RWF" | "UGX" | "VND" | "VUV"
        | "XAF" | "XOF" | "XPF" => 0,
        "BHD" | "IQD" | "JOD" | "KWD" | "LYD" | "OMR" | "TND" => 3,
        _ => 2,
    };
    let mut rounded = amount.round_dp_with_strategy(digits, RoundingStrategy::MidpointAwayFromZero);
    rounded.rescale(digits);
    rounded
}

pub(super) struct ConvertCurrency(pub Arc<Frankfurter>);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Input {
    /// A decimal string. Example: "407.38".
    #[schemars(with = "Amount")]
    amount: Decimal,
    /// An ISO 4217 code. Example: "EUR".
    #[schemars(with = "Currency")]
    from: String,
    /// Example: "RUB".
    #[schemars(with = "Currency")]
    to: String,
}

#[derive(Serialize)]
pub(super) struct Converted {
    amount: Decimal,
    currency: String,
    rate: Decimal,
    rate_date: Date,
    source: &'static str,
}

impl Tool for ConvertCurrency {
    const NAME: &str = "convert_currency";
    const DESCRIPTION: &str = "Converts an amount at central banks' latest daily rate. Returns the amount, the rate \
        and its date. Present it as approximate: a bank or a card gives less. It has no past rates or crypto.";
    type Input = Input;
    type Output = Converted;

    fn annotations() -> ToolAnnotations {
        looks_up("Convert a currency")
    }

    async fn run(&self, Input { amount, from, to }: Input, _: &Call) -> Result<Converted, ToolError> {
        let Rate { rate, date, .. } = self.0.rate(&from, &to).await?;
        let amount = rounded(amount.saturating_mul(rate), &to);
        Ok(Converted { amount, currency: to, rate, rate_date: date, source: CREDIT })
    }
}
