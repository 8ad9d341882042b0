//! The roles' shared credential.

use constant_time_eq::constant_time_eq;
use http::HeaderValue;
use std::sync::Arc;

/// The first key is sent and all are accepted, so a key can be replaced one replica at a time.
#[derive(Clone)]
pub struct MeshKey(Arc<[HeaderValue]>);

impl MeshKey {
    /// Takes a comma list.
    pub fn new(keys: &str) -> Option<Self> {
        let header = |key: &str| {
            let mut header = HeaderValue::from_str(&format!("Bearer {}", key.trim())).ok()?;
            header.set_sensitive(true);
            (!key.trim().is_empty()).then_some(header)
        };
        keys.split(',').map(header).collect::<Option<_>>().map(Self)
    }

    pub(super) fn header(&self) -> HeaderValue {
        self.0[0].clone()
    }

    pub(super) fn accepts(&self, header: &HeaderValue) -> bool {
        self.0.iter().any(|key| constant_time_eq(key.as_bytes(), header.as_bytes()))
    }
}
