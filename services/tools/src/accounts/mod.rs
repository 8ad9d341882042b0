//! Users' own accounts at remote servers: a line that carries the user's token, and the tools that the token is shown.

mod consent;
mod seal;
mod tables;

use crate::catalog::Catalog;
use crate::mcp::{Credential, Failure, Line, NoLine, Upstream};
use crate::oauth::{self, Challenge, Tokens};
use crate::store::{AccountKey, Store, until_stored};
use crate::tasks::Tasks;
use caravan_chassis::db::DbError;
use caravan_project::Environment;
use caravan_proto::common::Caller;
use seal::Sealer;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::oneshot;
use tokio::time::{sleep, timeout};

pub const TOKEN_KEY: &str = "CARAVAN_TOKEN_KEY";
pub const PUBLIC_URL: &str = "CARAVAN_PUBLIC_URL";

/// Longer than a request to an authorization server may take.
const REFRESH_LEASE: Duration = Duration::from_secs(30);
const REFRESH_POLL: Duration = Duration::from_millis(100);

pub struct Accounts {
    catalog: Arc<Catalog>,
    store: Store,
    sealer: Option<Sealer>,
    public_url: Option<String>,
    tasks: Tasks,
}

struct Connected {
    tokens: Tokens,
    version: String,
    connected_at: i64,
}

impl From<DbError> for NoLine {
    fn from(error: DbError) -> Self {
        Self::Undecided(error.into())
    }
}

fn key_of(upstream: &Upstream, caller: &Caller) -> AccountKey {
    AccountKey {
        tenant_id: caller.tenant_id.clone(),
        user: caller.user.clone(),
        server: upstream.name.clone(),
        fingerprint: upstream.fingerprint().unwrap_or_default().to_owned(),
    }
}

impl Accounts {
    pub fn new(catalog: Arc<Catalog>, store: Store, environment: &Environment, tasks: &Tasks) -> Arc<Self> {
        let public_url = environment.get(PUBLIC_URL).map(|url| url.trim_end_matches('/').to_owned());
        let sealer = environment.get(TOKEN_KEY).and_then(Sealer::new);
        Arc::new(Self { catalog, store, sealer, public_url, tasks: tasks.clone() })
    }

    /// A line on which `caller` can call. A server that has never asked for an account costs no query.
    pub async fn line(self: &Arc<Self>, upstream: &Arc<Upstream>, caller: &Caller) -> Result<Line, NoLine> {
        if !upstream.uses_accounts() {
            return upstream.line_for(caller, None).await;
        }
        // Boxed, so that other calls do not carry its size.
        Box::pin(async {
            let account = match self.connected(&key_of(upstream, caller)).await? {
                Some(account) if account.tokens.should_refresh() => {
                    self.refreshed(upstream, caller, &account.version).await?
                }
                account => account,
            };
            match self.open(upstream, caller, account.as_ref()).await {
                Err(NoLine::Challenged(challenge)) if account.is_some() => {
                    self.line_after(upstream, caller, account.map(|it| it.version), challenge).await
                }
                opened => opened,
            }
        })
        .await
    }

    /// A line with a better token than the version that met `challenge`, if one can be had without the user.
    pub async fn line_after(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
        caller: &Caller,
        refused: Option<String>,
        challenge: Challenge,
    ) -> Result<Line, NoLine> {
        let account = match self.connected(&key_of(upstream, caller)).await? {
            Some(newer) if Some(&newer.version) != refused.as_ref() => Some(newer),
            Some(same) if !challenge.wants_more_scope => self.refreshed(upstream, caller, &same.version).await?,
            _ => None,
        };
        let account = account.ok_or(NoLine::Challenged(challenge))?;
        upstream.note_accounts();
        self.open(upstream, caller, Some(&account)).await
    }

    async fn connected(&self, key: &AccountKey) -> Result<Option<Connected>, DbError> {
        let stored = self.store.account(key).await?;
        let Some(sealed) = stored.tokens else { return Ok(None) };
        let tokens = self.sealer.as_ref().and_then(|sealer| sealer.open(key, &sealed));
        if tokens.is_none() {
            tracing::warn!(
                server = key.server,
                "a user's tokens were sealed with a key that {TOKEN_KEY} does not list"
            );
        }
        Ok(tokens.map(|tokens| Connected { tokens, version: stored.version, connected_at: stored.connected_at }))
    }

    /// An account's connection lists its own tools, since they may depend on the token.
    async fn open(&self, upstream: &Upstream, caller: &Caller, account: Option<&Connected>) -> Result<Line, NoLine> {
        let Some(Connected { tokens, version, connected_at }) = account else {
            return upstream.line_for(caller, None).await;
        };
        let credential = Credential { account: *connected_at, token: &tokens.access, version };
        let line = upstream.line_for(caller, Some(credential)).await?;
        if line.is_listing_due() {
            match Box::pin(line.list()).await {
                Ok(all) => self.store.save_own_definitions(&key_of(upstream, caller), *connected_at, all).await?,
                Err(Failure::Challenged(challenge)) => return Err(NoLine::Challenged(challenge)),
                Err(failure) => {
                    tracing::warn!(server = upstream.name, error = %failure, "could not list a user's tools");
                    return Err(NoLine::Down);
                }
            }
            line.note_listed();
        }
        Ok(line)
    }

    /// What follows the tokens of `version`. A refresh token may work only once, so one replica refreshes while the
    /// others wait and read again.
    async fn refreshed(
        self: &Arc<Self>,
        upstream: &Arc<Upstream>,
        caller: &Caller,
        version: &str,
    ) -> Result<Option<Connected>, NoLine> {
        let (key, began) = (key_of(upstream, caller), Instant::now());
        while began.elapsed() < 2 * REFRESH_LEASE {
            let account = match self.connected(&key).await? {
                Some(account) if account.version == version => account,
                newer => return Ok(newer),
            };
            let (accounts, upstream, key, (tell, told)) =
                (self.clone(), upstream.clone(), key.clone(), oneshot::channel());
            // In a task that outlives its caller: new tokens that are not stored are lost, and the old ones with them.
            self.tasks
                .spawn_with_cleanup(async move { drop(tell.send(accounts.refresh(&upstream, &key, account).await)) });
            told.await.map_err(|_| NoLine::stopping())??;
        }
        Err(NoLine::Down)
    }

    /// Refreshes the tokens, or waits a little if somebody else is doing that.
    async fn refresh(&self, upstream: &Upstream, key: &AccountKey, old: Connected) -> Result<(), NoLine> {
        let (resource, sealer) = upstream.oauth.as_ref().zip(self.sealer.as_ref()).ok_or(NoLine::Down)?;
        if !self.store.begin_refresh(key, &old.version, REFRESH_LEASE.as_millis() as i64).await? {
            sleep(REFRESH_POLL).await;
            return Ok(());
        }
        let refreshed = resource.refresh(&old.tokens).await;
        if let Err(error) = &refreshed {
            tracing::warn!(server = key.server, error = error.text(), "could not refresh a user's token");
        }
        let sealed = match &refreshed {
            Ok(new) => Some(sealer.seal(key, new)),
            Err(oauth::Error::Rejected(_)) => None,
            Err(oauth::Error::Failed(_)) => {
                self.store.give_up_refresh(key, &old.version).await?;
                return Err(NoLine::Down);
            }
        };
        let stored = until_stored("a user's tokens", || self.store.end_refresh(key, &old.version, sealed.as_deref()));
        timeout(REFRESH_LEASE, stored).await.map_err(|_| NoLine::Down)
    }
}
