//! Hooks as a project declares them. The tools service runs them.

use crate::home::Home;
use crate::node::{Fields, Node, is_same_key};
use crate::pattern::{Callee, Input, Pattern};
use crate::reader::Reader;
use crate::variables::{EntryError, FOLDER_VARIABLES, Variables};
use crate::{Environment, HookEvent, Level, Place, Roots, Transport};
use regex::{Captures, Regex};
use std::collections::BTreeMap;
use std::sync::LazyLock;
use std::time::Duration;

const EVENTS: [(HookEvent, &str); 5] = [
    (HookEvent::SessionStart, "SessionStart"),
    (HookEvent::UserPromptSubmit, "UserPromptSubmit"),
    (HookEvent::PreToolUse, "PreToolUse"),
    (HookEvent::PostToolUse, "PostToolUse"),
    (HookEvent::Stop, "Stop"),
];
const KEYS: [&str; 11] =
    ["type", "command", "args", "env", "url", "headers", "allowedEnvVars", "timeout", "if", "async", "matcher"];
const HARMLESS: [&str; 3] = ["description", "name", "statusMessage"];
const UNSUPPORTED_TYPES: [&str; 3] = ["agent", "mcp_tool", "prompt"];
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);
const PROMPT_TIMEOUT: Duration = Duration::from_secs(30);
/// The only way that a conversation starts here.
const SESSION_SOURCE: &str = "startup";

static HEADER_VARIABLE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"\$([A-Za-z_]\w*)").expect("the pattern is valid"));

pub struct Hook {
    pub event: HookEvent,
    pub place: Place,
    pub timeout: Duration,
    /// Nothing waits for it, so it decides nothing.
    pub is_async: bool,
    matcher: Matcher,
    /// The rules of its `if`, one of which a call must match.
    conditions: Vec<Pattern>,
    action: Action,
    /// With the `env` of the settings.
    pub(crate) env: BTreeMap<String, String>,
    pub(crate) roots: Roots,
}

enum Action {
    /// With no `args`, a line for the shell.
    Command {
        command: String,
        args: Option<Vec<String>>,
    },
    Http {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

#[derive(Clone)]
enum Matcher {
    All,
    Names(Vec<String>),
    Expression(Box<fancy_regex::Regex>),
}

/// The event's name in Claude Code.
pub fn event_name(event: HookEvent) -> &'static str {
    EVENTS.iter().find(|(known, _)| *known == event).map_or("", |(_, name)| name)
}

impl Hook {
    /// Whether it runs for this call of a tool.
    pub fn matches(&self, callee: Callee, input: &Input) -> bool {
        let is_met = self.conditions.is_empty() || self.conditions.iter().any(|it| it.restricts(callee, Some(input)));
        is_met && self.may_match(callee)
    }

    /// Whether it runs for some calls of the tool.
    pub fn may_match(&self, callee: Callee) -> bool {
        let is_named = self.conditions.is_empty() || self.conditions.iter().any(|rule| rule.names(callee));
        is_named && callee.spellings().iter().any(|name| self.matcher.matches(name))
    }

    /// Whether it names the tool in full, and not by a pattern.
    pub fn spells_out(&self, callee: Callee) -> bool {
        matches!(&self.matcher, Matcher::Names(names) if names.contains(&callee.spellings()[0]))
    }

    /// How it is reached: a program with its variables, or an address.
    pub fn resolve(&self, environment: &Environment) -> Result<Transport, EntryError> {
        let variables = Variables { environment, roots: &self.roots };
        let (command, args) = match &self.action {
            Action::Http { url, headers } => {
                return Ok(Transport::Http { url: variables.expand(url)?, headers: variables.expand_values(headers)? });
            }
            // The shell expands its own variables, so that no value is ever read as code.
            Action::Command { command, args: None } => (shell(environment), vec!["-c".to_owned(), command.clone()]),
            Action::Command { command, args: Some(args) } => {
                (variables.expand(command)?, args.iter().map(|arg| variables.expand(arg)).collect::<Result<_, _>>()?)
            }
        };
        let mut env = variables.expand_values(&self.env)?;
        for name in FOLDER_VARIABLES {
            env.insert(name.to_owned(), variables.value(name, None)?);
        }
        Ok(Transport::Stdio { command, args, env, cwd: None })
    }

    pub(crate) fn shell_line(&self) -> Option<&str> {
        if let Action::Command { command, args: None } = &self.action { Some(command) } else { None }
    }

