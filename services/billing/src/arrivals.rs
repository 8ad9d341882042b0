//! Lets in people whom the identity provider or a public door vouches for.

use crate::accounts::{self, Limits};
use crate::directory;
use crate::users::{Users, as_caller};
use caravan_chassis::grpc::detached;
use caravan_chassis::grpc::status::refuse;
use caravan_chassis::ids::{content_hash, is_name};
use caravan_chassis::prefix;
use caravan_proto::billing::{Origin, User};
use caravan_proto::common::{Caller, Role};
use tonic::{Code, Status};

const MAX_PROFILE_BYTES: usize = 256;

pub struct Arrival {
    /// The start of the user's name, which says who vouches for them.
    pub source: String,
    /// The source's lasting id for the person.
    pub subject: String,
    pub display_name: String,
    pub email: String,
    /// The tenant and the role that one of the operator's rules gives. Without one, they can only sign up.
    pub placement: Option<(String, Role)>,
}

impl Arrival {
    fn user_name(&self) -> String {
        let plain = format!("{}:{}", self.source, self.subject);
        if is_name(&plain) { plain } else { format!("{}#{}", self.source, content_hash(&self.subject)) }
    }
}

pub async fn admit(users: &Users, arrival: Arrival) -> Result<Caller, Status> {
    let name = arrival.user_name();
    let (tenant_id, role, origin) = match arrival.placement {
        Some((tenant_id, role)) => (tenant_id, role, Origin::Oidc),
        None => (sign_up_tenant(users, &name).await?, Role::User, Origin::SignUp),
    };
    let known = users.find(&tenant_id, &name).await?;
    let mut user = match &known {
        Some(known) => known.clone(),
        None => {
            open_account(users, &tenant_id, &name).await?;
            User { tenant_id, user: name, origin: origin.into(), ..User::default() }
        }
    };
    // An access token often lacks the profile that a login brought.
    for (stored, given) in [(&mut user.display_name, &arrival.display_name), (&mut user.email, &arrival.email)] {
        if !given.is_empty() {
            *stored = prefix(given, MAX_PROFILE_BYTES).replace(char::is_control, " ");
        }
    }
    if known.as_ref() != Some(&user) {
        user = users.save(&user).await?;
    }
    Ok(as_caller(user, role, origin == Origin::SignUp))
}

async fn sign_up_tenant(users: &Users, name: &str) -> Result<String, Status> {
    if let Some(joined) = users.tenant_joined_by(name).await? {
        return Ok(joined);
    }
    let closed = |why| refuse(Code::PermissionDenied, "SIGN_UP_CLOSED", why);
    let tenant_id = users.terms().sign_up_tenant;
    let tenant_id = &tenant_id.ok_or_else(|| closed("you have no account here, and sign-up is closed"))?;
    // Accounts cost nothing to make, so only the tenant's budget bounds what strangers can spend.
    if !accounts::has_budget(&users.db, tenant_id).await? {
        return Err(closed("sign-up is closed until the operator gives the sign-up tenant a budget"));
    }
    Ok(tenant_id.clone())
}

/// This commits before the user's row is written, so whoever finds the user finds their budget too.
async fn open_account(users: &Users, tenant_id: &str, name: &str) -> Result<(), Status> {
    if !directory::has_tenant(&users.db, tenant_id).await? {
        return Err(refuse(Code::PermissionDenied, "NO_TENANT", "the tenant that your account maps to does not exist"));
    }
    let limits = Limits { monthly: Some(users.terms().monthly_budget_usd.nanos), ..Limits::default() };
    let (db, tenant_id, name) = (users.db.clone(), tenant_id.to_owned(), name.to_owned());
    detached(async move {
        let mut tx = db.begin().await?;
        accounts::enroll(&mut tx, &tenant_id, &name, limits).await?;
        Ok(tx.commit().await?)
    })
    .await
}
