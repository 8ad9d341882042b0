//! The data folder: SQLite files, generated keys, and the notices by which clients find a running `up`.

use crate::cli::DataArgs;
use anyhow::{Context, Result};
use caravan_chassis::{env_var, ids};
use etcetera::BaseStrategy;
use serde::{Deserialize, Serialize};
use std::fs::{self, DirBuilder, File, Permissions, TryLockError};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use tempfile::{Builder, NamedTempFile};

pub const BOOTSTRAP_KEY_FILE: &str = "bootstrap.key";
pub const MESH_KEY_FILE: &str = "mesh.key";
pub const TOKEN_KEY_FILE: &str = "token.key";
const LOG_FILE: &str = "caravan.log";
const FULL_LOG_BYTES: u64 = 8 << 20;
const PRIVATE: u32 = 0o700;
const STICKY: u32 = 0o1000;

#[derive(Clone)]
pub struct DataFolder {
    path: PathBuf,
    pub is_demo: bool,
    /// Whether it holds the data even if `DATABASE_URL` is set.
    pub is_apart: bool,
}

/// How to reach a running `up`. It holds no secret.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Notice {
    pub url: String,
    pub project: String,
    /// False if the operator gave the bootstrap key.
    pub is_key_stored: bool,
}

/// Tells other processes that this one uses the SQLite files, until it is dropped.
pub struct Occupancy {
    _lock: File,
    pub is_alone: bool,
}

impl DataFolder {
    /// Touches nothing on disk.
    pub fn locate(args: &DataArgs, is_demo: bool) -> Result<Self> {
        let root = match args.data_dir.clone().or_else(|| env_var("CARAVAN_DATA_DIR").map(PathBuf::from)) {
            Some(given) => std::path::absolute(given)?,
            None => etcetera::choose_base_strategy().context("give `--data-dir`")?.data_dir().join("caravan"),
        };
        Ok(Self { path: if is_demo { root.join("demo") } else { root }, is_demo, is_apart: is_demo })
    }

    /// For a mesh whose runs must not mix with any others.
    pub fn scratch(path: &Path, is_demo: bool) -> Self {
        Self { path: path.to_owned(), is_demo, is_apart: true }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the folder, for its owner only.
    pub fn create(&self) -> Result<()> {
        let create = || {
            DirBuilder::new().recursive(true).mode(PRIVATE).create(&self.path)?;
            let found = fs::metadata(&self.path)?;
            anyhow::ensure!(found.mode() & STICKY == 0, "it is shared between users: name a folder inside it");
            // A mounted volume may belong to another user, who then decides.
            if found.uid() == rustix::process::geteuid().as_raw() {
                fs::set_permissions(&self.path, Permissions::from_mode(PRIVATE))?;
            }
            Ok(())
        };
        create().with_context(|| format!("cannot use {} as the data folder", self.path.display()))
    }

    pub fn occupy(&self) -> Result<Occupancy> {
        let lock = File::open(&self.path)?;
        let is_alone = lock.try_lock().is_ok();
        lock.lock_shared().with_context(|| format!("cannot lock {}", self.path.display()))?;
        Ok(Occupancy { _lock: lock, is_alone })
    }

    pub fn stored_key(&self, file: &str) -> Result<String> {
        let path = self.path.join(file);
        Ok(fs::read_to_string(&path).with_context(|| format!("cannot read {}", path.display()))?.trim().to_owned())
    }

    /// Generates the key on first use. Processes that start together agree on one.
    pub fn key(&self, file: &str, prefix: &str) -> Result<String> {
        let path = self.path.join(file);
        if !path.exists() {
            let mut draft = NamedTempFile::new_in(&self.path)?;
            writeln!(draft, "{}", ids::new_secret(prefix))?;
            draft.as_file().sync_all()?;
            if let Err(lost) = draft.persist_noclobber(&path)
                && lost.error.kind() != ErrorKind::AlreadyExists
            {
                return Err(lost.error).with_context(|| format!("cannot write {}", path.display()));
            }
        }
        self.stored_key(file)
    }

    pub fn log(&self) -> Result<File> {
        let path = self.path.join(LOG_FILE);
        if fs::metadata(&path).is_ok_and(|log| log.len() > FULL_LOG_BYTES) {
            fs::rename(&path, path.with_extension("log.old"))?;
        }
        let file = File::options().create(true).append(true).mode(0o600).open(&path);
        file.with_context(|| format!("cannot write {}", path.display()))
    }

    /// A notice counts only while its file is locked. So after a crash, no client sends its key to whatever has
    /// taken over the port.
    pub fn post(&self, notice: &Notice) -> Result<NamedTempFile> {
        for stale in self.notice_files().filter(|path| read_if_locked(path).is_none()) {
            // Another process may have been first.
            let _ = fs::remove_file(stale);
        }
        let draft = Builder::new().prefix("up-").tempfile_in(&self.path)?;
        draft.as_file().lock()?;
        serde_json::to_writer(draft.as_file(), notice)?;
        let path = draft.path().with_extension("json");
        let file = draft.persist(&path)?;
        Ok(NamedTempFile::from_parts(file, tempfile::TempPath::try_from_path(path)?))
    }

    pub fn running_up(&self) -> Option<Notice> {
        self.notice_files().find_map(|path| read_if_locked(&path))
    }

    fn notice_files(&self) -> impl Iterator<Item = PathBuf> {
        let is_notice = |name: &str| name.starts_with("up-") && name.ends_with(".json");
        let entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.filter(move |entry| entry.file_name().to_str().is_some_and(is_notice)).map(|entry| entry.path())
    }
}

fn read_if_locked(path: &Path) -> Option<Notice> {
    let file = File::open(path).ok()?;
    matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)).then(|| serde_json::from_reader(file).ok())?
}

