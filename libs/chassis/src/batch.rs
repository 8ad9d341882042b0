//! Lets many writers share one transaction. Whatever is waiting goes together; there is no timer.

use crate::db::DbError;
use std::time::Duration;
use tokio::sync::{mpsc, oneshot};

const MAX_BATCH: usize = 64;
/// A connection that has gone silent must not hold up every later write.
const BATCH_TIMEOUT: Duration = Duration::from_secs(20);

pub trait Batched: Send + Sync + 'static {
    type Item: Send + Sync;
    type Output: Send;

    /// Applies all of `items` or none, and answers each in order.
    fn apply(&self, items: &[Self::Item]) -> impl Future<Output = Result<Vec<Self::Output>, DbError>> + Send;
}

type Answer<B> = oneshot::Sender<Result<<B as Batched>::Output, DbError>>;

pub struct Batcher<B: Batched> {
    queue: mpsc::UnboundedSender<(B::Item, Answer<B>)>,
}

impl<B: Batched> Batcher<B> {
    /// Starts the task that applies batches. It stops when the batcher is dropped.
    pub fn start(store: B) -> Self {
        let (queue, waiting) = mpsc::unbounded_channel();
        tokio::spawn(drain(store, waiting));
        Self { queue }
    }

    /// Dropping the future never interrupts a write: the item is applied whole, or not at all.
    pub async fn submit(&self, item: B::Item) -> Result<B::Output, DbError> {
        let (answer, answered) = oneshot::channel();
        self.queue.send((item, answer)).map_err(|_| DbError::Stopped)?;
        answered.await.unwrap_or(Err(DbError::Stopped))
    }
}

async fn drain<B: Batched>(store: B, mut waiting: mpsc::UnboundedReceiver<(B::Item, Answer<B>)>) {
    while let Some(first) = waiting.recv().await {
        // Tasks that are already runnable get their turn to join.
        tokio::task::yield_now().await;
        let batch = std::iter::once(first).chain(std::iter::from_fn(|| waiting.try_recv().ok()));
        // A writer that has given up will ask again; during an outage its stale copies would only pile up.
        let (items, answers): (Vec<_>, Vec<_>) =
            batch.filter(|(_, answer)| !answer.is_closed()).take(MAX_BATCH).unzip();
        if items.is_empty() {
            continue;
        }
        match apply(&store, &items).await {
            Ok(outputs) => answers.into_iter().zip(outputs).for_each(|(answer, output)| drop(answer.send(Ok(output)))),
            Err(error) if error.is_outage() => {
                answers.into_iter().for_each(|answer| drop(answer.send(Err(error.clone()))))
            }
            // One bad item must not fail its neighbours.
            Err(_) => {
                for (item, answer) in items.chunks(1).zip(answers) {
                    drop(answer.send(apply_alone(&store, item).await));
                }
            }
        }
    }
}

/// An item can lose a race for a unique key to another replica. Its second try sees the winner's row.
async fn apply_alone<B: Batched>(store: &B, item: &[B::Item]) -> Result<B::Output, DbError> {
    let outputs = match apply(store, item).await {
        Err(error) if !error.is_outage() => apply(store, item).await,
        first => first,
    };
    outputs?.pop().ok_or(DbError::Stopped)
}

async fn apply<B: Batched>(store: &B, items: &[B::Item]) -> Result<Vec<B::Output>, DbError> {
    tokio::time::timeout(BATCH_TIMEOUT, store.apply(items)).await.unwrap_or(Err(DbError::Stopped))
}

#[cfg(test)]
mod tests {
    use super::*;
    use parking_lot::Mutex;
    use std::sync::Arc;

    struct Doubler(Arc<Mutex<Vec<usize>>>);

    impl Batched for Doubler {
        type Item = i64;
        type Output = i64;

        async fn apply(&self, items: &[i64]) -> Result<Vec<i64>, DbError> {
            let mut sizes = self.0.lock();
            sizes.push(items.len());
            let loses_a_race = items.contains(&7) && sizes.len() <= 2;
            if items.contains(&13) || loses_a_race {
                Err(DbError::NulInText)
            } else {
                Ok(items.iter().map(|n| n * 2).collect())
            }
        }
    }

    #[tokio::test]
    async fn waiting_items_share_a_batch_and_a_bad_one_fails_alone() {
        let sizes = Arc::default();
        let batcher = Batcher::start(Doubler(Arc::clone(&sizes)));
        let submit_all = |items: [i64; 3]| futures::future::join_all(items.map(|item| batcher.submit(item)));
        let values = |results: Vec<Result<i64, DbError>>| results.into_iter().map(Result::ok).collect::<Vec<_>>();

        assert_eq!(values(submit_all([1, 2, 3]).await), [Some(2), Some(4), Some(6)]);
        assert_eq!(*sizes.lock(), [3]);
        assert_eq!(values(submit_all([12, 13, 14]).await), [Some(24), None, Some(28)]);
    }

    #[tokio::test]
    async fn an_item_that_fails_with_its_batch_and_then_loses_a_race_is_still_applied() {
        let batcher = Batcher::start(Doubler(Arc::default()));
        let (first, second) = tokio::join!(batcher.submit(7), batcher.submit(8));
        assert_eq!((first.unwrap(), second.unwrap()), (14, 16));
    }
}
