//! The gRPC services over the store.

mod conversations;
mod log;
mod review;

pub use conversations::Conversations;
pub use log::Log;
pub use review::Reviews;
