//! The `files` server, on real folders.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use serde_json::{Value, json};

use crate::git::tests::Project;
use crate::tests::{Client, assert_has, column};

const BACKLOG: &str = "# Backlog\n\n## Now\n\n- [ ] B-1 Fix the login\n  - on phones too\n- [ ] B-2 Pick a licence (owner)\n\
    - Tidy the docs\n\n```\n- B-9 An example\n```\n\n## For the owner\n\n- B-3 Pay the bill\n\n## Archive\n\n- [x] B-0 Begin\n";

async fn with_backlog(text: &str) -> (Project, Client) {
    let project = Project::in_git();
    project.write("BACKLOG.md", text);
    let client = project.client("files", &[("MUTATIONS_PER_MINUTE", "100")]).await;
    (project, client)
}

fn backlog_of(project: &Project) -> String {
    fs::read_to_string(project.path("BACKLOG.md")).unwrap()
}

async fn list(client: &Client) -> Value {
    client.output("backlog.list", json!({})).await
}

async fn close(client: &Client, id: &str) -> Value {
    client.output("backlog.close", json!({"id": id})).await
}

#[tokio::test]
async fn search_covers_documents_and_code_and_either_alone() {
    for project in [Project::in_git(), Project::plain()] {
        project.write("docs/money.md", "# Money\n\nRefunds are capped.\n");
        project.write("src/pay.py", "import os\n# Not a heading\ndef cap_refund():\n");
        project.write("Cargo.lock", "refund");
        let client = project.client("files", &[]).await;
        let search = async |input| client.output("docs.search", input).await["results"].take();
        assert_eq!(search(json!({"query": "refund"})).await.as_array().unwrap().len(), 2);
        assert_eq!(column(&search(json!({"query": "refund", "only": "docs"})).await, "heading"), json!(["Money"]));
        let code = search(json!({"query": "cap_refund", "only": "code"})).await;
        let text = "import os\n# Not a heading\ndef cap_refund():";
        assert_eq!(code, json!([{"path": "src/pay.py", "start_line": 1, "end_line": 3, "text": text}]));
        let in_docs = client.output("docs.search", json!({"query": "import refund", "only": "docs"})).await;
        assert_eq!(in_docs["note"], "No document has these words: import.");
        let page = client.output("docs.read", json!({"path": "docs/../src/pay.py", "start_line": 3})).await;
        assert_eq!(page["text"], "def cap_refund():");
    }
}

#[tokio::test]
async fn nothing_closed_or_outside_is_read_or_found_under_any_name() {
    let project = Project::in_git();
    let closed =
        [".env", "app/.ENV.local", ".envrc", ".git/notes", "tls/a.pem", "mine.json", "../outside.md", "../project2/a"];
    closed.iter().for_each(|name| project.write(name, "swordfish"));
    project.write(".gitignore", "mine.json\n");
    project.write("open.md", "Hello");
    let links = [("a.md", ".env"), ("b.md", "../outside.md"), ("c.md", "mine.json"), ("up", ".."), ("meta", ".git")];
    for (link, target) in links.into_iter().chain([("fine.md", "open.md")]) {
        symlink(target, project.path(link)).unwrap();
    }
    let client = project.client("files", &[]).await;
    let absolute = project.0.path().join("outside.md");
    let others =
        ["a.md", "b.md", "c.md", "up/outside.md", "meta/notes", "app/../.env", absolute.to_str().unwrap(), "", "a\0"];
    for path in closed.into_iter().chain(others) {
        assert_has(client.failure("docs.read", json!({"path": path})).await, "cannot be read");
    }
    let failure = async |path| client.failure("docs.read", json!({"path": path})).await;
    assert_eq!(failure("../outside.md").await, failure("../absent.md").await);
    assert_eq!(client.output("docs.search", json!({"query": "swordfish"})).await["results"], json!([]));
    assert_eq!(client.output("docs.read", json!({"path": "fine.md"})).await["text"], "Hello");
}

#[tokio::test]
async fn a_root_that_an_outer_repository_ignores_is_still_read() {
    let project = Project::in_git();
    project.write(".gitignore", "*\n");
    project.write("inner/a.md", "Hello");
    let client = project.client("files", &[("PROJECT_ROOT", project.path("inner").to_str().unwrap())]).await;
    assert_eq!(client.output("docs.search", json!({"query": "hello"})).await["results"][0]["path"], "a.md");
    assert_eq!(client.output("docs.read", json!({"path": "a.md"})).await["text"], "Hello");
}

