//! `agents/*.md`: YAML front matter, then the system prompt.

use crate::permissions::{Pattern, ToolName};
use crate::{Folder, ProjectError};
use serde::Deserialize;
use std::collections::BTreeMap;

pub struct Agent {
    pub name: String,
    pub description: String,
    /// An alias or an id, with or without `provider/`. `None` takes the default.
    pub model: Option<String>,
    pub max_turns: Option<u32>,
    pub system_prompt: String,
    /// `None` means every tool, and an empty list none.
    tools: Option<Vec<Pattern>>,
    disallowed_tools: Vec<Pattern>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct FrontMatter {
    name: Option<String>,
    description: Option<String>,
    model: Option<String>,
    max_turns: Option<std::num::NonZeroU32>,
    #[serde(deserialize_with = "patterns")]
    tools: Option<Vec<Pattern>>,
    #[serde(deserialize_with = "patterns")]
    disallowed_tools: Option<Vec<Pattern>>,
}

impl Agent {
    pub fn may_use(&self, tool: ToolName) -> bool {
        let listed = |patterns: &Vec<Pattern>| patterns.iter().any(|pattern| pattern.matches(tool));
        self.tools.as_ref().is_none_or(listed) && !listed(&self.disallowed_tools)
    }

    fn parse(file: &str, text: &str) -> Result<Self, String> {
        let (head, body) = split_front_matter(text)?;
        let head: FrontMatter =
            yaml_serde::from_str::<Option<_>>(head).map_err(|error| error.to_string())?.unwrap_or_default();
        let stem = file.rsplit('/').next().unwrap_or(file).trim_end_matches(".md");
        Ok(Self {
            name: head.name.unwrap_or_else(|| stem.to_owned()),
            description: head.description.unwrap_or_default().trim().to_owned(),
            model: head.model.filter(|model| model != "inherit"),
            max_turns: head.max_turns.map(Into::into),
            system_prompt: body.trim().to_owned(),
            tools: head.tools,
            disallowed_tools: head.disallowed_tools.unwrap_or_default(),
        })
    }
}

/// The front matter keeps its opening `---`, so that YAML's line numbers are the file's.
fn split_front_matter(text: &str) -> Result<(&str, &str), String> {
    let (mut offset, mut is_open) = (0, false);
    for line in text.split_inclusive('\n') {
        match line.trim() {
            "---" if is_open && line.starts_with('-') => return Ok((&text[..offset], &text[offset + line.len()..])),
            "---" => is_open = true,
            "" => {}
            _ if !is_open => break,
            _ => {}
        }
        offset += line.len();
    }
    if is_open { Err("the front matter has no closing `---`".to_owned()) } else { Ok(("", text)) }
}

/// A comma string or a list. A key with nothing after it lists nothing.
fn patterns<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<Vec<Pattern>>, D::Error> {
    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected tool names, with commas or as a list")]
    enum Names {
        Text(String),
        List(Vec<String>),
    }
    let names = match Option::<Names>::deserialize(input)? {
        Some(Names::Text(text)) => text,
        Some(Names::List(list)) => list.join(","),
        None => String::new(),
    };
    Ok(Some(names.split([',', ' ', '\n']).filter(|name| !name.is_empty()).map(Pattern::new).collect()))
}

pub(crate) fn load_all(folder: &Folder) -> Result<BTreeMap<String, Agent>, ProjectError> {
    let mut agents = BTreeMap::new();
    for place in Folder::places("agents") {
        for file in folder.markdown_in(&place)? {
            let text = folder.read(&file)?.unwrap_or_default();
            let agent = Agent::parse(&file, &text).map_err(|problem| folder.problem(&file, problem))?;
            if let Some(twin) = agents.insert(agent.name.clone(), agent) {
                return Err(folder.problem(&file, format!("another agent is also named `{}`", twin.name)));
            }
        }
    }
    if agents.is_empty() {
        return Err(folder.problem("agents", "the project has no agent: add a Markdown file here with its prompt"));
    }
    Ok(agents)
}
