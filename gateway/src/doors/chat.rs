//! A chat whose client keeps the history, and sends all of it each time.
//!
//! The stored conversation is the better history, since it has the tools' results and the model's thinking. So a chat
//! goes on in it when its door can tell which run gave the last answer, and otherwise seeds a new one.

use super::follow::Stretch;
use crate::extract::{Mesh, bad_request};
use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use caravan_chassis::ids::{is_name, new_id};
use caravan_chassis::problem::Problem;
use caravan_proto::conversations::Run;
use caravan_proto::orchestrator::{FileInput, MessageInput, Speaker, StreamRunRequest};
use serde_json::Value;
use tonic::{Code, Status};

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

pub struct Chat {
    pub history: Vec<MessageInput>,
    pub input: MessageInput,
}

impl Chat {
    /// Takes each message's role and content, in OpenAI's form or AG-UI's.
    pub fn read<'a>(messages: impl Iterator<Item = (&'a str, &'a Value)>) -> Result<Self, Problem> {
        let (mut history, mut flaws) = (Vec::new(), Vec::new());
        for (index, (role, content)) in messages.enumerate() {
            let refusal = |flaw| bad_request("invalid_argument", &format!("`messages[{index}]` {flaw}"));
            let role = match role {
                "user" => Speaker::User,
                "assistant" => Speaker::Assistant,
                "system" | "developer" => Speaker::System,
                "tool" | "function" => Speaker::Tool,
                "reasoning" | "activity" => continue,
                _ => return Err(refusal("has a `role` that is not known")),
            };
            let (message, flaw) = message(role, content).ok_or_else(|| refusal("needs text or parts as `content`"))?;
            if !message.text.trim().is_empty() || !message.files.is_empty() {
                history.push(message);
                flaws.push(flaw.map(refusal));
            } else if role == Speaker::User {
                // Skipped at the end, it would turn the answer before it into a request to continue.
                history.push(MessageInput { role: role.into(), ..Default::default() });
                flaws.push(Some(refusal("is blank")));
            }
        }
        // Some clients ask for a title with a system message alone.
        let last = history.iter().rposition(|message| message.role() != Speaker::System);
        let last = last.or(history.len().checked_sub(1));
        let last = last.ok_or_else(|| bad_request("invalid_argument", "`messages` must have something to answer"))?;
        let input = match (history[last].role(), flaws.swap_remove(last)) {
            (Speaker::Assistant | Speaker::Tool, _) => MessageInput { text: "Continue.".into(), ..Default::default() },
            // Only the new message is refused: a client sends a refused one again, with every later message.
            (_, Some(refusal)) => return Err(refusal),
            (_, None) => history.remove(last),
        };
        Ok(Self { history, input })
    }

    /// `request.history` holds what the model is told with this message in either case.
    pub async fn start(
        self,
        mesh: &Mesh,
        mut request: StreamRunRequest,
        previous: Option<Run>,
    ) -> Result<Stretch, Status> {
        (request.input, request.files) = (Some(self.input.text), self.input.files);
        if let Some(previous) = previous {
            // The key lets only one request follow a run. Another, such as a regenerate, must not see that one's turn.
            let mut next = request.clone();
            next.metadata.insert("request".to_owned(), new_id("req"));
            next.idempotency_key = Some(format!("after {}", previous.id));
            next.conversation_id = Some(previous.conversation_id);
            match Stretch::start(mesh, next).await {
                Err(taken) if matches!(taken.code(), Code::AlreadyExists | Code::NotFound) => {}
                started => return started,
            }
        }
        request.history.splice(..0, self.history);
        Stretch::start(mesh, request).await
    }
}

/// With what is wrong with a part that had to be left out.
fn message(role: Speaker, content: &Value) -> Option<(MessageInput, Option<&'static str>)> {
    let (mut texts, mut files, mut flaw) = (Vec::new(), Vec::new(), None);
    match content {
        Value::Null => {}
        Value::String(text) => texts.push(text.as_str()),
        Value::Array(parts) => {
            for part in parts {
                if let Some(text) = [part, &part["text"], &part["refusal"]].into_iter().find_map(Value::as_str) {
                    texts.push(text);
                    continue;
                }
                match file(part) {
                    Ok(file) if role != Speaker::Assistant => files.push(file),
                    unusable => {
                        flaw = flaw.or(unusable.err());
                        texts.push("[A file that cannot be shown.]");
                    }
                }
            }
        }
        _ => return None,
    }
    Some((MessageInput { role: role.into(), text: texts.join("\n\n"), files }, flaw))
}

fn file(part: &Value) -> Result<FileInput, &'static str> {
    let first = |places: &[&str]| places.iter().find_map(|place| part.pointer(place)?.as_str());
    let given = first(&["/image_url/url", "/image_url", "/file/file_data", "/source/value", "/data", "/url"]);
    let given = given.ok_or("has a part that is not text, an image or a file with its data")?;
    let encoded = given.split_once(";base64,").filter(|_| given.starts_with("data:")).map_or(given, |(_, data)| data);
    if encoded.contains("://") {
        return Err("names a file by its address, which Caravan does not fetch: send its data, in Base64");
    }
    let data = BASE64.decode(encoded.replace(['\r', '\n'], "")).map_err(|_| "has a file whose data is not Base64")?;
    let name = first(&["/file/filename", "/filename", "/metadata/filename"]).filter(|name| is_name(name));
    Ok(FileInput { name: name.unwrap_or("attachment").to_owned(), data })
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    /// The history's texts and then the input's, or the refusal.
    fn read(messages: Value) -> Result<Vec<String>, String> {
        let messages = messages.as_array().unwrap().iter().map(|pair| (pair[0].as_str().unwrap(), &pair[1]));
        let Chat { history, input } = Chat::read(messages).map_err(|problem| problem.detail)?;
        Ok(history.into_iter().chain([input]).map(|message| message.text).collect())
    }

    #[test]
    fn the_input_is_the_last_thing_that_can_be_answered() {
        assert_eq!(read(json!([["user", "a"], ["system", "b"], ["assistant", null]])).unwrap(), ["b", "a"]);
        assert_eq!(read(json!([["system", "Write a title."]])).unwrap(), ["Write a title."]);
        assert_eq!(read(json!([["user", "a"], ["assistant", "b"]])).unwrap(), ["a", "b", "Continue."]);
        assert_eq!(read(json!([["assistant", "b"], ["user", " "]])).unwrap_err(), "`messages[1]` is blank");
        assert!(read(json!([])).is_err() && read(json!([["robot", "a"]])).is_err());
    }

    #[test]
    fn a_part_that_cannot_be_used_stops_only_its_own_message() {
        let linked = json!([{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]);
        assert!(read(json!([["user", linked]])).unwrap_err().contains("does not fetch"));
        assert_eq!(read(json!([["user", linked], ["user", "b"]])).unwrap(), ["[A file that cannot be shown.]", "b"]);
    }

    #[test]
    fn a_file_is_read_in_each_protocols_form() {
        for part in [
            json!({"type": "image_url", "image_url": {"url": "data:image/png;base64,SGk="}}),
            json!({"type": "file", "file": {"filename": "", "file_data": "SG\r\nk"}}),
            json!({"type": "image", "source": {"type": "data", "value": "SGk=", "mimeType": "image/png"}}),
        ] {
            assert_eq!(file(&part), Ok(FileInput { name: "attachment".into(), data: b"Hi".into() }), "{part}");
        }
    }
}
