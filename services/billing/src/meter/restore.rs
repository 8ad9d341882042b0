//! The holds in a restored database, which no owner is left to settle.

use super::run_book::RunBook;
use super::{Ending, Family, Meter, Spender};
use caravan_chassis::db::{Db, DbError, Sql};
use caravan_project::Current;

/// Charges each open hold by estimate, as a run's new owner would. Returns how many there were. A hold carries
/// its own prices, so any project will do.
pub async fn settle_open_holds(db: Db, project: Current) -> Result<usize, DbError> {
    let (meter, mut count) = (Meter::new(db.clone(), project), 0);
    for row in db.fetch(Sql::new("SELECT tenant_id, user_name, run_id, book FROM run_books WHERE held > 0")).await? {
        let family =
            Family { tenant_id: row.get("tenant_id")?, user: row.get("user_name")?, run_id: row.get("run_id")? };
        for (child_run_id, member) in row.json::<RunBook>("book")?.members {
            let Some(last_epoch) = member.holds.iter().map(|((epoch, _), _)| *epoch).max() else { continue };
            let spender = Spender { family: family.clone(), child_run_id };
            meter.end(spender, Ending::Fence { epoch: last_epoch + 1, logged: Vec::new() }).await?;
            count += member.holds.len();
        }
    }
    Ok(count)
}
