//! Keys, sessions and login links. Only the hash of each secret is stored.

use crate::users::{Users, as_caller};
use caravan_chassis::db::{Db, DbError, Row, Rows, Sql};
use caravan_chassis::ids::{new_id, new_secret, sha256};
use caravan_chassis::now_ms;
use caravan_proto::billing::{CreateKeyResponse, Key, ListKeysRequest, Session};
use caravan_proto::common::{Caller, Role};
use caravan_proto::timestamp;

const LINK_LIFE_MS: i64 = 15 * 60_000;
/// What authenticates a request. A link must be redeemed first, and a door's row is the hash of a name, not of a secret.
const WORKS: &str = "kind IN ('key', 'session') AND revoked_at IS NULL AND (expires_at IS NULL OR expires_at > {now})";

pub async fn create_key(
    db: &Db,
    holder: &Caller,
    label: &str,
    expires_at: Option<i64>,
) -> Result<CreateKeyResponse, DbError> {
    let (id, key) = (new_id("key"), new_secret("caravan"));
    db.execute(insert("key", &key, holder, expires_at).bind(&id).bind(label)).await?;
    Ok(CreateKeyResponse { id, key })
}

pub async fn keys(db: &Db, only: &ListKeysRequest, before: Option<String>, limit: i64) -> Result<Vec<Key>, DbError> {
    let sql = Sql::new("SELECT * FROM credentials WHERE id IS NOT NULL")
        .push_some("AND tenant_id = ?", only.tenant_id.as_ref())
        .push_some("AND user_name = ?", only.user.as_ref())
        .push_some("AND id < ?", before);
    db.fetch(sql.push("ORDER BY id DESC LIMIT ?").bind(limit)).await?.iter().map(key_in).collect()
}

/// Returns whether there is such a key.
pub async fn revoke_key(db: &Db, id: &str) -> Result<bool, DbError> {
    let sql = Sql::new("UPDATE credentials SET revoked_at = coalesce(revoked_at, {now}) WHERE id = ?");
    Ok(db.execute(sql.bind(id)).await? > 0)
}

pub async fn create_link(db: &Db, holder: &Caller) -> Result<Session, DbError> {
    create_passing(db, "link", holder, LINK_LIFE_MS).await
}

pub async fn create_session(users: &Users, holder: &Caller) -> Result<Session, DbError> {
    create_passing(&users.db, "session", holder, session_life_ms(users)).await
}

/// The link's row becomes the session's in one statement, so of any number of attempts only one succeeds.
pub async fn redeem_link(users: &Users, link: &str) -> Result<Option<Session>, DbError> {
    let (secret, expires_at) = (new_secret("session"), now_ms() + session_life_ms(users));
    let sql = Sql::new("UPDATE credentials SET kind = 'session', hash = ?, expires_at = ?")
        .push("WHERE hash = ? AND kind = 'link' AND expires_at > {now}")
        .bind(sha256(&secret).to_vec())
        .bind(expires_at)
        .bind(sha256(link).to_vec());
    Ok((users.db.execute(sql).await? > 0).then(|| Session { secret, expires_at: Some(timestamp(expires_at)) }))
}

/// Makes a link's row the lasting record of who `person` is, in the place of any other. Returns whether it worked.
pub async fn link_person(db: &Db, link: &str, person: &str) -> Result<bool, DbError> {
    let mut tx = db.begin().await?;
    tx.execute(Sql::new("DELETE FROM credentials WHERE hash = ? AND kind = 'door'").bind(sha256(person).to_vec()))
        .await?;
    let sql = Sql::new("UPDATE credentials SET kind = 'door', hash = ?, expires_at = ?")
        .push("WHERE hash = ? AND kind = 'link' AND expires_at > {now}");
    let is_linked = tx.execute(sql.bind(sha256(person).to_vec()).bind(i64::MAX).bind(sha256(link).to_vec())).await? > 0;
    if is_linked { tx.commit().await } else { tx.roll_back().await }.map(|()| is_linked)
}

