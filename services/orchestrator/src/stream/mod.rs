//! A run's events: what they are, where the owner keeps them, and how any replica serves them.

mod cursor;
mod live;
mod watch;

pub use cursor::Cursor;
pub use live::{Live, Output};
pub use watch::{follow_live, watch};
