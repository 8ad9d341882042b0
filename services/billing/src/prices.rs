//! What models cost, and the arithmetic of it.

use caravan_project::{DatedPrice, RateSettings, Settings};
use caravan_proto::common::Usage;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

const MILLION: i128 = 1_000_000;
const WHOLE_BASIS_POINTS: i128 = 10_000;

/// Nano-dollars for a million tokens of input, 5-minute cache writes, 1-hour cache writes, cache reads and output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates(pub [i64; 5]);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    rates: Rates,
    /// A prompt of more tokens than a tier's number is priced, whole, at its rates. Lowest first.
    tiers: Vec<(i64, Rates)>,
}

/// [`Rates`] in nano-dollars a token: thousandths of a dollar a million.
type Listed = [i64; 5];
type Tier = Option<(i64, Listed)>;

/// OpenAI doubles input and adds half to output past 272,000 tokens, and has one kind of cache write.
const fn openai(models: &'static [&'static str], rates: [i64; 4]) -> (&'static [&'static str], Listed, Tier) {
    let [input, write, read, output] = rates;
    let long = [input * 2, write * 2, write * 2, read * 2, output * 3 / 2];
    (models, [input, write, write, read, output], Some((272_000, long)))
}

/// List prices on 2027-01-02.
const LIST: [(&[&str], Listed, Tier); 15] = [
    (&["claude-opus-5-6", "claude-opus-5-5"], [4000, 5000, 8000, 200, 20_000], None),
    (&["claude-sonnet-5-6", "claude-sonnet-5-5"], [2000, 2500, 4000, 100, 10_000], None),
    (&["claude-haiku-5-5"], [100, 125, 200, 10, 500], Some((100_000, [500, 625, 1000, 50, 2500]))),
    (&["claude-fable-5-2", "claude-mythos-5-2"], [8000, 10_000, 16_000, 200, 40_000], None),
    (&["claude-fable-5-1", "claude-mythos-5-1"], [10_000, 12_500, 20_000, 250, 50_000], None),
    (&["claude-fable-5", "claude-mythos-5"], [10_000, 12_500, 20_000, 1000, 50_000], None),
    (&["claude-sonnet-5"], [2000, 2500, 4000, 200, 10_000], None),
    (&["claude-opus-5", "claude-opus-4-8", "claude-opus-4-7"], [5000, 6250, 10_000, 500, 25_000], None),
    (&["claude-opus-4-6", "claude-opus-4-5", "claude-opus-4-5-20251101"], [5000, 6250, 10_000, 500, 25_000], None),
    (&["claude-sonnet-4-6"], [3000, 3750, 6000, 300, 15_000], None),
    (&["claude-haiku-4-5", "claude-haiku-4-5-20251001"], [1000, 1250, 2000, 100, 5000], None),
    openai(&["gpt-6.3-astra", "gpt-6.2-astra"], [8000, 10_000, 400, 40_000]),
    openai(&["gpt-6.2-sol", "gpt-6.1-sol"], [2000, 2500, 100, 10_000]),
    openai(&["gpt-6.1-terra"], [1000, 1250, 50, 5000]),
    openai(&["gpt-6-luna"], [100, 125, 10, 500]),
];

impl Price {
    /// The project's price on that day, else nothing for an endpoint that needs no key, else the list price.
    pub fn of(model: &str, is_keyless: bool, day: Date, settings: &Settings) -> Option<Self> {
        let in_force = settings.prices.get(model).and_then(|all| all.0.iter().rfind(|price| price.from <= Some(day)));
        in_force.map(Self::from).or_else(|| is_keyless.then(Self::default)).or_else(|| Self::listed(model))
    }

    fn listed(model: &str) -> Option<Self> {
        let (_, rates, tier) = LIST.iter().find(|(models, ..)| models.contains(&model))?;
        let scaled = |listed: &Listed| Rates(listed.map(|rate| rate * MILLION as i64));
        Some(Self { rates: scaled(rates), tiers: tier.iter().map(|(above, rates)| (*above, scaled(rates))).collect() })
    }

    pub fn rates_for(&self, prompt_tokens: i64) -> Rates {
        self.tiers.iter().rfind(|(above, _)| prompt_tokens > *above).map_or(self.rates, |(_, rates)| *rates)
    }

    /// Each rate at its highest, over the tiers that such a prompt can reach.
    pub fn dearest_rates(&self, max_prompt_tokens: i64) -> Rates {
        let reached = self.tiers.iter().filter(|(above, _)| max_prompt_tokens > *above);
        reached.fold(self.rates, |most, (_, rates)| Rates(std::array::from_fn(|kind| most.0[kind].max(rates.0[kind]))))
    }
}

impl From<&DatedPrice> for Price {
    fn from(price: &DatedPrice) -> Self {
        let rates = |set: &RateSettings| {
            Rates([set.input, set.cache_write, set.cache_write_1h, set.cache_read, set.output].map(|usd| usd.nanos))
        };
        let tiers = price.tiers.iter().map(|(above, set)| (i64::from(*above), rates(set))).collect();
        Self { rates: rates(&price.rates), tiers }
    }
}

