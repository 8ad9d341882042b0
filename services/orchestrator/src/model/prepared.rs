//! A set-up that is ready to send, with what is known of its model.

use super::providers::{Provider, Traits};
use super::{Prompt, to_json};
use crate::history::{History, Room, Size};
use caravan_proto::conversations::Setup;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};

pub struct Prepared {
    pub hash: String,
    pub setup: Setup,
    pub(super) traits: Traits,
    /// `None` if a run began with a provider that is no longer set.
    pub(super) provider: Option<Arc<Provider>>,
    pub(super) fallback: Option<Arc<Prepared>>,
    /// A JSON object.
    fixed_fields: Vec<u8>,
    /// The dearest input rate that billing has quoted, in nano-dollars a million tokens.
    input_rate: AtomicI64,
}

impl Prepared {
    pub(super) fn new(
        hash: String,
        setup: Setup,
        provider: Option<Arc<Provider>>,
        traits: Traits,
        fallback: Option<Arc<Prepared>>,
    ) -> Self {
        let fixed_fields = provider.as_ref().map(|provider| to_json(&provider.wire.fixed_fields(&setup)));
        let (fixed_fields, input_rate) = (fixed_fields.unwrap_or_default(), AtomicI64::new(0));
        Self { hash, setup, traits, provider, fallback, fixed_fields, input_rate }
    }

    /// The set-up that the next attempt goes to.
    pub fn active(self: &Arc<Self>, history: &History) -> &Arc<Self> {
        self.fallback.as_ref().filter(|_| history.is_on_fallback()).unwrap_or(self)
    }

    pub fn is_keyless(&self) -> bool {
        self.provider.as_ref().is_none_or(|provider| provider.is_keyless)
    }

    pub fn size(&self) -> Size {
        let is_in_each_turn = self.provider.as_ref().is_some_and(|provider| provider.wire.repeats_system_prompt());
        Size::of_bytes(self.fixed_fields.len() + if is_in_each_turn { self.setup.system_prompt.len() } else { 0 })
    }

    pub fn room(&self, cost_cap_nanos: i64) -> Room {
        let affordable = (i128::from(cost_cap_nanos) * 1_000_000).checked_div(self.input_rate.load(Relaxed).into());
        Room {
            setup: self.size(),
            window_tokens: (self.traits.context_tokens - self.traits.max_output_tokens) * 8 / 10,
            affordable_tokens: affordable.and_then(|tokens| tokens.try_into().ok()).unwrap_or(i64::MAX),
        }
    }

    /// Returns whether the rate is dearer than any before, so that a summary may now be due.
    pub fn note_input_rate(&self, nanos_a_million: i64) -> bool {
        self.input_rate.fetch_max(nanos_a_million, Relaxed) < nanos_a_million
    }

    /// Splices the two objects, so that the tools are serialized only once.
    pub(super) fn body(&self, prompt: Prompt) -> Vec<u8> {
        let Some(provider) = &self.provider else { return Vec::new() };
        let prompt = Prompt { forbids_tools: prompt.forbids_tools && !self.setup.tools.is_empty(), ..prompt };
        let turn_fields = provider.wire.turn_fields(&self.setup, prompt);
        [&self.fixed_fields[..self.fixed_fields.len() - 1], b",", &turn_fields[1..]].concat()
    }
}
