//! The service's background work, and the one signal that stops it.

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

#[derive(Clone, Default)]
pub struct Tasks {
    stopping: CancellationToken,
    tracker: TaskTracker,
}

impl Tasks {
    /// Runs `work` until it ends or the service stops.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(self.stopping.clone().run_until_cancelled_owned(work));
    }

    /// Runs `work` to its end. Stopping waits for it, so it must end soon by itself or watch a [`Self::token`].
    pub fn spawn_with_cleanup(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tracker.spawn(work);
    }

    /// Is cancelled when the service stops. Cancelling it stops nothing else.
    pub fn token(&self) -> CancellationToken {
        self.stopping.child_token()
    }

    pub async fn stop(&self) {
        self.stopping.cancel();
        self.tracker.close();
        self.tracker.wait().await;
    }
}
