//! A run: rows to calls to pages to records, in order. The engine prints nothing; it reports events.
//!
//! [`setup`] resolves the job into a [`plan`] and finds everything that can be found before a request leaves.
//! [`schedule`] keeps calls in flight and hands their pieces, in input order, to the [`writer`], a thread that owns
//! the output and the checkpoint. [`ending`] commits, or leaves what `--resume` needs.

mod admit;
mod answer;
mod background;
mod call;
mod destination;
mod dry;
mod ending;
mod error;
mod feed;
mod fetch;
mod fingerprint;
mod flight;
mod incremental;
mod journal;
mod misses;
mod options;
mod paging;
mod plan;
mod push;
mod rejects;
mod report;
mod run;
mod schedule;
mod setup;
mod shape;
mod shaper;
mod source;
mod store;
mod trial;
mod upsert_check;
mod watermark;
mod writer;

pub use dry::dry_run;
use error::{Fault, Halt};
pub use options::{Options, Resume, RunMode, Shard};
pub use run::run;
pub use shaper::Shaper;
#[cfg(feature = "internals")]
pub use store::saved::Saved;
pub use trial::{PendingWrites, Trial};
