//! Caps the changes that one caller can make in a minute, which stops a model that loops.

use std::collections::{HashMap, VecDeque};

use parking_lot::Mutex;
use tokio::time::{Duration, Instant};

use super::{Caller, ToolError};

const WINDOW: Duration = Duration::from_secs(60);

pub(super) struct Mutations {
    per_minute: usize,
    recent: Mutex<Recent>,
}

#[derive(Default)]
struct Recent {
    oldest_first: VecDeque<(Instant, Option<Caller>)>,
    counts: HashMap<Option<Caller>, usize>,
}

impl Mutations {
    pub(super) fn new(per_minute: usize) -> Self {
        Self { per_minute, recent: Mutex::default() }
    }

    pub(super) fn admit(&self, caller: &Option<Caller>, now: Instant) -> Result<(), ToolError> {
        let Recent { oldest_first, counts } = &mut *self.recent.lock();
        while let Some((_, earlier)) = oldest_first.pop_front_if(|(at, _)| now.duration_since(*at) >= WINDOW) {
            if let Some(count) = counts.remove(&earlier).filter(|count| *count > 1) {
                counts.insert(earlier, count - 1);
            }
        }
        if counts.get(caller).copied().unwrap_or(0) >= self.per_minute {
            return Err(ToolError::new(format!(
                "Nothing was changed: this server allows {} changes a minute. Stop, and tell the user.",
                self.per_minute
            )));
        }
        *counts.entry(caller.clone()).or_default() += 1;
        oldest_first.push_back((now, caller.clone()));
        Ok(())
    }
}
