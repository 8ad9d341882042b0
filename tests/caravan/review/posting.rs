//! What reaches GitHub, and how often.

use super::*;
use caravan_sim::ReviewFault;

fn places(review: &Value) -> Vec<String> {
    review["comments"].as_array().unwrap().iter().map(|it| format!("{} {}", text(&it["side"]), it["line"])).collect()
}

#[tokio::test]
async fn one_review_has_comments_only_inside_hunks_and_a_rerun_repeats_none() {
    let scene = Scene::new().await;
    let removed = json!({"kind": "design", "path": "b/pay.py", "line": 11, "removed": true, "text": "Keep the check."});
    let first = format!("{}{removed}\n{}It charges.", bug(11, "Unchecked."), bug(13, "Just outside."));
    scene.world.play([Reply::say(first)]);
    let report = scene.post(&[]).await;
    let review = scene.github.reviews().remove(0);
    assert_eq!(
        (places(&review), text(&review["commit_id"])),
        (vec!["RIGHT 11".into(), "LEFT 11".into()], &*"a".repeat(40))
    );
    let spending = format!("Turns: 1. Cost: &#36;{}.", text(&report["cost_usd"]));
    assert_has(&scene.last_body(), &["It charges.", "<code>pay.py:13</code>: Just outside.", &spending]);
    assert!(nanos(&report["cost_usd"]) > 0 && report["complete"] == true);

    scene.world.play([Reply::say(bug(11, "In other words.") + &bug(13, "Likewise."))]);
    scene.post(&[]).await;
    assert_eq!(scene.github.reviews().len(), 1);
    assert_has(&scene.prompt(), &["must not repeat", "Unchecked.", "Just outside."]);

    // A new commit moves the line down.
    scene.push('b', [("pay.py", Some(&*PATCH.replace("+10,3 @@", "+10,4 @@\n+import os")))]);
    scene.world.play([Reply::say(bug(12, "Still unchecked.") + &bug(10, "Unused."))]);
    scene.post(&[]).await;
    assert_eq!(places(&scene.github.reviews()[1]), ["RIGHT 10"]);
    assert_has(&scene.last_body(), &["New findings: 1. Reported before: 1."]);
}

#[tokio::test]
async fn a_failed_post_is_repeated_only_if_it_left_nothing() {
    let scene = Scene::new().await;
    scene.world.model.set_script(|_| Reply::say(bug(11, "Unchecked.")));
    scene.github.fail([ReviewFault::Refuse(403)]);
    let (status, output, errors) = scene.review(&["--pr", GitHub::SAMPLE]).await;
    assert!(status == 1 && output.contains("Unchecked.") && errors.contains("pull-requests: write"), "{errors}");

    scene.github.fail([ReviewFault::Refuse(429), ReviewFault::Refuse(422), ReviewFault::LoseAnswer]);
    scene.post(&[]).await;
    assert_eq!(scene.github.reviews().len(), 1);
    assert_has(&scene.last_body(), &["<code>pay.py:11</code>: Unchecked."]);
}

#[tokio::test]
async fn somebody_elses_markers_silence_nothing() {
    let mut scene = Scene::new().await;
    scene.world.model.set_script(|_| Reply::say(bug(11, "Unchecked.")));
    for token in [GitHub::PERSONAL_TOKEN, GitHub::PERSONAL_TOKEN, GitHub::TOKEN] {
        scene.world.set("GITHUB_TOKEN", token);
        scene.post(&[]).await;
    }
    let reviews = scene.github.reviews();
    assert_eq!(Vec::from_iter(reviews.iter().map(|review| text(&review["user"]["type"]))), ["User", "Bot"]);
    assert_eq!(places(&reviews[1]), ["RIGHT 11"]);
}
