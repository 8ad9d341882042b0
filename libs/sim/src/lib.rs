//! Simulated providers at the HTTP boundary, for tests and for demo mode.
//!
//! Each simulator listens on a free loopback port and stops when its handle is dropped. The code
//! under test is the real client: only its base URL differs.

mod demo;
mod duffel;
mod github;
mod model;
mod open_meteo;
mod reference;
mod server;
mod stripe;
mod stripe_meter;
mod telegram;
mod world;

pub use demo::Demo;
pub use duffel::{Duffel, Mishap};
pub use github::{GitHub, ReviewFault};
pub use model::{Bill, Fault, Model, Protocol, Reply, Request, ToolResult};
pub use open_meteo::OpenMeteo;
pub use reference::Reference;
pub use stripe::{RefundFault, Stripe};
pub use stripe_meter::{MeterFault, StripeMeter};
pub use telegram::Telegram;
