//! `ToolSearch`: ranks the tools that an agent may use against a few words, with BM25.

use super::CALL;
use crate::catalog::{Table, Tool};
use crate::result;
use caravan_chassis::prefix;
use caravan_proto::common::Caller;
use caravan_proto::tools::Call;
use caravan_search::{Language, Stems, words};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::ops::Bound;

const MAX_FOUND: usize = 5;
/// Further matches are only named.
const MAX_NAMED: usize = 20;
const MAX_QUERY_BYTES: usize = 4000;
const MAX_QUERY_TERMS: usize = 32;
/// How many times a word of the name counts.
const NAME_WEIGHT: f64 = 4.0;
/// For a word that only begins like the one asked for, as `repository` does for `repo`.
const PREFIX_WEIGHT: f64 = 0.4;
const MIN_PREFIX_BYTES: usize = 3;
const SATURATION: f64 = 1.2;
const LENGTH_BIAS: f64 = 0.5;

/// The stems of a tool's words, each with its weighted count.
pub struct Terms {
    counts: BTreeMap<String, f64>,
    length: f64,
}

impl Terms {
    fn of(tool: &Tool) -> Self {
        let schema: Value = serde_json::from_str(&tool.definition.input_schema).unwrap_or_default();
        let parameters = schema["properties"].as_object().into_iter().flatten().map(|(name, _)| (name, 0.5));
        let texts = [(&tool.server_tool, NAME_WEIGHT), (&tool.upstream.name, 2.0), (&tool.definition.description, 1.0)];
        let mut counts = BTreeMap::new();
        for (text, weight) in texts.into_iter().chain(parameters) {
            stems(text).into_iter().for_each(|stem| *counts.entry(stem).or_default() += weight);
        }
        Self { length: counts.values().sum(), counts }
    }

    fn count(&self, stem: &str) -> f64 {
        let from_it = self.counts.range::<str, _>((Bound::Included(stem), Bound::Unbounded));
        let alike =
            from_it.take_while(|(own, _)| *own == stem || (stem.len() >= MIN_PREFIX_BYTES && own.starts_with(stem)));
        alike.map(|(own, count)| if own == stem { *count } else { count * PREFIX_WEIGHT }).sum()
    }
}

fn stems(text: &str) -> Vec<String> {
    let mut spaced = String::new();
    for letter in text.chars() {
        if letter.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(letter);
    }
    let mut stems = Stems::default();
    words(&spaced).filter_map(|(_, word)| stems.of(word, Language::English).map(str::to_owned)).collect()
}

/// The tools that match at all, best first.
fn rank<'a>(tools: &[&'a Tool], query: &str) -> Vec<&'a Tool> {
    let terms: Vec<_> = tools.iter().map(|tool| tool.terms.get_or_init(|| Terms::of(tool))).collect();
    let mean_length = terms.iter().map(|terms| terms.length).sum::<f64>() / tools.len() as f64;
    let mut scores: Vec<_> = tools.iter().map(|tool| (if is_named(tool, query) { 1e6 } else { 0.0 }, *tool)).collect();
    for stem in stems(query).iter().take(MAX_QUERY_TERMS) {
        let counts: Vec<_> = terms.iter().map(|terms| terms.count(stem)).collect();
        let holders = counts.iter().filter(|count| **count > 0.0).count() as f64;
        let rarity = ((tools.len() as f64 + 1.0) / (holders + 0.5)).ln();
        for ((score, _), (count, terms)) in scores.iter_mut().zip(counts.iter().zip(&terms)) {
            let damping = SATURATION * (1.0 - LENGTH_BIAS + LENGTH_BIAS * terms.length / mean_length);
            *score += rarity * count / (count + damping);
        }
    }
    scores.retain(|(score, _)| *score > 0.0);
    scores.sort_by(|one, other| other.0.total_cmp(&one.0));
    scores.into_iter().map(|(_, tool)| tool).collect()
}

fn is_named(tool: &Tool, name: &str) -> bool {
    tool.definition.name == name || tool.server_tool == name
}

pub(super) fn answer(table: &Table, caller: &Caller, call: &Call, input: &Value) -> Result<String, String> {
    let query = input["query"].as_str().map(str::trim).filter(|query| !query.is_empty());
    let query = prefix(query.ok_or("Give a few keywords as `query`.")?, MAX_QUERY_BYTES);
    let tools = usable(table, caller, call);
    let (found, max_found) = match query.strip_prefix("select:") {
        Some(names) => {
            let names: Vec<_> = names.split(',').map(str::trim).collect();
            (tools.into_iter().filter(|tool| names.iter().any(|name| is_named(tool, name))).collect(), MAX_NAMED)
        }
        None => (rank(&tools, query), MAX_FOUND),
    };
    if found.is_empty() {
        return Ok("No tool matches. Try other words, or the name of a server.".to_owned());
    }
    Ok(describe(&found, max_found, call))
}

/// The tools that the agent of `call` may know of now.
pub(super) fn usable<'a>(table: &'a Table, caller: &Caller, call: &Call) -> Vec<&'a Tool> {
    let (project, mut tools) = (&table.project, table.shown(&call.agent, &call.ancestors));
    let is_open = project.agent(call.ancestors.first().unwrap_or(&call.agent)).is_some_and(|it| it.is_open_to(caller));
    let skills: Vec<_> = call.skills.iter().filter_map(|name| project.skill(name)).collect();
    tools.retain(|tool| is_open && !skills.iter().any(|skill| skill.withholds(tool.real_name().into())));
    tools
}

/// Whole definitions of the first tools, as far as the result has room, and the names of the next.
pub(super) fn describe(tools: &[&Tool], max_defined: usize, call: &Call) -> String {
    let mut text = format!("Call these through `{CALL}`.");
    let mut defined = 0;
    for definition in tools.iter().take(max_defined).map(|tool| &tool.definition) {
        let schema: Value = serde_json::from_str(&definition.input_schema).unwrap_or_default();
        let line = json!({"name": definition.name, "description": definition.description, "input_schema": schema});
        let line = format!("\n{line}");
        if defined > 0 && text.len() + line.len() > result::max_bytes(call) * 3 / 4 {
            break;
        }
        (text, defined) = (text + &line, defined + 1);
    }
    let names: Vec<_> = tools[defined..].iter().take(MAX_NAMED).map(|tool| tool.definition.name.as_str()).collect();
    if !names.is_empty() {
        text += &format!("\nThe next of {} more, which `select:` defines: {}", tools.len() - defined, names.join(", "));
    }
    text
}
