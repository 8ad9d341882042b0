//! Answers that must fit a JSON Schema. The model is told in words and checked here, so that any schema works with
//! any provider: their own modes each take a different subset.

use caravan_chassis::prefix;
use caravan_proto::conversations::Review;
use jsonschema::Validator;
use serde_json::Value;

const MAX_SCHEMA_BYTES: usize = 64 << 10;
const MAX_PROBLEMS: usize = 10;
const MAX_PROBLEM_BYTES: usize = 300;

/// The error continues a sentence that begins with the field's name.
pub fn validator(schema: &str) -> Result<Validator, String> {
    if schema.len() > MAX_SCHEMA_BYTES {
        return Err(format!("must be at most {MAX_SCHEMA_BYTES} bytes"));
    }
    let schema = serde_json::from_str::<Value>(schema).ok().filter(Value::is_object).ok_or("must be a JSON object")?;
    // Linear-time patterns, since the schema is the caller's.
    let options = jsonschema::options().with_pattern_options(jsonschema::PatternOptions::regex());
    options
        .build(&schema)
        .map_err(|error| format!("is not a usable JSON Schema: {}", prefix(&error.to_string(), MAX_PROBLEM_BYTES)))
}

pub fn instruction(schema: &str) -> String {
    format!("Your final answer must be JSON alone, with no other text, and must fit this JSON Schema:\n{schema}")
}

pub fn review(validator: &Validator, answer: &str) -> Review {
    let json = unfenced(answer);
    let problems: Vec<String> = match serde_json::from_str::<Value>(json) {
        Err(error) => vec![format!("it is not JSON alone ({error})")],
        Ok(value) => {
            let describe = |error: jsonschema::ValidationError| {
                format!("at `{}`, {}", error.instance_path(), prefix(&error.to_string(), MAX_PROBLEM_BYTES))
            };
            validator.iter_errors(&value).take(MAX_PROBLEMS).map(describe).collect()
        }
    };
    if problems.is_empty() {
        return Review { result: Some(json.to_owned()), ..Review::default() };
    }
    let feedback = format!("The answer does not fit the schema: {}.", problems.join("; "));
    Review { feedback: Some(feedback), misses_schema: true, ..Review::default() }
}

/// Models like to put JSON in a Markdown code block.
fn unfenced(answer: &str) -> &str {
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```")?.split_once('\n'));
    fenced.map_or(answer, |(_, inside)| inside).trim()
}
