//! Stripe counts in minor units. People and models get decimals.

use rust_decimal::Decimal;

/// ISK, HUF, TWD and UGX are not here: whatever their coins, Stripe counts them in hundredths.
const NO_DECIMALS: [&str; 15] =
    ["BIF", "CLP", "DJF", "GNF", "JPY", "KMF", "KRW", "MGA", "PYG", "RWF", "VND", "VUV", "XAF", "XOF", "XPF"];
const THREE_DECIMALS: [&str; 5] = ["BHD", "JOD", "KWD", "OMR", "TND"];

pub(super) fn decimals(currency: &str) -> u32 {
    let is_among = |codes: &[&str]| codes.iter().any(|code| code.eq_ignore_ascii_case(currency));
    match (is_among(&NO_DECIMALS), is_among(&THREE_DECIMALS)) {
        (true, _) => 0,
        (_, true) => 3,
        _ => 2,
    }
}

pub(super) fn major(minor: i64, currency: &str) -> Decimal {
    Decimal::new(minor, decimals(currency))
}

/// `None` if the amount is finer than the currency's smallest unit.
pub(super) fn minor(major: Decimal, currency: &str) -> Option<i64> {
    let minor = major * Decimal::from(10_i64.pow(decimals(currency)));
    minor.is_integer().then(|| minor.try_into().ok())?
}
