//! Blocking work beside the run's one thread.

use crate::engine::RunError;

/// Unlike with `spawn_blocking`, work that is stuck on a pipe does not keep the runtime from ending.
pub async fn on_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, RunError> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send(work()).is_ok()).map_err(RunError::failed)?;
    receiver.await.map_err(|_| RunError::failed("a worker ended without a result"))
}
