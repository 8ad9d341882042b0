//! Dollars as decimal strings outside, and as whole nano-dollars inside.

use rust_decimal::Decimal;

const NANOS_PER_DOLLAR: i64 = 1_000_000_000;
/// Leaves room to add amounts without overflow.
const MAX_DOLLARS: i64 = 1_000_000_000;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum AmountError {
    #[error("must be dollars as a decimal string, such as \"0.50\"")]
    NotDecimal,
    #[error("must not be negative")]
    Negative,
    #[error("must have at most nine decimal places")]
    TooPrecise,
    #[error("must be at most {MAX_DOLLARS} dollars")]
    TooLarge,
}

pub fn parse_usd(text: &str) -> Result<i64, AmountError> {
    let dollars = Decimal::from_str_exact(text.trim()).map_err(|_| AmountError::NotDecimal)?.normalize();
    if dollars < Decimal::ZERO {
        Err(AmountError::Negative)
    } else if dollars > Decimal::from(MAX_DOLLARS) {
        Err(AmountError::TooLarge)
    } else if dollars.scale() > 9 {
        Err(AmountError::TooPrecise)
    } else {
        i64::try_from(dollars * Decimal::from(NANOS_PER_DOLLAR)).map_err(|_| AmountError::TooLarge)
    }
}

pub fn format_usd(nanos: i64) -> String {
    let dollars = Decimal::new(nanos, 9).normalize();
    if dollars.scale() < 2 { format!("{dollars:.2}") } else { dollars.to_string() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_survive_the_round_trip_exactly() {
        for (text, nanos) in [("0.00", 0), ("0.50", 500_000_000), ("0.000000001", 1), ("1234.056", 1_234_056_000_000)] {
            assert_eq!(parse_usd(text), Ok(nanos));
            assert_eq!(format_usd(nanos), text);
        }
    }

    #[test]
    fn a_bad_amount_is_refused_with_its_cause() {
        assert_eq!(parse_usd("-1"), Err(AmountError::Negative));
        assert_eq!(parse_usd("0,50"), Err(AmountError::NotDecimal));
        assert_eq!(parse_usd(""), Err(AmountError::NotDecimal));
        assert_eq!(parse_usd("0.0000000001"), Err(AmountError::TooPrecise));
        assert_eq!(parse_usd("99999999999999"), Err(AmountError::TooLarge));
    }
}
