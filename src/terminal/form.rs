//! An input request's form, a field at a time.

use serde_json::Value;

pub struct Field {
    pub name: String,
    schema: Value,
    is_required: bool,
}

pub fn fields(schema: Option<&str>) -> Vec<Field> {
    let form: Value = serde_json::from_str(schema.unwrap_or_default()).unwrap_or_default();
    let is_required = |name: &str| form["required"].as_array().is_some_and(|names| names.iter().any(|it| it == name));
    let field = |(name, schema): (&String, &Value)| Field {
        name: name.clone(),
        schema: schema.clone(),
        is_required: is_required(name),
    };
    form["properties"].as_object().into_iter().flatten().map(field).collect()
}

impl Field {
    pub fn label(&self) -> String {
        let notes = [
            self.schema["description"].as_str().map(str::to_owned),
            (self.schema["type"] == "boolean").then(|| "y/n".to_owned()),
            Some(self.choices().join(", ")).filter(|choices| !choices.is_empty()),
            self.schema.get("default").map(|default| format!("default {default}")),
            (!self.is_required).then(|| "optional".to_owned()),
        ];
        let title = self.schema["title"].as_str().unwrap_or(&self.name).to_owned();
        Vec::from_iter([title].into_iter().chain(notes.into_iter().flatten())).join(" · ")
    }

    /// `Ok(None)` leaves the field out. The error says what to type.
    pub fn read(&self, typed: &str) -> Result<Option<Value>, &'static str> {
        let typed = typed.trim();
        let choose = |word: &str| {
            let is_known = self.choices().is_empty() || self.choices().contains(&word);
            is_known.then(|| Value::from(word)).ok_or("Type one of the choices.")
        };
        Ok(Some(match self.schema["type"].as_str().unwrap_or("string") {
            _ if typed.is_empty() => match self.schema.get("default") {
                None if self.is_required => return Err("This one is required."),
                default => return Ok(default.cloned()),
            },
            "boolean" => match typed.to_lowercase().as_str() {
                "y" | "yes" | "true" => true.into(),
                "n" | "no" | "false" => false.into(),
                _ => return Err("Type y or n."),
            },
            "integer" => typed.parse::<i64>().map_err(|_| "Type a whole number.")?.into(),
            "number" => Value::Number(typed.parse().map_err(|_| "Type a number, such as 12.5.")?),
            "array" => typed.split(',').map(|word| choose(word.trim())).collect::<Result<_, _>>()?,
            _ => choose(typed)?,
        }))
    }

    fn choices(&self) -> Vec<&str> {
        let schema = self.schema.get("items").unwrap_or(&self.schema);
        let listed = ["enum", "oneOf", "anyOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
        listed.filter_map(|choice| choice.get("const").unwrap_or(choice).as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn what_is_typed_takes_its_fields_type() {
        let form = json!({"required": ["seat"], "properties": {
            "seat": {"type": "string", "enum": ["aisle", "window"]},
            "bags": {"type": "integer", "default": 1},
            "meal": {"type": "boolean"},
        }});
        let [seat, bags, meal] = &fields(Some(&form.to_string()))[..] else { panic!("three fields") };
        assert_eq!(
            [seat.read(" aisle"), bags.read(""), meal.read("N")],
            [json!("aisle"), json!(1), json!(false)].map(|it| Ok(Some(it)))
        );
        assert_eq!(meal.read(""), Ok(None));
        assert!(seat.read("").is_err() && seat.read("roof").is_err() && bags.read("1.5").is_err());
    }
}
