//! The tables. Whatever changes a run does so under its row lock, and a conversation's row is locked before its runs.

mod allowance;
mod append;
mod artifacts;
mod chats;
mod entries;
mod erasure;
mod fork;
pub mod gauges;
mod inbox;
mod leases;
mod open;
mod outbox;
pub mod review;
mod runs;
mod search;
mod setups;
mod shares;
mod transcript;
mod uploads;

use crate::error::StoreError;
use crate::webhooks::Webhooks;
use caravan_chassis::batch::{Batched, Batcher};
use caravan_chassis::db::{Db, DbError};
use caravan_proto::conversations::{AppendRequest, AppendResponse, OpenRunRequest, OpenRunResponse};
use entries::NewEntries;

pub use entries::Media;
pub use erasure::Job;
pub use outbox::Delivery;
pub use search::Searcher;
pub use transcript::{is_message, message, title_of};

pub struct Store {
    db: Db,
    writes: Batcher<Writes>,
    webhooks: Webhooks,
}

impl Store {
    #[cfg(test)]
    pub fn new(db: Db) -> Self {
        Self::with_webhooks(db, Webhooks::default())
    }

    pub fn with_webhooks(db: Db, webhooks: Webhooks) -> Self {
        Self { writes: Batcher::start(Writes(db.clone(), webhooks.clone())), db, webhooks }
    }

    pub async fn open_run(&self, request: OpenRunRequest) -> Result<OpenRunResponse, StoreError> {
        match self.writes.submit(Write::Open(Box::new(request.into()))).await?? {
            Written::Opened(response) => Ok(*response),
            Written::Appended(_) => unreachable!("each write is answered in kind"),
        }
    }

    pub async fn append(&self, request: AppendRequest) -> Result<AppendResponse, StoreError> {
        match self.writes.submit(Write::Append(Box::new(request.into()))).await?? {
            Written::Appended(response) => Ok(response),
            Written::Opened(_) => unreachable!("each write is answered in kind"),
        }
    }
}

/// The two hot writes share one transaction.
struct Writes(Db, Webhooks);

enum Write {
    Open(Box<open::Opening>),
    Append(Box<append::Addition>),
}

enum Written {
    Opened(Box<OpenRunResponse>),
    Appended(AppendResponse),
}

impl Batched for Writes {
    type Item = Write;
    type Output = Result<Written, StoreError>;

    /// Two items about one conversation or one key break a unique index, and the batcher then takes them in turn.
    async fn apply(&self, items: &[Write]) -> Result<Vec<Self::Output>, DbError> {
        let (mut openings, mut additions) = (Vec::new(), Vec::new());
        for item in items {
            match item {
                Write::Open(opening) => openings.push(&**opening),
                Write::Append(addition) => additions.push(&**addition),
            }
        }
        let (mut tx, mut entries) = (self.0.begin().await?, NewEntries::default());
        let mut opened = open::apply(&mut tx, &openings, &mut entries, &self.1).await?.into_iter();
        let mut appended = append::apply(&mut tx, &additions, &mut entries).await?.into_iter();
        outbox::announce(&mut tx, &self.1, &additions, appended.as_slice()).await?;
        entries.insert(&mut tx).await?;
        tx.commit().await?;
        let answers = items.iter().filter_map(|item| match item {
            Write::Open(_) => Some(opened.next()?.map(|response| Written::Opened(Box::new(response)))),
            Write::Append(_) => Some(appended.next()?.map(Written::Appended)),
        });
        Ok(answers.collect())
    }
}

#[cfg(test)]
mod tests;
