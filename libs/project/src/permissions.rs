//! Which tools may run, must ask, or are denied, by the rules in `settings.json`.

use crate::{Folder, ProjectError};
use serde::Deserialize;
use serde_json::{Map, Value};
use wildmatch::WildMatch;

/// A tool by its real name, whatever models are shown.
#[derive(Clone, Copy)]
pub struct ToolName<'a> {
    pub server: &'a str,
    pub tool: &'a str,
}

/// `mcp__server`, `mcp__server__tool`, or a glob.
#[derive(Deserialize)]
#[serde(from = "String")]
pub(crate) struct Pattern {
    text: String,
    glob: WildMatch,
}

impl From<String> for Pattern {
    fn from(text: String) -> Self {
        Self::new(&text)
    }
}

impl Pattern {
    pub(crate) fn new(text: &str) -> Self {
        Self { text: text.to_owned(), glob: WildMatch::new(text) }
    }

    pub(crate) fn matches(&self, name: ToolName) -> bool {
        self.after_server(name) == Some("") || self.glob.matches(&format!("mcp__{}__{}", name.server, name.tool))
    }

    fn allows(&self, name: ToolName, is_destructive: bool) -> bool {
        // An allow rule must spell its server out, and must spell out a destructive tool too.
        match self.after_server(name).map(|rest| (rest, rest.strip_prefix("__"))) {
            Some((_, Some(tool))) if tool == name.tool => true,
            Some(("", _) | (_, Some(_))) => !is_destructive && self.matches(name),
            _ => false,
        }
    }

    fn after_server(&self, name: ToolName) -> Option<&str> {
        self.text.strip_prefix("mcp__")?.strip_prefix(name.server)
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Rule {
    Deny,
    Ask,
    Allow,
}

/// A deny or ask rule: `Tool`, or `Tool(parameter:value)`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
struct Restriction {
    pattern: Pattern,
    parameter: Option<(String, WildMatch)>,
}

impl TryFrom<String> for Restriction {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let Some((name, specifier)) = text.trim().split_once('(') else {
            return Ok(Self { pattern: Pattern::new(text.trim()), parameter: None });
        };
        let parameter = specifier.strip_suffix(')').and_then(|specifier| specifier.split_once(':'));
        // Other specifiers belong to Claude Code's own tools, such as `Bash(ls *)`, which match nothing here.
        if parameter.is_none() && name.starts_with("mcp__") {
            return Err(format!("the rule `{text}` must have the form `tool(parameter:value)`"));
        }
        let parameter = parameter.map(|(name, value)| (name.trim().to_owned(), WildMatch::new(value.trim())));
        Ok(Self { pattern: Pattern::new(name.trim()), parameter })
    }
}

impl Restriction {
    fn matches(&self, name: ToolName, input: Option<&Map<String, Value>>) -> bool {
        let has = |(parameter, wanted): &(String, WildMatch)| match input.and_then(|input| input.get(parameter)) {
            Some(Value::String(text)) => wanted.matches(text),
            Some(scalar @ (Value::Number(_) | Value::Bool(_))) => wanted.matches(&scalar.to_string()),
            _ => false,
        };
        self.pattern.matches(name) && self.parameter.as_ref().is_none_or(has)
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Permissions {
    deny: Vec<Restriction>,
    ask: Vec<Restriction>,
    allow: Vec<Pattern>,
}

impl Permissions {
    /// The rule that decides a call: deny, then ask, then allow. With no `input`, rules on parameters are passed over.
    pub fn rule_for(&self, name: ToolName, is_destructive: bool, input: Option<&Map<String, Value>>) -> Option<Rule> {
        if self.deny.iter().any(|rule| rule.matches(name, input)) {
            Some(Rule::Deny)
        } else if self.ask.iter().any(|rule| rule.matches(name, input)) {
            Some(Rule::Ask)
        } else {
            self.allow.iter().any(|pattern| pattern.allows(name, is_destructive)).then_some(Rule::Allow)
        }
    }

    pub(crate) fn load(folder: &Folder) -> Result<Self, ProjectError> {
        #[derive(Deserialize)]
        struct File {
            #[serde(default)]
            permissions: Permissions,
        }
        let mut all = Self::default();
        for file in Folder::places("settings.json").chain(Folder::places("settings.local.json")) {
            if let Some(File { permissions }) = folder.read_json(&file)? {
                all.deny.extend(permissions.deny);
                all.ask.extend(permissions.ask);
                all.allow.extend(permissions.allow);
            }
        }
        Ok(all)
    }
}
