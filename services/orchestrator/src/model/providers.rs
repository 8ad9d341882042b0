//! Which providers are set, and which model each agent gets.

use super::{Prepared, Wire, anthropic, openai, responses};
use caravan_chassis::http_client;
use caravan_project::{Agent, Api, Environment, ModelSettings, Project};
use caravan_proto::conversations::Setup;
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderValue};
use reqwest::{Client, Url};
use std::collections::BTreeMap;
use std::num::NonZeroU32;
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
/// By the start of the model's id. The first that fits counts.
const WINDOWS: [(&str, i64); 4] =
    [("claude-haiku-4", 200_000), ("claude-opus-4-5", 200_000), ("claude-", 1_000_000), ("gpt-6", 1_050_000)];
/// Until a model of unknown window refuses a prompt, it is taken to be as large as any.
const UNKNOWN_WINDOW: i64 = 1_000_000;

const NO_MODEL_ADVICE: &str = "set ANTHROPIC_API_KEY; or, for Ollama, vLLM, llama.cpp or OpenAI, set OPENAI_BASE_URL \
    (or OPENAI_API_KEY) and CARAVAN_MODEL; or add --demo to try Caravan with a simulated model";

#[derive(Debug, thiserror::Error)]
pub enum SetupError {
    #[error("the agent `{agent}` needs a provider for the model `{model}`: {NO_MODEL_ADVICE}")]
    NoProvider { agent: String, model: String },
    #[error("the fallback `{0}` needs a provider that is not set")]
    NoFallback(String),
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

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Choice {
    pub provider: String,
    pub model: String,
}

#[derive(Clone, Copy)]
pub(super) struct Traits {
    pub context_tokens: i64,
    /// Past this the provider surely refuses a prompt, whatever window the project gives the model.
    pub most_context_tokens: i64,
    pub max_output_tokens: i64,
}

pub struct Models {
    providers: BTreeMap<String, Arc<Provider>>,
    aliases: BTreeMap<String, String>,
    /// By model id.
    settings: BTreeMap<String, ModelSettings>,
    /// The model of every agent, whatever each names.
    forced: Option<String>,
    max_output_tokens: i64,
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
                let url = url.unwrap_or(default_url);
                // OpenAI's newest models take tools only there, and the servers that imitate it mostly lack it.
                let is_openai = Url::parse(url).is_ok_and(|url| url.host_str() == Some(OPENAI_HOST));
                let api = if is_openai { Api::OpenaiResponses } else { api };
                providers.insert(name.to_owned(), Provider::new(name, api, url, key)?);
            }
        }
        for (name, settings) in project.settings.providers.iter().filter(|_| !is_demo) {
            let key = settings.api_key_env.as_ref().map(|variable| {
                get(variable).ok_or_else(|| SetupError::NoKey { provider: name.clone(), variable: variable.clone() })
            });
            providers.insert(name.clone(), Provider::new(name, settings.api, &settings.base_url, key.transpose()?)?);
        }
        let mut models = Self {
            providers,
            aliases: if is_demo { BTreeMap::new() } else { project.settings.aliases.clone() },
            settings: BTreeMap::new(),
            forced: if is_demo { Some(DEFAULT_MODEL) } else { get("CARAVAN_MODEL") }.map(str::to_owned),
            max_output_tokens: project.settings.limits.max_output_tokens.get().into(),
        };
        for (name, settings) in project.settings.models.iter().filter(|_| !is_demo) {
            if let Some(fallback) = settings.fallback.as_ref().filter(|wanted| !models.is_set(&models.choose(wanted))) {
                return Err(SetupError::NoFallback(fallback.clone()));
            }
            models.settings.insert(models.choose(name).model, settings.clone());
        }
        Ok(models)
    }

    /// A sub-agent that names no model has its `parent`'s.
    pub fn of(&self, agent: &Agent, parent: Option<&Setup>) -> Result<Choice, SetupError> {
        let wanted = self.forced.as_deref().or(agent.model.as_deref());
        let choice = match (wanted, parent) {
            (None, Some(parent)) => Choice { provider: parent.provider.clone(), model: parent.model.clone() },
            _ => self.choose(wanted.unwrap_or(DEFAULT_MODEL)),
        };
        match self.is_set(&choice) {
            true => Ok(choice),
            false => Err(SetupError::NoProvider {
                agent: agent.name.clone(),
                model: wanted.unwrap_or(DEFAULT_MODEL).to_owned(),
            }),
        }
    }

    pub fn fallback_of(&self, choice: &Choice) -> Option<Choice> {
        Some(self.choose(self.settings.get(&choice.model)?.fallback.as_ref()?))
    }

    pub fn prepare(&self, hash: String, setup: Setup) -> Arc<Prepared> {
        let fallback = (!setup.fallback_model.is_empty()).then(|| {
            let (provider, model) = (setup.fallback_provider.clone(), setup.fallback_model.clone());
            // The other model may know no such effort.
            let (system_prompt, tools) = (setup.system_prompt.clone(), setup.tools.clone());
            self.prepare(hash.clone(), Setup { provider, model, system_prompt, tools, ..Setup::default() })
        });
        let (provider, traits) = (self.providers.get(&setup.provider).cloned(), self.traits(&setup.model));
        Arc::new(Prepared::new(hash, setup, provider, traits, fallback))
    }

    fn traits(&self, model: &str) -> Traits {
        let settings = self.settings.get(model).cloned().unwrap_or_default();
        let tokens = |count: Option<NonZeroU32>| count.map(|count| i64::from(count.get()));
        let known = WINDOWS.iter().find(|(start, _)| model.starts_with(start)).map(|(_, window)| *window);
        let context_tokens = tokens(settings.context_tokens).or(known).unwrap_or(UNKNOWN_WINDOW);
        Traits {
            context_tokens,
            most_context_tokens: known.map_or(i64::MAX, |known| known.max(context_tokens)),
            max_output_tokens: tokens(settings.max_output_tokens)
                .map_or(self.max_output_tokens.min(context_tokens / 4), |tokens| tokens.min(context_tokens / 2))
                .max(1),
        }
    }

    fn choose(&self, wanted: &str) -> Choice {
        choose(self.aliases.get(wanted).map_or(wanted, String::as_str), |name| self.providers.contains_key(name))
    }

    fn is_set(&self, choice: &Choice) -> bool {
        self.providers.contains_key(&choice.provider)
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
            Api::OpenaiResponses => Box::new(responses::Responses),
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
        if http_client::is_loopback(&url) {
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
