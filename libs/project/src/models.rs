//! What `caravan.toml` says of providers and models.

use serde::Deserialize;
use std::num::NonZeroU32;

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Api {
    /// Messages.
    Anthropic,
    /// Chat Completions.
    Openai,
    OpenaiResponses,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProviderSettings {
    pub api: Api,
    pub base_url: String,
    /// The variable that holds its key. Leave it out for an endpoint that needs none.
    pub api_key_env: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ModelSettings {
    /// The window. Summaries keep prompts inside it.
    pub context_tokens: Option<NonZeroU32>,
    pub max_output_tokens: Option<NonZeroU32>,
    /// The model that takes over a run when this one is down.
    pub fallback: Option<String>,
}
