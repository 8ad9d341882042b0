//! The planner of the travel app.

mod bookings;
mod outline;
mod planner;
mod planning;
mod questions;
mod report;
mod russian;
#[cfg(test)]
mod tests;
mod trip;

pub(super) use self::planner::turn;
use super::{dates, history, pattern};