#[cfg(test)]
mod tests {
    use super::*;

    fn folder_in(parent: &tempfile::TempDir, is_demo: bool) -> DataFolder {
        let folder = DataFolder::locate(&DataArgs { data_dir: Some(parent.path().join("data")) }, is_demo).unwrap();
        folder.create().unwrap();
        folder
    }

    fn notice() -> Notice {
        Notice { url: "http://127.0.0.1:1".to_owned(), project: "travel".to_owned(), is_key_stored: true }
    }

    #[test]
    fn processes_that_start_together_share_one_private_key() {
        let parent = tempfile::tempdir().unwrap();
        let folder = folder_in(&parent, false);
        let keys: Vec<_> = std::thread::scope(|scope| {
            [(); 8].map(|()| scope.spawn(|| folder.key(MESH_KEY_FILE, "k").unwrap())).map(|made| made.join().unwrap())
        })
        .into();
        assert!(keys.iter().all(|key| *key == keys[0] && key.len() >= 32));
        for path in [folder.path.clone(), folder.path.join(MESH_KEY_FILE)] {
            assert_eq!(fs::metadata(path).unwrap().mode() & 0o077, 0);
        }
    }

    #[test]
    fn only_the_first_occupant_is_alone() {
        let parent = tempfile::tempdir().unwrap();
        let folder = folder_in(&parent, false);
        let (first, second) = (folder.occupy().unwrap(), folder.occupy().unwrap());
        assert!(first.is_alone && !second.is_alone);
        drop(first);
        assert!(!folder.occupy().unwrap().is_alone);
        drop(second);
        assert!(folder.occupy().unwrap().is_alone);
    }

    #[test]
    fn a_notice_counts_only_while_its_process_lives_and_only_in_its_own_mode() {
        let parent = tempfile::tempdir().unwrap();
        let folder = folder_in(&parent, false);
        let (lock, path) = folder.post(&notice()).unwrap().into_parts();
        assert_eq!(folder.running_up(), Some(notice()));
        assert_eq!(folder_in(&parent, true).running_up(), None);
        drop(lock);
        assert!(path.exists() && folder.running_up().is_none());
    }
}
