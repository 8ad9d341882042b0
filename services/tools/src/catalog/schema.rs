//! Fits a tool's input schema to what providers accept, since one that they refuse would fail every request.
//!
//! Fitting only loosens a schema. Arguments are always checked against the original.

use serde_json::{Map, Value, json};

const MAX_SCHEMA_BYTES: usize = 128 << 10;
const MAX_PROPERTY_NAME_BYTES: usize = 64;
const COMBINATORS: [&str; 3] = ["allOf", "anyOf", "oneOf"];
/// Providers take these only below the root.
const NOT_AT_ROOT: [&str; 7] = ["allOf", "anyOf", "oneOf", "$ref", "not", "enum", "const"];
/// Bounds the walk through references, which may form a loop.
const MAX_BRANCHES: usize = 256;

type Object = Map<String, Value>;

pub struct Fitted {
    /// JSON text with sorted keys, so that a server's own order cannot defeat the prompt cache.
    pub text: String,
    /// Whether rules were taken off the root.
    pub is_flattened: bool,
}

pub fn fit(original: &Value) -> Result<Fitted, String> {
    let root = original.as_object().ok_or("its input schema is not a JSON object")?;
    if !may_be_object(root) {
        return Err("its input schema does not describe an object".to_owned());
    }
    let mut shown = root.clone();
    let is_flattened = NOT_AT_ROOT.iter().any(|keyword| root.contains_key(*keyword));
    if is_flattened {
        flatten(original, &mut shown);
    }
    shown.remove("$schema");
    shown.insert("type".to_owned(), "object".into());
    let properties = shown.entry("properties").or_insert_with(|| json!({}));
    if let Some(name) = properties.as_object().into_iter().flat_map(Map::keys).find(|name| !is_property_name(name)) {
        return Err(format!("providers refuse the name of its parameter `{}`", name.escape_debug()));
    }
    let mut shown = Value::Object(shown);
    modernize(&mut shown);
    if let Err(error) = jsonschema::draft202012::meta::validate(&shown) {
        return Err(format!("its input schema is not JSON Schema 2020-12, at `{}`", error.instance_path()));
    }
    shown.sort_all_objects();
    let text = shown.to_string();
    if text.len() > MAX_SCHEMA_BYTES {
        return Err(format!("its input schema is larger than {} KiB", MAX_SCHEMA_BYTES >> 10));
    }
    Ok(Fitted { text, is_flattened })
}

fn may_be_object(schema: &Object) -> bool {
    match schema.get("type") {
        Some(Value::Array(types)) => types.iter().any(|name| name == "object"),
        Some(name) => name == "object",
        None => true,
    }
}

fn is_property_name(name: &str) -> bool {
    (1..=MAX_PROPERTY_NAME_BYTES).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

/// Shows the properties of all the root's branches side by side.
fn flatten(original: &Value, shown: &mut Object) {
    let mut shapes = Map::<String, Value>::new();
    let mut required = Vec::new();
    // Each branch, and whether every input must match it.
    let mut branches = vec![(original, true)];
    for index in 0..MAX_BRANCHES {
        let Some(&(branch, always_applies)) = branches.get(index) else { break };
        let Some(branch) = branch.as_object().filter(|branch| may_be_object(branch)) else { continue };
        for (name, shape) in branch.get("properties").and_then(Value::as_object).into_iter().flatten() {
            if let Value::Array(known) = shapes.entry(name).or_insert_with(|| json!([]))
                && !known.contains(shape)
            {
                known.push(shape.clone());
            }
        }
        for name in list(branch, "required").filter(|_| always_applies) {
            if !required.contains(name) {
                required.push(name.clone());
            }
        }
        let target = branch.get("$ref").and_then(|to| original.pointer(to.as_str()?.strip_prefix('#')?));
        branches.extend(target.map(|target| (target, always_applies)));
        for keyword in COMBINATORS {
            branches.extend(list(branch, keyword).map(|inner| (inner, always_applies && keyword == "allOf")));
        }
    }
    let merge = |(name, mut known): (String, Value)| match known.get(1) {
        Some(_) => (name, json!({ "anyOf": known })),
        None => (name, known[0].take()),
    };
    shown.retain(|keyword, _| !NOT_AT_ROOT.contains(&keyword.as_str()));
    shown.insert("properties".to_owned(), shapes.into_iter().map(merge).collect::<Object>().into());
    if !required.is_empty() {
        shown.insert("required".to_owned(), required.into());
    }
}

fn list<'a>(schema: &'a Object, keyword: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    schema.get(keyword).and_then(Value::as_array).into_iter().flatten()
}

/// Respells the two forms of older drafts that generators still write and 2020-12 forbids.
fn modernize(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(modernize),
        Value::Object(keywords) => {
            if keywords.get("items").is_some_and(Value::is_array)
                && let Some(items) = keywords.remove("items")
            {
                keywords.insert("prefixItems".to_owned(), items);
            }
            keywords.retain(|keyword, value| !(keyword.starts_with("exclusiveM") && value.is_boolean()));
            for (keyword, value) in keywords {
                match (keyword.as_str(), value) {
                    ("default" | "const" | "enum" | "examples", _) => {}
                    ("properties" | "patternProperties" | "$defs" | "definitions", Value::Object(named)) => {
                        named.values_mut().for_each(modernize);
                    }
                    (_, value) => modernize(value),
                }
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(schema: Value) -> Value {
        serde_json::from_str(&fit(&schema).unwrap().text).unwrap()
    }

    #[test]
    fn a_union_at_the_root_becomes_one_object() {
        let by_id = json!({"properties": {"by": {"const": "id"}, "id": {"type": "integer"}}, "required": ["id"]});
        let schema = json!({
            "allOf": [{"properties": {"shop": {"type": "string"}}, "required": ["shop"]}],
            "oneOf": [{"$ref": "#/$defs/id"}, {"properties": {"by": {"const": "name"}}}, {"type": "string"}, {"$ref": "#"}],
            "$defs": {"id": by_id},
        });
        let properties = json!({
            "by": {"anyOf": [{"const": "name"}, {"const": "id"}]},
            "id": {"type": "integer"},
            "shop": {"type": "string"},
        });
        let flat = json!({"type": "object", "properties": properties, "required": ["shop"], "$defs": {"id": by_id}});
        assert_eq!(shown(schema), flat);
    }

    #[test]
    fn older_drafts_are_respelt() {
        let schema = json!({"$schema": "http://json-schema.org/draft-04/schema#", "properties": {
            "at": {"items": [{"minimum": 0, "exclusiveMinimum": true}], "default": {"items": []}},
        }});
        let at = json!({"prefixItems": [{"minimum": 0}], "default": {"items": []}});
        assert_eq!(shown(schema), json!({"type": "object", "properties": {"at": at}}));
    }

    #[test]
    fn the_order_of_keys_does_not_change_the_bytes() {
        let text = |schema| fit(&schema).unwrap().text;
        assert_eq!(
            text(json!({"type": "object", "properties": {"a": {}, "b": {}}})),
            text(json!({"properties": {"b": {}, "a": {}}, "type": "object"}))
        );
    }
}
