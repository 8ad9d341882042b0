//! The two gRPC services over the store.

mod conversations;
mod log;

pub use conversations::Conversations;
pub use log::Log;
