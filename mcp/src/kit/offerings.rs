//! What a server may offer besides tools: resources, which take no arguments, and prompts.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use rmcp::ErrorData;
use rmcp::model::{
    self, GetPromptResult, JsonObject, PromptArgument, PromptMessage, ReadResourceResult, ResourceContents, Role,
};
use serde_json::Value;

use super::{Call, ToolError, without_nulls};

const JSON: &str = "application/json";

/// Reference data, as JSON.
pub(crate) trait Resource: Send + Sync + 'static {
    const URI: &str;
    const NAME: &str;
    const DESCRIPTION: &str;

    fn read(&self, call: &Call) -> impl Future<Output = Result<Value, ToolError>> + Send;
}

/// A message that a person picks from a menu instead of typing it.
pub(crate) trait Prompt: Send + Sync + 'static {
    const NAME: &str;
    const DESCRIPTION: &str;
    /// Each name with its description. All are optional.
    const ARGUMENTS: &[(&str, &str)];

    /// `arguments` are in the order of [`Prompt::ARGUMENTS`].
    fn write(&self, arguments: &[Option<&str>], call: &Call) -> Result<String, ToolError>;
}

type Read = dyn Fn(Call) -> BoxFuture<'static, Result<Value, ToolError>> + Send + Sync;
type Write = dyn Fn(&JsonObject, &Call) -> Result<String, ToolError> + Send + Sync;

#[derive(Default)]
pub(super) struct Offerings {
    resources: Vec<(model::Resource, Box<Read>)>,
    prompts: Vec<(model::Prompt, Box<Write>)>,
}

impl Offerings {
    pub(super) fn add_resource<R: Resource>(&mut self, resource: R) {
        let definition = model::Resource::new(R::URI, R::NAME).with_description(R::DESCRIPTION).with_mime_type(JSON);
        let resource = Arc::new(resource);
        let read = move |call| {
            let resource = resource.clone();
            async move { resource.read(&call).await }.boxed()
        };
        self.resources.push((definition, Box::new(read)));
    }

    pub(super) fn add_prompt<P: Prompt>(&mut self, prompt: P) {
        let described = P::ARGUMENTS.iter().map(|(name, about)| PromptArgument::new(*name).with_description(*about));
        let definition = model::Prompt::new(P::NAME, Some(P::DESCRIPTION), Some(described.collect()));
        let write = move |given: &JsonObject, call: &Call| {
            // A form sends the fields that were left blank too.
            let text = |name| given.get(name)?.as_str().map(str::trim).filter(|text| !text.is_empty());
            prompt.write(&Vec::from_iter(P::ARGUMENTS.iter().map(|(name, _)| text(*name))), call)
        };
        self.prompts.push((definition, Box::new(write)));
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = &model::Resource> {
        self.resources.iter().map(|(definition, _)| definition)
    }

    pub(super) fn prompts(&self) -> impl Iterator<Item = &model::Prompt> {
        self.prompts.iter().map(|(definition, _)| definition)
    }

    pub(super) async fn read(&self, uri: &str, call: Call) -> Result<ReadResourceResult, ErrorData> {
        let Some((_, read)) = self.resources.iter().find(|(definition, _)| definition.uri == uri) else {
            let known = Vec::from_iter(self.resources().map(|definition| definition.uri.as_str())).join(", ");
            return Err(ErrorData::resource_not_found(format!("there is no such resource: choose from {known}"), None));
        };
        let content = read(call).await.map_err(|error| ErrorData::internal_error(error.to_string(), None))?;
        let content = ResourceContents::text(without_nulls(content).to_string(), uri).with_mime_type(JSON);
        Ok(ReadResourceResult::new(vec![content]))
    }

    pub(super) fn write(&self, name: &str, arguments: &JsonObject, call: &Call) -> Result<GetPromptResult, ErrorData> {
        let Some((_, write)) = self.prompts.iter().find(|(definition, _)| definition.name == name) else {
            return Err(ErrorData::invalid_params(format!("there is no prompt named `{name}`"), None));
        };
        let text = write(arguments, call).map_err(|error| ErrorData::invalid_params(error.to_string(), None))?;
        Ok(GetPromptResult::new(vec![PromptMessage::new_text(Role::User, text)]))
    }
}
