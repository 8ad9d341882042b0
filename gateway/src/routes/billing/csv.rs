//! Paged lists as CSV, for spreadsheets.

use crate::extract::Query;
use axum::extract::FromRequestParts;
use axum::response::{IntoResponse, Response};
use caravan_chassis::problem::Problem;
use http::header::{ACCEPT, CONTENT_DISPOSITION, CONTENT_TYPE};
use http::request::Parts;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tonic::Status;

/// A query, and whether it asks for CSV, with `format=csv` or `Accept: text/csv`.
pub struct Report<T> {
    pub request: T,
    pub is_csv: bool,
}

impl<T: DeserializeOwned, S: Sync> FromRequestParts<S> for Report<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        let pairs = parts.uri.query().unwrap_or_default().split('&');
        let (formats, others): (Vec<_>, Vec<_>) = pairs.partition(|pair| matches!(*pair, "format=csv" | "format=json"));
        let accept = parts.headers.get(ACCEPT).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let is_csv = formats.last().map_or(accept.contains("text/csv"), |format| *format == "format=csv");
        // A part of a valid query is valid.
        parts.uri = format!("/?{}", others.join("&")).parse().unwrap_or_default();
        Ok(Self { request: Query::from_request_parts(parts, state).await?.0, is_csv })
    }
}

/// Every page that `fetch` gives for a token, as one file. A column is a pointer into an item, and is named by its last
/// part. A failure after the first page breaks the transfer, so that a part of the file cannot pass for the whole.
pub async fn respond<T: Serialize + Send, F>(
    name: &str,
    columns: Vec<&'static str>,
    fetch: impl Fn(String) -> F + Send + 'static,
) -> Result<Response, Problem>
where
    F: Future<Output = Result<tonic::Response<T>, Status>> + Send,
{
    let mut page = json!(fetch(String::new()).await?.into_inner());
    let chunks = async_stream::try_stream! {
        let headings: Vec<_> = columns.iter().filter_map(|column| column.rsplit('/').next()).collect();
        yield headings.join(",") + "\r\n";
        loop {
            yield page["items"].as_array().into_iter().flatten().map(|item| line(&columns, item)).collect();
            let token = page["next_page_token"].as_str().unwrap_or_default().to_owned();
            if token.is_empty() {
                break;
            }
            let next = fetch(token).await?;
            page = json!(next.into_inner());
        }
    };
    let headers = [
        (CONTENT_TYPE, "text/csv; charset=utf-8".to_owned()),
        (CONTENT_DISPOSITION, format!("attachment; filename=\"{name}.csv\"")),
    ];
    let chunks = futures::StreamExt::map(chunks, |chunk: Result<String, Status>| chunk);
    Ok((headers, axum::body::Body::from_stream(chunks)).into_response())
}

fn line(columns: &[&str], item: &Value) -> String {
    let cell = |column: &&str| match item.pointer(column).unwrap_or(&Value::Null) {
        Value::Null => String::new(),
        Value::String(amount) if column.ends_with("_usd") => amount.clone(),
        Value::String(text) => text_cell(text),
        object @ Value::Object(_) => text_cell(&object.to_string()),
        other => other.to_string(),
    };
    columns.iter().map(cell).collect::<Vec<_>>().join(",") + "\r\n"
}

/// Puts an apostrophe before whatever could start a formula. A spreadsheet that expects another separator ignores the
/// quotes, so a cell may also start after a semicolon, a tab or a line break.
fn text_cell(text: &str) -> String {
    let (mut cell, mut may_start) = (String::from('"'), true);
    for character in text.chars() {
        if may_start && "=+-@＝＋－＠".contains(character) {
            cell.push('\'');
        }
        may_start = ";\t\r\n".contains(character) || (may_start && (character == '"' || character.is_whitespace()));
        cell.extend(std::iter::repeat_n(character, if character == '"' { 2 } else { 1 }));
    }
    cell + "\""
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text_and_amounts_stay_numbers() {
        for (user, cell) in [
            ("=1+1", r#""'=1+1""#),
            ("  @SUM(A1)", r#""  '@SUM(A1)""#),
            ("\t-2", "\"\t'-2\""),
            ("a;+b\n=c", "\"a;'+b\n'=c\""),
            (r#"a;"=b""#, r#""a;""'=b""""#),
            ("ann-marie@example.test, Zoë", r#""ann-marie@example.test, Zoë""#),
        ] {
            let item = json!({"user": user, "amount_usd": "-1.50", "usage": {"calls": 3}});
            assert_eq!(
                line(&["/user", "/amount_usd", "/usage/calls", "/absent"], &item),
                format!("{cell},-1.50,3,\r\n")
            );
        }
    }
}
