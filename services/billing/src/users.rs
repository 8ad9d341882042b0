//! The users of each tenant, and the rate limits in force for them.

use crate::directory;
use caravan_chassis::db::{Db, DbError, Row, Sql};
use caravan_chassis::grpc::status::{invalid, not_found};
use caravan_chassis::ids::is_name;
use caravan_project::Current;
use caravan_project::identity::UserSettings;
use caravan_proto::billing::{Origin, SetUserLimitsRequest, User};
use caravan_proto::common::{Caller, Role};
use caravan_proto::timestamp;
use std::num::NonZeroU32;
use tonic::Status;

/// Only an arrival makes a name that begins with one of these, so nobody can choose to be somebody else.
pub const OIDC_PREFIX: &str = "oidc:";
pub const DOOR_PREFIX: &str = "door:";

const SELECT: &str = "SELECT users.*, runs_per_minute, runs_at_once FROM users JOIN tenants ON id = tenant_id";

#[derive(Clone)]
pub struct Users {
    pub db: Db,
    pub project: Current,
}

impl Users {
    pub fn terms(&self) -> UserSettings {
        self.project.get().settings.users.clone()
    }

    pub async fn find(&self, tenant_id: &str, name: &str) -> Result<Option<User>, DbError> {
        let sql = Sql::new(SELECT).push("WHERE tenant_id = ? AND user_name = ?").bind(tenant_id).bind(name);
        self.db.fetch_first(sql).await?.map(|row| self.user_in(&row)).transpose()
    }

    /// The tenant that somebody joined by signing up.
    pub async fn tenant_joined_by(&self, name: &str) -> Result<Option<String>, DbError> {
        // `Origin::SignUp` is spelt out, so that the partial index can be used.
        let sql = Sql::new("SELECT tenant_id FROM users WHERE user_name = ? AND origin = 4").bind(name);
        self.db.fetch_first(sql).await?.map(|row| row.get("tenant_id")).transpose()
    }

    /// The user whom the operator or a service names, added if they are new.
    pub async fn named(&self, tenant_id: &str, name: &str, origin: Origin) -> Result<User, Status> {
        if !is_name(name) {
            return Err(invalid("user", "must be a name of 1 to 256 bytes"));
        }
        if let Some(user) = self.find(tenant_id, name).await? {
            return Ok(user);
        }
        if !directory::has_tenant(&self.db, tenant_id).await? {
            return Err(not_found("tenant"));
        }
        if [OIDC_PREFIX, DOOR_PREFIX].iter().any(|prefix| name.starts_with(prefix)) {
            let problem = format!("may begin with `{OIDC_PREFIX}` or `{DOOR_PREFIX}` only if they have logged in");
            return Err(invalid("user", problem));
        }
        self.save(&User { tenant_id: tenant_id.into(), user: name.into(), origin: origin.into(), ..User::default() })
            .await
    }

    /// Adds a user, or brings their display name and email up to date.
    pub async fn save(&self, user: &User) -> Result<User, Status> {
        let sql = Sql::new("INSERT INTO users (tenant_id, user_name, origin, display_name, email, first_seen_at)")
            .push("VALUES (?, ?, ?, ?, ?, {now}) ON CONFLICT (tenant_id, user_name)")
            .push("DO UPDATE SET display_name = excluded.display_name, email = excluded.email")
            .bind(&user.tenant_id)
            .bind(&user.user);
        self.db.execute(sql.bind(user.origin).bind(&user.display_name).bind(&user.email)).await?;
        self.find(&user.tenant_id, &user.user).await?.ok_or_else(|| not_found("user"))
    }

    pub async fn list(&self, tenant_id: &str, after: Option<String>, limit: i64) -> Result<Vec<User>, DbError> {
        let sql = Sql::new(SELECT).push("WHERE tenant_id = ?").bind(tenant_id).push_some("AND user_name > ?", after);
        let rows = self.db.fetch(sql.push("ORDER BY user_name LIMIT ?").bind(limit)).await?;
        rows.iter().map(|row| self.user_in(row)).collect()
    }

    pub async fn set_limits(&self, tenant_id: &str, limits: &SetUserLimitsRequest) -> Result<(), DbError> {
        let sql =
            Sql::new("UPDATE users SET own_per_minute = ?, own_at_once = ? WHERE tenant_id = ? AND user_name = ?")
                .bind(limits.runs_per_minute)
                .bind(limits.runs_at_once);
        self.db.execute(sql.bind(tenant_id).bind(&limits.user)).await.map(drop)
    }

    /// Reads a row of `users` joined to its tenant. A limit is the user's own, or else their tenant's, or else, for
    /// somebody who arrived by themselves, the project's.
    pub fn user_in(&self, row: &Row) -> Result<User, DbError> {
        let origin = row.enum_number("origin")?;
        let has_arrived = [Origin::Oidc as i32, Origin::SignUp as i32].contains(&origin);
        let limit = |own, tenants, projects: NonZeroU32| {
            Ok::<_, DbError>(match (row.get::<Option<i64>>(own)?, row.get::<i64>(tenants)?) {
                (None, 0) if has_arrived => projects.get(),
                (Some(limit), _) | (None, limit) => limit as u32,
            })
        };
        Ok(User {
            tenant_id: row.get("tenant_id")?,
            user: row.get("user_name")?,
            display_name: row.get("display_name")?,
            email: row.get("email")?,
            origin,
            runs_per_minute: limit("own_per_minute", "runs_per_minute", self.terms().runs_per_minute)?,
            runs_at_once: limit("own_at_once", "runs_at_once", self.terms().runs_at_once)?,
            created_at: row.get::<Option<i64>>("first_seen_at")?.map(timestamp),
        })
    }
}

pub fn as_caller(user: User, role: Role, self_registered: bool) -> Caller {
    let User { tenant_id, user, runs_per_minute, runs_at_once, .. } = user;
    Caller { tenant_id, user, role: role.into(), self_registered, runs_per_minute, runs_at_once }
}
