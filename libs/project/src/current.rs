//! The project that a process serves now.

use crate::Project;
use std::sync::Arc;
use tokio::sync::watch;

/// Cheap to clone. Work that must see one project throughout keeps what [`Self::get`] gave it.
#[derive(Clone)]
pub struct Current(watch::Sender<Arc<Project>>);

impl Current {
    pub fn new(project: Project) -> Self {
        Self(watch::Sender::new(Arc::new(project)))
    }

    pub fn get(&self) -> Arc<Project> {
        self.0.borrow().clone()
    }

    /// Its `changed()` ends at each later reload.
    pub fn watch(&self) -> watch::Receiver<Arc<Project>> {
        self.0.subscribe()
    }

    pub fn replace(&self, project: Project) {
        self.0.send_replace(Arc::new(project));
    }
}
