//! Makes a tool of an input type that says what to do during a visit to the market.

use std::marker::PhantomData;
use std::sync::Arc;

use rmcp::model::ToolAnnotations;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::market::{Market, Outcome, Visit};
use crate::kit::{Call, Tool, ToolError, changes, looks_up};

pub(super) type Answer = Result<Value, ToolError>;

pub(super) trait Errand: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;
    const TITLE: &str;
    const DESCRIPTION: &str;
    const IS_CHANGE: bool;

    /// A failure takes back all that it has changed.
    fn run(self, visit: &mut Visit<'_>) -> impl Future<Output = Answer> + Send;
}

pub(super) struct Served<E>(Arc<Market>, PhantomData<fn(E)>);

#[derive(Serialize)]
#[serde(transparent)]
pub(super) struct Output {
    result: Value,
    #[serde(skip)]
    notices: Vec<Value>,
}

impl<E> Served<E> {
    pub(super) fn by(market: &Arc<Market>) -> Self {
        Self(market.clone(), PhantomData)
    }
}

impl<E: Errand> Tool for Served<E> {
    const NAME: &str = E::NAME;
    const DESCRIPTION: &str = E::DESCRIPTION;
    type Input = E;
    type Output = Output;

    /// A change is safe to send again, by its receipt. So after a crash its notices are still delivered.
    fn annotations() -> ToolAnnotations {
        if E::IS_CHANGE { changes(E::TITLE).idempotent(true) } else { looks_up(E::TITLE) }
    }

    async fn run(&self, errand: E, call: &Call) -> Result<Output, ToolError> {
        let mut visit = self.0.visit(call, E::IS_CHANGE).await?;
        let Outcome { result, notices } = match visit.earlier_outcome().await? {
            Some(earlier) => earlier,
            None => {
                let result = errand.run(&mut visit).await?;
                visit.end(result).await?
            }
        };
        Ok(Output { result, notices })
    }

    fn notices(output: &Output) -> Option<Value> {
        (!output.notices.is_empty()).then(|| output.notices.clone().into())
    }
}
