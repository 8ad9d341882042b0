//! The gRPC services.

mod admin;
mod billing;
mod identity;
mod login;
mod meter;
mod users;

pub use admin::Admin;
pub use billing::Billing;
pub use identity::Identity;
pub use login::Login;
pub use meter::Metering;
