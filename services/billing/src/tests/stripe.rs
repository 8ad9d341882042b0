//! The export, against a simulated meter.

use super::*;
use crate::stripe::{Exporter, outbox};
use caravan_project::Environment;
use caravan_sim::{MeterFault, StripeMeter};

/// One unit is ten output tokens.
fn exporter(db: &Db, stripe: &StripeMeter) -> Exporter {
    let settings = format!("stripe = {{ event_name = '{}', unit_usd = 0.0001 }}", StripeMeter::EVENT_NAME);
    let key_from_a_file = format!("{}\n", StripeMeter::KEY);
    let variables = [("CARAVAN_STRIPE_API_KEY", key_from_a_file.as_str()), ("CARAVAN_STRIPE_BASE_URL", stripe.url())];
    let environment = Environment::default().with(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
    Exporter::of(db.clone(), &toml::from_str(&settings).unwrap(), &environment).unwrap().unwrap()
}

async fn bill_to(tenant: &Tenant, user: &str, customer: &str) {
    tenant.set_terms(SetTermsRequest { user: named(user), customer_id: named(customer), ..Default::default() }).await;
}

async fn let_hours_pass(db: &Db, hours: i64) {
    let sql = Sql::new("UPDATE meter_events SET due_at = due_at - ?, in_doubt_since = in_doubt_since - ?");
    db.execute(sql.bind(hours * DAY_MS / 24).bind(hours * DAY_MS / 24)).await.unwrap();
}

async fn events(db: &Db, state: MeterEventState) -> Vec<MeterEvent> {
    outbox::list(db, state, None, 100).await.unwrap()
}

#[tokio::test]
async fn each_customer_is_billed_once_whatever_fails_and_however_many_replicas_export() {
    on_both_databases(&SCHEMA, async |db| {
        let (tenant, stripe) = (Tenant::new(&db, None).await, StripeMeter::start().await.unwrap());
        let replicas = [(); 3].map(|()| exporter(&db, &stripe));
        tenant.spend("ann", 1000).await.unwrap();
        bill_to(&tenant, "", "cus_acme").await;
        bill_to(&tenant, "ann", "cus_ann").await;
        stripe.fail([MeterFault::LoseAnswer, MeterFault::Refuse(429), MeterFault::LoseAnswer, MeterFault::Refuse(503)]);
        for round in 0..10 {
            join_all([tenant.spend("ann", 13), tenant.spend("bob", 20), tenant.spend("cy", 5)]).await;
            if round == 2 {
                tenant.correct("ann", -30 * OUTPUT).await.unwrap();
            }
            join_all(replicas.iter().map(async |replica| replica.export().await.unwrap())).await;
            let_hours_pass(&db, 1).await;
        }
        assert_eq!((stripe.total("cus_ann"), stripe.total("cus_acme")), (10, 25));
        assert_eq!(events(&db, MeterEventState::Sent).await.iter().map(|event| event.value).sum::<i64>(), 35);
    })
    .await;
}

#[tokio::test]
async fn an_event_whose_sender_died_is_sent_again_after_the_lease() {
    on_both_databases(&SCHEMA, async |db| {
        let (tenant, stripe) = (Tenant::new(&db, None).await, StripeMeter::start().await.unwrap());
        let exporter = exporter(&db, &stripe);
        bill_to(&tenant, "", "cus_acme").await;
        tenant.spend("ann", 70).await.unwrap();
        exporter.export().await.unwrap();
        // As a sender leaves it that dies between Stripe's answer and its own write.
        let unrecorded = "UPDATE meter_events SET state = ?, due_at = {now} + 60000, in_doubt_since = {now}";
        db.execute(Sql::new(unrecorded).bind(MeterEventState::Pending as i64)).await.unwrap();

        exporter.export().await.unwrap();
        assert_eq!(stripe.requests(), 1);
        let_hours_pass(&db, 1).await;
        exporter.export().await.unwrap();
        assert_eq!((stripe.requests(), stripe.total("cus_acme")), (2, 7));
        assert_eq!(events(&db, MeterEventState::Sent).await.len(), 1);
    })
    .await;
}

#[tokio::test]
async fn only_an_event_that_is_refused_or_a_day_in_doubt_waits_for_a_person() {
    on_both_databases(&SCHEMA, async |db| {
        for (status, state) in
            [(401, MeterEventState::Sent), (500, MeterEventState::Unknown), (400, MeterEventState::Refused)]
        {
            let (tenant, stripe) = (Tenant::new(&db, None).await, StripeMeter::start().await.unwrap());
            let exporter = exporter(&db, &stripe);
            bill_to(&tenant, "", "cus_acme").await;
            tenant.spend("ann", 70).await.unwrap();
            stripe.fail([MeterFault::Refuse(status)]);
            exporter.export().await.unwrap();
            let_hours_pass(&db, 24).await;
            exporter.export().await.unwrap();
            assert_eq!(stripe.requests(), if state == MeterEventState::Sent { 2 } else { 1 });

            let event = events(&db, state).await.remove(0);
            outbox::resolve(&db, &event.id, MeterEventState::Pending).await.unwrap();
            exporter.export().await.unwrap();
            assert_eq!((stripe.requests(), stripe.total("cus_acme")), (2, 7));
        }
    })
    .await;
}

#[tokio::test]
async fn usage_that_stripe_may_have_had_since_a_backup_waits_for_a_person() {
    on_both_databases(&SCHEMA, async |db| {
        let (tenant, stripe) = (Tenant::new(&db, None).await, StripeMeter::start().await.unwrap());
        let exporter = exporter(&db, &stripe);
        bill_to(&tenant, "", "cus_acme").await;
        tenant.spend("ann", 50).await.unwrap();
        stripe.fail([MeterFault::Refuse(429)]);
        exporter.export().await.unwrap();
        db.execute(Sql::new("UPDATE meter_events SET used_at = used_at - ?").bind(DAY_MS)).await.unwrap();
        tenant.spend("ann", 70).await.unwrap();

        outbox::doubt_unexported_usage(&db).await.unwrap();
        tenant.spend("ann", 30).await.unwrap();
        let_hours_pass(&db, 1).await;
        exporter.export().await.unwrap();
        assert_eq!(stripe.total("cus_acme"), 3);
        assert_eq!(events(&db, MeterEventState::Unknown).await.iter().map(|event| event.value).sum::<i64>(), 12);
    })
    .await;
}
