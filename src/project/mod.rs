//! Work on a project folder: `init`, `check`, and reloading under `up`.

mod check;
mod init;
mod reload;

pub use check::{CheckArgs, check};
pub use init::{InitArgs, init};
pub use reload::follow;
