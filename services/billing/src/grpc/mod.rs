//! The gRPC services.

mod admin;
mod billing;
mod identity;
mod meter;
mod users;

pub use admin::Admin;
pub use billing::Billing;
pub use identity::Identity;
pub use meter::Metering;
