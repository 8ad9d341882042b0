//! The `product` server: a business's customers, orders, refunds and revenue, on Stripe.
//!
//! It is also the model for putting any product's API behind MCP: a tool for each task and not for each endpoint,
//! one client for the API, results cut to what a model needs, and limits that hold whatever the model is told.

mod amounts;
mod customers;
mod orders;
mod reference;
mod refund;
mod revenue;
mod stripe;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use self::customers::SearchCustomers;
use self::orders::GetCustomerOrders;
use self::reference::{Plans, Status, WeeklyReview};
use self::refund::CreateRefund;
use self::revenue::GetRevenueReport;
use self::stripe::Stripe;
use crate::ServeError;
use crate::kit::{Business, Server, Settings};

/// What all the tools share.
struct Shop {
    stripe: Stripe,
    business: Business,
}

pub(crate) fn server(settings: &Settings) -> Result<Server, ServeError> {
    let shop = Arc::new(Shop { stripe: Stripe::new(settings)?, business: Business::of(settings) });
    Ok(Server::new("product", settings)?
        .with(SearchCustomers(shop.clone()))
        .with(GetCustomerOrders(shop.clone()))
        .with(CreateRefund::new(shop.clone(), settings)?)
        .with(GetRevenueReport::new(shop.clone(), settings)?)
        .with_resource(Plans(shop.clone()))
        .with_resource(Status(shop))
        .with_prompt(WeeklyReview))
}
