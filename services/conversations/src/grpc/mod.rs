//! The gRPC services over the store.

mod chats;
mod conversations;
mod data;
mod history;
mod log;
mod review;
mod shares;

pub use chats::Chats;
pub use conversations::Conversations;
pub use data::Data;
pub use history::History;
pub use log::Log;
pub use review::Reviews;
pub use shares::Shares;
