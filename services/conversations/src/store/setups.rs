//! Set-ups, stored once for each tenant under their hash.

use super::Store;
use crate::error::StoreError;
use caravan_chassis::db::{DbError, Sql};
use caravan_proto::conversations::Setup;
use prost::Message;

impl Store {
    pub async fn save_setup(&self, tenant_id: &str, hash: &str, setup: &Setup) -> Result<(), DbError> {
        let sql = Sql::new("INSERT INTO setups VALUES (?, ?, ?) ON CONFLICT DO NOTHING");
        self.db.execute(sql.bind(tenant_id).bind(hash).bind(setup.encode_to_vec())).await.map(drop)
    }

    pub async fn setup(&self, tenant_id: &str, hash: &str) -> Result<Setup, StoreError> {
        let sql = Sql::new("SELECT body FROM setups WHERE tenant_id = ? AND hash = ?").bind(tenant_id).bind(hash);
        Ok(self.db.fetch_first(sql).await?.ok_or(StoreError::NotFound("set-up"))?.message("body")?)
    }
}
