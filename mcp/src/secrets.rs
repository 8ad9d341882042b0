//! Finds card numbers and keys in a tool's input, for the hook `caravan hook no-secrets`.
//!
//! It stops a slip by a person or a model. It does not stop someone who spells a number out or encodes a key.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

/// Digits in one run, or grouped as cards print them. A sign or a letter before them makes a phone number or an id.
static DIGITS: LazyLock<Regex> = LazyLock::new(|| {
    let gap = r"[\s.\-–]{1,3}";
    let grouped = format!("[0-9]{{4}}{gap}(?:[0-9]{{6}}{gap}[0-9]{{4,5}}|[0-9]{{4}}(?:{gap}[0-9]{{4}}){{2}})");
    Regex::new(&format!(r"(?:^|[^0-9A-Za-z_+])([0-9]{{13,19}}|{grouped})\b")).expect("the pattern is valid")
});

static KEY: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"\bsk-[A-Za-z0-9_-]{20,}",
        r"\b(?:[sr]k_(?:live|test)|duffel_(?:live|test)|gh[opsur]|github_pat|whsec)_[A-Za-z0-9_-]{16,}",
        r"\b(?:xox[abprs]|glpat)-[A-Za-z0-9_-]{16,}",
        r"\b(?:AKIA|ASIA)[A-Z0-9]{16}\b",
        r"\bAIza[A-Za-z0-9_-]{35}",
        r"\b[a-z]+_[0-9a-f]{48}\b",
        r"\beyJ[A-Za-z0-9_-]{8,}\.eyJ[A-Za-z0-9_-]{8,}\.",
        r"-----BEGIN [A-Z ]*PRIVATE KEY",
    ];
    Regex::new(&kinds.join("|")).expect("the pattern is valid")
});

static PASSWORD: LazyLock<Regex> = LazyLock::new(|| {
    let kinds = [
        r"://[^\s/:@]+:[^\s/@]+@",
        r"(?i:\b(?:password|passwd|пароль|api[_ -]?key)\s*[:=]\s*\S{6,})",
        r"(?i:\b(?:cvv|cvc)2?\W{0,3}[0-9]{3,4}\b)",
    ];
    Regex::new(&kinds.join("|")).expect("the pattern is valid")
});

/// What kind of secret is somewhere in `input`, if any is.
pub fn secret_in(input: &Value) -> Option<&'static str> {
    match input {
        Value::String(text) => in_text(text),
        Value::Number(number) if number.is_u64() => in_text(&number.to_string()),
        Value::Array(items) => items.iter().find_map(secret_in),
        Value::Object(fields) => fields.iter().find_map(|(name, value)| in_text(name).or_else(|| secret_in(value))),
        _ => None,
    }
}

/// Only a key in a provider's own format counts, as code is full of what looks like a password.
pub fn has_key(text: &str) -> bool {
    KEY.is_match(text)
}

fn in_text(text: &str) -> Option<&'static str> {
    let card = DIGITS.captures_iter(text).any(|found| is_card(&found[1])).then_some("a card number");
    card.or_else(|| (has_key(text) || PASSWORD.is_match(text)).then_some("a key, a password or a security code"))
}

/// It has a card network's prefix and length, and a valid check digit.
fn is_card(written: &str) -> bool {
    let digits: Vec<_> = written.chars().filter_map(|digit| digit.to_digit(10)).collect();
    let is_issued = matches!(
        (&digits[..], digits.len()),
        ([4, ..], 13) | ([3, ..], 14 | 15) | ([3..=6, ..] | [2, 2..=7, ..], 16..)
    );
    let doubled = |digit: u32| digit * 2 % 10 + digit / 5;
    let sum: u32 =
        digits.iter().rev().enumerate().map(|(at, digit)| if at % 2 == 1 { doubled(*digit) } else { *digit }).sum();
    is_issued && sum.is_multiple_of(10)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cards_and_keys_are_found_however_they_are_typed_and_wherever_they_are() {
        for text in [
            "4111111111111111",
            "my card is 4111 1111 1111 1111, exp 12/29",
            "карта№2200-0000-0000-0004",
            "5555\u{a0}5555\u{a0}5555\u{a0}4444 123",
            "3782 822463 10005",
            "CVV: 123",
            "пароль: верблюд77",
            "postgres://ada:hunter2@db/trips",
            &format!("sk-ant-{}", "a1".repeat(20)),
            &format!("duffel_live_{}", "a1".repeat(20)),
            &caravan_chassis::ids::new_secret("key"),
        ] {
            assert!(secret_in(&json!({"days": [{"note": text}]})).is_some(), "{text}");
        }
        assert!(secret_in(&json!({"card": 4111111111111111_u64})).is_some());
    }

    #[test]
    fn what_a_trip_is_made_of_is_not_a_secret() {
        for text in [
            "+4915112345678905",
            "2027-05-10 2027-05-14",
            "4111 1111 1111 1112",
            "off_4111111111111111",
            "ticket 5552100000003",
            "ask-the-desk-about-the-wifi-password",
            "https://guide.test:8443/wiki/Kyoto",
            "[`off_1`,`2027-01-02T12:00:00Z`,[`407.38`,`EUR`]]s4111111111111111",
        ] {
            assert_eq!(secret_in(&json!(text)), None, "{text}");
        }
    }
}