impl Rates {
    pub fn marked_up(self, basis_points: i64) -> Self {
        Self(self.0.map(|rate| marked_up(rate, basis_points)))
    }

    pub fn cost_nanos(self, usage: Usage, cache_write_1h_tokens: i64) -> i64 {
        let brief_writes = usage.cache_write_tokens - cache_write_1h_tokens;
        let tokens =
            [usage.input_tokens, brief_writes, cache_write_1h_tokens, usage.cache_read_tokens, usage.output_tokens];
        total(tokens.into_iter().zip(self.0))
    }

    pub fn uncached_nanos(self, usage: Usage) -> i64 {
        let [input, .., output] = self.0;
        total([(usage.prompt_tokens(), input), (usage.output_tokens, output)])
    }

    /// No request asks for the 1-hour cache. Its rate is for a proxy that does, and whose bill is recorded as it comes.
    pub fn worst_case(self, input_tokens: i64) -> WorstCase {
        let [input, write, _, read, output_rate] = self.0;
        WorstCase { input_tokens, input_rate: input.max(write).max(read), output_rate }
    }
}

/// A prompt of which every token costs the most that it can.
pub struct WorstCase {
    input_tokens: i64,
    input_rate: i64,
    output_rate: i64,
}

impl WorstCase {
    pub fn nanos(&self, output_tokens: i64) -> i64 {
        total([(self.input_tokens, self.input_rate), (output_tokens, self.output_rate)])
    }

    /// The most output that fits in `nanos`. Negative if the input alone does not.
    pub fn affordable_output(&self, nanos: i64) -> i64 {
        let left = i128::from(nanos) * MILLION - i128::from(self.input_tokens) * i128::from(self.input_rate);
        if left < 0 { -1 } else { left.checked_div(self.output_rate.into()).map_or(i64::MAX, clamp) }
    }
}

pub fn marked_up(nanos: i64, basis_points: i64) -> i64 {
    rounded_up(i128::from(nanos) * (WHOLE_BASIS_POINTS + i128::from(basis_points)), WHOLE_BASIS_POINTS)
}

/// Of tokens and their rates. Rounds up, once.
fn total(parts: impl IntoIterator<Item = (i64, i64)>) -> i64 {
    rounded_up(parts.into_iter().map(|(tokens, rate)| i128::from(tokens) * i128::from(rate)).sum(), MILLION)
}

fn rounded_up(number: i128, divisor: i128) -> i64 {
    clamp((number + divisor - 1) / divisor)
}

fn clamp(number: i128) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;
    use jiff::civil::date;

    fn price(model: &str, is_keyless: bool, month: i8, settings: &str) -> Option<Price> {
        Price::of(model, is_keyless, date(2027, month, 1), &toml::from_str(settings).unwrap())
    }

    #[test]
    fn a_long_prompt_is_repriced_whole_and_cached_tokens_count_towards_it() {
        let haiku = price("claude-haiku-5-5", false, 1, "").unwrap();
        let cost = |cache_read_tokens| {
            let usage = Usage { input_tokens: 10, cache_read_tokens, cache_write_tokens: 7, output_tokens: 2 };
            haiku.rates_for(usage.prompt_tokens()).cost_nanos(usage, 3)
        };
        assert_eq!(cost(99_983), 10 * 100 + 4 * 125 + 3 * 200 + 99_983 * 10 + 2 * 500);
        assert_eq!(cost(99_984), 10 * 500 + 4 * 625 + 3 * 1000 + 99_984 * 50 + 2 * 2500);
    }

    #[test]
    fn only_a_keyless_endpoint_may_run_an_unpriced_model() {
        assert_eq!(price("llama", false, 1, ""), None);
        assert_eq!(price("llama", true, 1, ""), Some(Price::default()));
    }

    #[test]
    fn the_list_price_holds_until_the_projects_own_begins() {
        let settings = "[prices.claude-sonnet-5]\nfrom = 2027-03-01\ninput = 7\noutput = 7\n\
                        [[prices.claude-sonnet-5.changes]]\nfrom = 2027-05-01\ninput = 9\noutput = 9";
        let input = |month| price("claude-sonnet-5", false, month, settings).unwrap().rates.0[0] / 1_000_000_000;
        assert_eq!([2, 3, 4, 5, 6].map(input), [2, 7, 7, 9, 9]);
    }

    #[test]
    fn the_worst_case_covers_a_prompt_that_falls_short_of_a_cheaper_tier() {
        let settings = "[prices.m]\ninput = 5\noutput = 5\ntiers = [{ above_tokens = 100, input = 1, output = 9 }]";
        let worst = price("m", false, 1, settings).unwrap().dearest_rates(101).worst_case(101);
        assert_eq!(worst.nanos(10), 101 * 5000 + 10 * 9000);
    }
}
