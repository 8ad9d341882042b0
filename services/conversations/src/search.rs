//! Keeps a user's part of the search index up to date for as long as they search.

use crate::store::{Searcher, Store};
use caravan_chassis::db::DbError;
use caravan_chassis::error_chain;
use parking_lot::Mutex;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How long a search waits for indexing. What is left then is indexed in the background.
const WAIT: Duration = Duration::from_secs(1);

#[derive(Clone, Default)]
pub struct Indexing(Arc<Mutex<HashSet<Searcher>>>);

impl Indexing {
    /// Returns whether everything of the searcher's is in the index.
    pub async fn catch_up(&self, store: &Arc<Store>, searcher: &Searcher) -> Result<bool, DbError> {
        let is_whole = store.catch_up(searcher, Some(Instant::now() + WAIT)).await?;
        if !is_whole && self.0.lock().insert(searcher.clone()) {
            let (in_background, store, searcher) = (self.0.clone(), store.clone(), searcher.clone());
            tokio::spawn(async move {
                if let Err(error) = store.catch_up(&searcher, None).await {
                    tracing::warn!(error = error_chain(&error), "indexing will go on with the next search");
                }
                in_background.lock().remove(&searcher);
            });
        }
        Ok(is_whole)
    }
}
