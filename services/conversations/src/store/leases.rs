//! One lease for each orchestrator, on the database's clock, and the claiming of runs that have no living owner.

use super::Store;
use caravan_chassis::db::{DbError, Row, Rows, Sql, Transaction};
use caravan_proto::conversations::{Claim, RenewLeaseRequest, RenewLeaseResponse, RunKey};

pub(super) const LEASE_MS: i64 = 5000;
/// After an outage every lease has lapsed. An owner takes others' runs only once its own renewals have gone through for
/// this long, which gives the living their chance to renew.
const STEADY_MS: i64 = 2500;
/// A run this young may be missing from `driving` only because its owner has yet to hear of it.
const HANDOVER_MS: i64 = 3000;
/// Runs that have lost this many owners are claimed one at a time, so that the one at fault takes few others with it.
const SUSPECT_AFTER: i64 = 3;

impl Store {
    pub async fn renew_lease(&self, request: RenewLeaseRequest) -> Result<RenewLeaseResponse, DbError> {
        let mut tx = self.db.begin().await?;
        let may_take_over = renew(&mut tx, &request).await?;
        let claims = choose(lock_claimable(&mut tx, &request, may_take_over).await?)?;
        let rows = Rows::of(&claims)
            .optional_text("tenant", |claim| Some(&claim.key.as_ref()?.tenant_id))
            .optional_text("run_id", |claim| Some(&claim.key.as_ref()?.run_id))
            .int("lost", |claim| claim.lost_owners);
        let take = Sql::new("UPDATE runs SET status = 'running', owner = ?, epoch = epoch + 1, claimed_at = {now},")
            .push("lost_owners = lost FROM ? WHERE tenant_id = tenant AND id = run_id");
        tx.execute(take.bind(&request.owner).bind_rows(rows.build())).await?;

        let mail =
            Sql::new("SELECT id, inbox_size FROM runs WHERE status = 'running' AND owner = ? AND inbox_size > 0");
        let mail = tx.fetch(mail.bind(&request.owner)).await?;
        tx.commit().await?;
        let inbox_sizes = mail.iter().map(|row| Ok((row.get("id")?, row.get("inbox_size")?)));
        Ok(RenewLeaseResponse { claims, inbox_sizes: inbox_sizes.collect::<Result<_, DbError>>()? })
    }

    pub async fn release_lease(&self, owner: &str) -> Result<(), DbError> {
        let mut tx = self.db.begin().await?;
        tx.execute(Sql::new("DELETE FROM leases WHERE owner = ?").bind(owner)).await?;
        // A new epoch fences any write of the old owner that is still on its way.
        let free = Sql::new("UPDATE runs SET owner = NULL, epoch = epoch + 1 WHERE status = 'running' AND owner = ?");
        tx.execute(free.bind(owner)).await?;
        tx.commit().await
    }
}

/// Returns whether the owner may take other owners' runs.
async fn renew(tx: &mut Transaction, request: &RenewLeaseRequest) -> Result<bool, DbError> {
    let sql = Sql::new(
        "INSERT INTO leases VALUES (?, ?, {now}, {now}) ON CONFLICT (owner) DO UPDATE SET renewed_at = {now},",
    )
    .bind(&request.owner)
    .bind(&request.owner_url)
    .push("steady_since = CASE WHEN leases.renewed_at < {now} - ? THEN {now} ELSE leases.steady_since END")
    .bind(STEADY_MS)
    .push("RETURNING renewed_at - steady_since AS steady_ms");
    let steady_ms = tx.fetch_first(sql).await?.map_or(Ok(0), |row| row.get::<i64>("steady_ms"))?;
    let may_take_over = request.alone || steady_ms >= STEADY_MS;
    if may_take_over {
        let lapsed = Sql::new("DELETE FROM leases WHERE owner IN (SELECT owner FROM leases WHERE owner <> ?")
            .bind(&request.owner)
            .push_some("AND renewed_at < {now} - ?", (!request.alone).then_some(LEASE_MS))
            .push("{lock_or_skip})");
        tx.execute(lapsed).await?;
    }
    Ok(may_take_over)
}

async fn lock_claimable(
    tx: &mut Transaction,
    request: &RenewLeaseRequest,
    may_take_over: bool,
) -> Result<Vec<Row>, DbError> {
    const SELECT: &str = "SELECT tenant_id, id, conversation_id, owner, epoch, lost_owners FROM runs WHERE";
    let driving = Rows::of(&request.driving).text("run_id", |run_id| run_id).build();
    let unowned = Sql::new(SELECT)
        .push("status = 'running' AND (owner IS NULL")
        .push(if may_take_over { "OR owner NOT IN (SELECT owner FROM leases)" } else { "" })
        .push("OR (owner = ? AND claimed_at < {now} - ? AND id NOT IN (SELECT run_id FROM ?)))")
        .bind(&request.owner)
        .bind(HANDOVER_MS)
        .bind_rows(driving.even_if_empty())
        .push("ORDER BY lost_owners LIMIT ? {lock_or_skip}");
    let mut rows = tx.fetch(unowned.bind(request.capacity)).await?;
    let due = Sql::new(SELECT).push("status = 'waiting' AND wake_at <= {now} LIMIT ? {lock_or_skip}");
    rows.extend(tx.fetch(due.bind(i64::from(request.capacity) - rows.len() as i64)).await?);
    Ok(rows)
}

fn choose(claimable: Vec<Row>) -> Result<Vec<Claim>, DbError> {
    let (mut claims, mut suspects) = (Vec::new(), Vec::new());
    for row in claimable {
        let had_owner = row.get::<Option<&str>>("owner")?.is_some();
        let claim = Claim {
            key: Some(RunKey { tenant_id: row.get("tenant_id")?, run_id: row.get("id")? }),
            conversation_id: row.get("conversation_id")?,
            epoch: row.get::<i64>("epoch")? + 1,
            lost_owners: row.get::<i64>("lost_owners")? + i64::from(had_owner),
        };
        if claim.lost_owners > SUSPECT_AFTER { &mut suspects } else { &mut claims }.push(claim);
    }
    claims.extend(fastrand::choice(suspects));
    Ok(claims)
}
