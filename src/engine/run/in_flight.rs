//! The calls in flight. They start and finish in batches, though none waits for another.
//!
//! The code of one call is several times a processor's instruction cache. Doing one part of it for all the calls that
//! are ready, and then the next part, lets them share what is loaded.

use std::future::poll_fn;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;

use crate::engine::call::Call;
use crate::engine::page_result::{NextStep, PageResult};

#[derive(Default)]
pub struct InFlight {
    #[expect(clippy::vec_box, reason = "a call keeps one box from its first page to its last")]
    queued: Vec<Box<Call>>,
    running: FuturesUnordered<BoxFuture<'static, (PageResult, Box<Call>)>>,
}

impl InFlight {
    /// Adds a call for its next page. Nothing is done for it until [`InFlight::finished`] is awaited.
    pub fn push(&mut self, call: Box<Call>) {
        self.queued.push(call);
    }

    pub fn len(&self) -> usize {
        self.queued.len() + self.running.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The calls that have their page, once there is one. Dropping the future loses none.
    pub async fn finished(&mut self) -> Vec<(PageResult, Box<Call>)> {
        poll_fn(|context| {
            let finished = self.advance(context);
            if finished.is_empty() { Poll::Pending } else { Poll::Ready(finished) }
        })
        .await
    }

    fn advance(&mut self, context: &mut Context) -> Vec<(PageResult, Box<Call>)> {
        for mut call in self.queued.drain(..) {
            let request = call.request();
            // A step's state is kilobytes. With its box made first it is built there, where `Box::pin` would copy it.
            let step = Box::write(Box::new_uninit(), async move { (call.step(&request).await, call) });
            self.running.push(Box::into_pin(step));
        }
        let mut finished = Vec::new();
        while let Poll::Ready(Some((result, call))) = self.running.poll_next_unpin(context) {
            // A failure may stop the run, and must be heard before another write gets to leave.
            let has_failed = matches!(result.next_step, NextStep::Failed(_)) || !result.rejects.is_empty();
            finished.push((result, call));
            if has_failed {
                break;
            }
        }
        finished
    }
}
