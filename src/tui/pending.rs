//! A result that a worker still owes. Only the answer to the latest question is taken.

use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

/// Kept by whoever waits. Asking again, cancelling or dropping it tells the worker that its task is outdated.
pub struct Pending<T>(Option<Responder<T>>);

/// Goes to the worker with its task.
pub struct Responder<T> {
    outdated: Arc<AtomicBool>,
    answer: PhantomData<fn(T)>,
}

/// Comes back from the worker.
pub struct Reply<T> {
    from: Responder<T>,
    /// `None` if the worker gave up an outdated task.
    value: Option<T>,
}

impl<T> Pending<T> {
    pub fn ask(&mut self) -> Responder<T> {
        self.cancel();
        self.0.insert(Responder { outdated: Arc::default(), answer: PhantomData }).clone()
    }

    pub fn cancel(&mut self) {
        if let Some(responder) = self.0.take() {
            responder.outdated.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_waiting(&self) -> bool {
        self.0.is_some()
    }

    pub fn waits_for(&self, responder: &Responder<T>) -> bool {
        self.0.as_ref().is_some_and(|awaited| Arc::ptr_eq(&awaited.outdated, &responder.outdated))
    }

    /// The value, if this is the reply that is awaited.
    pub fn accept(&mut self, reply: Reply<T>) -> Option<T> {
        if !self.waits_for(&reply.from) {
            return None;
        }
        self.0 = None;
        reply.value
    }
}

impl<T> Default for Pending<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T> Drop for Pending<T> {
    fn drop(&mut self) {
        self.cancel();
    }
}

impl<T> Responder<T> {
    pub fn reply(self, value: T) -> Reply<T> {
        Reply { from: self, value: Some(value) }
    }

    /// Does the work, unless it is outdated already. Long work should look at the flag that it is given.
    pub fn run(self, work: impl FnOnce(&AtomicBool) -> Option<T>) -> Reply<T> {
        let value = if self.outdated.load(Ordering::Relaxed) { None } else { work(&self.outdated) };
        Reply { from: self, value }
    }
}

impl<T> Clone for Responder<T> {
    fn clone(&self) -> Self {
        Self { outdated: self.outdated.clone(), answer: PhantomData }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_latest_question_is_worked_on_and_answered() {
        let mut pending = Pending::default();
        let [answered_late, skipped, latest] = [(); 3].map(|()| pending.ask());
        assert_eq!(pending.accept(answered_late.reply(1)), None);
        assert_eq!(pending.accept(skipped.run(|_| panic!("it is outdated"))), None);
        assert_eq!(pending.accept(latest.run(|_| Some(3))), Some(3));
        assert!(!pending.is_waiting());
    }
}
