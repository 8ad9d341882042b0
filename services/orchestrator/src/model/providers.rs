//! Which providers are set, and which model each agent gets.

use super::{Prepared, Wire, anthropic, openai, to_json};
use caravan_chassis::http_client;
use caravan_project::{Agent, Api, Environment, Project};
use caravan_proto::conversations::Setup;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use std::collections::BTreeMap;
use std::sync::Arc;

const ANTHROPIC: &str = "anthropic";
const OPENAI: &str = "openai";
const OPENAI_HOST: &str = "api.openai.com";
const DEFAULT_MODEL: &str = "sonnet";
const ALIASES: [(&str, &str); 4] = [
    ("fable", "claude-fable-5-2"),
    ("opus", "claude-opus-5-6"),
    ("sonnet", "claude-sonnet-5-6"),
    ("haiku", "claude-haiku-5-5"),
];

const NO_MODEL_ADVICE: &str = "set ANTHROPIC_API_KEY; or, for Ollama, vLLM, llama.cpp or OpenAI, set OPENAI_BASE_URL \
    (or OPENAI_API_KEY) and CARAVAN_MODEL; or add --demo to try Caravan with a simulated model";

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the agent `{agent}` needs a provider for the model `{model}`: {NO_MODEL_ADVICE}")]
    NoProvider { agent: String, model: String },
    #[error("the provider `{provider}` takes its key from {variable}, which is not set")]
    NoKey { provider: String, variable: String },
    #[error("the base URL of the provider `{0}` must begin with http:// or https://")]
    BadUrl(String),
    #[error("the key of the provider `{0}` has characters that no key has")]
    BadKey(String),
    #[error("an HTTP client could not be made")]
    Client(#[from] reqwest::Error),
}

pub(super) struct Provider {
    pub wire: Box<dyn Wire>,
    pub client: Client,
    pub url: Url,
    pub is_keyless: bool,
    /// Kept to be struck out of the provider's error messages.
    pub key: Option<String>,
}

#[derive(Debug, PartialEq)]
pub struct Choice {
    pub provider: String,
    pub model: String,
}

pub struct Models {
    providers: BTreeMap<String, Arc<Provider>>,
    by_agent: BTreeMap<String, Choice>,
}

impl Models {
    /// In demo mode every agent gets the simulated model, whatever the project names.
    pub fn new(project: &Project, environment: &Environment, is_demo: bool) -> Result<Self, SetupError> {
        let get = |name: &str| environment.get(name).map(str::trim);
        let mut providers = BTreeMap::new();
        for (name, api, prefix, default_url) in [
            (ANTHROPIC, Api::Anthropic, "ANTHROPIC", "https://api.anthropic.com"),
            (OPENAI, Api::Openai, "OPENAI", "https://api.openai.com/v1"),
        ] {
            let (key, url) = (get(&format!("{prefix}_API_KEY")), get(&format!("{prefix}_BASE_URL")));
            if key.is_some() || url.is_some() {
                providers.insert(name.to_owned(), Provider::new(name, api, url.unwrap_or(default_url), key)?);
            }
        }
        for (name, settings) in project.settings.providers.iter().filter(|_| !is_demo) {
            let key = settings.api_key_env.as_ref().map(|variable| {
                get(variable).ok_or_else(|| SetupError::NoKey { provider: name.clone(), variable: variable.clone() })
            });
            providers.insert(name.clone(), Provider::new(name, settings.api, &settings.base_url, key.transpose()?)?);
        }
        let mut by_agent = BTreeMap::new();
        for Agent { name, model, .. } in project.agents.values() {
            let wanted = get("CARAVAN_MODEL").or(model.as_deref()).filter(|_| !is_demo).unwrap_or(DEFAULT_MODEL);
            let choice = choose(wanted, |name| providers.contains_key(name));
            if !providers.contains_key(&choice.provider) {
                return Err(SetupError::NoProvider { agent: name.clone(), model: wanted.to_owned() });
            }
            by_agent.insert(name.clone(), choice);
        }
        Ok(Self { providers, by_agent })
    }

    /// `agent` must be one of the project's.
    pub fn of(&self, agent: &Agent) -> &Choice {
        &self.by_agent[&agent.name]
    }

    pub fn prepare(&self, hash: String, setup: Setup) -> Prepared {
        let provider = self.providers.get(&setup.provider).cloned();
        let fixed_fields = provider.as_ref().map(|provider| to_json(&provider.wire.fixed_fields(&setup)));
        Prepared { hash, setup, provider, fixed_fields: fixed_fields.unwrap_or_default() }
    }
}

/// A slash names a provider only if there is such a provider, since many local models have one in their name.
fn choose(wanted: &str, is_set: impl Fn(&str) -> bool) -> Choice {
    let named = wanted.split_once('/').filter(|(name, _)| is_set(name) || [ANTHROPIC, OPENAI].contains(name));
    let model = named.map_or(wanted, |(_, model)| model);
    let model = ALIASES.iter().find(|(alias, _)| *alias == model).map_or(model, |(_, id)| id);
    let by_model = if model.starts_with("claude-") || !is_set(OPENAI) { ANTHROPIC } else { OPENAI };
    Choice { provider: named.map_or(by_model, |(name, _)| name).to_owned(), model: model.to_owned() }
}

impl Provider {
    fn new(name: &str, api: Api, base_url: &str, key: Option<&str>) -> Result<Arc<Self>, SetupError> {
        let url = Url::parse(base_url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url = url.ok_or_else(|| SetupError::BadUrl(name.to_owned()))?;
        let wire: Box<dyn Wire> = match api {
            Api::Anthropic => Box::new(anthropic::Messages),
            Api::Openai => Box::new(openai::ChatCompletions { is_openai: url.host_str() == Some(OPENAI_HOST) }),
        };
        url.set_path(&format!("{}{}", url.path().trim_end_matches('/'), wire.path()));
        let mut headers = HeaderMap::from_iter([(CONTENT_TYPE, HeaderValue::from_static("application/json"))]);
        for (header, value) in wire.headers(key) {
            let mut value = HeaderValue::try_from(value).map_err(|_| SetupError::BadKey(name.to_owned()))?;
            value.set_sensitive(true);
            headers.insert(header, value);
        }
        // Compression would hold deltas back.
        let mut client = http_client::builder().default_headers(headers).no_gzip();
        if matches!(url.host_str(), Some("127.0.0.1" | "localhost" | "[::1]")) {
            client = client.no_proxy();
        }
        Ok(Arc::new(Self {
            wire,
            client: client.build()?,
            url,
            is_keyless: key.is_none(),
            key: key.map(str::to_owned),
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_model_name_picks_its_provider() {
        for (wanted, provider, model) in [
            ("sonnet", "anthropic", "claude-sonnet-5-6"),
            ("claude-opus-4-7", "anthropic", "claude-opus-4-7"),
            ("llama3.2", "openai", "llama3.2"),
            ("Qwen/Qwen3-8B", "openai", "Qwen/Qwen3-8B"),
            ("router/anthropic/claude-opus-4-7", "router", "anthropic/claude-opus-4-7"),
        ] {
            let choice = choose(wanted, |name| ["openai", "router"].contains(&name));
            assert_eq!(choice, Choice { provider: provider.into(), model: model.into() });
        }
    }
}
