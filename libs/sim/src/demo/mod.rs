//! Demo mode: every simulator at once, with a rule-based planner in place of a model.

mod dates;
mod dev;
mod history;
mod planners;
mod review;
mod support;
mod travel;
mod villas;

use std::io;

use jiff::civil::Date;
use regex::Regex;

use self::support::Shop;
use crate::world::Calendar;
use crate::{Duffel, Model, OpenMeteo, Reference, Request, Stripe};

/// The running simulators. They stop when this is dropped.
pub struct Demo {
    model: Model,
    duffel: Duffel,
    open_meteo: OpenMeteo,
    reference: Reference,
    shop: Shop,
}

impl Demo {
    pub async fn start() -> io::Result<Self> {
        let model = Model::start(planners::reply).await?;
        model.keep_last(16);
        Ok(Self {
            model,
            duffel: Duffel::start().await?,
            open_meteo: OpenMeteo::start().await?,
            reference: Reference::start().await?,
            shop: Shop::open().await?,
        })
    }

    /// The variables that point the real clients here. They replace real keys too, so none is ever sent.
    pub fn env(&self) -> Vec<(String, String)> {
        let openai_url = format!("{}/v1", self.model.url());
        let variables = [
            ("ANTHROPIC_API_KEY", "simulated-model-key"),
            ("ANTHROPIC_BASE_URL", self.model.url()),
            ("OPENAI_API_KEY", "simulated-model-key"),
            ("OPENAI_BASE_URL", &openai_url),
            ("DUFFEL_API_KEY", Duffel::TOKEN),
            ("DUFFEL_BASE_URL", self.duffel.url()),
            ("AMADEUS_API_KEY", ""),
            ("AMADEUS_API_SECRET", ""),
            ("VILLAS_DATABASE_URL", ""),
            ("VILLAS_OWNERS", ""),
            ("VILLAS_SAMPLE", "1"),
            ("OPEN_METEO_API_KEY", ""),
            ("OPEN_METEO_BASE_URL", self.open_meteo.url()),
        ];
        let variables = variables.map(|(name, value)| (name, value.to_owned())).into_iter().chain(self.reference.env());
        variables.chain(self.shop.env()).map(|(name, value)| (name.to_owned(), value)).collect()
    }

    pub fn duffel(&self) -> &Duffel {
        &self.duffel
    }

    pub fn stripe(&self) -> &Stripe {
        &self.shop.stripe
    }

    /// The model behind the planner. It keeps only its last few requests.
    pub fn model(&self) -> &Model {
        &self.model
    }
}

/// Compiles one of the planner's own patterns, ignoring case.
fn pattern(source: &str) -> Regex {
    Regex::new(&format!("(?i){source}")).expect("the planner's patterns are valid")
}

/// The user's date, from the note beside their message.
fn today(request: &Request) -> Date {
    let noted = request.context().and_then(|context| context.split_once("Today is ")?.1.get(..10)?.parse().ok());
    Calendar(noted).today()
}
