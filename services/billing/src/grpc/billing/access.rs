//! Whose books a caller may read, and whose they may change.

use crate::accounts::{AccountId, TENANT_ACCOUNT};
use crate::reports::Reader;
use crate::reports::balances::Tenant;
use caravan_chassis::db::Db;
use caravan_chassis::grpc::status::{forbidden, invalid, not_found};
use caravan_chassis::grpc::{USER_HEADER, caller};
use caravan_chassis::ids::is_name;
use caravan_proto::common::{Caller, Role};
use tonic::{Request, Status};

pub struct Asker {
    pub caller: Caller,
    /// A `user`, or a `service` key that acts for one.
    is_one_user: bool,
}

impl Asker {
    pub fn of<T>(request: Request<T>) -> Result<(Self, T), Status> {
        let acts_for_user = request.metadata().contains_key(USER_HEADER);
        let (caller, message) = caller(request)?;
        Ok((Self { is_one_user: acts_for_user || caller.role() < Role::Service, caller }, message))
    }

    pub fn operator<T>(request: Request<T>) -> Result<(Self, T), Status> {
        let (asker, message) = Self::of(request)?;
        if asker.is_operator() {
            Ok((asker, message))
        } else {
            Err(forbidden("this needs a key with the role `admin`"))
        }
    }

    /// One who sets users' budgets. A backend that passes its users' requests on must not lend them that right.
    pub fn manager<T>(request: Request<T>) -> Result<(Self, T), Status> {
        let (asker, message) = Self::of(request)?;
        if asker.is_operator() || (asker.caller.role() == Role::Service && !asker.is_one_user) {
            Ok((asker, message))
        } else {
            Err(forbidden(format!("this needs an `admin` key, or a `service` key without `{USER_HEADER}`")))
        }
    }

    fn is_operator(&self) -> bool {
        self.caller.role() == Role::Admin
    }

    pub fn reader(&self) -> Reader {
        if self.is_operator() { Reader::Operator } else { Reader::Customer }
    }

    /// The account that a request names, if the caller may see it.
    pub async fn account(
        &self,
        db: &Db,
        tenant_id: &Option<String>,
        user: &Option<String>,
    ) -> Result<(AccountId, Tenant), Status> {
        let tenant_id = tenant_id.as_ref().unwrap_or(&self.caller.tenant_id).clone();
        if tenant_id != self.caller.tenant_id && !self.is_operator() {
            return Err(not_found("tenant"));
        }
        let user = match user {
            Some(user) if !is_name(user) => return Err(invalid("user", "must be a name of 1 to 256 bytes")),
            Some(user) if self.is_one_user && *user != self.caller.user => return Err(not_found("user")),
            Some(user) => user,
            None if self.is_one_user => &self.caller.user,
            None => TENANT_ACCOUNT,
        };
        let tenant = Tenant::read(db, &tenant_id).await?.ok_or_else(|| not_found("tenant"))?;
        Ok((AccountId { tenant_id, user: user.to_owned() }, tenant))
    }

    /// A tenant's own budget is what the operator allows it.
    pub fn check_may_fund(&self, account: &AccountId) -> Result<(), Status> {
        if self.is_operator() || account.user().is_some() {
            Ok(())
        } else {
            Err(forbidden("only an `admin` key may change a tenant's own budget: name a `user`"))
        }
    }
}
