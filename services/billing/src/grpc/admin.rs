//! The operator's controls.

use crate::{directory, pauses};
use caravan_chassis::db::Db;
use caravan_chassis::grpc::status::{invalid, not_found};
use caravan_chassis::grpc::{Reply, caller, detached};
use caravan_chassis::ids::is_name;
use caravan_chassis::money::{format_usd, parse_usd};
use caravan_proto::billing::admin_service_server::AdminService;
use caravan_proto::billing::*;
use caravan_proto::common::{Caller, Role};
use tonic::{Request, Response, Status};

pub struct Admin(pub Db);

#[tonic::async_trait]
impl AdminService for Admin {
    async fn create_tenant(&self, request: Request<CreateTenantRequest>) -> Reply<CreateTenantResponse> {
        let (db, CreateTenantRequest { name, budget_usd }) = (self.0.clone(), request.into_inner());
        check_name("name", &name)?;
        let budget =
            budget_usd.as_deref().map(parse_usd).transpose().map_err(|problem| invalid("budget_usd", problem))?;
        detached(async move {
            let id = directory::create_tenant(&db, &name, budget).await?;
            Ok(Response::new(CreateTenantResponse { id, name, budget_usd: budget.map(format_usd) }))
        })
        .await
    }

    async fn create_key(&self, request: Request<CreateKeyRequest>) -> Reply<CreateKeyResponse> {
        let CreateKeyRequest { tenant_id, user, role } = request.into_inner();
        let holder = Caller { tenant_id, user, role };
        check_name("user", &holder.user)?;
        if holder.role() == Role::Unspecified {
            return Err(invalid("role", "must be `user`, `service`, `staff` or `admin`"));
        }
        Ok(Response::new(directory::create_key(&self.0, &holder).await?.ok_or_else(|| not_found("tenant"))?))
    }

    async fn revoke_key(&self, request: Request<RevokeKeyRequest>) -> Reply<RevokeKeyResponse> {
        let is_known = directory::revoke_key(&self.0, &request.get_ref().id).await?;
        is_known.then(|| Response::new(RevokeKeyResponse {})).ok_or_else(|| not_found("key"))
    }

    async fn pause(&self, request: Request<PauseRequest>) -> Reply<PauseResponse> {
        let (caller, request) = caller(request)?;
        let scope = checked(request.scope)?;
        // A misspelt tenant would leave the operator believing that the brake is on.
        if let Some(tenant_id) = &scope.tenant_id
            && !directory::has_tenant(&self.0, tenant_id).await?
        {
            return Err(not_found("tenant"));
        }
        pauses::add(&self.0, &scope, &request.reason, &caller.user).await?;
        tracing::warn!(?scope, by = caller.user, "paused");
        Ok(Response::new(PauseResponse {}))
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<ResumeResponse> {
        let (caller, request) = caller(request)?;
        let scope = checked(request.scope)?;
        if !pauses::lift(&self.0, &scope).await? {
            return Err(not_found("pause"));
        }
        tracing::warn!(?scope, by = caller.user, "resumed");
        Ok(Response::new(ResumeResponse {}))
    }

    async fn list_pauses(&self, _: Request<ListPausesRequest>) -> Reply<ListPausesResponse> {
        Ok(Response::new(ListPausesResponse { items: pauses::all(&self.0).await?, next_page_token: String::new() }))
    }
}

fn check_name(field: &str, name: &str) -> Result<(), Status> {
    if is_name(name) { Ok(()) } else { Err(invalid(field, "must be a name of 1 to 256 bytes")) }
}

fn checked(scope: Option<PauseScope>) -> Result<PauseScope, Status> {
    let scope = scope.unwrap_or_default();
    let parts = [("scope.tenant_id", &scope.tenant_id), ("scope.user", &scope.user), ("scope.tool", &scope.tool)];
    parts.iter().try_for_each(|(field, name)| name.as_ref().map_or(Ok(()), |name| check_name(field, name)))?;
    if scope.user.is_some() && scope.tenant_id.is_none() {
        Err(invalid("scope.user", "needs `tenant_id`"))
    } else if scope.everything == parts.iter().any(|(_, name)| name.is_some()) {
        Err(invalid("scope", "must name a tenant, a user or a tool, or else set `everything`"))
    } else {
        Ok(scope)
    }
}
