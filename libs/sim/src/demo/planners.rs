//! Picks the planner that stands in for the model, and streams what it decides.

use std::time::Duration;

use super::history::{Step, Wanted};
use crate::{Reply, Request};

/// Slow enough to be seen streaming.
const PACE: Duration = Duration::from_millis(3);

/// Gives the answer, or the calls that it needs first. `None` if the tools or the system prompt are another app's.
type Planner = fn(&Request) -> Option<Step<String>>;

/// One for each app. A request that none of them takes goes to the travel app's.
const PLANNERS: &[Planner] = &[super::dev::turn, super::review::turn, super::support::turn, super::villas::turn];

pub(super) fn reply(request: &Request) -> Reply {
    match PLANNERS.iter().find_map(|planner| planner(request)).unwrap_or_else(|| super::travel::turn(request)) {
        Ok(answer) => streamed(&answer),
        Err(Wanted { saying, calls }) => {
            let opening = if saying.is_empty() { Reply::new() } else { streamed(&format!("{saying}\n\n")) };
            calls.into_iter().fold(opening, |reply, (tool, input)| reply.call(tool, input))
        }
    }
}

fn streamed(text: &str) -> Reply {
    Reply::new().deltas(text.split_inclusive(' ')).pace(PACE)
}
