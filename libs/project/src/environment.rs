//! The variables that a project sees: the process's own, with demo mode's in place of some.

use std::collections::BTreeMap;

/// Holds secrets, so it has no `Debug`.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl Environment {
    pub fn of_process() -> Self {
        Self(
            std::env::vars_os()
                .filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()))
                .collect(),
        )
    }

    pub fn with(mut self, overrides: impl IntoIterator<Item = (String, String)>) -> Self {
        self.0.extend(overrides);
        self
    }

    /// An empty variable counts as unset.
    pub fn get(&self, name: &str) -> Option<&str> {
        self.get_even_if_empty(name).filter(|value| !value.is_empty())
    }

    pub(crate) fn get_even_if_empty(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str)
    }

    /// Where `PATH` has the program.
    pub fn find_program(&self, name: &str) -> Option<std::path::PathBuf> {
        std::env::split_paths(self.get("PATH")?).map(|folder| folder.join(name)).find(|path| path.is_file())
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }
}
