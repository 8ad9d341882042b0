//! The operator's controls.

use crate::users::{Users, as_caller};
use crate::{credentials, directory, pauses};
use caravan_chassis::grpc::status::{invalid, not_found, refuse};
use caravan_chassis::grpc::{Reply, caller, detached};
use caravan_chassis::ids::{is_name, new_id};
use caravan_chassis::money::{format_usd, parse_usd};
use caravan_chassis::now_ms;
use caravan_chassis::page::Page;
use caravan_proto::billing::admin_service_server::AdminService;
use caravan_proto::billing::*;
use caravan_proto::common::{Caller, Role};
use tonic::{Code, Request, Response, Status};

/// The end of the year 9999, which is the last that RFC 3339 can spell.
const LAST_SECOND: i64 = 253_402_300_799;

pub struct Admin(pub Users);

impl Admin {
    async fn holder(&self, tenant_id: &str, user: &str, role: Role) -> Result<Caller, Status> {
        if role == Role::Unspecified {
            return Err(invalid("role", "must be `user`, `service`, `staff` or `admin`"));
        }
        let user = self.0.named(tenant_id, user, Origin::Operator).await?;
        let self_registered = user.origin() == Origin::SignUp && role == Role::User;
        Ok(as_caller(user, role, self_registered))
    }
}

#[tonic::async_trait]
impl AdminService for Admin {
    async fn create_tenant(&self, request: Request<CreateTenantRequest>) -> Reply<CreateTenantResponse> {
        let (db, CreateTenantRequest { name, budget_usd, id }) = (self.0.db.clone(), request.into_inner());
        check_name("name", &name)?;
        let id = id.unwrap_or_else(|| new_id("tenant"));
        if !(1..=64).contains(&id.len())
            || !id.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_".contains(&byte))
        {
            return Err(invalid("id", "must be 1 to 64 letters, digits, `-` and `_`"));
        }
        let budget =
            budget_usd.as_deref().map(parse_usd).transpose().map_err(|problem| invalid("budget_usd", problem))?;
        detached(async move {
            if !directory::create_tenant(&db, &id, &name, budget).await? {
                return Err(refuse(Code::AlreadyExists, "ALREADY_EXISTS", "a tenant with this id exists"));
            }
            Ok(Response::new(CreateTenantResponse { id, name, budget_usd: budget.map(format_usd) }))
        })
        .await
    }

    async fn list_tenants(&self, request: Request<ListTenantsRequest>) -> Reply<ListTenantsResponse> {
        let page = Page::new(request.get_ref().page_size, &request.get_ref().page_token)?;
        let mut items = directory::tenants(&self.0.db, page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut items, |tenant| [tenant.id.clone()]);
        Ok(Response::new(ListTenantsResponse { items, next_page_token }))
    }

    async fn set_tenant_limits(&self, request: Request<SetTenantLimitsRequest>) -> Reply<SetTenantLimitsResponse> {
        directory::set_limits(&self.0.db, request.get_ref()).await?;
        let tenant = directory::tenant(&self.0.db, &request.get_ref().tenant_id).await?;
        Ok(Response::new(SetTenantLimitsResponse { tenant: Some(tenant.ok_or_else(|| not_found("tenant"))?) }))
    }

    async fn create_key(&self, request: Request<CreateKeyRequest>) -> Reply<CreateKeyResponse> {
        let (caller, request) = caller(request)?;
        if !request.label.is_empty() {
            check_name("label", &request.label)?;
        }
        if request.expires_at.is_some_and(|time| !(now_ms() / 1000..=LAST_SECOND).contains(&time.seconds)) {
            return Err(invalid("expires_at", "must be in the future, and before the year 10000"));
        }
        let holder = self.holder(&request.tenant_id, &request.user, request.role()).await?;
        let expires_at = request.expires_at.map(caravan_proto::unix_ms);
        let created = credentials::create_key(&self.0.db, &holder, &request.label, expires_at).await?;
        tracing::info!(key_id = created.id, role = ?holder.role(), by = caller.user, "created a key");
        Ok(Response::new(created))
    }

