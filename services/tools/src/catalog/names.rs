//! The name that models see for each tool.

use caravan_chassis::{ids, prefix};

/// The least of the providers' limits.
const MAX_BYTES: usize = 64;
const HASH_BYTES: usize = 8;
/// In a name that is too long, the rest is left for the tool.
const MAX_SERVER_BYTES: usize = 20;

/// `mcp__server__tool` where providers take that, and otherwise a likeness of it that ends in a hash.
///
/// It depends on the project's server names and on no other tool. So a name means the same on every replica and on
/// every day, and a call that was approved cannot come to mean a tool that appeared later.
pub fn alias<'a>(server: &str, tool: &str, mut servers: impl Iterator<Item = &'a str>) -> String {
    let plain = format!("mcp__{server}__{tool}");
    // `mcp__a__b__c` belongs to the server `a__b` if there is one, and not to `a`.
    let is_anothers = servers.any(|other| other.len() > server.len() && plain.starts_with(&format!("mcp__{other}__")));
    if plain.len() <= MAX_BYTES && plain.chars().all(is_allowed) && !is_anothers {
        return plain;
    }
    let likeness = stem(server) + &replace_odd(tool);
    let hash = ids::content_hash(format!("{server}\0{tool}"));
    format!("{}_{}", prefix(&likeness, MAX_BYTES - HASH_BYTES - 1), prefix(&hash, HASH_BYTES))
}

/// Whether `name` could be the alias of a tool of `server`.
pub fn may_belong_to(name: &str, server: &str) -> bool {
    name.starts_with(&format!("mcp__{server}__")) || name.starts_with(&stem(server))
}

fn stem(server: &str) -> String {
    format!("mcp__{}__", prefix(&replace_odd(server), MAX_SERVER_BYTES))
}

fn replace_odd(text: &str) -> String {
    text.replace(|letter| !is_allowed(letter), "_")
}

fn is_allowed(letter: char) -> bool {
    letter.is_ascii_alphanumeric() || matches!(letter, '_' | '-')
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn aliases_are_valid_distinct_and_plain_where_they_can_be() {
        let (long, longer) = ("n".repeat(127), "n".repeat(128));
        let servers = ["a", "a__b", "a.b", &long];
        let tools = ["git.branch", "git_branch", "git/branch", "b__c", "c", "погода", &long, &longer];
        let mut seen = BTreeSet::new();
        for (server, tool) in servers.iter().flat_map(|server| tools.map(|tool| (server, tool))) {
            let name = alias(server, tool, servers.into_iter());
            assert!(name.len() <= 64 && name.chars().all(is_allowed) && may_belong_to(&name, server), "{name}");
            assert!(seen.insert(name.clone()), "{name} is given twice");
        }
        assert!(seen.contains("mcp__a__git_branch") && seen.contains("mcp__a__b__c"));
    }
}
