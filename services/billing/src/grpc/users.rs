//! Who the caller is, and the users of their tenant.

use crate::directory;
use crate::users::Users;
use caravan_chassis::grpc::status::{forbidden, not_found};
use caravan_chassis::grpc::{Reply, USER_HEADER, caller};
use caravan_chassis::page::Page;
use caravan_proto::billing::user_service_server::UserService;
use caravan_proto::billing::*;
use caravan_proto::common::{Caller, Role};
use tonic::{Request, Response, Status};

impl Users {
    /// The tenant that a request is about. Only the operator may look beyond their own.
    async fn tenant_for(&self, caller: &Caller, named: Option<&String>) -> Result<String, Status> {
        match named.filter(|named| **named != caller.tenant_id) {
            None => Ok(caller.tenant_id.clone()),
            Some(id) if caller.role() == Role::Admin && directory::has_tenant(&self.db, id).await? => Ok(id.clone()),
            Some(_) => Err(not_found("tenant")),
        }
    }
}

/// A backend that passes a user's request on must not lend them its say over the others.
fn manager<T>(request: Request<T>) -> Result<(Caller, T), Status> {
    if request.metadata().contains_key(USER_HEADER) {
        return Err(forbidden(format!("send this without `{USER_HEADER}`")));
    }
    caller(request)
}

#[tonic::async_trait]
impl UserService for Users {
    async fn get_me(&self, request: Request<GetMeRequest>) -> Reply<GetMeResponse> {
        let Caller { tenant_id, user, role, self_registered, runs_per_minute, runs_at_once } = caller(request)?.0;
        let User { display_name, email, .. } = self.find(&tenant_id, &user).await?.unwrap_or_default();
        Ok(Response::new(GetMeResponse {
            tenant_name: directory::tenant(&self.db, &tenant_id).await?.unwrap_or_default().name,
            tenant_id,
            user,
            display_name,
            email,
            role,
            self_registered,
            runs_per_minute,
            runs_at_once,
        }))
    }

    async fn list_users(&self, request: Request<ListUsersRequest>) -> Reply<ListUsersResponse> {
        let (caller, request) = manager(request)?;
        if caller.role() < Role::Service {
            return Err(forbidden("this needs the role `service`, `staff` or `admin`"));
        }
        let tenant_id = self.tenant_for(&caller, request.tenant_id.as_ref()).await?;
        let page = Page::new(request.page_size, &request.page_token)?;
        let mut items = self.list(&tenant_id, page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut items, |user| [user.user.clone()]);
        Ok(Response::new(ListUsersResponse { items, next_page_token }))
    }

    async fn set_user_limits(&self, request: Request<SetUserLimitsRequest>) -> Reply<SetUserLimitsResponse> {
        let (caller, request) = manager(request)?;
        let origin = match caller.role() {
            Role::Service => Origin::Service,
            Role::Admin => Origin::Operator,
            _ => return Err(forbidden("this needs the role `service` or `admin`")),
        };
        let tenant_id = self.tenant_for(&caller, request.tenant_id.as_ref()).await?;
        self.named(&tenant_id, &request.user, origin).await?;
        self.set_limits(&tenant_id, &request).await?;
        Ok(Response::new(SetUserLimitsResponse { user: self.find(&tenant_id, &request.user).await? }))
    }
}
