//! The starting point of every outgoing HTTP client.

use std::time::Duration;

pub fn builder() -> reqwest::ClientBuilder {
    install_tls();
    reqwest::Client::builder()
        .user_agent(concat!("caravan/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(Duration::from_secs(10))
        // A redirect would carry keys in custom headers to another host.
        .redirect(reqwest::redirect::Policy::none())
}

#[expect(deprecated, reason = "docs/adr/0002-ring-for-tls.md")]
pub(crate) fn install_tls() {
    // It fails only when a provider is already installed.
    let _ = rustls::crypto::ring::default_provider().install_default();
}
