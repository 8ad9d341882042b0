//! What can go wrong in a store, and what a caller is told of it.

use crate::error_chain;
use crate::grpc::status::{internal, refuse, unavailable};
use std::sync::Arc;
use tonic::{Code, Status};

#[derive(Clone, Debug, thiserror::Error)]
pub enum DbError {
    #[error(transparent)]
    Sql(Arc<sqlx::Error>),
    #[error("a stored message could not be decoded")]
    Decode(#[from] prost::DecodeError),
    /// PostgreSQL cannot hold one. Content is stored as bytes, so this only meets names and ids.
    #[error("a name or an id must not contain a NUL character")]
    NulInText,
    #[error("the database did not answer")]
    Stopped,
    #[error("the {0} tables are missing or out of date: run `caravan migrate`")]
    NotMigrated(&'static str),
    #[error(
        "the {service} tables were migrated by a newer release, and this one ({own}) cannot use them: \
         run {needs}, or restore a backup from before the upgrade",
        own = env!("CARGO_PKG_VERSION")
    )]
    Newer { service: &'static str, needs: String },
}

impl From<sqlx::Error> for DbError {
    fn from(error: sqlx::Error) -> Self {
        Self::Sql(Arc::new(error))
    }
}

impl DbError {
    /// Whether the database cannot be reached at all.
    pub fn is_outage(&self) -> bool {
        use sqlx::Error::{Io, PoolClosed, PoolTimedOut, Protocol, Tls};
        match self {
            Self::Sql(error) => matches!(**error, Io(_) | Tls(_) | Protocol(_) | PoolTimedOut | PoolClosed),
            Self::Stopped | Self::NotMigrated(_) | Self::Newer { .. } => true,
            Self::Decode(_) | Self::NulInText => false,
        }
    }

    /// Whether the same write may succeed later.
    pub fn is_transient(&self) -> bool {
        self.is_outage() || self.code().is_some_and(|code| is_transient_code(&code))
    }

    pub(super) fn code(&self) -> Option<String> {
        let Self::Sql(error) = self else { return None };
        Some(error.as_database_error()?.code()?.into_owned())
    }
}

fn is_transient_code(code: &str) -> bool {
    // PostgreSQL's classes: connection, transaction state (a timeout, a failover), deadlock, resources, shutdown, I/O.
    const POSTGRES: [&str; 6] = ["08", "25", "40", "53", "57", "58"];
    // SQLite's primary codes: busy, locked, I/O, full.
    const SQLITE: [u32; 4] = [5, 6, 10, 13];
    match code.len() {
        5 => POSTGRES.contains(&&code[..2]),
        _ => code.parse::<u32>().is_ok_and(|extended| SQLITE.contains(&(extended & 0xff))),
    }
}

impl From<DbError> for Status {
    fn from(error: DbError) -> Self {
        match error {
            DbError::NulInText => refuse(Code::InvalidArgument, "INVALID_ARGUMENT", error.to_string()),
            DbError::NotMigrated(_) | DbError::Newer { .. } => unavailable(error.to_string()),
            _ if error.is_transient() => {
                tracing::warn!(error = error_chain(&error), "the database is unavailable");
                unavailable("the database is unavailable")
            }
            _ => internal(&error),
        }
    }
}
