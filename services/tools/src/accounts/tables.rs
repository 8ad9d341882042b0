//! The tools as one user has them: at each server where they have an account, those that it listed to them.

use super::{Accounts, key_of};
use crate::catalog::{Listing, Table};
use crate::mcp::Upstream;
use crate::store::AccountSummary;
use caravan_chassis::db::DbError;
use caravan_proto::common::Caller;
use std::sync::Arc;

const MAX_LISTING_AGE_MS: i64 = 5 * 60 * 1000;

impl Accounts {
    /// `shared` itself, with no query, in a project where no server has asked for an account.
    pub async fn table(self: &Arc<Self>, caller: &Caller, shared: Arc<Table>) -> Result<Arc<Table>, DbError> {
        if self.catalog.upstreams(Upstream::uses_accounts).is_empty() {
            return Ok(shared);
        }
        Box::pin(self.own_table(caller, shared)).await
    }

    /// The caller's rows for the servers that the project has now.
    pub(super) async fn rows(&self, caller: &Caller) -> Result<Vec<(Arc<Upstream>, AccountSummary)>, DbError> {
        let upstreams = self.catalog.upstreams(|upstream| upstream.oauth.is_some());
        let pair = |row: AccountSummary| {
            let is_its = |it: &&Arc<Upstream>| it.name == row.server && it.fingerprint() == Some(&row.fingerprint);
            Some((upstreams.iter().find(is_its)?.clone(), row))
        };
        Ok(self.store.accounts(caller).await?.into_iter().filter_map(pair).collect())
    }

    async fn own_table(self: &Arc<Self>, caller: &Caller, shared: Arc<Table>) -> Result<Arc<Table>, DbError> {
        let rows = self.rows(caller).await?;
        for (upstream, _) in
            rows.iter().filter(|(_, row)| row.connected_at.is_some() && row.listing_age_ms > MAX_LISTING_AGE_MS)
        {
            self.list_again(upstream.clone(), caller.clone());
        }
        let hashes = rows.iter().filter_map(|(_, row)| Some((row.server.clone(), row.definitions_hash.clone()?)));
        if let Some(known) = shared.known_variant(&Vec::from_iter(hashes)) {
            return Ok(known);
        }
        let mut listings = Vec::new();
        for (upstream, _) in &rows {
            if let Some((hash, definitions)) = self.store.own_definitions(&key_of(upstream, caller)).await? {
                listings.push(((upstream.name.clone(), hash), Listing::vet(&shared.project, upstream, &definitions)));
            }
        }
        Ok(shared.variant(listings))
    }

    /// In the background, so the run in hand begins with the older list.
    fn list_again(self: &Arc<Self>, upstream: Arc<Upstream>, caller: Caller) {
        let accounts = self.clone();
        self.tasks.spawn(async move {
            if let Ok(true) = accounts.store.begin_listing(&key_of(&upstream, &caller), MAX_LISTING_AGE_MS).await {
                drop(accounts.line(&upstream, &caller).await);
            }
        });
    }
}