    fn read(reader: &mut Reader, home: &Home, event: HookEvent, matcher: &Matcher, node: &Node) -> Option<Self> {
        let kind = node.child("type").and_then(|kind| reader.string(kind)).map(|kind| kind.trim().to_lowercase());
        if let Some(kind) = kind.filter(|kind| kind != "command" && kind != "http") {
            // A guard must not be lost to a slip of the keys.
            let level = if UNSUPPORTED_TYPES.contains(&kind.as_str()) { Level::Degraded } else { Level::Error };
            reader.tell(level, &node.place, format!("a hook of type `{kind}` is not run: use `command` or `http`"));
            return None;
        }
        let fields = reader.fields(node, &KEYS, &HARMLESS);
        let action = match (reader.word(&fields, "command"), reader.word(&fields, "url")) {
            (Some(command), None) => {
                Action::Command { command, args: fields.get("args").map(|args| reader.strings(Some(args))) }
            }
            (None, Some(url)) => {
                let braced =
                    |value: &str| HEADER_VARIABLE.replace_all(value, |it: &Captures| format!("${{{}}}", &it[1])).into();
                let headers = reader.string_map(fields.get("headers"));
                Action::Http { url, headers: headers.into_iter().map(|(name, value)| (name, braced(&value))).collect() }
            }
            _ => {
                reader.error(&node.place, "a hook must have a `command` or a `url`");
                return None;
            }
        };
        let passed = reader.names(fields.get("allowedEnvVars")).into_iter();
        let mut env: BTreeMap<_, _> = passed.map(|name| (name.clone(), format!("${{{name}:-}}"))).collect();
        env.extend(reader.string_map(fields.get("env")));
        let default = if event == HookEvent::UserPromptSubmit { PROMPT_TIMEOUT } else { DEFAULT_TIMEOUT };
        Some(Self {
            event,
            place: node.place.clone(),
            timeout: timeout(reader, &fields).unwrap_or(default),
            is_async: reader.flag(&fields, "async").unwrap_or(false),
            matcher: matcher.clone(),
            conditions: reader.tool_patterns(fields.get("if")),
            action,
            env,
            roots: home.roots(reader),
        })
    }
}

/// Hooks that are written for Claude Code often need bash, and a small image may have only `sh`.
fn shell(environment: &Environment) -> String {
    environment.find_program("bash").map_or("/bin/sh".to_owned(), |bash| bash.display().to_string())
}

fn timeout(reader: &mut Reader, fields: &Fields) -> Option<Duration> {
    let seconds = reader.word(fields, "timeout")?.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
    let seconds = seconds.filter(|seconds| !seconds.is_zero());
    if seconds.is_none() {
        reader.error(&fields.get("timeout")?.place, "`timeout` must be a number of seconds above 0");
    }
    // Some give milliseconds, and would wait for hours.
    seconds.map(|seconds| seconds.min(DEFAULT_TIMEOUT))
}

impl Matcher {
    fn read(reader: &mut Reader, node: Option<&Node>) -> Self {
        let text = reader.strings(node).join("|");
        let text = reader.as_served(text.trim());
        if text.is_empty() || text == "*" {
            return Self::All;
        }
        if text.chars().all(|letter| letter.is_ascii_alphanumeric() || "_- ,|".contains(letter)) {
            return Self::Names(text.split([',', '|']).map(|name| name.trim().to_owned()).collect());
        }
        fancy_regex::Regex::new(&text).map(|expression| Self::Expression(expression.into())).unwrap_or_else(|error| {
            node.inspect(|node| reader.error(&node.place, format!("`{text}` is not a regular expression: {error}")));
            Self::Names(Vec::new())
        })
    }

    fn matches(&self, name: &str) -> bool {
        match self {
            Self::All => true,
            Self::Names(names) => names.iter().any(|known| known == name),
            // A guard that cannot tell still runs.
            Self::Expression(expression) => expression.is_match(name).unwrap_or(true),
        }
    }

    /// A line for each name that means a whole server in a rule, and nothing in a matcher.
    fn advice_on_servers(&self) -> Vec<String> {
        let Self::Names(names) = self else { return Vec::new() };
        let servers = names.iter().filter(|name| name.strip_prefix("mcp__").is_some_and(|rest| !rest.contains("__")));
        servers.map(|server| format!("`{server}` matches no tool: write `{server}__.*`")).collect()
    }

    /// Why it can never match here, if so.
    fn flaw(&self, event: HookEvent) -> Option<String> {
        match (event, self) {
            (HookEvent::SessionStart, _) if !self.matches(SESSION_SOURCE) => {
                Some(format!("this hook never runs: a conversation only starts by `{SESSION_SOURCE}`"))
            }
            (HookEvent::PreToolUse | HookEvent::PostToolUse, Self::Names(names)) => {
                if let Some(advice) = self.advice_on_servers().pop().filter(|_| names.len() == 1) {
                    return Some(advice);
                }
                let is_foreign = |name: &String| Pattern::parse(name).is_ok_and(|name| name.is_foreign());
                let lacks = || format!("this hook never runs: Caravan has no {}", crate::quoted(names));
                (!names.is_empty() && names.iter().all(is_foreign)).then(lacks)
            }
            _ => None,
        }
    }
}

/// Reads a map of events, with or without the `hooks` wrapper.
pub(crate) fn read(reader: &mut Reader, home: &Home, node: &Node) -> Vec<Hook> {
    let node = match node.child("hooks") {
        Some(_) => reader.fields(node, &["hooks"], &["description"]).named("hooks").unwrap_or(node),
        None => node,
    };
    let mut hooks = Vec::new();
    for groups in reader.entries(node).iter().filter(|entry| !entry.key.starts_with(['$', '_', '/'])) {
        let Some((event, _)) = EVENTS.into_iter().find(|(_, name)| is_same_key(&groups.key, name)) else {
            reader.ignored(&groups.place, format!("Caravan has no hook event `{}`", groups.key));
            continue;
        };
        for group in groups.items() {
            let matcher = Matcher::read(reader, group.child("matcher"));
            let place = &group.child("matcher").unwrap_or(group).place;
            if let Some(flaw) = matcher.flaw(event) {
                reader.ignored(place, flaw);
                continue;
            }
            for advice in matcher.advice_on_servers() {
                reader.ignored(place, advice);
            }
            // Some leave the inner list out.
            let inner = group
                .child("hooks")
                .and_then(|_| reader.fields(group, &["matcher", "hooks"], &HARMLESS).named("hooks"));
            hooks.extend(
                inner.unwrap_or(group).items().iter().filter_map(|it| Hook::read(reader, home, event, &matcher, it)),
            );
        }
    }
    hooks
}
