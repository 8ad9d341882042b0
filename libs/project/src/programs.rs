//! Whether a project's servers and hooks can start on this machine, as far as can be told without starting them.

use crate::variables::{FOLDER_VARIABLES, Variables};
use crate::{Environment, Hook, HookEvent, Level, Problem, Project, Roots, ServerEntry, Transport};
use std::os::unix::fs::PermissionsExt;

/// It means the running binary.
const OWN_COMMAND: &str = "caravan";
const INTERPRETERS: [&str; 11] = ["bash", "bun", "deno", "jq", "node", "npx", "python", "python3", "ruby", "sh", "uv"];

impl ServerEntry {
    /// Why it cannot be used here.
    pub fn flaw(&self, environment: &Environment) -> Option<String> {
        match self.resolve(environment) {
            Ok(Transport::Stdio { command, env, .. }) => missing(&command, &environment.clone().with(env), &self.roots),
            Ok(Transport::Http { .. }) => None,
            Err(error) => Some(error.to_string()),
        }
    }
}

impl Hook {
    /// Why it would fail here. Of a line for the shell, only a script or an interpreter at its start is looked for.
    pub fn flaw(&self, environment: &Environment) -> Option<String> {
        match (self.resolve(environment), self.shell_line()) {
            (Err(error), _) => Some(error.to_string()),
            (Ok(Transport::Http { .. }), _) => None,
            (Ok(Transport::Stdio { command, .. }), None) => missing(&command, environment, &self.roots),
            (Ok(_), Some(line)) => {
                let mut words = line.split_whitespace().map(|word| self.plain_word(word, environment));
                let program = words.next()??;
                let is_interpreter = INTERPRETERS.contains(&program.as_str());
                let script = words.next().flatten().filter(|word| is_interpreter && word.contains('/'));
                let absent = script.filter(|script| !self.roots.project.join(script).exists());
                let flaw =
                    missing(&program, environment, &self.roots).filter(|_| is_interpreter || program.contains('/'));
                flaw.or(absent.map(|script| format!("`{script}` does not exist")))
            }
        }
    }

    /// What a shell would make of a word, if it has nothing but whole quotes and the folders' variables.
    fn plain_word(&self, word: &str, environment: &Environment) -> Option<String> {
        let braced = |word: String, name: &&str| word.replace(&format!("${name}"), &format!("${{{name}}}"));
        let bare = FOLDER_VARIABLES.iter().fold(word.replace('"', ""), braced);
        let rest = FOLDER_VARIABLES.iter().fold(bare.clone(), |rest, name| rest.replace(&format!("${{{name}}}"), ""));
        let is_plain = rest.chars().all(|letter| letter.is_alphanumeric() || "/._-".contains(letter));
        let expanded = Variables { environment, roots: &self.roots }.expand(&bare).ok();
        expanded.filter(|_| is_plain && word.matches('"').count().is_multiple_of(2))
    }
}

fn missing(program: &str, environment: &Environment, roots: &Roots) -> Option<String> {
    if !program.contains('/') {
        let is_found = program == OWN_COMMAND || environment.find_program(program).is_some();
        return (!is_found).then(|| format!("the program `{program}` is not on PATH"));
    }
    match roots.project.join(program).metadata() {
        Ok(found) if found.permissions().mode() & 0o111 != 0 => None,
        Ok(_) => Some(format!("`{program}` is not executable")),
        Err(_) => Some(format!("`{program}` does not exist")),
    }
}

impl Project {
    /// The servers and hooks that lack a program or a variable.
    pub fn unusable_here(&self, environment: &Environment) -> Vec<Problem> {
        let servers = self.servers.iter().filter_map(|(name, entry)| {
            Some((&entry.place, format!("the server `{name}` is left out: {}", entry.flaw(environment)?)))
        });
        let hooks = self.all_hooks().filter_map(|hook| {
            let blocks = hook.event == HookEvent::PreToolUse && !hook.is_async;
            let cost = if blocks { "fails, and so blocks every call that it matches" } else { "fails" };
            Some((&hook.place, format!("this hook {cost}: {}", hook.flaw(environment)?)))
        });
        servers
            .chain(hooks)
            .map(|(place, text)| Problem { level: Level::Degraded, place: place.clone(), text })
            .collect()
    }
}
