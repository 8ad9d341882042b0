//! Reads what a hook answered.

use caravan_project::Input;
use serde::Deserialize;
use serde_json::Value;

const MAX_TEXT_CHARS: usize = 10_000;

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Permission {
    Allow,
    #[serde(alias = "defer")]
    Ask,
    Deny,
}

#[derive(Default)]
pub struct Answer {
    /// The reason, which may be empty.
    pub block: Option<String>,
    /// `continue: false`, with its reason.
    pub halt: Option<String>,
    pub permission: Option<Permission>,
    pub input: Option<Input>,
    pub output: Option<String>,
    pub context: Option<String>,
    /// What it printed, if that was not JSON.
    pub plain: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Printed {
    r#continue: Option<bool>,
    stop_reason: Option<String>,
    decision: Option<Decision>,
    reason: Option<String>,
    hook_specific_output: Option<Specific>,
    /// Some leave the wrapper out, and a denial must not be lost for that.
    #[serde(flatten)]
    unwrapped: Specific,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Decision {
    #[serde(alias = "allow")]
    Approve,
    #[serde(alias = "deny")]
    Block,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Specific {
    permission_decision: Option<Permission>,
    permission_decision_reason: Option<String>,
    updated_input: Option<Input>,
    #[serde(alias = "updatedMCPToolOutput")]
    updated_tool_output: Option<Value>,
    additional_context: Option<String>,
}

fn capped(text: &str) -> String {
    text.trim().chars().take(MAX_TEXT_CHARS).collect()
}

impl Answer {
    /// Of a command that exited with 2. No JSON can take that back.
    pub fn of_refusal(stdout: &str, stderr: &str) -> Self {
        let printed = || Self::read(stdout).ok().and_then(|answer| answer.block.or(answer.plain));
        let reason = Some(capped(stderr)).filter(|reason| !reason.is_empty()).or_else(printed);
        Self { block: Some(reason.unwrap_or_default()), ..Self::default() }
    }

    /// The error holds nothing of the text, which may be a user's.
    pub fn read(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim();
        if !text.starts_with('{') {
            return Ok(Self { plain: Some(capped(text)).filter(|text| !text.is_empty()), ..Self::default() });
        }
        let printed: Printed = serde_json::from_str(text).map_err(|error| match error.is_data() {
            true => "a field of its answer has a value that no hook may give".to_owned(),
            false => format!("its answer is not JSON, at line {} column {}", error.line(), error.column()),
        })?;
        let is_denied = printed.unwrapped.permission_decision == Some(Permission::Deny);
        let specific = printed.hook_specific_output.unwrap_or(printed.unwrapped);
        let approval = (printed.decision == Some(Decision::Approve)).then_some(Permission::Allow);
        let permission = specific.permission_decision.or(approval);
        let blocks = is_denied || permission == Some(Permission::Deny) || printed.decision == Some(Decision::Block);
        let reason = specific.permission_decision_reason.or(printed.reason).unwrap_or_default();
        Ok(Self {
            block: blocks.then(|| capped(&reason)),
            halt: (printed.r#continue == Some(false)).then(|| capped(&printed.stop_reason.unwrap_or_default())),
            permission,
            input: specific.updated_input,
            output: specific.updated_tool_output.map(output_text),
            context: specific.additional_context.map(|context| capped(&context)).filter(|context| !context.is_empty()),
            plain: None,
        })
    }
}

/// Text, MCP's content blocks, or any other JSON.
fn output_text(output: Value) -> String {
    let blocks = output.get("content").unwrap_or(&output).as_array();
    let texts: Option<Vec<_>> = blocks.and_then(|blocks| blocks.iter().map(|block| block["text"].as_str()).collect());
    let text = texts.map(|texts| texts.join("\n")).or(output.as_str().map(str::to_owned));
    let text = text.unwrap_or_else(|| output.to_string());
    // Providers refuse blank text.
    if text.trim().is_empty() { "[A hook removed the result.]".to_owned() } else { text }
}
