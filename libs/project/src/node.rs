//! A value of a JSON file or of front matter that knows its line, and the lenient ways to read one.

use crate::Place;
use crate::reader::Reader;
use jsonc_parser::ast;
use jsonc_parser::common::Ranged;
use serde_json::Value;
use std::collections::BTreeMap;
use std::num::NonZeroU32;

#[derive(Clone)]
pub(crate) struct Node {
    pub place: Place,
    /// Its key, or that of the list that it is in.
    pub key: String,
    pub shape: Shape,
}

#[derive(Clone)]
pub(crate) enum Shape {
    Null,
    /// Numbers and booleans too, as people quote them or not without meaning anything by it.
    Text(String),
    List(Vec<Node>),
    Map(Vec<Node>),
}

/// The known keys of a map.
#[derive(Default)]
pub(crate) struct Fields<'a>(BTreeMap<&'static str, &'a Node>);

impl<'a> Fields<'a> {
    /// A key that is there, even with nothing after it.
    pub fn named(&self, key: &str) -> Option<&'a Node> {
        self.0.get(key).copied()
    }

    /// A key that has a value.
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.named(key).filter(|node| !matches!(node.shape, Shape::Null))
    }
}

/// Whether two keys differ only as `maxTurns` and `max_turns` do.
pub(crate) fn is_same_key(a: &str, b: &str) -> bool {
    fn letters(key: &str) -> impl Iterator<Item = char> {
        key.chars().filter(|letter| !matches!(letter, '-' | '_')).map(|letter| letter.to_ascii_lowercase())
    }
    letters(a.trim()).eq(letters(b))
}

impl Node {
    /// Reads JSON as editors write it, with comments and trailing commas. `None` for an empty file.
    pub fn from_json(file: &str, text: &str) -> Result<Option<Self>, (Place, String)> {
        // JSON5's escapes would take the backslashes out of a Windows path or a regular expression.
        let options = jsonc_parser::ParseOptions { allow_extended_string_escapes: false, ..Default::default() };
        let parsed = jsonc_parser::parse_to_ast(text, &Default::default(), &options)
            .map_err(|error| (Place::line(file, error.line_display()), format!("not JSON: {}", error.kind())))?;
        let breaks: Vec<_> = text.match_indices('\n').map(|(offset, _)| offset).collect();
        let place = |offset| Place::line(file, 1 + breaks.partition_point(|at| *at < offset));
        Ok(parsed.value.map(|value| Self::from_ast(crate::folder::split(file).1, value.start(), &value, &place)))
    }

    fn from_ast(key: &str, offset: usize, value: &ast::Value, place: &impl Fn(usize) -> Place) -> Self {
        let property = |it: &ast::ObjectProp| Self::from_ast(it.name.as_str(), it.start(), &it.value, place);
        let shape = match value {
            ast::Value::NullKeyword(_) => Shape::Null,
            ast::Value::StringLit(text) => Shape::Text(text.value.to_string()),
            ast::Value::NumberLit(number) => Shape::Text(number.value.to_owned()),
            ast::Value::BooleanLit(flag) => Shape::Text(flag.value.to_string()),
            ast::Value::Object(object) => Shape::Map(object.properties.iter().map(property).collect()),
            ast::Value::Array(list) => {
                Shape::List(list.elements.iter().map(|item| Self::from_ast(key, item.start(), item, place)).collect())
            }
        };
        Self { place: place(offset), key: key.to_owned(), shape }
    }

    /// Everything in `value` gets the one place.
    pub fn from_value(key: &str, value: &Value, place: &Place) -> Self {
        let shape = match value {
            Value::Null => Shape::Null,
            Value::String(text) => Shape::Text(text.clone()),
            Value::Bool(_) | Value::Number(_) => Shape::Text(value.to_string()),
            Value::Array(items) => Shape::List(items.iter().map(|item| Self::from_value(key, item, place)).collect()),
            Value::Object(map) => Shape::Map(map.iter().map(|(key, it)| Self::from_value(key, it, place)).collect()),
        };
        Self { place: place.clone(), key: key.to_owned(), shape }
    }

