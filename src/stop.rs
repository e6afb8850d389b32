//! The request that a run end early.

use std::time::Duration;

use tokio_util::sync::CancellationToken;

/// Asks a run to stop: waits end at once, and nothing more is sent. Clones share the request.
#[derive(Debug, Clone, Default)]
pub struct Stop(CancellationToken);

/// A wait was ended by [`Stop`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Stopped;

impl Stop {
    /// Asks for the stop. Any thread may call it.
    pub fn request(&self) {
        self.0.cancel();
    }

    pub(crate) fn is_requested(&self) -> bool {
        self.0.is_cancelled()
    }

    pub(crate) async fn requested(&self) {
        self.0.cancelled().await;
    }

    /// A stop that this one requests too, but that can be requested alone.
    pub(crate) fn child(&self) -> Stop {
        Stop(self.0.child_token())
    }

    /// Awaits `work`, unless the stop comes first. The stop wins a tie, or a write whose turn came with it would leave.
    pub(crate) async fn unless<T>(&self, work: impl Future<Output = T>) -> Result<T, Stopped> {
        tokio::select! {
            biased;
            () = self.requested() => Err(Stopped),
            done = work => Ok(done),
        }
    }

    pub(crate) async fn sleep(&self, time: Duration) -> Result<(), Stopped> {
        self.unless(tokio::time::sleep(time)).await
    }
}
