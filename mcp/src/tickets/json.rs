//! Reads JSON exports: a list, an API's pages that each hold one, or a ticket on each line.

use serde_json::{Deserializer, Value};

use super::fields::{Columns, Comment, Field, Record, key};

const LISTS: [&str; 6] = ["tickets", "results", "data", "items", "records", "issues"];
const THREADS: [&str; 5] = ["comments", "conversations", "messages", "replies", "notes"];
/// Freshdesk's API numbers these from 2 and from 1.
const FRESHDESK: [(&str, u64, [&str; 4]); 2] =
    [("status", 2, ["open", "pending", "resolved", "closed"]), ("priority", 1, ["low", "medium", "high", "urgent"])];

pub(super) fn read(text: &str, columns: &Columns) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    for document in Deserializer::from_str(text).into_iter::<Value>() {
        let document = document.map_err(|error| format!("it is not valid JSON: {error}"))?;
        let list = document.as_array().or_else(|| LISTS.iter().find_map(|name| document[name].as_array()));
        for ticket in list.map_or(std::slice::from_ref(&document), Vec::as_slice) {
            let mut record = Record::at(format!("ticket {} of the file", records.len() + 1));
            fill(&mut record, ticket, columns)?;
            records.push(record);
        }
    }
    Ok(records)
}

fn fill(record: &mut Record, ticket: &Value, columns: &Columns) -> Result<(), String> {
    for (name, value) in ticket.as_object().into_iter().flatten() {
        match value {
            // `requester.email` is read as a column called "requester email".
            Value::Object(parts) => {
                for (part, value) in parts {
                    record.put(columns.meanings(&format!("{name} {part}")), &scalar(value).unwrap_or_default())?;
                }
            }
            Value::Array(items) => {
                let is_named = columns.meanings(name).iter().any(|(field, _)| *field == Field::Comment);
                if is_named || THREADS.contains(&key(name).as_str()) {
                    record.comments.extend(items.iter().filter_map(comment));
                }
            }
            _ => {
                let text = freshdesk_word(ticket, name, value).or_else(|| scalar(value));
                record.put(columns.meanings(name), &text.unwrap_or_default())?;
            }
        }
    }
    Ok(())
}

fn comment(item: &Value) -> Option<Comment> {
    let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| scalar(item.pointer(pointer)?));
    let flags = [("public", true), ("private", false), ("internal", false)];
    let mut verdicts =
        flags.iter().filter_map(|(flag, if_public)| Some(item[flag].as_bool()? == *if_public)).peekable();
    Some(Comment {
        text: first(&["", "/plain_body", "/body_text", "/body", "/text", "/message"])?,
        author: first(&["/author/name", "/author", "/from_email", "/from"]),
        at: first(&["/created_at", "/createdAt", "/created", "/date"]),
        is_public: verdicts.peek().is_some() && verdicts.all(|is_public| is_public),
    })
}

/// Only Freshdesk has `fr_due_by`. Another desk's numbers may mean anything.
fn freshdesk_word(ticket: &Value, name: &str, value: &Value) -> Option<String> {
    let (_, first, words) = FRESHDESK.iter().find(|(field, ..)| *field == name && ticket.get("fr_due_by").is_some())?;
    words.get(value.as_u64()?.checked_sub(*first)? as usize).map(|word| (*word).to_owned())
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.trim().to_owned()).filter(|text| !text.is_empty()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}
