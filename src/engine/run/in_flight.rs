//! The calls in flight. They start and land in batches, though none waits for another.
//!
//! The code of one call is several times a processor's instruction cache. Doing one part of it for all the calls that
//! are ready, and then the next part, lets them share what is loaded.

use std::future::poll_fn;
use std::task::{Context, Poll};

use futures_util::StreamExt;
use futures_util::future::BoxFuture;
use futures_util::stream::FuturesUnordered;

use crate::engine::call::Call;
use crate::engine::page_result::{Piece, Sequel};

#[derive(Default)]
pub struct Flight {
    #[expect(clippy::vec_box, reason = "a call keeps one box from its first page to its last")]
    boarding: Vec<Box<Call>>,
    flying: FuturesUnordered<BoxFuture<'static, (Piece, Box<Call>)>>,
}

impl Flight {
    /// Adds a call for its next page. Nothing is done for it until [`Flight::landed`] is awaited.
    pub fn push(&mut self, call: Box<Call>) {
        self.boarding.push(call);
    }

    pub fn len(&self) -> usize {
        self.boarding.len() + self.flying.len()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The calls that have their page, once there is one. Dropping the future loses none.
    pub async fn landed(&mut self) -> Vec<(Piece, Box<Call>)> {
        poll_fn(|context| {
            let landed = self.advance(context);
            if landed.is_empty() { Poll::Pending } else { Poll::Ready(landed) }
        })
        .await
    }

    fn advance(&mut self, context: &mut Context) -> Vec<(Piece, Box<Call>)> {
        for mut call in self.boarding.drain(..) {
            let request = call.request();
            // A step's state is kilobytes. With its box made first it is built there, where `Box::pin` would copy it.
            let step = Box::write(Box::new_uninit(), async move { (call.step(&request).await, call) });
            self.flying.push(Box::into_pin(step));
        }
        let mut landed = Vec::new();
        while let Poll::Ready(Some((piece, call))) = self.flying.poll_next_unpin(context) {
            // A failure may stop the run, and must be heard before another write gets to leave.
            let has_failed = matches!(piece.sequel, Sequel::Failed(_)) || !piece.rejects.is_empty();
            landed.push((piece, call));
            if has_failed {
                break;
            }
        }
        landed
    }
}
