//! The `docs` server, through rmcp's client, on real folders.

use std::fs;
use std::time::{Duration, Instant};

use axum::routing::get;
use axum::{Json, Router};
use serde_json::{Value, json};
use tempfile::TempDir;

use super::wiki::SearchTravelGuide;
use crate::kit::{Settings, size};
use crate::tests::{Client, Providers, assert_has, column, recorded_text, recording, stand_in};

const POLICY: &str = "---\ntitle: Policy\n---\n# Travel policy\n\n## Flights\nEconomy is booked for short flights.\n\n\
    ```sh\n# Hotels are not a heading here\n```\n\nHotels\n------\n\nA night may cost 150 euros.\nBreakfast is paid.\n";

struct Shelf {
    folder: TempDir,
    client: Client,
}

impl Shelf {
    async fn of<N: AsRef<str>, T: AsRef<[u8]>>(files: impl IntoIterator<Item = (N, T)>) -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (name, content) in files {
            let path = folder.path().join(name.as_ref());
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(path, content).unwrap();
        }
        Self { client: Client::of("docs", &[("DOCS_INDEX_PATH", folder.path().to_str().unwrap())]).await, folder }
    }

    async fn search(&self, query: &str) -> Value {
        self.client.output("search_docs", json!({"query": query})).await
    }

    async fn paths(&self, query: &str) -> Value {
        column(&self.search(query).await["results"], "path")
    }
}

#[tokio::test]
async fn a_result_cites_its_file_lines_and_headings_however_the_file_was_saved() {
    let cited = json!({
        "path": "hr/policy.md", "start_line": 13, "end_line": 17, "heading": "Travel policy > Hotels",
        "text": "Hotels\n------\n\nA night may cost 150 euros.\nBreakfast is paid.",
    });
    for text in [POLICY.to_owned(), format!("\u{feff}{}", POLICY.replace('\n', "\r\n")), POLICY.replace('\n', "\r")] {
        let shelf = Shelf::of([("hr/policy.md", text)]).await;
        assert_eq!(shelf.search("What do nights cost?").await, json!({"results": [cited]}));
        assert_eq!(shelf.search("heading").await["results"][0]["heading"], "Travel policy > Flights");
    }
}

#[tokio::test]
async fn words_match_in_other_forms_with_no_language_setting() {
    let shelf = Shelf::of([
        ("en.md", "Travellers who cancelled their bookings are refunded within a week of the cancellation."),
        ("ru.md", "Суточные выплачиваются за каждый день командировки. Отчёт сдаётся через Expenses."),
        ("de.md", "Die Mitarbeiter buchen ihre Übernachtungen in den Häusern, die von der Firma empfohlen werden."),
        ("es.md", "Los empleados deben guardar las facturas de los viajes y entregarlas cuando vuelvan a la oficina."),
        ("el.md", "Οι ταξιδιώτες κρατούν τα εισιτήρια."),
        ("ja.md", "出張の領収書を保管してください。"),
    ])
    .await;
    for (query, path) in [
        ("refunds for a booking", "en.md"),
        ("отчеты о командировках", "ru.md"),
        ("expense", "ru.md"),
        ("Haus", "de.md"),
        ("¿Dónde entregar?", "es.md"),
        ("ταξιδιώτης", "el.md"),
        ("領収書", "ja.md"),
    ] {
        assert_eq!(shelf.paths(query).await, json!([path]), "{query}");
    }
}

#[tokio::test]
async fn no_match_is_said_plainly_with_the_files_that_are_left_out() {
    let files: [(_, &[u8]); 3] =
        [("policy.md", POLICY.as_bytes()), ("scan.pdf", b"%PDF"), ("old.txt", b"\xc2\xe8\xe7\xe0")];
    let shelf = Shelf::of(files).await;
    let note = "No document matches. No document has these words: dragons. These files are not searched: old.txt \
        (not UTF-8), scan.pdf (not Markdown or text).";
    assert_eq!(shelf.search("What is there about dragons?").await, json!({"results": [], "note": note}));
    assert_eq!(shelf.paths("title:( \"flights* AND").await[0], "policy.md");
}

