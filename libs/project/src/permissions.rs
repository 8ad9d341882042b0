//! Which tools may run, must ask, or are denied, by the rules in `settings.json`.

use crate::node::{Node, is_same_key};
use crate::pattern::{Callee, Input, Pattern};
use crate::reader::Reader;

const KEYS: [&str; 4] = ["deny", "ask", "allow", MODE];
const MODE: &str = "defaultMode";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Deny,
    Ask,
    Allow,
}

#[derive(Default)]
pub struct Permissions {
    deny: Vec<Pattern>,
    ask: Vec<Pattern>,
    allow: Vec<Pattern>,
    /// The mode `dontAsk`: what would ask the run's user is denied.
    pub never_asks: bool,
}

impl Permissions {
    /// The rule that decides a call: deny, then ask, then allow. With no `input`, rules on parameters are passed over.
    /// `Agent` and `Skill` run unless a rule says otherwise, so they get no `Allow`.
    pub fn rule_for<'a>(
        &self,
        callee: impl Into<Callee<'a>>,
        is_destructive: bool,
        input: Option<&Input>,
    ) -> Option<Rule> {
        let callee = callee.into();
        if self.deny.iter().any(|rule| rule.restricts(callee, input)) {
            Some(Rule::Deny)
        } else if self.ask.iter().any(|rule| rule.restricts(callee, input)) {
            Some(Rule::Ask)
        } else {
            let Callee::Mcp(name) = callee else { return None };
            self.allow.iter().any(|rule| rule.allows(name, is_destructive)).then_some(Rule::Allow)
        }
    }

    /// Whether every call of it is denied, so that a model need not be told of it.
    pub fn denies(&self, callee: Callee) -> bool {
        self.deny.iter().any(|rule| rule.restricts(callee, None))
    }

    pub(crate) fn may_restrict(&self, callee: Callee) -> bool {
        self.deny.iter().chain(&self.ask).any(|rule| rule.names(callee))
    }

    /// Adds the `permissions` of one settings file.
    pub(crate) fn add(&mut self, reader: &mut Reader, node: &Node) {
        let fields = reader.fields(node, &KEYS, &[]);
        // Passed over, a misspelt `deny` would let its tools through.
        for stray in node.stray_tool_lists(&KEYS) {
            reader.error(&stray.place, format!("rules go under `deny`, `ask` or `allow`, not `{}`", stray.key));
        }
        self.deny.extend(reader.tool_patterns(fields.get("deny")));
        self.ask.extend(reader.tool_patterns(fields.get("ask")));
        self.allow.extend(allowances(reader, fields.get("allow")));
        if let Some((mode, node)) = reader.word(&fields, MODE).zip(fields.get(MODE)) {
            self.never_asks = is_same_key(&mode, "dontAsk");
            if !self.never_asks && !["default", "manual"].contains(&mode.as_str()) {
                reader.ignored(&node.place, format!("the mode `{mode}` changes nothing: only rules let a tool run"));
            }
        }
    }
}

/// Allow rules, or a skill's `allowed-tools`.
pub(crate) fn allowances(reader: &mut Reader, node: Option<&Node>) -> Vec<Pattern> {
    let mut rules = Vec::new();
    for item in node.iter().flat_map(|node| node.items()) {
        for rule in reader.tool_patterns(Some(item)) {
            let server = rule.name.strip_prefix("mcp__").unwrap_or(&rule.name).split("__").next().unwrap_or_default();
            if server.contains(['*', '?']) {
                reader
                    .ignored(&item.place, format!("`{rule}` allows nothing: name the server, as in `mcp__server__*`"));
            } else if rule.is_mcp() && rule.specifier.is_some() {
                reader
                    .ignored(&item.place, format!("`{rule}` allows nothing: parameters work only in `deny` and `ask`"));
            }
            rules.push(rule);
        }
    }
    rules
}
