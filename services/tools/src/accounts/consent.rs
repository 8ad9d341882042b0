//! How a user connects an account, sees it and disconnects it.
//!
//! An authorization is stored in the row of the user who began it, and is looked for only in the rows of the user who
//! comes back. So no link or callback that is passed to somebody else can attach one's account to the other.

use super::seal::Sealer;
use super::{Accounts, PUBLIC_URL, TOKEN_KEY, key_of};
use crate::mcp::{Kind, Upstream};
use crate::oauth::{self, Attempt, Challenge, Resource};
use crate::result;
use crate::rounds::Round;
use caravan_chassis::grpc::status::{invalid, not_found, refuse};
use caravan_chassis::ids;
use caravan_project::ToolName;
use caravan_proto::common::{CallStatus, Caller};
use caravan_proto::timestamp;
use caravan_proto::tools::{Account, CallResult, FinishConnectingRequest, Question};
use serde_json::json;
use std::sync::Arc;
use tonic::{Code, Status};

fn cannot_connect(upstream: &Upstream, why: &str) -> Status {
    let text = format!("no account at the server `{}` can be connected: {why}", upstream.name);
    refuse(Code::FailedPrecondition, "NOT_CONNECTED", text)
}

impl Accounts {
    fn means<'a>(&'a self, upstream: &'a Upstream) -> Result<(&'a Resource, &'a Sealer, &'a str), Status> {
        let lacks = |why: &str| cannot_connect(upstream, why);
        let resource = upstream.oauth.as_ref().ok_or_else(|| lacks("its entry gives it a credential of its own"))?;
        let sealer = self.sealer.as_ref();
        let sealer =
            sealer.ok_or_else(|| lacks(&format!("the tools service needs a {TOKEN_KEY} of 32 characters or more")))?;
        let public_url =
            self.public_url.as_deref().ok_or_else(|| lacks(&format!("the tools service needs {PUBLIC_URL}")))?;
        Ok((resource, sealer, public_url))
    }

    /// The question that asks the user to meet a server's challenge, or else the call's result.
    pub async fn ask(
        &self,
        upstream: &Upstream,
        caller: &Caller,
        challenge: &Challenge,
        round: &Round,
    ) -> Result<Question, CallResult> {
        let question = async {
            let (resource, _, public_url) = self.means(upstream)?;
            resource.discover(challenge).await.map_err(|error| cannot_connect(upstream, error.text()))?;
            upstream.note_accounts();
            self.store.save_challenge(&key_of(upstream, caller), json!(challenge).to_string().into_bytes()).await?;
            let server =
                form_urlencoded::byte_serialize(upstream.name.as_bytes()).collect::<String>().replace('+', "%20");
            let step = if challenge.wants_more_scope { "Grant more access to" } else { "Connect" };
            let message = format!(
                "{step} your account at {}: open the link in a browser that is logged in here, and then confirm.",
                upstream.name
            );
            let question = round.ask_to_connect(&message, &format!("{public_url}/v1/accounts/{server}/connect"));
            question.map_err(|why| cannot_connect(upstream, why))
        };
        let status = if challenge.wants_more_scope { 403 } else { 401 };
        question.await.map_err(|refusal: Status| {
            result::with_text(
                CallStatus::Error,
                format!("The call was refused with HTTP {status}, and {}.", refusal.message()),
            )
        })
    }

    /// The servers that one of the caller's agents may use, and that could take an account.
    fn open_to(&self, caller: &Caller) -> Vec<Arc<Upstream>> {
        let project = self.catalog.table().project.clone();
        self.catalog.upstreams(|upstream| {
            let tool = ToolName { server: &upstream.name, tool: Kind::CONNECT_TOOL };
            let may_use =
                project.agents.values().any(|agent| agent.is_open_to(caller) && agent.may_use_server_of(tool));
            upstream.oauth.is_some() && may_use && !project.permissions.denies(tool.into())
        })
    }

    pub async fn list(&self, caller: &Caller) -> Result<Vec<Account>, Status> {
        self.catalog.warm_table().await;
        let rows = self.rows(caller).await?.into_iter().filter(|(_, row)| row.connected_at.is_some());
        let mut accounts: Vec<_> = rows
            .map(|(_, row)| Account { server: row.server, connected_at: row.connected_at.map(timestamp) })
            .collect();
        let unconnected = self.open_to(caller).into_iter().filter(|upstream| upstream.uses_accounts());
        accounts.extend(unconnected.map(|upstream| Account { server: upstream.name.clone(), connected_at: None }));
        accounts.sort_by(|one, other| one.server.cmp(&other.server));
        accounts.dedup_by(|one, other| one.server == other.server);
        Ok(accounts)
    }

    /// Returns where to send the user.
    pub async fn begin(&self, caller: &Caller, server: &str) -> Result<String, Status> {
        self.catalog.warm_table().await;
        let upstream =
            self.open_to(caller).into_iter().find(|it| it.name == server).ok_or_else(|| not_found("server"))?;
        let ((resource, sealer, public_url), key) = (self.means(&upstream)?, key_of(&upstream, caller));
        let stored = self.store.account(&key).await?;
        let challenge =
            stored.challenge.and_then(|json| serde_json::from_slice(&json).ok()).or_else(|| upstream.challenge());
        if challenge.is_none() && !upstream.uses_accounts() {
            return Err(not_found("server"));
        }
        let held = stored.tokens.and_then(|sealed| sealer.open(&key, &sealed));
        let earlier = stored.attempt.and_then(|sealed| sealer.open(&key, &sealed));
        let begun = resource.begin(public_url, &challenge.unwrap_or_default(), (held.as_ref(), earlier)).await;
        let (attempt, url) = begun.map_err(|error| cannot_connect(&upstream, error.text()))?;
        self.store.save_attempt(&key, &ids::content_hash(&attempt.state), sealer.seal(&key, &attempt)).await?;
        Ok(url)
    }

    /// Returns the server's name.
    pub async fn finish(self: Arc<Self>, caller: Caller, grant: FinishConnectingRequest) -> Result<String, Status> {
        let unknown =
            || refuse(Code::NotFound, "NOT_FOUND", "this user has no such authorization under way: begin again");
        let hash = ids::content_hash(&grant.state);
        let found = self.rows(&caller).await?.into_iter().find(|(_, row)| row.attempt_hash.as_ref() == Some(&hash));
        let (upstream, _) = found.ok_or_else(unknown)?;
        let ((resource, sealer, _), key) = (self.means(&upstream)?, key_of(&upstream, &caller));
        let sealed = self.store.account(&key).await?.attempt.ok_or_else(unknown)?;
        let attempt = sealer.open::<Attempt>(&key, &sealed);
        let attempt =
            attempt.ok_or_else(|| cannot_connect(&upstream, &format!("the replicas differ in {TOKEN_KEY}")))?;
        if attempt.state != grant.state || !self.store.spend_attempt(&key, &hash).await? {
            return Err(unknown());
        }
        let tokens = resource.finish(attempt, &grant.code, grant.iss.as_deref()).await;
        let tokens = tokens.map_err(|error: oauth::Error| cannot_connect(&upstream, error.text()))?;
        if !self.store.connect(&key, sealer.seal(&key, &tokens)).await? {
            return Err(unknown());
        }
        upstream.note_accounts();
        // So that the next run has the tools. If it fails, the first call lists them.
        drop(self.line(&upstream, &caller).await);
        Ok(key.server)
    }

    pub async fn disconnect(&self, caller: &Caller, server: &str) -> Result<(), Status> {
        if !ids::is_name(server) {
            return Err(invalid("server", "must be the name of a server"));
        }
        let upstream = self.catalog.upstreams(|upstream| upstream.name == server).pop();
        let account = match &upstream {
            Some(upstream) => self.connected(&key_of(upstream, caller)).await?,
            None => None,
        };
        self.store.disconnect(caller, server).await?;
        if let Some((resource, account)) = upstream.as_ref().and_then(|it| it.oauth.as_ref()).zip(account)
            && let Err(error) = resource.revoke(&account.tokens).await
        {
            tracing::warn!(server, error = error.text(), "could not revoke a user's token");
        }
        Ok(())
    }
}
