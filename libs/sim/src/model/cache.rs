//! Counts a prompt's tokens, and splits them by what the provider's prompt cache would hold.

use std::collections::HashSet;

use sha2::{Digest, Sha256};

use super::request::{Protocol, Request, canonical};
use super::{Bill, tokens_in};

/// How many blocks before a marker are searched for a hit.
const LOOKBACK_BLOCKS: usize = 20;
/// A full cache starts over, which a client sees as ordinary expiry.
const ENTRIES_MAX: usize = 65_536;

type Key = [u8; 32];

/// The prompt up to the end of one block.
struct Prefix {
    key: Key,
    tokens: u64,
}

#[derive(Default)]
pub(super) struct PromptCache {
    entries: HashSet<Key>,
}

impl PromptCache {
    /// Bills the prompt, and stores what it asks to have cached.
    pub(super) fn charge(&mut self, request: &Request) -> Bill {
        if self.entries.len() >= ENTRIES_MAX {
            self.entries.clear();
        }
        let prefixes = prefixes(request);
        let Some(whole) = prefixes.last() else { return Bill::default() };
        let mut bill = match request.protocol {
            Protocol::Anthropic => self.at_markers(request, &prefixes),
            Protocol::OpenAi | Protocol::Responses => self.implicit(&prefixes),
        };
        bill.input = whole.tokens - bill.prompt();
        bill
    }

    fn at_markers(&mut self, request: &Request, prefixes: &[Prefix]) -> Bill {
        // A marker at the top level stands for one on the last block.
        let markers: Vec<_> = (request.prefix(usize::MAX).enumerate())
            .chain([(prefixes.len() - 1, &request.body)])
            .map(|(at, block)| (at, &block["cache_control"]))
            .filter(|(at, marker)| marker.is_object() && prefixes[*at].tokens >= cacheable_tokens_min(request.model()))
            .collect();
        let hits = markers.iter().map(|(at, _)| self.longest_hit(&prefixes[at.saturating_sub(LOOKBACK_BLOCKS)..=*at]));
        let mut bill = Bill { cache_read: hits.max().unwrap_or(0), ..Bill::default() };
        for (at, marker) in markers {
            self.entries.insert(prefixes[at].key);
            let written = prefixes[at].tokens.saturating_sub(bill.prompt());
            if marker["ttl"] == "1h" {
                bill.cache_write_1h += written;
            } else {
                bill.cache_write_5m += written;
            }
        }
        bill
    }

    /// Chat Completions caches long prompts unasked.
    fn implicit(&mut self, prefixes: &[Prefix]) -> Bill {
        let cache_read = self.longest_hit(prefixes);
        self.entries.extend(prefixes.iter().filter(|prefix| prefix.tokens >= 1024).map(|prefix| prefix.key));
        Bill { cache_read, ..Bill::default() }
    }

    fn longest_hit(&self, prefixes: &[Prefix]) -> u64 {
        prefixes.iter().rfind(|prefix| self.entries.contains(&prefix.key)).map_or(0, |prefix| prefix.tokens)
    }
}

fn prefixes(request: &Request) -> Vec<Prefix> {
    let mut hash = Sha256::new_with_prefix(request.model());
    let mut tokens = 0;
    let extend = |block| {
        let bytes = canonical(block);
        hash.update(&bytes);
        tokens += tokens_in(bytes.len());
        Prefix { key: hash.clone().finalize().into(), tokens }
    };
    request.prefix(usize::MAX).map(extend).collect()
}

fn cacheable_tokens_min(model: &str) -> u64 {
    match model.trim_start_matches("claude-") {
        "sonnet-5" | "sonnet-4-6" | "opus-4-8" => 1024,
        "opus-4-7" => 2048,
        older if older.contains("-4-") => 4096,
        _ => 512,
    }
}
