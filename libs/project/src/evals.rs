//! `evals/*.yaml`: the cases of `caravan eval`. A misspelt check would pass in silence, so every key must be known.

use crate::pattern::folded;
use crate::reader::Reader;
use crate::{Folder, Input, Level, Place, Problem, Project, Usd};
use regex::Regex;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer, StrDeserializer};
use serde::de::{self, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use std::fmt;
use std::marker::PhantomData;
use wildmatch::WildMatch;

pub const FOLDER: &str = "evals";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Case {
    #[serde(default)]
    pub name: String,
    pub agent: Option<String>,
    /// The messages of one conversation.
    #[serde(deserialize_with = "one_or_more")]
    pub input: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub calls: Vec<CallCheck>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub forbidden_calls: Vec<CallCheck>,
    /// Every other approval is refused.
    #[serde(default, deserialize_with = "one_or_more")]
    pub approve: Vec<CallCheck>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub contains: Vec<String>,
    #[serde(default, deserialize_with = "one_or_more")]
    pub not_contains: Vec<String>,
    #[serde(default, deserialize_with = "expressions")]
    pub matches: Vec<Regex>,
    #[serde(default, deserialize_with = "amount")]
    pub max_cost_usd: Option<Usd>,
}

/// A tool's name or glob, with or without a part of its input.
#[derive(Deserialize)]
#[serde(remote = "Self", deny_unknown_fields)]
pub struct CallCheck {
    pub tool: String,
    #[serde(default)]
    input: Input,
}

impl<'de> Deserialize<'de> for CallCheck {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let check = match Value::deserialize(input)? {
            Value::String(tool) => Self { tool, input: Input::new() },
            map => CallCheck::deserialize(map).map_err(de::Error::custom)?,
        };
        if check.tool.is_empty() || check.tool.contains(|it: char| !it.is_ascii_alphanumeric() && !"_-*?".contains(it))
        {
            return Err(de::Error::custom(format!("`{}` is not one tool's name, as models see it", check.tool)));
        }
        Ok(check)
    }
}

impl fmt::Display for CallCheck {
    fn fmt(&self, output: &mut fmt::Formatter) -> fmt::Result {
        let input =
            if self.input.is_empty() { String::new() } else { format!(" with {}", Value::from(self.input.clone())) };
        write!(output, "{}{input}", self.tool)
    }
}

impl CallCheck {
    pub fn names(&self, tool: &str) -> bool {
        WildMatch::new(&self.tool).matches(tool) || tool.starts_with(&format!("{}__", self.tool))
    }

    pub fn matches(&self, tool: &str, input: &Value) -> bool {
        self.names(tool) && self.input.iter().all(|(name, wanted)| fits(wanted, &input[name]))
    }
}

/// Text as checks compare it, whatever its case and the spelling of its accents.
pub fn comparable(text: &str) -> String {
    folded(text).to_lowercase()
}

/// Text is a glob that ignores case, a map is a part of the other, and each item of a list is somewhere in the other.
fn fits(wanted: &Value, found: &Value) -> bool {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), comparable);
    match (wanted, found) {
        (Value::Object(wanted), Value::Object(_)) => wanted.iter().all(|(name, wanted)| fits(wanted, &found[name])),
        (Value::Array(wanted), Value::Array(found)) => {
            wanted.iter().all(|it| found.iter().any(|found| fits(it, found)))
        }
        (Value::Number(wanted), Value::Number(found)) => wanted.as_f64() == found.as_f64(),
        (_, Value::Null) => wanted.is_null(),
        _ => WildMatch::new(&text(wanted)).matches(&text(found)),
    }
}

/// Unlike an untagged enum, it keeps YAML's line numbers, and a list's `1.10` as it was typed.
fn one_or_more<'de, T: Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    struct Items<T>(PhantomData<T>);
    impl<'de, T: Deserialize<'de>> Visitor<'de> for Items<T> {
        type Value = Vec<T>;

        fn expecting(&self, output: &mut fmt::Formatter) -> fmt::Result {
            write!(output, "text in quotes, or a list")
        }

        fn visit_str<E: de::Error>(self, text: &str) -> Result<Vec<T>, E> {
            Ok(vec![T::deserialize(StrDeserializer::new(text))?])
        }

        fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Vec<T>, A::Error> {
            Ok(vec![T::deserialize(MapAccessDeserializer::new(map))?])
        }

        fn visit_seq<A: de::SeqAccess<'de>>(self, items: A) -> Result<Vec<T>, A::Error> {
            Vec::deserialize(SeqAccessDeserializer::new(items))
        }
    }
    input.deserialize_any(Items(PhantomData))
}

/// A key with nothing after it is not the same as no ceiling.
fn amount<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Usd>, D::Error> {
    Usd::deserialize(input).map(Some)
}

fn expressions<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Regex>, D::Error> {
    one_or_more::<String, D>(input)?.iter().map(|text| Regex::new(text).map_err(de::Error::custom)).collect()
}

impl Case {
    pub fn call_checks(&self) -> impl Iterator<Item = &CallCheck> {
        self.calls.iter().chain(&self.forbidden_calls).chain(&self.approve)
    }

    fn flaw(&self, project: &Project) -> Option<String> {
        let mut texts = self.input.iter().chain(&self.contains).chain(&self.not_contains);
        match &self.agent {
            _ if self.input.is_empty() => Some("has no `input`".to_owned()),
            _ if texts.any(|text| text.trim().is_empty()) => Some("has a blank message or text check".to_owned()),
            Some(agent) if project.agent(agent).is_none() => Some(format!("names `{agent}`, which is no agent")),
            None if project.default_agent().is_none() => Some("must name its `agent`".to_owned()),
            _ => None,
        }
    }
}

/// Every case in the order of its file, and the errors.
pub fn load(folder: &Folder, project: &Project) -> (Vec<Case>, Vec<Problem>) {
    let (mut reader, mut cases) = (Reader::new(folder), Vec::<Case>::new());
    for below in reader.files_under(FOLDER) {
        let Some((stem, "yaml" | "yml" | "YAML" | "YML")) = below.rsplit_once('.') else { continue };
        let file = format!("{FOLDER}/{below}");
        let (text, first) = (reader.text(&file).unwrap_or_default(), cases.len());
        for document in yaml_serde::Deserializer::from_str(&text) {
            #[derive(Deserialize)]
            struct Document(#[serde(deserialize_with = "one_or_more")] Vec<Case>);
            match Option::<Document>::deserialize(document) {
                Ok(document) => cases.extend(document.into_iter().flat_map(|document| document.0)),
                Err(error) => {
                    let place = error.location().map_or(Place::file(&file), |at| Place::line(&file, at.line()));
                    reader.error(&place, error);
                    // After a syntax error the documents never end.
                    break;
                }
            }
        }
        for index in first..cases.len() {
            if cases[index].name.trim().is_empty() {
                cases[index].name = format!("{stem} {}", index - first + 1);
            }
            let (case, earlier) = (&cases[index], &cases[..index]);
            let twin = earlier.iter().any(|it| it.name == case.name).then(|| "has another's name".to_owned());
            if let Some(flaw) = case.flaw(project).or(twin) {
                reader.error(&Place::file(&file), format!("the case `{}` {flaw}", case.name));
            }
        }
    }
    reader.problems.retain(|problem| problem.level == Level::Error);
    (cases, reader.problems)
}
