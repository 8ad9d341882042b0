//! The billing service: tenants and keys, the emergency brake, prices, holds and the ledger.

mod accounts;
mod arrivals;
mod calendar;
mod credentials;
mod directory;
mod grpc;
mod ledger;
mod meter;
mod oidc;
mod pauses;
mod prices;
mod privacy;
mod reports;
mod stripe;
#[cfg(test)]
mod tests;
mod users;

use caravan_chassis::db::{Db, Schema};
use caravan_chassis::grpc::{Access, Server};
use caravan_chassis::ids::sha256;
use caravan_project::Current;
use caravan_proto::billing::admin_service_server::AdminServiceServer;
use caravan_proto::billing::billing_service_server::BillingServiceServer;
use caravan_proto::billing::identity_service_server::IdentityServiceServer;
use caravan_proto::billing::login_service_server::LoginServiceServer;
use caravan_proto::billing::meter_service_server::MeterServiceServer;
use caravan_proto::billing::privacy_service_server::PrivacyServiceServer;
use caravan_proto::billing::user_service_server::UserServiceServer;
use caravan_proto::common::Role;
use std::sync::Arc;

pub use meter::restore::settle_open_holds;
pub use oidc::SetupError;
pub use stripe::outbox::doubt_unexported_usage;
pub use stripe::{ExportError, export_to_stripe};

pub static SCHEMA: Schema = Schema {
    service: "billing",
    migration_table: "billing_migrations",
    migrations: &[include_str!("../migrations/0001_identity.sql"), include_str!("../migrations/0002_books.sql")],
};

/// `bootstrap_key` is never stored, so changing it revokes the old one.
pub fn register(server: &mut Server, db: Db, project: Current, bootstrap_key: Option<&str>) -> Result<(), SetupError> {
    // A reload does not change the identity provider.
    let oidc = project.get().settings.oidc.clone();
    let has_oidc_login = oidc.as_ref().is_some_and(|oidc| oidc.client_id.is_some());
    let oidc = oidc.as_ref().map(oidc::Oidc::new).transpose()?.map(Arc::new);
    let users = users::Users { db: db.clone(), project: project.clone() };
    let identity =
        grpc::Identity { users: users.clone(), oidc: oidc.clone(), bootstrap_hash: bootstrap_key.map(sha256) };
    let meter = grpc::Metering(meter::Meter::new(db.clone(), project));
    server
        .add(Access::Mesh, IdentityServiceServer::new(identity))
        .add(Access::Mesh, LoginServiceServer::new(grpc::Login { users: users.clone(), oidc, has_oidc_login }))
        .add(Access::Mesh, MeterServiceServer::new(meter))
        .add(Access::Mesh, PrivacyServiceServer::new(users.clone()))
        .add(Access::Key(Role::User), BillingServiceServer::new(grpc::Billing(db.clone())))
        .add(Access::Key(Role::User), UserServiceServer::new(users.clone()))
        .add(Access::Key(Role::Admin), AdminServiceServer::new(grpc::Admin(users)))
        .sample_with(db.clone(), meter::measures::sample)
        .ready_with(db);
    Ok(())
}
