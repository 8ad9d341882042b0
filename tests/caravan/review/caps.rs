//! A review that is cut short posts what it has, and says so.

use super::*;

fn searching(text: &str) -> Reply {
    Reply::say(text).call("docs.search", json!({"query": "refund"}))
}

/// A model that searches until it is told to stop, and writes one finding on the way and one then.
fn play_tireless(scene: &Scene, output_tokens: u64) {
    scene.world.model.set_script(move |request| match request.said().contains("reached a cap") {
        true => Reply::say(bug(12, "Held back.")),
        false => searching(&bug(11, "Early.")).output_tokens(output_tokens),
    });
}

fn comments(scene: &Scene) -> usize {
    scene.github.reviews()[0]["comments"].as_array().unwrap().len()
}

#[tokio::test]
async fn at_twenty_turns() {
    let scene = Scene::new().await;
    play_tireless(&scene, 50);
    let report = scene.post(&["--max-turns", "99"]).await;
    assert_eq!((scene.world.model.requests().len(), &report["turns"], comments(&scene)), (20, &json!(20), 2));
    assert_has(&scene.last_body(), &["reached its cap of 20 turns, so it is incomplete"]);
}

#[tokio::test]
async fn at_its_cost() {
    let scene = Scene::new().await;
    play_tireless(&scene, 10_000);
    let report = scene.post(&["--max-cost", "0.5"]).await;
    assert!(nanos(&report["cost_usd"]) <= 500_000_000 && report["complete"] == false, "{report}");
    assert_eq!((comments(&scene), &report["turns"]), (2, &json!(scene.world.model.requests().len())));
    assert_has(&scene.last_body(), &["reached its cap of", "0.50, so it is incomplete"]);
}

#[tokio::test]
async fn at_its_time() {
    let scene = Scene::new().await;
    scene.world.model.set_script(|_| endless(&bug(11, "Early.")));
    scene.post(&["--max-seconds", "4"]).await;
    assert_eq!(comments(&scene), 1);
    assert_has(&scene.last_body(), &["reached its cap of 4 seconds"]);
}

#[tokio::test]
async fn at_a_failure_of_the_model_unless_it_has_nothing() {
    let scene = Scene::new().await;
    for (replies, reviews) in [(vec![], 0), (vec![searching(&bug(11, "Early."))], 1)] {
        scene.world.play(replies.into_iter().chain([Reply::status(401, "Bad key")]));
        let (status, _, errors) = scene.review(&["--pr", GitHub::SAMPLE]).await;
        assert_eq!((status, scene.github.reviews().len()), (1, reviews), "{errors}");
        assert_has(&errors, &["the run failed"]);
    }
    assert_has(&scene.last_body(), &["The model failed before the end"]);
}

#[tokio::test]
async fn at_its_sizes_it_names_what_it_did_not_read_and_fits_githubs_limits() {
    let scene = Scene::new().await;
    let huge = format!("@@ -0,0 +1,30000 @@\n{}", "+filler\n".repeat(30_000));
    let names = Vec::from_iter((0..3000).map(|number| format!("more/{number}.py")));
    let files = [("Cargo.lock", Some(PATCH)), ("huge.py", Some(&*huge)), ("logo", None), ("pay.py", Some(PATCH))];
    let files = files.into_iter().chain(names.iter().map(|name| (&**name, Some(PATCH))));
    scene.github.push(&"длинно ".repeat(5000), [&scene.base, &scene.base], files);
    scene
        .world
        .play([Reply::say(String::from_iter((0..70).map(|number| bug(11, &format!("{number} {}", "<".repeat(600))))))]);
    let report = scene.post(&[]).await;

    let prompt = scene.prompt();
    assert!((200_000..230_000).contains(&prompt.len()) && !prompt.contains("filler"), "{}", prompt.len());
    let unread = report["not_read"].as_array().unwrap();
    assert_eq!(prompt.matches("\nFile \"").count() + unread.len(), 3000);
    let named = ["Cargo.lock</code> (generated", "huge.py</code> (over the cap", "logo</code> (binary", "more, which"];
    assert_has(&scene.last_body(), &named);
    assert_has(&scene.last_body(), &["first 8000 bytes of the description", "4 files were not read"]);
    assert_eq!(comments(&scene), 50);
}
