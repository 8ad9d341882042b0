//! The villas app as its users meet it: in the messenger, with the demo's planner in the place of a model.

use crate::harness::*;
use crate::telegram::bot::{Bot, Chatter};
use caravan_sim::Telegram;
use jiff::ToSpan;

/// Asks for a change, and approves it.
async fn change(chatter: &Chatter<'_>, wish: &str, answer: &str) -> Value {
    let question = chatter.ask(wish, "Approve this?").await;
    assert_eq!(chatter.press(&question, "Approve").await, "Approved.");
    chatter.hear(answer).await
}

#[tokio::test]
async fn two_guests_who_race_for_a_week_end_with_exactly_one_booking_across_a_restart() {
    let mut world = World::sqlite().await;
    let bot = Bot::start(&mut world).await;
    world.set("CARAVAN_TELEGRAM_DEMO_TOKEN", Telegram::TOKEN);
    let mut caravan = world.up_with(&["--project", "villas", "--demo"]).await;
    let link = async |id, user| bot.linked(&caravan, id, user, "user").await;
    let (owner, manager, ann, bob) = tokio::join!(link(1, "olga"), link(2, "max"), link(3, "ann"), link(4, "bob"));

    change(&owner, "List my Villa Palm in Lamai, 6 guests, 200 EUR a night, 15% fee", "is listed").await;
    let invitation = change(&owner, "Invite a manager for Villa Palm", "invite_").await;
    change(&manager, text(&invitation["text"]), "You now manage Villa Palm").await;
    owner.hear("max now manages Villa Palm").await;

    let check_in = jiff::ZonedDateTime::now().date() + 60.days();
    let check_out = check_in + 7.days();
    let wish = |name| format!("Request Villa Palm, {check_in} to {check_out}, 2 guests, my name is {name}");
    let wishes = [wish("Ann"), wish("Bob")];
    tokio::join!(change(&ann, &wishes[0], "Requested"), change(&bob, &wishes[1], "Requested"));
    until("both hosts to hear", async || [&owner, &manager].iter().all(|host| host.count("New request") == 2)).await;

    // Each host picks another guest. The process dies as the two presses come in.
    let (for_ann, for_bob) = tokio::join!(
        owner.ask("Confirm Ann's request", "Approve this?"),
        manager.ask("Confirm Bob's request", "Approve this?")
    );
    let presses = [bot.0.press(owner.id, &for_ann, "Approve"), bot.0.press(manager.id, &for_bob, "Approve")];
    until("a press to be taken", async || presses.iter().any(|press| bot.0.alert(press).is_some())).await;
    caravan.restart().await;

    until("both guests to hear", async || {
        [&ann, &bob].iter().all(|it| it.count("Confirmed:") + it.count("Declined:") > 0)
    })
    .await;
    let (winner, loser, outrun) =
        if ann.count("Confirmed:") > 0 { (&ann, &bob, &manager) } else { (&bob, &ann, &owner) };
    outrun.hear("already declined").await;
    let month = check_out.strftime("%B %Y");
    let ask_statement = format!("Statement for Villa Palm, {month}");
    let (statement, ..) = tokio::join!(
        owner.ask(&ask_statement, "Gross"),
        winner.ask("Show my bookings", "): confirmed"),
        loser.ask(&wishes[0], "nights are taken"),
    );
    assert!(
        text(&statement["text"]).ends_with("Gross 1400 EUR, manager's fees 210.00 EUR, net 1190.00 EUR."),
        "{statement}"
    );
    assert_eq!((winner.count("Declined:"), loser.count("Confirmed:")), (0, 0));
    let all = manager.ask("Show my bookings", "): declined").await;
    assert_eq!(text(&all["text"]).matches("): confirmed").count(), 1, "{all}");
}

#[tokio::test]
async fn the_app_needs_no_setting_and_its_cases_pass_in_a_demo_that_sees_no_real_database() {
    let mut world = World::sqlite().await;
    let (_, report, _) = world.caravan(&["check", "--project", "villas"]).await;
    assert!(report.contains("13 tools"), "{report}");
    world.set("VILLAS_DATABASE_URL", "unusable");
    let (status, output, errors) = world.caravan(&["eval", "--project", "villas", "--demo", "--runs", "1"]).await;
    assert_eq!(status, 0, "{output}{errors}");
}
