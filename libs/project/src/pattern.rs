//! How rules, tool lists and hooks name tools.

use crate::node::Node;
use crate::reader::Reader;
use serde_json::{Map, Value};
use std::fmt;
use unicode_normalization::UnicodeNormalization;
use wildmatch::WildMatch;

pub const AGENT_TOOL: &str = "Agent";
pub const SKILL_TOOL: &str = "Skill";

/// An MCP tool by its real name, whatever models are shown.
#[derive(Clone, Copy)]
pub struct ToolName<'a> {
    pub server: &'a str,
    pub tool: &'a str,
}

/// What a call reaches.
#[derive(Clone, Copy)]
pub enum Callee<'a> {
    Mcp(ToolName<'a>),
    /// The `Agent` tool, for the agent of this name.
    Agent(&'a str),
    /// The `Skill` tool, for the skill of this name.
    Skill(&'a str),
}

pub type Input = Map<String, Value>;

impl<'a> From<ToolName<'a>> for Callee<'a> {
    fn from(name: ToolName<'a>) -> Self {
        Self::Mcp(name)
    }
}

impl Callee<'_> {
    /// The tool's real name, then the other that Claude Code has for it.
    pub fn spellings(&self) -> [String; 2] {
        match self {
            Self::Mcp(ToolName { server, tool }) => {
                let real = format!("mcp__{server}__{tool}");
                let plain = plain(&real);
                [real, plain]
            }
            Self::Agent(_) => [AGENT_TOOL, "Task"].map(str::to_owned),
            Self::Skill(_) => [SKILL_TOOL, "SlashCommand"].map(str::to_owned),
        }
    }
}

fn plain(name: &str) -> String {
    name.replace(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-', "_")
}

/// `plugin:name` without its plugin.
pub(crate) fn short(name: &str) -> &str {
    name.split_once(':').map_or(name, |(_, short)| short)
}

/// `mcp__server`, `mcp__server__tool`, `Agent`, `Skill` or a glob, with or without a `(specifier)`.
#[derive(Clone)]
pub(crate) struct Pattern {
    pub name: String,
    glob: WildMatch,
    pub specifier: Option<String>,
}

impl fmt::Display for Pattern {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        match &self.specifier {
            Some(specifier) => write!(output, "{}({specifier})", self.name),
            None => write!(output, "{}", self.name),
        }
    }
}

impl Pattern {
    pub fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim();
        let (name, specifier) = match text.split_once('(') {
            Some((name, rest)) => {
                let specifier =
                    rest.strip_suffix(')').ok_or_else(|| format!("`{text}` must end with a closing bracket"))?;
                (name.trim(), Some(specifier.trim()).filter(|specifier| !["", "*"].contains(specifier)))
            }
            None => (text, None),
        };
        if name.is_empty() || name.contains(|letter: char| !letter.is_alphanumeric() && !"_-./:*?@ ".contains(letter)) {
            return Err(format!("`{text}` is not the name of a tool"));
        }
        let pattern = Self { name: name.to_owned(), glob: WildMatch::new(name), specifier: specifier.map(Into::into) };
        if pattern.is_mcp() && specifier.is_some() && pattern.parameter().is_none() {
            return Err(format!("`{text}` must have the form `tool(parameter:value)`"));
        }
        Ok(pattern)
    }

    pub fn is_mcp(&self) -> bool {
        self.name.starts_with("mcp__")
    }

    /// Whether it can only mean a tool that Caravan lacks, such as `Bash`.
    pub fn is_foreign(&self) -> bool {
        let is_own = [Callee::Agent(""), Callee::Skill("")].into_iter().any(|own| self.names(own));
        !self.is_mcp() && !is_own && !self.name.contains(['*', '?'])
    }

    /// Whether it could mean some tool of `server`.
    pub fn may_be_of(&self, server: &str) -> bool {
        let literal = self.name.split(['*', '?']).next().unwrap_or_default();
        [server.to_owned(), plain(server)].iter().any(|server| {
            let start = format!("mcp__{server}__");
            let is_open = literal.len() < self.name.len();
            format!("{literal}__").starts_with(&start) || (is_open && start.starts_with(literal))
        })
    }

    /// Whether it means the tool under either spelling, whatever the specifier.
    pub fn names(&self, callee: Callee) -> bool {
        let is_whole_server = matches!(callee, Callee::Mcp(name)
            if self.name.strip_prefix("mcp__").is_some_and(|it| it == name.server || it == plain(name.server)));
        is_whole_server || callee.spellings().iter().any(|spelling| self.glob.matches(spelling))
    }

    /// For what takes a right away, so it reads names widely. With no `input`, a parameter never matches.
    pub fn restricts(&self, callee: Callee, input: Option<&Input>) -> bool {
        let has_parameter = || {
            let found = self.parameter().and_then(|(parameter, wanted)| Some((input?.get(parameter)?, wanted)));
            found.is_some_and(|(value, wanted)| scalar_matches(value, wanted))
        };
        self.names(callee)
            && match callee {
                _ if self.specifier.is_none() => true,
                Callee::Mcp(_) => has_parameter(),
                Callee::Agent(name) | Callee::Skill(name) => {
                    self.picks(name) || self.picks(short(name)) || has_parameter()
                }
            }
    }

    /// For a list of disallowed tools, which knows no parameters: one that has any withholds the whole tool.
    pub fn withholds(&self, callee: Callee) -> bool {
        if matches!(callee, Callee::Mcp(_)) { self.names(callee) } else { self.restricts(callee, None) }
    }

    /// For a tool list, where only the real name counts.
    pub fn lists(&self, callee: Callee) -> bool {
        match callee {
            Callee::Mcp(name) => {
                let [real, _] = callee.spellings();
                self.specifier.is_none() && (self.after_server(name) == Some("") || self.glob.matches(&real))
            }
            Callee::Agent(name) | Callee::Skill(name) => {
                self.names(callee) && (self.specifier.is_none() || self.picks(name))
            }
        }
    }

    /// For what lets a call run unasked: it must spell its server out, and a destructive tool too.
    pub fn allows(&self, name: ToolName, is_destructive: bool) -> bool {
        match self.after_server(name).map(|rest| (rest, rest.strip_prefix("__"))) {
            Some((_, Some(tool))) if tool == name.tool => self.specifier.is_none(),
            Some(("", _) | (_, Some(_))) => !is_destructive && self.lists(name.into()),
            _ => false,
        }
    }

    fn after_server(&self, name: ToolName) -> Option<&str> {
        self.name.strip_prefix("mcp__")?.strip_prefix(name.server)
    }

    fn parameter(&self) -> Option<(&str, &str)> {
        self.specifier.as_ref()?.split_once(':').map(|(parameter, value)| (parameter.trim(), value.trim()))
    }

    /// Whether the specifier of `Agent(a, b)` or `Skill(a *)` has this name.
    fn picks(&self, name: &str) -> bool {
        self.specifier.iter().flat_map(|specifier| specifier.split(',')).any(|wanted| {
            let wanted = wanted.trim().trim_start_matches('/');
            WildMatch::new(wanted).matches(name) || matches!(wanted.strip_prefix(name), Some(" *" | ":*"))
        })
    }
}

