//! A route for each RPC of the public services. A handler's doc comment is its entry in `/openapi.json`.

mod accounts;
mod admin;
mod billing;
mod conversations;
mod data;
mod history;
mod login;
mod review;
mod runs;
mod shares;
mod tools;
mod users;

use axum::Json;
use caravan_chassis::grpc::Peers;
use caravan_chassis::problem::Problem;
use tonic::{Response, Status};
use utoipa_axum::router::OpenApiRouter;

type Answer<T> = Result<Json<T>, Problem>;

pub type Routes = OpenApiRouter<Peers>;

/// `guard` adds the check of a credential to the routes that need one.
pub fn all(guard: &dyn Fn(Routes) -> Routes) -> Routes {
    let public = login::routes().merge(shares::public()).merge(accounts::public());
    let groups = [
        runs::routes(),
        review::routes(),
        conversations::routes(),
        history::routes(),
        shares::routes(),
        data::routes(),
        tools::routes(),
        billing::routes(),
        users::routes(),
        admin::routes(),
    ];
    guard(groups.into_iter().fold(Routes::new(), Routes::merge)).merge(public).merge(crate::doors::routes(guard))
}

fn whole<T>(reply: Result<Response<T>, Status>) -> Answer<T> {
    Ok(Json(reply?.into_inner()))
}

/// gRPC wraps a resource in a response message; HTTP answers with the resource itself.
fn part<R, T: Default>(reply: Result<Response<R>, Status>, pick: fn(R) -> Option<T>) -> Answer<T> {
    Ok(Json(pick(reply?.into_inner()).unwrap_or_default()))
}
