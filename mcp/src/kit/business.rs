//! Whose records a caller sees, on a server that holds the customers of one business.

use super::access::Role;
use super::{Call, Settings, ToolError};

/// The tenant whose staff and customers these are. A name or a role in any other means nothing here.
#[derive(Clone)]
pub(crate) struct Business {
    tenant: String,
}

/// A caller who belongs to the business.
pub(crate) struct Sight {
    pub user: String,
    pub is_staff: bool,
}

impl Business {
    pub(crate) fn of(settings: &Settings) -> Self {
        Self { tenant: settings.get("BUSINESS_TENANT").unwrap_or_else(|| "default".to_owned()) }
    }

    pub(crate) fn sight(&self, call: &Call) -> Result<Sight, ToolError> {
        let caller = call.known_caller()?;
        ToolError::unless(
            caller.is_direct || caller.role == Role::Admin || caller.tenant == self.tenant,
            "This server holds another tenant's records. Do not retry: the operator chooses it with BUSINESS_TENANT.",
        )?;
        Ok(Sight { user: caller.user.clone(), is_staff: caller.role >= Role::Staff })
    }
}

impl Sight {
    /// Whether a record with this address, and this link to a user, is the caller's own. A person's name never
    /// counts: two customers may share one.
    pub(crate) fn owns(&self, email: Option<&str>, linked_user: Option<&str>) -> bool {
        linked_user == Some(&self.user)
            || email.is_some_and(|email| email.contains('@') && email.eq_ignore_ascii_case(&self.user))
    }

    pub(crate) fn require_staff(&self) -> Result<(), ToolError> {
        ToolError::unless(self.is_staff, "Only staff may see this. Do not retry.")
    }
}
