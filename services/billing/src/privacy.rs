//! Billing's part in exporting and erasing: what it knows of a person besides amounts.

use crate::meter::entries_of;
use crate::users::Users;
use caravan_chassis::db::{Rows, Sql};
use caravan_chassis::grpc::Reply;
use caravan_proto::billing::privacy_service_server::PrivacyService;
use caravan_proto::billing::{
    ForgetRequest, ForgetResponse, GetProfileRequest, GetProfileResponse, ScrubRequest, ScrubResponse,
};
use tonic::{Request, Response};

#[tonic::async_trait]
impl PrivacyService for Users {
    async fn get_profile(&self, request: Request<GetProfileRequest>) -> Reply<GetProfileResponse> {
        let GetProfileRequest { tenant_id, user } = request.get_ref();
        Ok(Response::new(GetProfileResponse { user: self.find(tenant_id, user).await? }))
    }

    async fn scrub(&self, _: Request<ScrubRequest>) -> Reply<ScrubResponse> {
        self.db.scrub().await?;
        Ok(Response::new(ScrubResponse {}))
    }

    async fn forget(&self, request: Request<ForgetRequest>) -> Reply<ForgetResponse> {
        let ForgetRequest { tenant_id, run_ids, user } = request.get_ref();
        let mut numbers = Vec::new();
        for run_id in run_ids {
            numbers.extend(entries_of(&self.db, tenant_id, run_id).await?);
        }
        let entries = Sql::new("UPDATE ledger SET metadata = NULL WHERE tenant_id = ? AND metadata IS NOT NULL")
            .push("AND number IN (SELECT entry FROM ?)")
            .bind(tenant_id);
        self.db.execute(entries.bind_rows(Rows::of(&numbers).int("entry", |number| *number).build())).await?;
        if let Some(user) = user {
            let profile =
                Sql::new("UPDATE users SET display_name = '', email = '' WHERE tenant_id = ? AND user_name = ?");
            self.db.execute(profile.bind(tenant_id).bind(user)).await?;
        }
        Ok(Response::new(ForgetResponse {}))
    }
}
