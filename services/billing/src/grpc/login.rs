//! Begins and ends sessions, for the gateway.

use crate::arrivals::{self, Arrival};
use crate::oidc::Oidc;
use crate::users::{DOOR_PREFIX, Users};
use crate::{accounts, credentials};
use caravan_chassis::grpc::status::{invalid, not_found, refuse, unauthenticated};
use caravan_chassis::grpc::{Reply, detached};
use caravan_proto::billing::login_service_server::LoginService;
use caravan_proto::billing::*;
use std::sync::Arc;
use tonic::{Code, Request, Response, Status};

pub struct Login {
    pub users: Users,
    pub oidc: Option<Arc<Oidc>>,
    pub has_oidc_login: bool,
}

impl Login {
    fn oidc(&self) -> Result<&Oidc, Status> {
        self.oidc.as_deref().ok_or_else(|| not_found("login: caravan.toml has no [oidc]"))
    }

    async fn session_for(&self, arrival: Arrival) -> Result<Option<Session>, Status> {
        let caller = arrivals::admit(&self.users, arrival).await?;
        tracing::info!(tenant_id = caller.tenant_id, user = caller.user, role = ?caller.role(), "logged in");
        Ok(Some(credentials::create_session(&self.users, &caller).await?))
    }
}

fn spent() -> Status {
    unauthenticated("this link has been used or has expired: `caravan admin login-link` makes another")
}

#[tonic::async_trait]
impl LoginService for Login {
    async fn get_login_options(&self, _: Request<GetLoginOptionsRequest>) -> Reply<GetLoginOptionsResponse> {
        let is_sign_up_open = match &self.users.terms().sign_up_tenant {
            Some(tenant_id) => accounts::has_budget(&self.users.db, tenant_id).await?,
            None => false,
        };
        let (token_issuer, token_audience) = self.oidc.as_deref().and_then(Oidc::issuer_and_audience).unzip();
        let has_oidc_login = self.has_oidc_login;
        Ok(Response::new(GetLoginOptionsResponse { has_oidc_login, is_sign_up_open, token_issuer, token_audience }))
    }

    async fn begin_login(&self, request: Request<BeginLoginRequest>) -> Reply<BeginLoginResponse> {
        Ok(Response::new(self.oidc()?.begin_login(&request.get_ref().redirect_uri).await?))
    }

    async fn finish_login(&self, request: Request<FinishLoginRequest>) -> Reply<FinishLoginResponse> {
        let arrival = self.oidc()?.finish_login(request.get_ref()).await?;
        Ok(Response::new(FinishLoginResponse { session: self.session_for(arrival).await? }))
    }

    async fn redeem_link(&self, request: Request<RedeemLinkRequest>) -> Reply<RedeemLinkResponse> {
        let session = credentials::redeem_link(&self.users, &request.get_ref().token).await?.ok_or_else(spent)?;
        Ok(Response::new(RedeemLinkResponse { session: Some(session) }))
    }

    async fn enter_by_door(&self, request: Request<EnterByDoorRequest>) -> Reply<EnterByDoorResponse> {
        let EnterByDoorRequest { door, subject, display_name, is_closed, link_token } = request.into_inner();
        if !(1..=32).contains(&door.len()) || !door.bytes().all(|byte| byte.is_ascii_lowercase()) {
            return Err(invalid("door", "must be 1 to 32 lower-case letters"));
        }
        if subject.is_empty() {
            return Err(invalid("subject", "must not be empty"));
        }
        let source = format!("{DOOR_PREFIX}{door}");
        let person = format!("{source}:{subject}");
        if let Some(token) = link_token {
            let (db, person) = (self.users.db.clone(), person.clone());
            detached(
                async move { credentials::link_person(&db, &token, &person).await?.then_some(()).ok_or_else(spent) },
            )
            .await?;
        }
        if let Some(linked) = credentials::linked_to(&self.users, &person).await? {
            let session = credentials::create_session(&self.users, &linked).await?;
            return Ok(Response::new(EnterByDoorResponse { session: Some(session) }));
        } else if is_closed {
            return Err(refuse(Code::PermissionDenied, "SIGN_UP_CLOSED", "you have no account here"));
        }
        let arrival = Arrival { source, subject, display_name, email: String::new(), placement: None };
        Ok(Response::new(EnterByDoorResponse { session: self.session_for(arrival).await? }))
    }

    async fn log_out(&self, request: Request<LogOutRequest>) -> Reply<LogOutResponse> {
        credentials::end_session(&self.users.db, &request.get_ref().session_hash).await?;
        Ok(Response::new(LogOutResponse {}))
    }
}
