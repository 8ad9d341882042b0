//! Stripe's query language, as far as customers are searched by it.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

static CLAUSE: LazyLock<Regex> = LazyLock::new(|| {
    let field = r#"(?:(?<field>email|name|phone)|metadata\["(?<key>\w+)"\])"#;
    Regex::new(&format!(r#"^{field}(?<operator>[:~])"(?<value>(?:[^"\\]|\\["\\])*)"(?: OR |$)"#))
        .expect("the pattern is valid")
});
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\\(.)").expect("the pattern is valid"));

/// Clauses joined by OR: each a JSON pointer, whether part of a word will do, and the text in lower case.
pub(super) struct Query(Vec<(String, bool, String)>);

impl Query {
    pub(super) fn parse(mut query: &str) -> Option<Self> {
        let mut clauses = Vec::new();
        while !query.is_empty() || clauses.is_empty() {
            let clause = CLAUSE.captures(query)?;
            let pointer = match clause.name("key") {
                Some(key) => format!("/metadata/{}", key.as_str()),
                None => format!("/{}", &clause["field"]),
            };
            let (is_partial, value) = (&clause["operator"] == "~", ESCAPE.replace_all(&clause["value"], "$1"));
            if is_partial && value.chars().count() < 3 {
                return None;
            }
            clauses.push((pointer, is_partial, value.to_lowercase()));
            query = &query[clause[0].len()..];
        }
        Some(Self(clauses))
    }

    /// `:` is looser than it looks: it finds its words anywhere in the field, so "ann@x.com" finds "jo.ann@x.com".
    pub(super) fn matches(&self, object: &Value) -> bool {
        let words = |text: &str| format!(" {} ", text.replace(|it: char| !it.is_alphanumeric(), " "));
        self.0.iter().any(|(pointer, is_partial, wanted)| {
            let Some(value) = object.pointer(pointer).and_then(Value::as_str).map(str::to_lowercase) else {
                return false;
            };
            if *is_partial { value.contains(wanted) } else { words(&value).contains(&words(wanted)) }
        })
    }
}
