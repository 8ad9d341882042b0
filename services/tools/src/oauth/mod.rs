//! OAuth 2.1 as MCP asks it of a client: discovery, registration, the code flow and refreshing. It stores nothing.

mod discovery;
mod flow;
mod web;

pub use flow::{Attempt, Tokens};

use caravan_project::OAuthSettings;
use reqwest::Url;
use serde::{Deserialize, Serialize};

/// A server that may ask for its users' own accounts.
pub struct Resource {
    pub url: Url,
    pub settings: OAuthSettings,
}

/// What a server said in `WWW-Authenticate` when it refused a request.
#[derive(Clone, Debug, Default, Deserialize, PartialEq, Serialize)]
pub struct Challenge {
    /// The token is good, but not for this.
    pub wants_more_scope: bool,
    scope: Option<String>,
    metadata_url: Option<String>,
}

/// Its text is a clause in which "it" is the server, and holds no secret.
pub enum Error {
    /// The authorization server will not have these credentials, now or later.
    Rejected(String),
    Failed(String),
}

impl<T: Into<String>> From<T> for Error {
    fn from(text: T) -> Self {
        Self::Failed(text.into())
    }
}

impl Error {
    pub fn text(&self) -> &str {
        let (Self::Rejected(text) | Self::Failed(text)) = self;
        text
    }
}

impl Challenge {
    pub fn parse(header: &str) -> Self {
        let (mut challenge, mut rest) = (Self::default(), header);
        while let Some((before, after)) = rest.split_once('=') {
            let value;
            (value, rest) = match after.trim_start().strip_prefix('"') {
                Some(quoted) => unquote(quoted),
                None => {
                    let (bare, rest) = after.trim_start().split_once([',', ' ']).unwrap_or((after.trim_start(), ""));
                    (bare.to_owned(), rest)
                }
            };
            match before.trim_end().rsplit([' ', ',']).next().unwrap_or_default().to_ascii_lowercase().as_str() {
                "error" => challenge.wants_more_scope = value == "insufficient_scope",
                "scope" => challenge.scope = Some(value),
                "resource_metadata" => challenge.metadata_url = Some(value),
                _ => {}
            }
        }
        challenge
    }
}

/// The text up to the closing quote, and what follows that.
fn unquote(quoted: &str) -> (String, &str) {
    let (mut value, mut letters) = (String::new(), quoted.chars());
    while let Some(letter) = letters.next().filter(|letter| *letter != '"') {
        value.extend(if letter == '\\' { letters.next() } else { Some(letter) });
    }
    (value, letters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_challenge_is_read_whatever_its_quoting() {
        let header = r#"Bearer error_description="no \"scope=x\", sorry",Error=insufficient_scope, scope = "a b",resource_metadata="https://a.example/m?x=1""#;
        let (scope, metadata_url) = (Some("a b".to_owned()), Some("https://a.example/m?x=1".to_owned()));
        assert_eq!(Challenge::parse(header), Challenge { wants_more_scope: true, scope, metadata_url });
        assert_eq!(Challenge::parse("Bearer realm=\""), Challenge::default());
    }
}
