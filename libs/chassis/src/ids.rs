//! Identifiers, secrets and hashes.

use sha2::{Digest, Sha256};

/// An id such as `run_0193…`. Ids sort by the time they were made.
pub fn new_id(prefix: &str) -> String {
    format!("{prefix}_{}", uuid::Uuid::now_v7().simple())
}

/// It sorts after every id made before this Unix time, and before all others.
pub fn first_id_at(prefix: &str, ms: i64) -> String {
    format!("{prefix}_{:012x}", ms.clamp(0, (1 << 48) - 1))
}

/// Whether `name` can name a user, a tenant or a tool.
pub fn is_name(name: &str) -> bool {
    !name.trim().is_empty() && name.len() <= 256 && !name.contains(char::is_control)
}

pub fn new_secret(prefix: &str) -> String {
    let mut bytes = [0; 24];
    getrandom::fill(&mut bytes).expect("the operating system provides randomness");
    format!("{prefix}_{}", hex::encode(bytes))
}

pub fn sha256(bytes: impl AsRef<[u8]>) -> [u8; 32] {
    Sha256::digest(bytes).into()
}

/// A name for content: the same bytes give the same name everywhere.
pub fn content_hash(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(&sha256(bytes)[..20])
}
