//! A server's settings, which come only from environment variables.

use reqwest::Url;

use crate::ServeError;

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;

/// Reads secrets, so it has no `Debug`.
pub(crate) struct Settings(Box<Lookup>);

impl Settings {
    pub(crate) fn of_process() -> Self {
        Self(Box::new(caravan_chassis::env_var))
    }

    #[cfg(test)]
    pub(crate) fn of(variables: &[(&str, &str)]) -> Self {
        let variables: std::collections::HashMap<_, _> =
            variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self(Box::new(move |name| variables.get(name).cloned()))
    }

    /// An empty variable counts as unset, which is what `${NAME:-}` in `.mcp.json` gives.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        self.0(name).filter(|value| !value.is_empty())
    }

    /// A misspelt value counts as on: whoever set it meant to restrict the server.
    pub(crate) fn is_read_only(&self) -> bool {
        self.get("READ_ONLY").is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    /// An address with no trailing slash. The error leaves the value out, as it may hold a password.
    pub(crate) fn base_url(&self, name: &'static str) -> Result<Option<String>, ServeError> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match Url::parse(&value) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(value.trim_end_matches('/').to_owned())),
            _ => Err(ServeError::Address(name)),
        }
    }
}