    async fn list_keys(&self, request: Request<ListKeysRequest>) -> Reply<ListKeysResponse> {
        let request = request.into_inner();
        if request.user.is_some() && request.tenant_id.is_none() {
            return Err(invalid("user", "needs `tenant_id`"));
        }
        let page = Page::new(request.page_size, &request.page_token)?;
        let mut items = credentials::keys(&self.0.db, &request, page.after(0)?, page.limit()).await?;
        let next_page_token = page.finish(&mut items, |key| [key.id.clone()]);
        Ok(Response::new(ListKeysResponse { items, next_page_token }))
    }

    async fn revoke_key(&self, request: Request<RevokeKeyRequest>) -> Reply<RevokeKeyResponse> {
        let (caller, RevokeKeyRequest { id }) = caller(request)?;
        if !credentials::revoke_key(&self.0.db, &id).await? {
            return Err(not_found("key"));
        }
        tracing::info!(key_id = id, by = caller.user, "revoked a key");
        Ok(Response::new(RevokeKeyResponse {}))
    }

    async fn create_login_link(&self, request: Request<CreateLoginLinkRequest>) -> Reply<CreateLoginLinkResponse> {
        let (caller, request) = caller(request)?;
        let role = match (request.role, &request.user) {
            (Some(_), _) => request.role(),
            (None, Some(_)) => Role::User,
            (None, None) => caller.role(),
        };
        let tenant_id = request.tenant_id.as_ref().unwrap_or(&caller.tenant_id);
        let holder = self.holder(tenant_id, request.user.as_ref().unwrap_or(&caller.user), role).await?;
        let Session { secret, expires_at } = credentials::create_link(&self.0.db, &holder).await?;
        tracing::info!(tenant_id, user = holder.user, ?role, by = caller.user, "created a login link");
        // A browser sends no fragment, so the secret reaches no access log and no previewer's request.
        Ok(Response::new(CreateLoginLinkResponse { url: format!("/auth/link#{secret}"), expires_at }))
    }

    async fn end_sessions(&self, request: Request<EndSessionsRequest>) -> Reply<EndSessionsResponse> {
        let EndSessionsRequest { tenant_id, user } = request.into_inner();
        // A misspelt name must not pass for a user who is now logged out.
        self.0.find(&tenant_id, &user).await?.ok_or_else(|| not_found("user"))?;
        let ended = credentials::end_sessions(&self.0.db, &tenant_id, &user).await? as u32;
        Ok(Response::new(EndSessionsResponse { ended }))
    }

    async fn pause(&self, request: Request<PauseRequest>) -> Reply<PauseResponse> {
        let (caller, request) = caller(request)?;
        let scope = checked(request.scope)?;
        // A misspelt tenant would leave the operator believing that the brake is on.
        if let Some(tenant_id) = &scope.tenant_id
            && !directory::has_tenant(&self.0.db, tenant_id).await?
        {
            return Err(not_found("tenant"));
        }
        pauses::add(&self.0.db, &scope, &request.reason, &caller.user).await?;
        tracing::warn!(?scope, by = caller.user, "paused");
        Ok(Response::new(PauseResponse {}))
    }

    async fn resume(&self, request: Request<ResumeRequest>) -> Reply<ResumeResponse> {
        let (caller, request) = caller(request)?;
        let scope = checked(request.scope)?;
        if !pauses::lift(&self.0.db, &scope).await? {
            return Err(not_found("pause"));
        }
        tracing::warn!(?scope, by = caller.user, "resumed");
        Ok(Response::new(ResumeResponse {}))
    }

    async fn list_pauses(&self, _: Request<ListPausesRequest>) -> Reply<ListPausesResponse> {
        Ok(Response::new(ListPausesResponse { items: pauses::all(&self.0.db).await?, next_page_token: String::new() }))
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