/// One spelling for text that looks the same: accents are composed, and a no-break space is a space.
pub(crate) fn folded(text: &str) -> String {
    text.nfkc().collect()
}

fn scalar_matches(value: &Value, wanted: &str) -> bool {
    let matches = |text: &str| WildMatch::new(&folded(wanted.trim_matches(['"', '\'']))).matches(&folded(text));
    match value {
        Value::String(text) => matches(text),
        Value::Bool(flag) => matches(&flag.to_string()),
        // A model may write 100 as 100.0.
        Value::Number(number) => {
            matches(&number.to_string()) || number.as_f64().is_some_and(|it| matches(&it.to_string()))
        }
        _ => false,
    }
}

impl Reader<'_> {
    /// A list of tools, or a text with commas or spaces between them.
    pub fn tool_patterns(&mut self, node: Option<&Node>) -> Vec<Pattern> {
        let mut patterns = Vec::new();
        for item in node.iter().flat_map(|node| node.items()) {
            let text = self.string(item).unwrap_or_default();
            for word in split_outside_brackets(&self.as_served(&text)) {
                match Pattern::parse(&word) {
                    Ok(pattern) => {
                        self.patterns.push((item.place.clone(), pattern.clone()));
                        patterns.push(pattern);
                    }
                    Err(flaw) => self.error(&item.place, flaw),
                }
            }
        }
        patterns
    }

    /// A plugin that is served as a project has its servers under their own names, without its prefix.
    pub fn as_served(&self, text: &str) -> String {
        match &self.own_plugin {
            Some(plugin) => text.replace(&format!("mcp__plugin_{plugin}_"), "mcp__"),
            None => text.to_owned(),
        }
    }
}

fn split_outside_brackets(text: &str) -> Vec<String> {
    let (mut words, mut depth, mut is_apart) = (Vec::<String>::new(), 0_usize, true);
    for letter in text.chars() {
        if depth == 0 && (matches!(letter, ',' | ';') || letter.is_whitespace()) {
            is_apart = true;
            continue;
        }
        match words.last_mut() {
            Some(word) if !is_apart || letter == '(' => word.push(letter),
            _ => words.push(letter.into()),
        }
        is_apart = false;
        depth = (depth + usize::from(letter == '(')).saturating_sub(usize::from(letter == ')'));
    }
    words.iter().map(|word| word.trim_matches(['"', '\'', '`']).to_owned()).filter(|word| word != "-").collect()
}
