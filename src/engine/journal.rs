//! What is known of one write: on disk for a resumed run, and in memory for its own outcome.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::Fault;
use super::call::Piece;
use super::store::checkpoint::Checkpoint;
use crate::event::Outcome;
use crate::http::{Failure, Response};

pub struct Journal {
    checkpoint: Option<Arc<Checkpoint>>,
    call: u64,
    /// See [`super::feed::Order::through`].
    through: u128,
    /// Attempts that left and were not declined. Each may have had an effect.
    open: AtomicU32,
}

impl Journal {
    pub fn new(checkpoint: Option<Arc<Checkpoint>>, call: u64, through: u128) -> Journal {
        Journal { checkpoint, call, through, open: AtomicU32::new(0) }
    }

    /// Returns once the attempt may leave.
    pub async fn begin(&self) -> io::Result<()> {
        if let Some(checkpoint) = self.checkpoint.clone() {
            let (call, through) = (self.call, self.through);
            tokio::task::spawn_blocking(move || checkpoint.begin(call, through)).await??;
        }
        self.open.fetch_add(1, Relaxed);
        Ok(())
    }

    /// The last attempt surely had no effect.
    pub fn decline(&self) {
        let open = self.open.load(Relaxed).saturating_sub(1);
        self.open.store(open, Relaxed);
        if let (Some(checkpoint), 0) = (&self.checkpoint, open) {
            checkpoint.decline(self.call);
        }
    }

    /// The answer that this write got when an earlier run sent it.
    pub fn replay(&self) -> Result<Option<Response>, Failure> {
        Ok(None)
    }

    pub fn answered(&self, _response: &Response) {}

    pub fn is_in_doubt(&self) -> bool {
        self.open.load(Relaxed) > 0
    }

    /// The call failed, and stops the run.
    pub fn failed(&self, fault: &Fault) {
        match (&self.checkpoint, fault.outcome) {
            (Some(checkpoint), Outcome::Failed) => checkpoint.decline(self.call),
            (Some(checkpoint), Outcome::Unknown) => checkpoint.doubt(self.call, &fault.message),
            (None, _) => {}
        }
    }

    pub fn done(&self, piece: &Piece) -> io::Result<()> {
        self.checkpoint.as_ref().map_or(Ok(()), |checkpoint| checkpoint.hold(self.call, self.through, piece))
    }
}