pub async fn linked_to(users: &Users, person: &str) -> Result<Option<Caller>, DbError> {
    holder(users, &sha256(person), "kind = 'door'").await
}

pub async fn end_session(db: &Db, hash: &[u8]) -> Result<(), DbError> {
    db.execute(Sql::new("DELETE FROM credentials WHERE hash = ? AND kind = 'session'").bind(hash)).await.map(drop)
}

fn session_life_ms(users: &Users) -> i64 {
    i64::from(users.terms().session_hours.get()) * 3_600_000
}

async fn create_passing(db: &Db, kind: &str, holder: &Caller, life_ms: i64) -> Result<Session, DbError> {
    db.execute(Sql::new("DELETE FROM credentials WHERE id IS NULL AND expires_at < {now}")).await?;
    let (secret, expires_at) = (new_secret(kind), now_ms() + life_ms);
    db.execute(insert(kind, &secret, holder, Some(expires_at)).bind(None::<&str>).bind("")).await?;
    Ok(Session { secret, expires_at: Some(timestamp(expires_at)) })
}

/// Ends a user's sessions, login links and links to doors, and returns their number.
pub async fn end_sessions(db: &Db, tenant_id: &str, user: &str) -> Result<u64, DbError> {
    let sql = Sql::new("DELETE FROM credentials WHERE tenant_id = ? AND user_name = ? AND id IS NULL");
    db.execute(sql.push("AND expires_at > {now}").bind(tenant_id).bind(user)).await
}

pub async fn holder_of(users: &Users, hash: &[u8]) -> Result<Option<Caller>, DbError> {
    holder(users, hash, WORKS).await
}

async fn holder(users: &Users, hash: &[u8], condition: &'static str) -> Result<Option<Caller>, DbError> {
    let sql = Sql::new("SELECT users.*, runs_per_minute, runs_at_once, role, self_registered FROM credentials")
        .push("JOIN users USING (tenant_id, user_name) JOIN tenants ON tenants.id = tenant_id WHERE hash = ? AND")
        .push(condition);
    let Some(row) = users.db.fetch_first(sql.bind(hash)).await? else { return Ok(None) };
    let role = Role::try_from(row.enum_number("role")?).unwrap_or_default();
    Ok(Some(as_caller(users.user_in(&row)?, role, row.get::<i64>("self_registered")? != 0)))
}

/// Those of `hashes` that do not work.
pub async fn ended(db: &Db, hashes: &[Vec<u8>]) -> Result<Vec<Vec<u8>>, DbError> {
    let sql = Sql::new("SELECT asked FROM ? WHERE NOT EXISTS (SELECT 1 FROM credentials WHERE hash = asked AND")
        .push(WORKS)
        .push(")")
        .bind_rows(Rows::of(hashes).bytes("asked", Vec::clone).build());
    db.fetch(sql).await?.iter().map(|row| row.get("asked")).collect()
}

/// The id and the label remain to be bound.
fn insert(kind: &str, secret: &str, holder: &Caller, expires_at: Option<i64>) -> Sql {
    Sql::new("INSERT INTO credentials")
        .push("(kind, hash, tenant_id, user_name, role, self_registered, expires_at, created_at, id, label)")
        .push("VALUES (?, ?, ?, ?, ?, ?, ?, {now}, ?, ?)")
        .bind(kind)
        .bind(sha256(secret).to_vec())
        .bind(&holder.tenant_id)
        .bind(&holder.user)
        .bind(holder.role)
        .bind(holder.self_registered)
        .bind(expires_at)
}

fn key_in(row: &Row) -> Result<Key, DbError> {
    let time = |column| row.get::<Option<i64>>(column).map(|time| time.map(timestamp));
    Ok(Key {
        id: row.get("id")?,
        tenant_id: row.get("tenant_id")?,
        user: row.get("user_name")?,
        role: row.enum_number("role")?,
        label: row.get("label")?,
        created_at: time("created_at")?,
        expires_at: time("expires_at")?,
        revoked_at: time("revoked_at")?,
    })
}