#[tokio::test]
async fn the_index_follows_changes_in_a_small_folder_at_once_and_in_a_large_one_soon() {
    for others in [0, 250] {
        let files = (0..others).map(|number| (format!("{number}.md"), "Filler."));
        let shelf = Shelf::of(files.chain([("a.md".to_owned(), "Camels."), ("b.md".to_owned(), "Camels.")])).await;
        assert_eq!(shelf.paths("camel").await, json!(["a.md", "b.md"]));
        fs::write(shelf.folder.path().join("a.md"), "Horses and mules.").unwrap();
        fs::rename(shelf.folder.path().join("b.md"), shelf.folder.path().join("c.md")).unwrap();
        let mut ticks = tokio::time::interval(Duration::from_millis(50));
        for attempt in 0.. {
            if shelf.paths("camel").await == json!(["c.md"]) {
                break;
            }
            assert!(others > 0 && attempt < 1200, "the index is stale");
            ticks.tick().await;
        }
        assert_eq!(shelf.paths("horse").await, json!(["a.md"]));
    }
}

#[tokio::test]
async fn long_passages_are_cut_to_the_part_that_matches() {
    let text = format!("{0}Верблюд стоит дорого.\n{0}", "Караван идёт по пустыне очень долго.\n".repeat(40));
    let shelf = Shelf::of((0..12).map(|number| (format!("{number}.md"), &text))).await;
    let found = shelf.client.output("search_docs", json!({"query": "верблюды", "limit": 10})).await;
    assert_eq!(column(&found["results"], "start_line"), json!([41; 10].to_vec()));
    assert_has(&found["results"][9]["text"], "…Верблюд стоит дорого.");
    assert!(size::tokens_of(&found) < size::SEARCH_TOKENS_MAX);

    let shelf = Shelf::of([("a.txt", format!("Title\n\n{0}An oasis. {0}", "Sand and more sand. ".repeat(5000)))]).await;
    let found = shelf.search("sand oasis").await["results"][0].take();
    assert_eq!([&found["start_line"], &found["end_line"]], [3, 3]);
    assert_has(&found["text"], "An oasis.");
}

#[tokio::test]
async fn only_the_folders_own_documents_are_read_and_in_pages() {
    let long = "A line of a long document.\n".repeat(1000);
    let files = [("long.md", &*long), (".env.md", "secret"), ("..data/mounted.md", "Volume."), ("key.pem", "secret")];
    let (shelf, outside) = (Shelf::of(files).await, Shelf::of([("outside.md", "secret")]).await);
    let outside = outside.folder.path().join("outside.md");
    for (target, link) in [(outside.to_str().unwrap(), "out.md"), (".env.md", "env.md"), ("..data/mounted.md", "in.md")]
    {
        std::os::unix::fs::symlink(target, shelf.folder.path().join(link)).unwrap();
    }
    assert_eq!((shelf.paths("secret").await, shelf.paths("volume").await), (json!([]), json!(["in.md"])));
    for path in ["out.md", "env.md", ".env.md", "key.pem", "../outside.md", outside.to_str().unwrap()] {
        assert_has(shelf.client.failure("read_doc", json!({"path": path})).await, "No document has this path");
    }
    let first = shelf.client.output("read_doc", json!({"path": "long.md"})).await;
    let second = shelf.client.output("read_doc", json!({"path": "long.md", "start_line": first["next_line"]})).await;
    assert_eq!(format!("{}\n{}\n", first["text"].as_str().unwrap(), second["text"].as_str().unwrap()), long);
    assert_eq!((&second["end_line"], second.get("next_line")), (&json!(1000), None));
}

#[tokio::test]
async fn the_guide_gives_ranked_articles_or_a_section_with_attribution() {
    let providers = Providers::start().await;
    let client = providers.client("docs", &[]).await;
    let search = async |input| client.output("search_travel_guide", input).await;
    let found = search(json!({"query": "Kyoto"})).await;
    assert_eq!(found["results"][0]["title"], "Kyoto");
    assert!(found["results"][0]["url"].is_string() && found["attribution"].is_string(), "{found}");
    let section = search(json!({"query": "Kyoto", "section": "see"})).await["results"][0]["text"].to_string();
    assert!(section.contains("Fushimi Inari") && !section.contains("Get around"), "{section}");
    assert_has(&search(json!({"query": "Kyoto", "section": "Ski"})).await["note"], "It has: See, Get around.");
    assert_eq!(search(json!({"query": "Atlantis"})).await["note"], "No article matches.");

    let api = |url| SearchTravelGuide::new(&Settings::of(&[("WIKI_URL", url)])).unwrap().unwrap().api_in(Some("ru"));
    assert_eq!(api("https://en.wikivoyage.org/"), "https://ru.wikivoyage.org/w/api.php");
    assert_eq!(api("https://wiki.test/api.php"), "https://wiki.test/api.php");
}

