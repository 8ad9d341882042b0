//! Reads JSON exports: a list, an API's pages that each hold one, or a ticket on each line.

use std::collections::HashMap;

use serde_json::{Deserializer, Value, json};

use super::fields::{Columns, Comment, Field, Record, key};

const LISTS: [&str; 5] = ["tickets", "results", "data", "items", "records"];
const THREADS: [&str; 5] = ["comments", "conversations", "messages", "replies", "notes"];
/// Freshdesk's API numbers these from 2 and from 1.
const FRESHDESK: [(&str, u64, [&str; 4]); 2] =
    [("status", 2, ["open", "pending", "resolved", "closed"]), ("priority", 1, ["low", "medium", "high", "urgent"])];

pub(super) fn read(text: &str, columns: &Columns) -> Result<Vec<Record>, String> {
    let mut records = Vec::new();
    for document in Deserializer::from_str(text).into_iter::<Value>() {
        let document = document.map_err(|error| format!("it is not valid JSON: {error}"))?;
        // Zendesk's API puts a page's requesters beside its tickets.
        let users = document["users"].as_array().into_iter().flatten();
        let users = HashMap::<_, _>::from_iter(users.filter_map(|user| Some((user["id"].as_u64()?, user))));
        for ticket in tickets_in(&document, columns) {
            let mut record = Record::at(format!("ticket {} of the file", records.len() + 1));
            fill(&mut record, ticket, columns)?;
            if let Some(user) = ticket["requester_id"].as_u64().and_then(|id| users.get(&id)) {
                fill(&mut record, &json!({"requester": user}), columns)?;
            }
            records.push(record);
        }
    }
    let has_text = |record: &Record| record.get(Field::Subject).or(record.get(Field::Description)).is_some();
    if records.is_empty() || records.iter().any(has_text) {
        Ok(records)
    } else {
        Err("no ticket has a subject or a description. Name their fields in TICKETS_COLUMNS".to_owned())
    }
}

/// An object with a subject is one ticket, whatever lists it holds.
fn tickets_in<'a>(document: &'a Value, columns: &Columns) -> &'a [Value] {
    let is_ticket = document.as_object().into_iter().flatten().any(|(name, _)| columns.means(name, Field::Subject));
    let page = || LISTS.iter().find_map(|name| document[name].as_array()).filter(|_| !is_ticket);
    document.as_array().or_else(page).map_or(std::slice::from_ref(document), Vec::as_slice)
}

fn fill(record: &mut Record, ticket: &Value, columns: &Columns) -> Result<(), String> {
    // Zendesk's description repeats the first comment, even a private one.
    let opens_in_private = ticket["is_public"] == true && ticket["comments"][0]["public"] == false;
    record.is_internal |= ticket["is_public"] == false;
    for (name, value) in ticket.as_object().into_iter().flatten() {
        match value {
            _ if opens_in_private && name == "description" => {}
            // `requester.email` is read as a column called "requester email".
            Value::Object(parts) => {
                for (part, value) in parts {
                    record.put(columns.meanings(&format!("{name} {part}")), &scalar(value).unwrap_or_default())?;
                }
            }
            Value::Array(items) => {
                if columns.means(name, Field::Comment) || THREADS.contains(&key(name).as_str()) {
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
