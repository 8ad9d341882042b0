//! The process of a stdio server or a hook, and whatever it starts, from birth to a certain end.

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, kill_process_group};
use std::io;
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::task::JoinHandle;
use tokio::time::timeout;

/// How long a server gets to exit once its input has ended, and again after SIGTERM.
const GRACE: Duration = Duration::from_secs(1);
const MAX_STDERR_LINE_BYTES: u64 = 16 << 10;

/// Leads the server's process group, and ends it once its own input closes. The kernel closes that pipe however this
/// process dies, so it also covers SIGKILL, and unlike a parent-death signal it reaches the server's children.
const WATCHDOG: &str = "trap '' TERM; read _; sleep 1; kill -s TERM 0; sleep 1; kill -s KILL 0";

/// Dropping it kills the whole group.
pub struct Process {
    child: Child,
    watchdog: Option<Child>,
    group: Option<Pid>,
    last_words: Arc<Mutex<String>>,
    reader: JoinHandle<()>,
}

/// How a process ended.
pub struct Exit {
    /// `None` if it had to be signalled.
    pub status: Option<ExitStatus>,
    /// The last line of its standard error.
    pub last_words: String,
}

impl Process {
    /// `on_stderr` gets each line of the standard error, and returns it in a form that is safe to show.
    pub fn spawn(
        mut command: Command,
        on_stderr: impl Fn(&str) -> String + Send + 'static,
    ) -> io::Result<(Self, (ChildStdout, ChildStdin))> {
        // An image may have no shell. Then only the end of its input tells a server that Caravan was killed.
        let watchdog = spawn_watchdog().ok();
        let leader = watchdog.as_ref().and_then(pid);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.process_group(Pid::as_raw(leader)).kill_on_drop(true).spawn()?;
        let (Some(stdin), Some(stdout), Some(stderr)) = (child.stdin.take(), child.stdout.take(), child.stderr.take())
        else {
            return Err(io::Error::other("the process has no pipes"));
        };
        let last_words = Arc::<Mutex<String>>::default();
        let reader = tokio::spawn(read_stderr(stderr, on_stderr, last_words.clone()));
        Ok((Self { group: leader.or(pid(&child)), child, watchdog, last_words, reader }, (stdout, stdin)))
    }

    /// Waits for the process itself, whatever its children do.
    pub async fn exited(&mut self) {
        let _ = self.child.wait().await;
    }

    /// Call it once the server's input is closed.
    pub async fn end(mut self) -> Exit {
        let status = timeout(GRACE, self.child.wait()).await.ok().and_then(Result::ok);
        if status.is_none() {
            self.signal(Signal::TERM);
            let _ = timeout(GRACE, self.child.wait()).await;
        }
        self.signal(Signal::KILL);
        // Once its members are reaped, the group's number may pass to a stranger.
        self.group = None;
        for child in [Some(&mut self.child), self.watchdog.as_mut()].into_iter().flatten() {
            let _ = child.kill().await;
        }
        let _ = timeout(GRACE, &mut self.reader).await;
        Exit { status, last_words: self.last_words.lock().clone() }
    }

    fn signal(&self, signal: Signal) {
        if let Some(group) = self.group {
            // It fails only for a group that is already empty.
            let _ = kill_process_group(group, signal);
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.reader.abort();
    }
}

fn spawn_watchdog() -> io::Result<Child> {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", WATCHDOG]).env_clear().stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
    command.process_group(0).kill_on_drop(true).spawn()
}

fn pid(child: &Child) -> Option<Pid> {
    Pid::from_raw(child.id()?.try_into().ok()?)
}

async fn read_stderr(stderr: ChildStderr, on_line: impl Fn(&str) -> String, last_words: Arc<Mutex<String>>) {
    let (mut stderr, mut line) = (BufReader::new(stderr), Vec::new());
    while (&mut stderr).take(MAX_STDERR_LINE_BYTES).read_until(b'\n', &mut line).await.is_ok_and(|count| count > 0) {
        if !line.trim_ascii().is_empty() {
            let safe = on_line(&String::from_utf8_lossy(line.trim_ascii()));
            *last_words.lock() = safe;
        }
        line.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A server that ignores the end of its input and SIGTERM, and has a child of its own. Both hold its output open.
    async fn stubborn() -> (Process, BufReader<ChildStdout>) {
        let mut command = Command::new("/bin/sh");
        command.args(["-c", "trap '' TERM; sleep 600 & echo up; wait"]);
        let (process, (stdout, _)) = Process::spawn(command, str::to_owned).unwrap();
        let mut stdout = BufReader::new(stdout);
        stdout.read_line(&mut String::new()).await.unwrap();
        (process, stdout)
    }

    async fn assert_all_gone(mut stdout: BufReader<ChildStdout>) {
        let end = timeout(Duration::from_secs(20), stdout.read(&mut [0])).await;
        assert_eq!(end.expect("a process still holds the pipe").unwrap(), 0);
    }

    #[tokio::test]
    async fn ending_a_stubborn_server_ends_its_children_too() {
        let (process, stdout) = stubborn().await;
        assert!(process.end().await.status.is_none());
        assert_all_gone(stdout).await;
    }

    #[tokio::test]
    async fn the_watchdog_ends_them_when_caravan_is_killed() {
        let (mut process, stdout) = stubborn().await;
        // All that SIGKILL does: the pipes close, and no destructor runs.
        drop(process.watchdog.as_mut().unwrap().stdin.take());
        assert_all_gone(stdout).await;
    }
}
