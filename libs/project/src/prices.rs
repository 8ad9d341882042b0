//! The prices that `caravan.toml` sets for models, and where it sends usage to be billed.

use crate::Usd;
use serde::{Deserialize, Deserializer, de};
use std::num::NonZeroU32;

/// Dollars for a million tokens.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct RateSettings {
    pub input: Usd,
    pub cache_write: Usd,
    pub cache_write_1h: Usd,
    pub cache_read: Usd,
    pub output: Usd,
}

/// A model's price from one day on.
#[derive(Clone, Debug, PartialEq)]
pub struct DatedPrice {
    /// In UTC. `None` for a price that has always held.
    pub from: Option<jiff::civil::Date>,
    pub rates: RateSettings,
    /// A prompt of more tokens than a tier's number is priced, whole, at its rates. Lowest first.
    pub tiers: Vec<(u32, RateSettings)>,
}

/// `[prices.MODEL]`, and its `[[prices.MODEL.changes]]`. Earliest first.
#[derive(Clone, Debug, PartialEq)]
pub struct ModelPrices(pub Vec<DatedPrice>);

/// A price, a change or a tier as it is written. One shape for all three keeps the line numbers in toml's errors.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Written {
    from: Option<toml::Value>,
    above_tokens: Option<u32>,
    input: Usd,
    cache_write: Option<Usd>,
    cache_write_1h: Option<Usd>,
    cache_read: Option<Usd>,
    output: Usd,
    #[serde(default)]
    tiers: Vec<Written>,
    #[serde(default)]
    changes: Vec<Written>,
}

impl<'de> Deserialize<'de> for ModelPrices {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        Written::deserialize(input)?.into_prices().map_err(de::Error::custom)
    }
}

impl Written {
    fn into_prices(mut self) -> Result<ModelPrices, &'static str> {
        let changes = std::mem::take(&mut self.changes);
        if changes.iter().any(|change| change.from.is_none()) {
            return Err("each of `changes` needs `from`, the day that it starts");
        }
        let mut prices = [self].iter().chain(&changes).map(Self::dated).collect::<Result<Vec<_>, _>>()?;
        prices.sort_by_key(|price| price.from);
        if prices.windows(2).any(|pair| pair[0].from == pair[1].from) {
            return Err("two prices start on the same day");
        }
        Ok(ModelPrices(prices))
    }

    fn dated(&self) -> Result<DatedPrice, &'static str> {
        if self.above_tokens.is_some() || !self.changes.is_empty() {
            return Err("`above_tokens` belongs in `tiers`, and `changes` directly under the model");
        }
        let mut tiers = self.tiers.iter().map(Self::tier).collect::<Result<Vec<_>, _>>()?;
        tiers.sort_by_key(|(above_tokens, _)| *above_tokens);
        if tiers.windows(2).any(|pair| pair[0].0 == pair[1].0) {
            return Err("two tiers have the same `above_tokens`");
        }
        Ok(DatedPrice { from: self.from.as_ref().map(day).transpose()?, rates: self.rates(), tiers })
    }

    fn tier(&self) -> Result<(u32, RateSettings), &'static str> {
        let has_only_rates = self.from.is_none() && self.tiers.is_empty() && self.changes.is_empty();
        let above_tokens = self.above_tokens.filter(|_| has_only_rates);
        Ok((above_tokens.ok_or("each of `tiers` has `above_tokens` and rates, and nothing else")?, self.rates()))
    }

    fn rates(&self) -> RateSettings {
        let cache_write = self.cache_write.unwrap_or(self.input);
        RateSettings {
            input: self.input,
            cache_write,
            cache_write_1h: self.cache_write_1h.unwrap_or(cache_write),
            cache_read: self.cache_read.unwrap_or(self.input),
            output: self.output,
        }
    }
}

/// A date is the same with quotes or without.
fn day(value: &toml::Value) -> Result<jiff::civil::Date, &'static str> {
    let text = value.as_datetime().map(ToString::to_string).or_else(|| value.as_str().map(str::to_owned));
    let day = text.and_then(|text| jiff::civil::Date::strptime("%F", text).ok());
    day.ok_or("`from` must be a day, such as 2027-03-01")
}

const MINUTE: NonZeroU32 = NonZeroU32::new(60).expect("it is not zero");

/// `[stripe]`: the meter that usage is exported to.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct StripeSettings {
    /// Of a meter that sums its values.
    pub event_name: String,
    /// What a value of 1 stands for.
    #[serde(default = "micro_dollar", deserialize_with = "above_zero")]
    pub unit_usd: Usd,
    #[serde(default = "minute")]
    pub interval_seconds: NonZeroU32,
}

fn micro_dollar() -> Usd {
    Usd { nanos: 1000 }
}

fn minute() -> NonZeroU32 {
    MINUTE
}

fn above_zero<'de, D: Deserializer<'de>>(input: D) -> Result<Usd, D::Error> {
    Some(Usd::deserialize(input)?).filter(|usd| usd.nanos > 0).ok_or_else(|| de::Error::custom("it must be above zero"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(text: &str) -> Result<Vec<DatedPrice>, String> {
        let prices = toml::from_str::<ModelPrices>(&format!("input = 1\noutput = 2\n{text}"));
        prices.map(|prices| prices.0).map_err(|error| error.message().to_owned())
    }

    #[test]
    fn changes_are_put_in_order_and_missing_cache_rates_follow_the_input() {
        let changes = "changes = [{ from = 2027-05-01, input = 5, output = 6, cache_write = 7 }, \
                       { from = '2027-03-01', input = 3, output = 4 }]";
        let prices = parse(changes).unwrap();
        let read =
            |price: &DatedPrice| (price.from.map(|day| day.month()), price.rates.cache_write_1h.nanos / 1_000_000_000);
        assert_eq!(prices.iter().map(read).collect::<Vec<_>>(), [(None, 1), (Some(3), 3), (Some(5), 7)]);
    }

    #[test]
    fn an_unclear_price_is_refused_with_its_cause() {
        for (text, cause) in [
            ("from = '03/01/2027'", "`from` must be a day"),
            ("from = 2027-03-01T12:00:00Z", "`from` must be a day"),
            ("changes = [{ input = 1, output = 1 }]", "needs `from`"),
            ("from = 2027-03-01\nchanges = [{ from = 2027-03-01, input = 1, output = 1 }]", "the same day"),
            ("tiers = [{ input = 1, output = 1 }]", "has `above_tokens`"),
            ("above_tokens = 5", "belongs in `tiers`"),
            ("cache_wrote = 5", "unknown field `cache_wrote`"),
        ] {
            assert!(parse(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
