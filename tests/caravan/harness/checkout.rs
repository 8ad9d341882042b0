//! A small git repository, for the apps that read one.

use super::World;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

pub struct Checkout {
    pub path: PathBuf,
}

impl Checkout {
    /// One commit on `main`, and one file that is not committed.
    pub fn new(world: &World) -> Self {
        let checkout = Self { path: world.folder().join("checkout") };
        checkout.write("BACKLOG.md", "# Backlog\n\n- [ ] B-1 Fix the login\n- [ ] B-2 Pick a licence (owner)\n");
        checkout.write("docs/refunds.md", "# Refunds\n\nA refund is capped at the order's total.\n");
        checkout.git(&["init", "--initial-branch=main"]);
        checkout.commit("Begin");
        checkout.write("draft.md", "Unfinished.\n");
        checkout
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path.join(name).parent().unwrap()).unwrap();
        fs::write(self.path.join(name), content).unwrap();
    }

    pub fn git(&self, args: &[&str]) -> String {
        let mut git = Command::new("git");
        git.args(["-c", "user.name=Ada", "-c", "user.email=ada@example.com"]).args(args).current_dir(&self.path);
        let ended = git.env("GIT_CONFIG_GLOBAL", "/dev/null").output().unwrap();
        assert!(ended.status.success(), "{args:?}: {}", String::from_utf8_lossy(&ended.stderr));
        String::from_utf8(ended.stdout).unwrap().trim_end().to_owned()
    }

    /// Commits every file, and returns the commit's id.
    pub fn commit(&self, message: &str) -> String {
        self.git(&["add", "--all"]);
        self.git(&["commit", "--message", message]);
        self.git(&["rev-parse", "HEAD"])
    }
}
