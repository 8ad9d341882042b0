//! Who travels.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::kit::ToolError;

/// The most that one search or booking takes.
pub(crate) const PARTY_MAX: u8 = 9;
pub(crate) const CHILD_AGE_MAX: u8 = 17;

#[derive(Clone, Deserialize, JsonSchema, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Party {
    /// Travellers aged 18 or over. Example: 2.
    #[schemars(range(min = 1, max = 99))]
    pub adults: u8,
    /// The age of each child on the last day. Example: [4, 11].
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 99), inner(range(max = CHILD_AGE_MAX)))]
    pub children_ages: Vec<u8>,
}

/// A party's size, which says nothing of who is in it.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema, PartialEq, Serialize)]
pub(crate) struct Headcount {
    pub adults: usize,
    pub children: usize,
}

impl Party {
    pub(crate) fn for_search(adults: u8, children_ages: &[u8]) -> Result<Self, ToolError> {
        let fits = usize::from(adults) + children_ages.len() <= PARTY_MAX.into();
        ToolError::unless(fits, format!("A search takes at most {PARTY_MAX} travellers. Split the party."))?;
        Ok(Self { adults, children_ages: children_ages.to_vec() })
    }

    /// A list in a provider's terms, adults first.
    pub(crate) fn listed(&self, child: impl Fn(u8) -> Value) -> Vec<Value> {
        let adults = std::iter::repeat_n(json!({"type": "adult"}), self.adults.into());
        adults.chain(self.children_ages.iter().copied().map(child)).collect()
    }
}

impl Headcount {
    pub(crate) fn total(self) -> usize {
        self.adults + self.children
    }
}

impl std::fmt::Display for Headcount {
    fn fmt(&self, output: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(output, "{} adult{}", self.adults, if self.adults == 1 { "" } else { "s" })?;
        match self.children {
            0 => Ok(()),
            1 => write!(output, " and 1 child"),
            children => write!(output, " and {children} children"),
        }
    }
}