#[tokio::test]
async fn closing_moves_the_item_whole_returns_a_diff_that_git_applies_and_happens_once() {
    let item = "- [ ] B-1 Fix the login\n  - on phones too\n";
    let closed = BACKLOG.replace(item, "") + &item.replace("[ ]", "[x]");
    for (before, after) in [
        (BACKLOG, &*closed),
        (&BACKLOG.replace('\n', "\r\n"), &closed.replace('\n', "\r\n")),
        (BACKLOG.trim_end(), &closed),
        ("- B-1 One", "## Archive\n\n- B-1 One\n"),
        ("# To do\n\n1. B-1 One\n\n2. B-2 Two", "# To do\n\n2. B-2 Two\n\n## Archive\n\n1. B-1 One\n"),
        ("## Done\n\n## Next\n  * **B-1**: One\nwrapped\n", "## Done\n\n* **B-1**: One\nwrapped\n\n## Next\n"),
    ] {
        let (project, client) = with_backlog(before).await;
        fs::set_permissions(project.path("BACKLOG.md"), PermissionsExt::from_mode(0o664)).unwrap();
        let first = close(&client, " b-1").await;
        assert_eq!(backlog_of(&project), after);
        assert_eq!(project.path("BACKLOG.md").metadata().unwrap().permissions().mode() & 0o777, 0o664);
        let again = json!({"id": "B-1", "status": "already_closed", "path": "BACKLOG.md", "diff": ""});
        assert_eq!((close(&client, "B-1").await, backlog_of(&project)), (again, after.to_owned()));

        project.write("../closing.diff", first["diff"].as_str().unwrap());
        assert!(project.git(&["apply", "--reverse", "../closing.diff"]), "{first}");
        assert_eq!(backlog_of(&project), before);
    }
}

#[tokio::test]
async fn a_backlog_reads_the_same_however_it_was_saved_or_typed() {
    let expected = list(&with_backlog(BACKLOG).await.1).await;
    assert_eq!(column(&expected["items"], "for_owner"), json!([null, true, null, true]));
    assert_eq!(
        expected["items"][0],
        json!({"id": "B-1", "line": 5, "text": "B-1 Fix the login\n- on phones too", "section": "Now"})
    );
    for text in [
        format!("\u{feff}{}", BACKLOG.replace('\n', "\r\n")),
        BACKLOG.replace('\n', "\r"),
        BACKLOG.replace('\n', "  \n"),
        BACKLOG.replace("\n- ", "\n* "),
        BACKLOG.replace("\n- ", "\n•\t").replace("\n  ", "\n\t"),
        BACKLOG.replace("- [ ]", "-[]").replace("## ", "##"),
        BACKLOG.replace(' ', "\u{a0}"),
        BACKLOG.replace("## Archive", "## ✅ DONE (2027)"),
    ] {
        let (project, client) = with_backlog(&text).await;
        assert_eq!(list(&client).await, expected, "{text:?}");
        close(&client, expected["items"][2]["id"].as_str().unwrap()).await;
        assert_eq!(list(&client).await["archived"], 2);
        assert!(backlog_of(&project).starts_with(&text[..text.find("Fix").unwrap()]));
    }
}

#[tokio::test]
async fn what_is_the_owners_or_in_doubt_is_refused_and_the_file_stays() {
    for (text, id, cause) in [
        (BACKLOG, "B-2", "marked for the owner"),
        (BACKLOG, "B-3", "marked for the owner"),
        ("- З-1 **Владельцу:** продлить домен\n", "з-1", "marked for the owner"),
        ("- #4 Launch\n  - sign it, @owner\n", "4", "marked for the owner"),
        ("**Owner only:**\n- B-1 Sign\n", "B-1", "marked for the owner"),
        (BACKLOG, "B-9", "No item has this id"),
        (BACKLOG, "../BACKLOG.md", "No item has this id"),
        ("- B-1 One\n- B-1 Two\n", "B-1", "lines 1, 2"),
        ("| Id |\n|---|\n| B-1 |\n", "B-1", "Lines 1, 2, 3 are not read as items"),
        ("- B-1 One\n\n```\n", "B-1", "line 3 never ends"),
        ("-\0 \0B\0", "B-1", "not UTF-8"),
        ("\u{1b}[1m## Owner\n- B-1 Sign\n", "B-1", "line 1 has a terminal's colour codes"),
    ] {
        let (project, client) = with_backlog(text).await;
        assert_has(client.failure("backlog.close", json!({"id": id})).await, cause);
        assert_eq!(backlog_of(&project), text);
    }
}

#[tokio::test]
async fn servers_that_close_at_once_lose_no_item() {
    let (project, first) = with_backlog(&(0..8).map(|id| format!("- B-{id} Work\n")).collect::<String>()).await;
    let clients = [first, project.client("files", &[]).await];
    let page = clients[0].output("backlog.list", json!({"start_line": 3, "limit": 2})).await;
    assert_eq!((column(&page["items"], "id"), &page["next_line"]), (json!(["B-2", "B-3"]), &json!(5)));
    let ids: Vec<_> = (0..8).map(|id| format!("B-{id}")).collect();
    futures::future::join_all(ids.iter().zip(clients.iter().cycle()).map(|(id, client)| close(client, id))).await;
    let listed = list(&clients[1]).await;
    assert_eq!([&listed["count"], &listed["archived"]], [0, 8]);
    assert_eq!(fs::read_dir(project.path("")).unwrap().count(), 2, "a draft was left behind");
}

#[tokio::test]
async fn a_backlog_that_links_outside_is_not_written() {
    let project = Project::plain();
    project.write("../theirs.md", "- B-1 One\n");
    symlink("../theirs.md", project.path("BACKLOG.md")).unwrap();
    let client = project.client("files", &[]).await;
    assert_has(client.failure("backlog.close", json!({"id": "B-1"})).await, "no backlog");
    assert_eq!(backlog_of(&project), "- B-1 One\n");
}
