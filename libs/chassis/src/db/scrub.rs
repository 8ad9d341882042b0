//! Getting deleted content out of the database's files.

use super::{Db, DbError, Pools};

impl Db {
    pub fn is_sqlite(&self) -> bool {
        matches!(self.pools, Pools::Sqlite { .. })
    }

    /// SQLite zeroes a deleted row, but not the copies that it left when it moved between pages, nor those in the
    /// write-ahead log. So the file is rewritten, while writers wait. PostgreSQL offers nothing that reaches its WAL.
    pub async fn scrub(&self) -> Result<(), DbError> {
        let Pools::Sqlite { writer, .. } = &self.pools else { return Ok(()) };
        sqlx::query("VACUUM").execute(writer).await?;
        let is_blocked: bool = sqlx::query_scalar("PRAGMA wal_checkpoint(TRUNCATE)").fetch_one(writer).await?;
        if is_blocked { Err(DbError::Stopped) } else { Ok(()) }
    }
}
