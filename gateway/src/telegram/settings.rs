//! What the operator sets for the bot.

use caravan_chassis::env_var;
use caravan_chassis::http_client::is_private_in_transit;

/// It holds secrets, so it has no `Debug`.
pub struct Telegram {
    pub(super) token: String,
    pub(super) api_url: String,
    /// With one, Telegram calls the gateway. Without, the gateway polls.
    pub(super) webhook_secret: Option<String>,
    /// Whether strangers may sign up.
    pub(super) is_open: bool,
    pub(super) agent: Option<String>,
}

impl Telegram {
    /// A demo has a variable of its own for the token, so that it cannot take over a real bot.
    pub fn of_process(is_demo: bool) -> Result<Option<Self>, String> {
        let variable = if is_demo { "CARAVAN_TELEGRAM_DEMO_TOKEN" } else { "CARAVAN_TELEGRAM_TOKEN" };
        let Some(token) = env_var(variable) else { return Ok(None) };
        if !token.split_once(':').is_some_and(|(id, secret)| id.parse::<u64>().is_ok() && is_plain(secret)) {
            return Err(format!("{variable} must be the token as @BotFather gives it: digits, a colon, and letters"));
        }
        let api_url = env_var("CARAVAN_TELEGRAM_API_URL").unwrap_or_else(|| "https://api.telegram.org".to_owned());
        if !is_private_in_transit(&api_url) {
            return Err("CARAVAN_TELEGRAM_API_URL must be an https:// address, or http:// on this machine".to_owned());
        }
        let webhook_secret = env_var("CARAVAN_TELEGRAM_WEBHOOK_SECRET");
        if webhook_secret.as_ref().is_some_and(|secret| !is_plain(secret) || !(32..=256).contains(&secret.len())) {
            let rule = "must be 32 to 256 letters, digits, `_` and `-`. `openssl rand -hex 24` makes one";
            return Err(format!("CARAVAN_TELEGRAM_WEBHOOK_SECRET {rule}"));
        }
        let is_open = match env_var("CARAVAN_TELEGRAM_OPEN").map(|value| value.to_lowercase()).as_deref() {
            None | Some("0" | "false") => false,
            Some("1" | "true") => true,
            Some(_) => return Err("CARAVAN_TELEGRAM_OPEN must be 1 or 0".to_owned()),
        };
        let (api_url, agent) = (api_url.trim_end_matches('/').to_owned(), env_var("CARAVAN_TELEGRAM_AGENT"));
        Ok(Some(Self { token, api_url, webhook_secret, is_open, agent }))
    }

    /// The part of the token that is public, and outlasts a new token.
    pub(super) fn bot_id(&self) -> &str {
        self.token.split(':').next().unwrap_or_default()
    }
}

fn is_plain(secret: &str) -> bool {
    !secret.is_empty() && secret.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}
