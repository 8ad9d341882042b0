//! `${NAME}` in the entry of a server or a hook, in the spellings of Claude Code, Cursor and VS Code.

use crate::{Environment, Roots};
use regex::Regex;
use std::collections::BTreeMap;
use std::sync::LazyLock;

pub(crate) const FOLDER_VARIABLES: [&str; 2] = ["CLAUDE_PROJECT_DIR", "CLAUDE_PLUGIN_ROOT"];

static VARIABLE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"\$\{(?<source>env:|input:|user_config\.)?(?<name>/|[A-Za-z_][\w.-]*?)(?::-(?<default>[^}]*))?\}";
    Regex::new(pattern).expect("the pattern is valid")
});

/// Why the entry of a server or a hook cannot be used.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum EntryError {
    #[error("its entry uses ${{{0}}}, which is not set: set it, or write ${{{0}:-default}}")]
    Unset(String),
    #[error("its entry uses ${{{0}}}, but Caravan's own variables are never passed on")]
    Reserved(String),
    #[error("the transport `{0}` is not supported: use `stdio` or `http`")]
    Unsupported(String),
    #[error("its entry has no `{0}`")]
    Missing(&'static str),
}

#[derive(Clone, Copy)]
pub(crate) struct Variables<'a> {
    pub environment: &'a Environment,
    pub roots: &'a Roots,
}

impl Variables<'_> {
    pub fn expand(&self, text: &str) -> Result<String, EntryError> {
        let (mut expanded, mut copied) = (String::new(), 0);
        for found in VARIABLE.captures_iter(text) {
            let name = match found.name("source").map(|source| source.as_str()) {
                // An editor would ask for these. A service reads `api-key` from API_KEY.
                Some("input:" | "user_config.") => found["name"].to_uppercase().replace(['-', '.'], "_"),
                _ => found["name"].to_owned(),
            };
            expanded.push_str(&text[copied..found.get_match().start()]);
            expanded.push_str(&self.value(&name, found.name("default").map(|default| default.as_str()))?);
            copied = found.get_match().end();
        }
        Ok(expanded + &text[copied..])
    }

    pub fn expand_values(&self, map: &BTreeMap<String, String>) -> Result<BTreeMap<String, String>, EntryError> {
        map.iter().map(|(name, value)| Ok((name.clone(), self.expand(value)?))).collect()
    }

    pub fn value(&self, name: &str, default: Option<&str>) -> Result<String, EntryError> {
        let Roots { project, plugin, .. } = self.roots;
        let name = match name {
            "CLAUDE_PROJECT_DIR" | "workspaceFolder" => return Ok(project.display().to_string()),
            "CLAUDE_PLUGIN_ROOT" => return Ok(plugin.display().to_string()),
            "workspaceFolderBasename" => return Ok(project.file_name().unwrap_or_default().display().to_string()),
            "/" | "pathSeparator" => return Ok("/".to_owned()),
            "userHome" => "HOME",
            _ if name.starts_with("CARAVAN_") => return Err(EntryError::Reserved(name.to_owned())),
            _ => name,
        };
        let value = self.environment.get(name).or(default).or(self.environment.get_even_if_empty(name));
        value.map(str::to_owned).ok_or_else(|| EntryError::Unset(name.to_owned()))
    }
}
