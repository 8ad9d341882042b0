//! What models cost. Rates are nano-dollars for a million tokens.

use caravan_project::{ModelPrices, RateSettings};
use caravan_proto::common::Usage;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const MILLION: i128 = 1_000_000;

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Rates {
    input: i64,
    cache_write: i64,
    cache_read: i64,
    output: i64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Price {
    rates: Rates,
    /// A prompt of more tokens than this is priced, whole, at these rates.
    long_prompt: Option<(i64, Rates)>,
}

/// Input, cache write, cache read and output, in nano-dollars a token: thousandths of a dollar a million.
const fn rates([input, cache_write, cache_read, output]: [i64; 4]) -> Rates {
    const SCALE: i64 = MILLION as i64;
    Rates {
        input: input * SCALE,
        cache_write: cache_write * SCALE,
        cache_read: cache_read * SCALE,
        output: output * SCALE,
    }
}

const fn flat(per_token: [i64; 4]) -> Price {
    Price { rates: rates(per_token), long_prompt: None }
}

const fn tiered(per_token: [i64; 4], above_tokens: i64, long: [i64; 4]) -> Price {
    Price { rates: rates(per_token), long_prompt: Some((above_tokens, rates(long))) }
}

/// OpenAI doubles input and adds half to output past 272,000 tokens.
const fn openai([input, write, read, output]: [i64; 4]) -> Price {
    tiered([input, write, read, output], 272_000, [input * 2, write * 2, read * 2, output * 3 / 2])
}

/// List prices on 2027-01-02.
const LIST: [(&[&str], Price); 14] = [
    (&["claude-opus-5-6", "claude-opus-5-5"], flat([4000, 5000, 200, 20_000])),
    (&["claude-sonnet-5-6", "claude-sonnet-5-5"], flat([2000, 2500, 100, 10_000])),
    (&["claude-haiku-5-5"], tiered([100, 125, 10, 500], 100_000, [500, 625, 50, 2500])),
    (&["claude-fable-5-2", "claude-mythos-5-2"], flat([8000, 10_000, 200, 40_000])),
    (&["claude-fable-5-1", "claude-mythos-5-1"], flat([10_000, 12_500, 250, 50_000])),
    (&["claude-fable-5", "claude-mythos-5"], flat([10_000, 12_500, 1000, 50_000])),
    (&["claude-sonnet-5"], flat([2000, 2500, 200, 10_000])),
    (
        &[
            "claude-opus-5",
            "claude-opus-4-8",
            "claude-opus-4-7",
            "claude-opus-4-6",
            "claude-opus-4-5",
            "claude-opus-4-5-20251101",
        ],
        flat([5000, 6250, 500, 25_000]),
    ),
    (&["claude-sonnet-4-6"], flat([3000, 3750, 300, 15_000])),
    (&["claude-haiku-4-5", "claude-haiku-4-5-20251001"], flat([1000, 1250, 100, 5000])),
    (&["gpt-6.3-astra", "gpt-6.2-astra"], openai([8000, 10_000, 400, 40_000])),
    (&["gpt-6.2-sol", "gpt-6.1-sol"], openai([2000, 2500, 100, 10_000])),
    (&["gpt-6.1-terra"], openai([1000, 1250, 50, 5000])),
    (&["gpt-6-luna"], openai([100, 125, 10, 500])),
];

impl Price {
    /// The project's price, else nothing for an endpoint that needs no key, else the list price.
    pub fn of(model: &str, is_keyless: bool, overrides: &BTreeMap<String, ModelPrices>) -> Option<Self> {
        if let Some(RateSettings { input, cache_write, cache_read, output, .. }) =
            overrides.get(model).map(|prices| prices.0[0].rates)
        {
            let (cache_write, cache_read) = (cache_write.nanos, cache_read.nanos);
            let rates = Rates { input: input.nanos, cache_write, cache_read, output: output.nanos };
            Some(Self { rates, long_prompt: None })
        } else if is_keyless {
            Some(Self::default())
        } else {
            LIST.iter().find(|(models, _)| models.contains(&model)).map(|(_, price)| *price)
        }
    }

    pub fn cost_nanos(&self, usage: Usage) -> i64 {
        let rates = self.rates_for(usage.prompt_tokens());
        total([
            (usage.input_tokens, rates.input),
            (usage.cache_write_tokens, rates.cache_write),
            (usage.cache_read_tokens, rates.cache_read),
            (usage.output_tokens, rates.output),
        ])
    }

    pub fn worst_nanos(&self, input_tokens: i64, output_tokens: i64) -> i64 {
        let rates = self.rates_for(input_tokens);
        total([(input_tokens, rates.dearest_input()), (output_tokens, rates.output)])
    }

    /// The most output whose worst case fits in `nanos`. Negative if the input alone does not.
    pub fn affordable_output(&self, input_tokens: i64, nanos: i64) -> i64 {
        let rates = self.rates_for(input_tokens);
        let left = i128::from(nanos) * MILLION - i128::from(input_tokens) * i128::from(rates.dearest_input());
        if left < 0 { -1 } else { left.checked_div(rates.output.into()).map_or(i64::MAX, clamp) }
    }

    fn rates_for(&self, prompt_tokens: i64) -> Rates {
        self.long_prompt.filter(|(above, _)| prompt_tokens > *above).map_or(self.rates, |(_, rates)| rates)
    }
}

impl Rates {
    fn dearest_input(&self) -> i64 {
        self.input.max(self.cache_write).max(self.cache_read)
    }
}

/// Rounds up, once.
fn total<const N: usize>(parts: [(i64, i64); N]) -> i64 {
    let sum: i128 = parts.into_iter().map(|(tokens, rate)| i128::from(tokens) * i128::from(rate)).sum();
    clamp((sum + MILLION - 1) / MILLION)
}

fn clamp(number: i128) -> i64 {
    number.try_into().unwrap_or(i64::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_prompt_is_repriced_whole_and_cached_tokens_count_towards_it() {
        let haiku = Price::of("claude-haiku-5-5", false, &BTreeMap::new()).unwrap();
        let usage =
            |cache_read_tokens| Usage { input_tokens: 10, cache_read_tokens, cache_write_tokens: 0, output_tokens: 2 };
        assert_eq!(haiku.cost_nanos(usage(99_990)), 10 * 100 + 99_990 * 10 + 2 * 500);
        assert_eq!(haiku.cost_nanos(usage(99_991)), 10 * 500 + 99_991 * 50 + 2 * 2500);
    }

    #[test]
    fn only_a_keyless_endpoint_may_run_an_unpriced_model() {
        assert_eq!(Price::of("llama", false, &BTreeMap::new()), None);
        assert_eq!(Price::of("llama", true, &BTreeMap::new()).unwrap().worst_nanos(1000, 1000), 0);
    }
}