#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn recorded_wiki_replies_parse() {
    let replaying = async |file: &str| {
        let url = stand_in(Router::new().fallback(get(Json(recording(&format!("mediawiki/{file}.json"))))));
        let client = Client::of("docs", &[("WIKI_URL", &url)]).await;
        json!(client.result("search_travel_guide", json!({"query": "any", "limit": 5})).await)
    };
    assert_eq!(replaying("search_generator").await["structuredContent"]["results"][2]["title"], "Queens");
    assert_has(&replaying("extract_innopolis").await["structuredContent"]["results"][0]["text"], "Innopolis");
    assert_eq!(replaying("search_empty").await["structuredContent"]["note"], "No article matches.");
    assert_has(&replaying("error").await["content"], "The travel guide refused: Unrecognized value");
}

/// XQuAD's paragraphs, and each question with the number of its own.
fn xquad(language: &str) -> (Vec<String>, Vec<(String, usize)>) {
    let (set, mut paragraphs, mut questions) = (recording(&format!("retrieval/xquad.{language}.json")), vec![], vec![]);
    for paragraph in set["data"].as_array().unwrap().iter().flat_map(|it| it["paragraphs"].as_array().unwrap()) {
        let asked = paragraph["qas"].as_array().unwrap().iter();
        questions.extend(asked.map(|it| (it["question"].as_str().unwrap().to_owned(), paragraphs.len())));
        paragraphs.push(paragraph["context"].as_str().unwrap().to_owned());
    }
    (paragraphs, questions)
}

#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn recall_at_five_on_xquad() {
    let sets = ["en", "ru"].map(|language| (language, xquad(language)));
    for shelved in [&sets[..1], &sets[1..], &sets] {
        let files = shelved.iter().flat_map(|(language, (paragraphs, _))| {
            paragraphs.iter().enumerate().map(move |(number, text)| (format!("{language}{number}.md"), text))
        });
        let shelf = Shelf::of(files).await;
        for (language, (_, questions)) in shelved {
            let mut found = 0;
            for (question, number) in questions {
                let paths = shelf.paths(question).await;
                found += usize::from(paths.as_array().unwrap().contains(&json!(format!("{language}{number}.md"))));
            }
            let recall = found as f64 / questions.len() as f64;
            println!("{language}, with {} language(s) in the folder: recall at 5 is {recall:.4}", shelved.len());
            assert!(recall >= 0.97);
        }
    }
}

/// A measurement, for a release build. The documents are XQuAD's and a bank's support articles, over and over.
#[tokio::test]
#[ignore = "needs CARAVAN_RECORDINGS"]
async fn speed_on_ten_thousand_documents() {
    let [(english, mut questions), (russian, more)] = ["en", "ru"].map(xquad);
    questions.extend(more);
    let articles = recorded_text("retrieval/support_kb_docs.jsonl");
    let articles = articles.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()["content"].take());
    let texts: Vec<_> = articles.map(|it| it.as_str().unwrap().to_owned()).chain(english).chain(russian).collect();
    let files = texts.iter().cycle().take(10_000).enumerate().map(|(at, text)| (format!("{}/{at}.md", at / 100), text));
    let shelf = Shelf::of(files).await;
    let started = Instant::now();
    assert!(shelf.paths("account").await[4].is_string());
    let (indexing, mut times) = (started.elapsed(), Vec::new());
    for (question, _) in &questions {
        let started = Instant::now();
        shelf.search(question).await;
        times.push(started.elapsed());
    }
    times.sort();
    let [median, slow] = [50, 99].map(|percent| times[times.len() * percent / 100]);
    println!(
        "indexed in {indexing:.2?}; a call takes {median:.2?} at the median and {slow:.2?} at the 99th percentile"
    );
}
