//! `caravan.toml`: what Claude Code's formats have no place for.

use crate::pattern::{Callee, Pattern};
use crate::reader::Reader;
use crate::{ModelPrices, ModelSettings, Place, ProviderSettings};
use caravan_chassis::money::parse_usd;
use caravan_proto::common::Role;
use serde::{Deserialize, Deserializer, de};
use std::collections::BTreeMap;
use std::num::NonZeroU32;

pub(crate) const FILE: &str = "caravan.toml";

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    pub default_agent: Option<String>,
    /// Folders, from the project's root.
    plugins: Vec<toml::Spanned<String>>,
    pub limits: Limits,
    pub tools: ToolSettings,
    pub users: crate::identity::UserSettings,
    pub oidc: Option<crate::identity::OidcSettings>,
    pub providers: BTreeMap<String, ProviderSettings>,
    /// Names for models.
    pub aliases: BTreeMap<String, String>,
    /// By model id or alias.
    pub models: BTreeMap<String, ModelSettings>,
    /// By model id.
    pub prices: BTreeMap<String, ModelPrices>,
    /// For each call, by the name that models see. A tool that is not here is free.
    pub tool_prices: BTreeMap<String, Usd>,
    pub stripe: Option<crate::prices::StripeSettings>,
    #[serde(deserialize_with = "approvers")]
    approvers: Vec<(Pattern, Role)>,
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Limits {
    pub max_turns: NonZeroU32,
    pub max_cost_usd: Usd,
    pub max_seconds: NonZeroU32,
    /// For each turn.
    pub max_output_tokens: NonZeroU32,
    /// How long a model may send nothing.
    pub model_idle_seconds: NonZeroU32,
    pub approval_seconds: NonZeroU32,
    /// How many levels of sub-agents there may be.
    pub max_agent_depth: u32,
    /// How many one run may start.
    pub max_sub_agents: u32,
    /// On each orchestrator.
    pub max_runs_in_flight: NonZeroU32,
    /// On each orchestrator.
    pub max_open_streams: NonZeroU32,
}

impl Default for Limits {
    fn default() -> Self {
        let positive = |count| NonZeroU32::new(count).unwrap_or(NonZeroU32::MIN);
        Self {
            max_turns: positive(20),
            max_cost_usd: Usd { nanos: 5_000_000_000 },
            max_seconds: positive(15 * 60),
            max_output_tokens: positive(16_384),
            model_idle_seconds: positive(5 * 60),
            approval_seconds: positive(24 * 60 * 60),
            max_agent_depth: 2,
            max_sub_agents: 20,
            max_runs_in_flight: positive(5_000),
            max_open_streams: positive(20_000),
        }
    }
}

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ToolSettings {
    /// Whether the tools that are not read-only are left out, as if no server had them.
    pub read_only: bool,
    /// For each user, over all servers and replicas.
    pub mutations_per_minute: NonZeroU32,
    /// An agent whose tools' definitions are larger finds them by search.
    pub search_above_bytes: usize,
}

impl Default for ToolSettings {
    fn default() -> Self {
        let mutations_per_minute = NonZeroU32::new(60).unwrap_or(NonZeroU32::MIN);
        Self { read_only: false, mutations_per_minute, search_above_bytes: 60_000 }
    }
}

/// Dollars, written as a number or a string.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Usd {
    pub nanos: i64,
}

impl<'de> Deserialize<'de> for Usd {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let dollars = <rust_decimal::Decimal as Deserialize>::deserialize(input)?;
        let nanos =
            parse_usd(&dollars.to_string()).map_err(|problem| de::Error::custom(format!("an amount {problem}")))?;
        Ok(Self { nanos })
    }
}

impl Settings {
    /// The role that a tool's approval is reserved for, if it is.
    pub fn approver_for<'a>(&self, callee: impl Into<Callee<'a>>) -> Option<Role> {
        let callee = callee.into();
        self.approvers.iter().filter(|(pattern, _)| pattern.withholds(callee)).map(|(_, role)| *role).max()
    }

    pub(crate) fn may_reserve(&self, callee: Callee) -> bool {
        self.approvers.iter().any(|(pattern, _)| pattern.names(callee))
    }

    /// The settings, and where they name each plugin.
    pub(crate) fn load(reader: &mut Reader) -> (Self, Vec<(Place, String)>) {
        let text = reader.text(FILE).unwrap_or_default();
        let place = |span: std::ops::Range<usize>| Place::offset(FILE, &text, span.start);
        let settings: Self = toml::from_str(&text).unwrap_or_else(|error| {
            reader.error(&error.span().map_or(Place::file(FILE), place), error.message());
            Self::default()
        });
        reader.patterns.extend(settings.approvers.iter().map(|(pattern, _)| (Place::file(FILE), pattern.clone())));
        let plugins = settings.plugins.iter().map(|path| (place(path.span()), path.get_ref().clone())).collect();
        (settings, plugins)
    }
}

fn approvers<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<(Pattern, Role)>, D::Error> {
    let reserve = |(tool, role): (String, Role)| match role {
        Role::Staff | Role::Admin => Ok((Pattern::parse(&tool).map_err(de::Error::custom)?, role)),
        _ => Err(de::Error::custom(format!("the approver of `{tool}` must be `staff` or `admin`"))),
    };
    BTreeMap::deserialize(input)?.into_iter().map(reserve).collect()
}
