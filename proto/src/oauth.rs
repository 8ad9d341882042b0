//! What the gateway, which serves them, and the tools service, which links to them, both know of OAuth's pages.

use serde_json::{Value, json};

pub const CALLBACK_PATH: &str = "/v1/oauth/callback";
pub const CLIENT_PATH: &str = "/auth/mcp-client.json";

/// How Caravan describes itself to an authorization server.
pub fn client_metadata(redirect_uri: &str) -> Value {
    json!({
        "client_name": "Caravan",
        // Only a native client may be sent back to an address without TLS.
        "application_type": if redirect_uri.starts_with("https://") { "web" } else { "native" },
        "redirect_uris": [redirect_uri],
        "grant_types": ["authorization_code", "refresh_token"],
        "response_types": ["code"],
        "token_endpoint_auth_method": "none",
    })
}
