//! The starting point of every outgoing HTTP client.

use rustls::crypto::CryptoProvider;
use std::time::Duration;

pub fn builder() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder()
        .user_agent(concat!("caravan/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        // A redirect would carry keys in custom headers to another host.
        .redirect(reqwest::redirect::Policy::none())
}

pub fn is_loopback(url: &reqwest::Url) -> bool {
    matches!(url.host_str(), Some("localhost" | "127.0.0.1" | "[::1]"))
}

/// Whether nobody on the network could read or change a request to `url`.
pub fn is_private_in_transit(url: &str) -> bool {
    reqwest::Url::parse(url).is_ok_and(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(&url)))
}

#[expect(deprecated, reason = "docs/adr/0002-ring-for-tls.md")]
pub(crate) fn ring() -> CryptoProvider {
    rustls::crypto::ring::default_provider()
}

pub(crate) fn install_tls() {
    // It fails only when a provider is already installed.
    let _ = ring().install_default();
}
