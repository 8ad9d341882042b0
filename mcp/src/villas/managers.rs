//! An owner appoints a manager by a code, so that neither needs the other's user name, and nobody is appointed unasked.

use caravan_chassis::db::Sql;
use caravan_chassis::ids::{content_hash, new_secret};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::errand::{Answer, Errand};
use super::market::Visit;
use super::villa::Villa;
use crate::kit::ToolError;
use crate::kit::schema::Id;

const INVITATION_DAYS: i64 = 7;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct SetManager {
    /// Example: "villa_lotus_0a1b2c3d4e".
    #[schemars(with = "Id")]
    villa_id: String,
    /// True makes an invitation. False dismisses the manager. Either voids an earlier invitation. Example: true.
    invite: bool,
}

impl Errand for SetManager {
    const NAME: &str = "set_manager";
    const TITLE: &str = "Invite or dismiss a manager";
    const DESCRIPTION: &str = "For a villa's owner: invites a manager, or dismisses the present one. Returns a code \
        for the owner to pass on, which works once within 7 days. Whoever accepts it replaces the present manager.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let villa = visit.owned_villa(&self.villa_id).await?;
        let code = self.invite.then(|| new_secret("invite")[..31].to_owned());
        let sql = Sql::new("UPDATE villas SET invitation_hash = ?, invited_at = {now}, manager = ?")
            .bind(code.as_ref().map(content_hash))
            .bind(villa.manager.as_ref().filter(|_| self.invite));
        visit.run(sql.append(visit.sql("WHERE tenant_id = ? AND id = ?").bind(&villa.id))).await?;
        if !self.invite {
            tell_dismissed(visit, &villa);
        }
        Ok(json!({"villa": villa.name, "code": code, "has_manager": self.invite && villa.manager.is_some()}))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct AcceptInvitation {
    /// Example: "invite_0123456789abcdef01234567".
    #[schemars(with = "Id")]
    code: String,
}

impl Errand for AcceptInvitation {
    const NAME: &str = "accept_invitation";
    const TITLE: &str = "Become a villa's manager";
    const DESCRIPTION: &str =
        "Makes the user the manager of the villa whose owner gave them this code. Returns the villa.";
    const IS_CHANGE: bool = true;

    async fn run(self, visit: &mut Visit<'_>) -> Answer {
        let sql =
            visit.sql("SELECT * FROM villas WHERE tenant_id = ? AND invitation_hash = ? AND invited_at > {now} - ?");
        let sql = visit.locking(sql.bind(content_hash(&self.code)).bind(INVITATION_DAYS * 86_400_000));
        let spent = || ToolError::new("This code is unknown, used or expired. The owner can make another.");
        let mut villa = Villa::read(visit.run(sql).await?.first().ok_or_else(spent)?)?;
        ToolError::unless(villa.owner != visit.user, "The user owns this villa. The code is for its manager to use.")?;
        let sql = Sql::new("UPDATE villas SET invitation_hash = NULL, manager = ?").bind(&visit.user);
        visit.run(sql.append(visit.sql("WHERE tenant_id = ? AND id = ?").bind(&villa.id))).await?;
        tell_dismissed(visit, &villa);
        visit
            .tell([&villa.owner], &format!("Your invitation was accepted: {} now manages {}.", visit.user, villa.name));
        villa.manager = Some(visit.user.clone());
        Ok(villa.shown_to(&visit.user))
    }
}

fn tell_dismissed(visit: &mut Visit<'_>, villa: &Villa) {
    visit.tell(&villa.manager, &format!("You no longer manage {}.", villa.name));
}
