//! The app's files. Their names hold a hash of their content, and the build has compressed them.

use super::BUILT;
use crate::extract::Path;
use axum::response::{IntoResponse, Response};
use caravan_chassis::problem::Problem;
use http::header::{ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, VARY, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderMap, StatusCode};

/// The smallest first, each with its files' suffix.
const ENCODINGS: [(&str, &str); 2] = [("br", ".br"), ("gzip", ".gz")];
/// The files of the page that stands in for the app. Their names hold no hash.
const WITHOUT_APP: [(&str, &str); 2] = [
    ("without-app.css", include_str!("without_app/page.css")),
    ("without-app.js", include_str!("without_app/login.js")),
];

pub async fn serve(Path(name): Path<String>, headers: HeaderMap) -> Result<Response, Problem> {
    if let Some((_, text)) = WITHOUT_APP.into_iter().find(|(own, _)| *own == name) {
        return Ok(([(CONTENT_TYPE, media_type(&name)), (CACHE_CONTROL, "no-cache")], text).into_response());
    }
    let file = |suffix| BUILT.get_file(format!("assets/{name}{suffix}")).map(|file| file.contents());
    let plain = file("").ok_or_else(|| Problem::new(StatusCode::NOT_FOUND, "not_found", "there is no such file"))?;
    let fixed = [
        (CONTENT_TYPE, media_type(&name)),
        (CACHE_CONTROL, "public, max-age=31536000, immutable"),
        (VARY, "accept-encoding"),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
    ];
    let mut accepted = ENCODINGS.into_iter().filter(|(encoding, _)| accepts(&headers, encoding));
    Ok(match accepted.find_map(|(encoding, suffix)| Some((encoding, file(suffix)?))) {
        Some((encoding, packed)) => (fixed, [(CONTENT_ENCODING, encoding)], packed).into_response(),
        None => (fixed, plain).into_response(),
    })
}

fn accepts(headers: &HeaderMap, encoding: &str) -> bool {
    let lists = headers.get_all(ACCEPT_ENCODING).iter().filter_map(|list| list.to_str().ok());
    lists.flat_map(|list| list.split(',')).any(|item| {
        let (name, weight) = item.split_once(';').unwrap_or((item, ""));
        let is_refused = weight.trim().strip_prefix("q=").and_then(|weight| weight.parse().ok()) == Some(0.0_f32);
        name.trim().eq_ignore_ascii_case(encoding) && !is_refused
    })
}

fn media_type(name: &str) -> &'static str {
    match name.rsplit('.').next() {
        Some("js" | "mjs") => "text/javascript; charset=utf-8",
        Some("css") => "text/css; charset=utf-8",
        Some("json") => "application/json",
        Some("svg") => "image/svg+xml",
        Some("woff2") => "font/woff2",
        _ => "application/octet-stream",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_encoding_is_used_only_if_it_is_named_and_not_refused() {
        let takes_brotli =
            |list: &str| accepts(&HeaderMap::from_iter([(ACCEPT_ENCODING, list.parse().unwrap())]), "br");
        assert!(takes_brotli("gzip, deflate, br") && takes_brotli("BR;q=0.5"));
        assert!(!takes_brotli("gzip") && !takes_brotli("br; q=0.0, gzip") && !takes_brotli("brisk"));
    }
}
