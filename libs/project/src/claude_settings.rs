//! Claude Code's `settings.json` and `hooks/hooks.json`.

use crate::home::Home;
use crate::hooks::{self, Hook};
use crate::reader::Reader;
use crate::{Permissions, Place, folder};
use std::collections::BTreeMap;

/// A later one outranks an earlier one.
const FILES: [&str; 2] = ["settings.json", "settings.local.json"];
const KEYS: [&str; 7] =
    ["permissions", "hooks", "env", "agent", "disableAllHooks", "disabledMcpjsonServers", "enabledPlugins"];
const HARMLESS: [&str; 2] = ["enableAllProjectMcpServers", "enabledMcpjsonServers"];

#[derive(Default)]
pub(crate) struct ClaudeSettings {
    pub permissions: Permissions,
    pub hooks: Vec<Hook>,
    /// For hooks.
    pub env: BTreeMap<String, String>,
    pub agent: Option<(Place, String)>,
    pub has_hooks_disabled: bool,
    pub disabled_servers: Vec<String>,
}

impl ClaudeSettings {
    pub fn load(reader: &mut Reader, homes: &[Home]) -> Self {
        let mut settings = Self::default();
        for home in homes {
            if home.plugin.is_none() {
                FILES.iter().flat_map(|name| home.places(name)).for_each(|file| settings.add(reader, home, &file));
            } else if let file = folder::join(&home.folder, FILES[0])
                && reader.has_file(&file)
            {
                reader.ignored(&Place::file(&file), "a plugin cannot change the project's settings");
            }
            for document in home.documents(reader, "hooks", home.places("hooks/hooks.json")) {
                settings.hooks.extend(hooks::read(reader, home, &document));
            }
        }
        settings
    }

    fn add(&mut self, reader: &mut Reader, home: &Home, file: &str) {
        let Some(document) = reader.json(file) else { return };
        let fields = reader.fields(&document, &KEYS, &HARMLESS);
        if let Some(permissions) = fields.get("permissions") {
            self.permissions.add(reader, permissions);
        }
        // Passed over, these would let tools through that were meant to be stopped.
        for stray in ["deny", "ask", "permission", "PreToolUse"].into_iter().filter_map(|key| document.child(key)) {
            reader.error(
                &stray.place,
                format!("`{}` is out of place: rules go under `permissions`, and hooks under `hooks`", stray.key),
            );
        }
        self.hooks.extend(fields.get("hooks").map(|node| hooks::read(reader, home, node)).unwrap_or_default());
        self.env.extend(reader.string_map(fields.get("env")));
        if let Some((node, name)) = fields.get("agent").zip(reader.word(&fields, "agent")) {
            self.agent = Some((node.place.clone(), name));
        }
        self.has_hooks_disabled = reader.flag(&fields, "disableAllHooks").unwrap_or(self.has_hooks_disabled);
        self.disabled_servers.extend(reader.strings(fields.get("disabledMcpjsonServers")));
        if let Some(plugins) = fields.get("enabledPlugins") {
            reader.ignored(&plugins.place, "plugins are not installed from here: name their folders in caravan.toml");
        }
    }
}
