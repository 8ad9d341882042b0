//! The `git` server, on real repositories.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::tests::{Client, assert_has, column};

/// A folder named `project`, with room beside it.
pub(crate) struct Project(pub TempDir);

impl Project {
    pub(crate) fn plain() -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        fs::create_dir(project.path("")).unwrap();
        project
    }

    pub(crate) fn in_git() -> Self {
        let project = Self::plain();
        project.git(&["init", "--initial-branch=main"]);
        project
    }

    pub(crate) fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join("project").join(name)
    }

    pub(crate) fn write(&self, name: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(&name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub(crate) fn git(&self, args: &[&str]) -> bool {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(args).current_dir(self.path(""));
        git.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap().status.success()
    }

    pub(crate) fn commit(&self, message: &str) {
        assert!(self.git(&["add", "--all"]) && self.git(&["commit", "--message", message]));
    }

    pub(crate) async fn client(&self, server: &str, variables: &[(&str, &str)]) -> Client {
        Client::of(server, &[&[("PROJECT_ROOT", self.path("").to_str().unwrap())], variables].concat()).await
    }
}

async fn ask(client: &Client, tool: &str) -> Value {
    client.output(tool, json!({})).await
}

#[tokio::test]
async fn it_works_before_the_first_commit_on_a_branch_and_on_a_detached_head() {
    let project = Project::in_git();
    let client = project.client("git", &[]).await;
    project.write("staged.txt", "one\n");
    project.git(&["add", "."]);
    project.write("new.txt", "two");
    let unborn = json!({"branch": "main", "detached": false, "note": "There is no commit yet."});
    assert_eq!(ask(&client, "git.branch").await, unborn);
    assert_eq!(column(&ask(&client, "git.changed").await["files"], "status"), json!(["untracked", "added"]));
    let diff =
        "--- /dev/null\n+++ b/new.txt\n@@ -0,0 +1,1 @@\n+two\n--- /dev/null\n+++ b/staged.txt\n@@ -0,0 +1 @@\n+one\n";
    assert_eq!(ask(&client, "git.diff").await["diff"], diff);

    project.commit("Begin");
    project.git(&["checkout", "--track", "-b", "ветка/1"]);
    project.write("new.txt", "three\n");
    project.commit("Go on");
    let branch = ask(&client, "git.branch").await;
    assert_eq!([&branch["branch"], &branch["upstream"]], ["ветка/1", "main [ahead 1]"]);
    assert_has(&branch["recent"][0], " Go on");
    assert_eq!(ask(&client, "git.changed").await["count"], 0);
    assert_has(&ask(&project.client("git", &[("GIT_BASE", "main")]).await, "git.diff").await["diff"], "+three");

    project.git(&["checkout", "--detach"]);
    let detached = ask(&client, "git.branch").await;
    assert!(detached["detached"] == true && detached["branch"].is_null() && detached["commit"] == branch["commit"]);
}

#[tokio::test]
async fn any_file_name_comes_back_as_it_is() {
    let mut names = ["--output=x", "HEAD", "a b/c b/d", "new\nline", "q\"uo\\te\t", "отчёт 1.md", ":(glob)*", "a/a"];
    names.sort();
    let project = Project::in_git();
    let client = project.client("git", &[]).await;
    names.iter().for_each(|name| project.write(name, format!("{name:?}\n")));
    assert_eq!(column(&ask(&client, "git.changed").await["files"], "path"), json!(names));
    project.commit("Begin");
    names.iter().for_each(|name| project.write(name, "diff --git a/x b/x\n"));
    let changed = ask(&client, "git.changed").await;
    assert_eq!(column(&changed["files"], "path"), json!(names));
    assert_eq!(changed["files"][0], json!({"path": "--output=x", "status": "modified", "added": 1, "removed": 1}));
    assert_has(ask(&client, "git.diff").await["diff"].as_str().unwrap(), "\n+++ \"b/new\\nline\"\n");

    project.git(&["checkout", "--", "."]);
    project.git(&["mv", "new\nline", "и ещё"]);
    // Some file systems refuse a name that is not UTF-8.
    let has_raw = fs::write(project.path(OsStr::from_bytes(b"\xff")), "raw\n").is_ok();
    let files = ask(&client, "git.changed").await["files"].take();
    assert_eq!([&files[0]["path"], &files[0]["old_path"], &files[0]["status"]], ["и ещё", "new\nline", "renamed"]);
    assert!(!has_raw || files[1]["added"] == 1, "{files}");
}

#[tokio::test]
async fn the_diff_names_what_it_leaves_out_and_shows_no_secret() {
    let project = Project::in_git();
    project.write(".env", "TOKEN=s3cret\nA=1\nB=2\nC=3\n");
    project.write(".env.prod", "OTHER=s3cret");
    project.write(".gitignore", "ignored\n");
    project.commit("Begin");
    project.git(&["mv", ".env", "moved"]);
    project.write("moved", "TOKEN=s3cret\nA=1\nB=2\nC=3\nD=4\n");
    for name in [".env.prod", "ignored", "tls/server.KEY", "../outside"] {
        project.write(name, "s3cret, changed");
    }
    std::os::unix::fs::symlink("../outside", project.path("link")).unwrap();
    project.write("long", "a line of a file\n".repeat(9000));
    project.write("picture", b"\0\x01");
    project.write("small", "fine\n");
    let index = fs::read(project.path(".git/index")).unwrap();

    let diff = ask(&project.client("git", &[]).await, "git.diff").await;
    assert!(!diff.to_string().contains("s3cret") && diff["diff"].as_str().unwrap().ends_with("+fine\n"), "{diff}");
    let left_out = json!([".env.prod", "link", "long", "moved", "picture", "tls/server.KEY"]);
    assert_eq!(column(&diff["left_out"], "path"), left_out);
    assert_eq!(fs::read(project.path(".git/index")).unwrap(), index);
}

#[tokio::test]
async fn a_conflict_is_a_change_and_a_root_inside_a_repository_sees_only_itself() {
    let project = Project::in_git();
    for (branch, text) in [("base", "0\n"), ("left", "1\n"), ("right", "2\n")] {
        project.git(&["checkout", "base"]);
        project.git(&["checkout", "-b", branch]);
        project.write("part/file", text);
        project.write("other", text);
        project.commit(branch);
    }
    assert!(!project.git(&["merge", "left"]));
    let client = project.client("git", &[("PROJECT_ROOT", project.path("part").to_str().unwrap())]).await;
    assert_eq!(column(&ask(&client, "git.changed").await["files"], "path"), json!(["file"]));
    assert_has(&ask(&client, "git.diff").await["diff"], "+<<<<<<<");
}

#[tokio::test]
async fn an_argument_and_a_folder_with_no_repository_are_refused() {
    let project = Project::plain();
    let client = project.client("git", &[]).await;
    assert_has(client.failure("git.diff", json!({"base": "main"})).await, "do not fit the schema");
    for tool in ["git.branch", "git.changed", "git.diff"] {
        assert_has(client.failure(tool, json!({})).await, "not a git repository");
    }
}
