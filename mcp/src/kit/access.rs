//! What a client may do, and for whom. The transport decides it, for each request.

use serde::Deserialize;
use serde_json::Value;

/// The person on whose behalf a tool is called.
#[derive(Clone, Deserialize, Eq, Hash, PartialEq)]
pub(crate) struct Caller {
    pub tenant: String,
    pub user: String,
    #[serde(default)]
    pub role: Role,
    /// Whether it holds a credential for this server, so that no bridge stands between to ask for approvals.
    #[serde(skip)]
    pub is_direct: bool,
}

/// Caravan's roles, from the least to the greatest.
#[derive(Clone, Copy, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Role {
    #[default]
    User,
    Service,
    Staff,
    Admin,
}

#[derive(Clone)]
pub(super) struct Access {
    /// Who the client is, when it speaks for itself.
    pub own: Option<Caller>,
    /// Whether it is a bridge, which may name others in `_meta["caravan/caller"]`.
    pub may_delegate: bool,
    pub may_read: bool,
    pub may_write: bool,
}

impl Access {
    /// For whoever started the process or holds its own token, and so has its keys already.
    pub(super) fn operator() -> Self {
        // No tenant of Caravan's has an empty id.
        let own = Caller { tenant: String::new(), user: "operator".to_owned(), role: Role::Admin, is_direct: true };
        Self { own: Some(own), may_delegate: true, may_read: true, may_write: true }
    }

    /// For a port with no token, where any local process could claim to be anyone.
    pub(super) fn anonymous() -> Self {
        Self { own: None, may_delegate: false, may_read: true, may_write: true }
    }

    /// A claim that is not believed leaves nobody: otherwise all of a bridge's users would become one.
    pub(super) fn caller(&self, claimed: Option<&Value>) -> Option<Caller> {
        match claimed {
            None => self.own.clone(),
            Some(claimed) => Caller::deserialize(claimed).ok().filter(|_| self.may_delegate),
        }
    }

    pub(super) fn allows(&self, is_change: bool) -> bool {
        if is_change { self.may_write } else { self.may_read }
    }
}
