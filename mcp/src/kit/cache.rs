//! Recent replies of one provider, in a bounded amount of memory.

use std::collections::HashMap;
use std::sync::Arc;

use tokio::time::{Duration, Instant};

const BYTES_MAX: usize = 32 << 20;
/// Charged for each entry, so that tiny replies are bounded too.
const OVERHEAD_BYTES: usize = 256;

pub(super) type Key = [u8; 32];

#[derive(Default)]
pub(super) struct Cache {
    replies: HashMap<Key, (Instant, Arc<str>)>,
    bytes: usize,
}

impl Cache {
    pub(super) fn get(&self, key: &Key) -> Option<Arc<str>> {
        self.replies.get(key).filter(|(until, _)| Instant::now() < *until).map(|(_, body)| body.clone())
    }

    pub(super) fn put(&mut self, key: Key, body: Arc<str>, lifetime: Duration) {
        let now = Instant::now();
        if self.bytes > BYTES_MAX {
            self.replies.retain(|_, (until, _)| now < *until);
            self.bytes = self.replies.values().map(|(_, body)| body.len() + OVERHEAD_BYTES).sum();
            // Starting over costs a few requests, and keeps sweeps rare.
            if self.bytes > BYTES_MAX / 2 {
                *self = Self::default();
            }
        }
        self.bytes += body.len() + OVERHEAD_BYTES;
        self.replies.insert(key, (now + lifetime, body));
    }
}
