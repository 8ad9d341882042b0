//! The app's one HTML page, and the policy that a browser holds it to.

use super::BUILT;
use crate::Site;
use axum::Extension;
use axum::response::{Html, IntoResponse, Response};
use http::Uri;
use http::header::{CACHE_CONTROL, CONTENT_SECURITY_POLICY, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS};

const WITHOUT_APP: &str = include_str!("without_app/index.html");
/// What the page has in the place of its title and tags.
const PLAIN_HEAD: &str = "<title>Caravan</title>";
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; worker-src 'self'; \
    img-src 'self' data: blob:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; connect-src 'self'";

/// A server of raster tiles for the app's maps: the one other origin that the page may reach.
#[derive(Clone)]
pub struct MapTiles {
    template: String,
    origin: String,
    credit: String,
}

impl MapTiles {
    /// `None` unless `template` is an address with `{z}`, `{x}` and `{y}` after its host.
    pub fn new(template: String, credit: String) -> Option<Self> {
        let (start, _) = template.split_once('{')?;
        let uri: Uri = start.parse().ok()?;
        let scheme = uri.scheme_str().filter(|scheme| matches!(*scheme, "http" | "https"))?;
        let origin = format!("{scheme}://{}", uri.authority()?);
        let is_plain = origin.chars().all(|c| c.is_ascii_alphanumeric() || "-.:/".contains(c));
        let is_whole = start.len() > origin.len() && ["{z}", "{x}", "{y}"].iter().all(|part| template.contains(part));
        (is_plain && is_whole).then_some(Self { template, origin, credit })
    }
}

pub async fn app(Extension(site): Extension<Site>) -> Response {
    page(&site, "Caravan", &[])
}

/// `tags` are the properties and contents of `<meta>` elements.
pub(super) fn page(site: &Site, title: &str, tags: &[(&str, &str)]) -> Response {
    let html = BUILT.get_file("index.html").and_then(|file| file.contents_utf8()).unwrap_or(WITHOUT_APP);
    let tiles = site.map_tiles.as_ref();
    let settings = tiles.into_iter().flat_map(|it| [("map:tiles", &*it.template), ("map:credit", &*it.credit)]);
    let mut head = format!("<title>{}</title>", escaped(title));
    for (property, content) in tags.iter().copied().chain(settings) {
        head += &format!("<meta property=\"{property}\" content=\"{}\">", escaped(content));
    }
    let policy = tiles.map_or_else(|| POLICY.to_owned(), |tiles| format!("{POLICY} {}", tiles.origin));
    // Tile servers ask for a referrer. The path stays private, since a share's is its only secret.
    let fixed = [(CACHE_CONTROL, "no-cache"), (REFERRER_POLICY, "strict-origin"), (X_CONTENT_TYPE_OPTIONS, "nosniff")];
    (fixed, [(CONTENT_SECURITY_POLICY, policy)], Html(html.replacen(PLAIN_HEAD, &head, 1))).into_response()
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace('"', "&quot;")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn tiles_open_the_policy_to_one_plain_origin() {
        let origin = |template: &str| MapTiles::new(template.to_owned(), String::new()).map(|tiles| tiles.origin);
        let usual = origin("https://tiles.example:8443/v1/{z}/{x}/{y}.png?key=a;b");
        assert_eq!(usual.as_deref(), Some("https://tiles.example:8443"));
        for start in ["", "ftp://tiles.example/", "https://{s}.example/", "https://a", "https://*/", "https://a;b/"] {
            assert_eq!(origin(&format!("{start}{{z}}/{{x}}/{{y}}")), None, "{start}");
        }
        assert_eq!(origin("https://tiles.example/{z}.png"), None);
    }

    #[tokio::test]
    async fn a_title_and_its_tags_stay_text() {
        let site =
            Site { public_url: "http://localhost".into(), is_demo: false, map_tiles: None, cors_origins: [].into() };
        let response = page(&site, "</title><script>", &[("og:title", "\"><img src=x> & co")]);
        let body = axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap();
        let expected = "<title>&lt;/title&gt;&lt;script&gt;</title>\
            <meta property=\"og:title\" content=\"&quot;&gt;&lt;img src=x&gt; &amp; co\">";
        assert!(String::from_utf8_lossy(&body).contains(expected));
    }
}