    /// A list's items. Anything else is a list of one.
    pub fn items(&self) -> &[Node] {
        match &self.shape {
            Shape::Null => &[],
            Shape::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    /// The entries of a map that name MCP tools under a key that is not one of `known`.
    pub fn stray_tool_lists<'a>(&'a self, known: &'a [&str]) -> impl Iterator<Item = &'a Node> {
        let is_tool = |item: &Node| matches!(&item.shape, Shape::Text(text) if text.starts_with("mcp__"));
        let entries = if let Shape::Map(entries) = &self.shape { entries.as_slice() } else { &[] };
        entries.iter().filter(move |entry| {
            let is_known = known.iter().any(|key| is_same_key(&entry.key, key));
            !is_known && !entry.key.starts_with(['_', '/']) && entry.items().iter().any(is_tool)
        })
    }

    pub fn child(&self, key: &str) -> Option<&Node> {
        let Shape::Map(entries) = &self.shape else { return None };
        entries.iter().find(|entry| is_same_key(&entry.key, key))
    }
}

impl Reader<'_> {
    fn wrong<T>(&mut self, node: &Node, wanted: &str) -> Option<T> {
        self.error(&node.place, format!("`{}` must be {wanted}", node.key));
        None
    }

    /// A map's entries. A key that comes twice is an error, since either could be the one that was meant.
    pub fn entries<'n>(&mut self, node: &'n Node) -> &'n [Node] {
        let entries = match &node.shape {
            Shape::Map(entries) => entries.as_slice(),
            Shape::Null => &[],
            _ => self.wrong(node, "a set of keys and values").unwrap_or_default(),
        };
        let mut seen = std::collections::HashSet::new();
        for twin in entries.iter().filter(|entry| !seen.insert(&entry.key) && !entry.key.starts_with("//")) {
            self.error(&twin.place, format!("`{}` is given twice", twin.key));
        }
        entries
    }

    /// Sorts a map's keys: those `used`, those that are `harmless` to pass over in silence, and the rest.
    pub fn fields<'n>(&mut self, node: &'n Node, used: &[&'static str], harmless: &[&str]) -> Fields<'n> {
        let mut fields = Fields::default();
        for entry in self.entries(node) {
            let is = |key: &&str| is_same_key(&entry.key, key);
            if let Some(key) = used.iter().copied().find(is) {
                if let Some(twin) = fields.0.insert(key, entry).filter(|twin| twin.key != entry.key) {
                    self.error(&entry.place, format!("`{}` is also given as `{}`", entry.key, twin.key));
                }
            } else if !harmless.iter().any(is) && !entry.key.starts_with(['$', '_', '/']) {
                self.ignored(&entry.place, format!("Caravan does not use `{}`", entry.key));
            }
        }
        fields
    }

    pub fn string(&mut self, node: &Node) -> Option<String> {
        match &node.shape {
            Shape::Text(text) => {
                // It comes with text that was copied from a page, and neither a shell nor a server takes it for a space.
                if text.contains('\u{a0}') && node.place.file.ends_with(".json") {
                    self.degraded(&node.place, format!("`{}` has a no-break space in it", node.key));
                }
                Some(text.clone())
            }
            _ => self.wrong(node, "text"),
        }
    }

    /// A field's text, trimmed. `None` if it is absent or blank.
    pub fn word(&mut self, fields: &Fields, key: &str) -> Option<String> {
        Some(self.string(fields.get(key)?)?.trim().to_owned()).filter(|text| !text.is_empty())
    }

    pub fn strings(&mut self, node: Option<&Node>) -> Vec<String> {
        node.iter().flat_map(|node| node.items()).filter_map(|item| self.string(item)).collect()
    }

    /// Names in a list, or in a text with commas or spaces between them.
    pub fn names(&mut self, node: Option<&Node>) -> Vec<String> {
        let text = self.strings(node).join(",");
        text.split([',', ' ', '\n', '\t']).filter(|name| !name.is_empty()).map(str::to_owned).collect()
    }

    pub fn string_map(&mut self, node: Option<&Node>) -> BTreeMap<String, String> {
        let entries = node.map(|node| self.entries(node)).unwrap_or_default();
        let given = entries.iter().filter(|entry| !matches!(entry.shape, Shape::Null));
        given.filter_map(|entry| Some((entry.key.clone(), self.string(entry)?))).collect()
    }

    pub fn flag(&mut self, fields: &Fields, key: &str) -> Option<bool> {
        match self.word(fields, key)?.to_lowercase().as_str() {
            "true" | "yes" | "on" | "1" => Some(true),
            "false" | "no" | "off" | "0" => Some(false),
            _ => self.wrong(fields.get(key)?, "`true` or `false`"),
        }
    }

    pub fn count(&mut self, fields: &Fields, key: &str) -> Option<NonZeroU32> {
        let text = self.word(fields, key)?;
        let count = text.strip_suffix(".0").unwrap_or(&text).parse().ok();
        count.or_else(|| self.wrong(fields.get(key)?, "a whole number above 0"))
    }
}
