//! A server's prompts, as the commands `/mcp__server__prompt`.

use crate::bridge::Bridge;
use crate::catalog::Tool;
use crate::mcp::{Failure, Heard, NoLine, Replies, Request};
use crate::{policy, result, send};
use caravan_chassis::grpc::status::{invalid, refuse};
use caravan_proto::common::Caller;
use caravan_proto::tools::GetPromptResponse;
use serde_json::{Map, Value};
use std::time::Duration;
use tokio::time::timeout;
use tonic::{Code, Status};

/// Somebody is waiting for their run to start.
const TIMEOUT: Duration = Duration::from_secs(25);
const MAX_TEXT_BYTES: usize = 2_000_000;

/// What to type after the name.
pub fn hint(prompt: &Tool) -> String {
    let spell =
        |(name, is_required): &(String, bool)| if *is_required { format!("<{name}>") } else { format!("[{name}]") };
    Vec::from_iter(prompt.parameters.iter().map(spell)).join(" ")
}

/// A word for each parameter, in order. The last takes all that is left.
fn arguments(prompt: &Tool, typed: &str) -> Result<Map<String, Value>, Status> {
    let (mut words, count) = (caravan_project::words(typed), prompt.parameters.len());
    let rest = match count {
        1 if words.len() > 1 => Some(typed.trim().to_owned()),
        _ => (words.len() > count).then(|| words.split_off(count.saturating_sub(1)).join(" ")),
    };
    let words =
        words.into_iter().take(count.saturating_sub(usize::from(rest.is_some()))).map(str::to_owned).chain(rest);
    let arguments: Map<_, _> =
        prompt.parameters.iter().zip(words).map(|((name, _), word)| (name.clone(), word.into())).collect();
    match prompt.parameters.iter().find(|(name, is_required)| *is_required && !arguments.contains_key(name)) {
        Some((name, _)) => {
            Err(invalid("input", format!("lacks `{name}`: type /{} {}", prompt.definition.name, hint(prompt))))
        }
        None => Ok(arguments),
    }
}

impl Bridge {
    pub async fn prompt(&self, caller: &Caller, agent: &str, message: &str) -> Result<GetPromptResponse, Status> {
        let message = message.trim_start().trim_start_matches('/');
        let (name, typed) = message.split_once(char::is_whitespace).unwrap_or((message, ""));
        let table = self.accounts.table(caller, self.catalog.table_for(name).await).await?;
        let agent = table.project.agent(agent).filter(|agent| agent.is_open_to(caller));
        let is_shown = |prompt: &&_| agent.is_some_and(|agent| policy::shows(&table.project, agent, prompt));
        let Some(prompt) = table.prompts.get(name).map(AsRef::as_ref).filter(is_shown) else {
            return Ok(GetPromptResponse::default());
        };
        let failed = |why: &str| {
            let server = &prompt.upstream.name;
            refuse(Code::FailedPrecondition, "PROMPT_FAILED", format!("the server `{server}` gave no prompt: {why}"))
        };
        let (arguments, meta) = (&arguments(prompt, typed)?, send::meta_of(caller, None));
        let request = Request { kind: prompt.kind, name: &prompt.server_tool, arguments, meta, reporter: None };
        let ask = async {
            let _pass = prompt.upstream.throttle.admit(TIMEOUT).await.map_err(|_| failed("it is overloaded"))?;
            let line = self.accounts.line(&prompt.upstream, caller).await.map_err(|why| match why {
                NoLine::Challenged(_) => failed("the user must connect their account there first"),
                _ => failed("it cannot be reached now"),
            })?;
            line.call(&request, &Replies::default()).await.map_err(|failure| failed(&failure.to_string()))
        };
        let heard = timeout(TIMEOUT, ask).await.map_err(|_| failed(&Failure::timed_out(TIMEOUT).to_string()))??;
        let Heard::Result(answer) = heard else { return Err(failed("it asked for input, as only a tool may")) };
        let mut answer = result::from_server(prompt, answer).await;
        if answer.text.len() > MAX_TEXT_BYTES {
            return Err(failed("its text is larger than 2 MB"));
        }
        // What no parameter takes is still the user's message.
        if prompt.parameters.is_empty() && !typed.trim().is_empty() {
            answer.text += &format!("\n\n{}", typed.trim());
        }
        Ok(GetPromptResponse { text: Some(answer.text), media: answer.media })
    }
}
