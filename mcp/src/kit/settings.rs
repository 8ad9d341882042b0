//! A server's settings, which come only from environment variables and are checked at start.

use std::str::FromStr;

use include_dir::Dir;
use reqwest::Url;

use crate::ServeError;

/// A shorter text turns up by chance, and hiding it would garble replies.
const HIDDEN_BYTES_MIN: usize = 6;

type Lookup = dyn Fn(&str) -> Option<String> + Send + Sync;

/// Reads secrets, so it has no `Debug`.
pub(crate) struct Settings {
    variable: Box<Lookup>,
    apps: Option<&'static Dir<'static>>,
}

/// A key or a token. It can be neither printed nor serialized.
#[derive(Clone)]
pub(crate) struct Secret(String);

impl Secret {
    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    pub(super) fn hide_in(&self, text: &mut String) {
        if self.0.len() >= HIDDEN_BYTES_MIN && text.contains(&self.0) {
            *text = text.replace(&self.0, "[key]");
        }
    }
}

impl Settings {
    pub(crate) fn of_process(apps: &'static Dir<'static>) -> Self {
        Self { variable: Box::new(caravan_chassis::env_var), apps: Some(apps) }
    }

    #[cfg(test)]
    pub(crate) fn of(variables: &[(&str, &str)]) -> Self {
        let variables: std::collections::HashMap<_, _> =
            variables.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        Self { variable: Box::new(move |name| variables.get(name).cloned()), apps: None }
    }

    /// An empty variable counts as unset, which is what `${NAME:-}` in `.mcp.json` gives.
    pub(crate) fn get(&self, name: &str) -> Option<String> {
        (self.variable)(name).filter(|value| !value.is_empty())
    }

    /// The files of the app that started this server, if it is one that has no folder on disk.
    pub(crate) fn built_in_app(&self) -> Option<&'static Dir<'static>> {
        self.apps?.get_dir(self.get("CARAVAN_BUILT_IN_APP")?)
    }

    /// `expected` completes the sentence "NAME must be".
    pub(crate) fn parsed<T: FromStr>(
        &self,
        name: &'static str,
        expected: &'static str,
    ) -> Result<Option<T>, ServeError> {
        self.get(name).map(|value| value.parse().map_err(|_| ServeError::Setting(name, expected))).transpose()
    }

    pub(crate) fn secret(&self, name: &'static str) -> Result<Option<Secret>, ServeError> {
        let is_plain = |byte: u8| byte.is_ascii_graphic() && !b"\"'\\".contains(&byte);
        match self.get(name) {
            Some(value) if !value.bytes().all(is_plain) || value.starts_with("${") => {
                Err(ServeError::Setting(name, "the key alone, with no spaces, quotes or unexpanded variable"))
            }
            value => Ok(value.map(Secret)),
        }
    }

    /// A misspelt value counts as on: whoever set it meant to restrict the server.
    pub(super) fn is_read_only(&self) -> bool {
        self.get("READ_ONLY").is_some_and(|value| value != "0" && !value.eq_ignore_ascii_case("false"))
    }

    /// A switch that permits something. A misspelt value stops the start.
    pub(crate) fn is_on(&self, name: &'static str) -> Result<bool, ServeError> {
        match self.get(name).map(|value| value.to_lowercase()).as_deref() {
            None | Some("0" | "false") => Ok(false),
            Some("1" | "true") => Ok(true),
            Some(_) => Err(ServeError::Setting(name, "1 or 0")),
        }
    }

    /// An address, as it was written. The error leaves the value out, as it may hold a password.
    pub(crate) fn url(&self, name: &'static str) -> Result<Option<String>, ServeError> {
        let Some(value) = self.get(name) else { return Ok(None) };
        match Url::parse(&value) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(value)),
            _ => Err(ServeError::Setting(name, "an http:// or https:// address")),
        }
    }

    /// An address with no trailing slash.
    pub(crate) fn base_url(&self, name: &'static str) -> Result<Option<String>, ServeError> {
        Ok(self.url(name)?.map(|url| url.trim_end_matches('/').to_owned()))
    }
}
