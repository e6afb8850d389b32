//! A run: rows to calls to pages to records, in order. The engine prints nothing; it reports events.
//!
//! [`setup`] finds everything that can be found before a request leaves. [`schedule`] keeps calls in flight and
//! hands their pieces, in input order, to the [`scribe`], a thread that owns the output and the checkpoint.
//! [`ending`] commits, or leaves what `--resume` needs.

mod admit;
mod answer;
mod call;
mod dry;
mod ending;
mod feed;
mod fetch;
mod flight;
mod journal;
mod misses;
mod paging;
mod plan;
mod schedule;
mod scribe;
mod setup;
mod shape;
mod source;
mod store;
mod trial;
mod watermark;

use std::fmt::{self, Display};
use std::path::PathBuf;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

pub use dry::dry_run;
#[cfg(feature = "internals")]
pub use store::saved::Saved;
pub use trial::Trial;

use crate::event::{Closing, Kind, Outcome, Reporter, Status, Summary};
use crate::job::{Given, Job, Mistake, Mistakes, OutputFormat};
use crate::stop::{Stop, Stopped};

/// How one run differs from what its job says.
#[derive(Clone, Default)]
pub struct Options {
    pub given: Given,
    /// Replaces the job's source of rows.
    pub input: Option<PathBuf>,
    pub output: Option<PathBuf>,
    pub format: Option<OutputFormat>,
    pub limit: Option<u64>,
    pub shard: Shard,
    pub resume: Resume,
    pub resend_unknown: bool,
    pub checkpoint: Option<PathBuf>,
    /// JSON Lines go straight to `output`, also when the run fails, and no other file of the job's is written.
    pub scratch: bool,
    /// After a stop, writes in flight are awaited, so that their outcome is known. This gives them up.
    pub abandon: Stop,
    /// The jobs that this one is the input of, outermost first.
    pub feeds: Vec<PathBuf>,
    /// A scratch run that feeds a real one still keeps its own rejects and audit table.
    pub is_for_real: bool,
}

impl Options {
    fn keeps_records_of_calls(&self) -> bool {
        !self.scratch || self.is_for_real
    }
}

/// What to do with the checkpoint of a run that did not finish.
#[derive(Debug, Clone, Copy, Default)]
pub enum Resume {
    /// A read starts over, and a write is refused.
    #[default]
    Unattended,
    Continue,
    Restart,
    /// Given what was found in words, gives one of the others, or `None` to leave it all as it is.
    Ask(fn(&str) -> Option<Resume>),
}

/// The share of the rows and the rate that one machine takes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shard {
    /// Below `count`.
    index: u64,
    count: u64,
}

impl Default for Shard {
    fn default() -> Shard {
        Shard { index: 0, count: 1 }
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Shard, Self::Err> {
        let parts =
            text.split_once('/').and_then(|(index, count)| Some((index.parse().ok()?, count.parse::<u32>().ok()?)));
        match parts.map(|(index, count)| (index, u64::from(count))) {
            Some((index, count)) if index < count => Ok(Shard { index, count }),
            _ => Err("a shard is K/N, with K from 0 to N - 1: of three, the first is 0/3"),
        }
    }
}

impl Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.index, self.count)
    }
}

/// Why a call came to nothing.
#[derive(Debug, Clone)]
pub struct Fault {
    message: String,
    outcome: Outcome,
    /// The job's key that it is about.
    blame: Option<String>,
    /// It was only waiting when the run stopped.
    stopped: bool,
}

impl Fault {
    fn new(message: impl Display) -> Fault {
        Fault { message: message.to_string(), outcome: Outcome::Failed, blame: None, stopped: false }
    }

    fn into_failure(self, plan: &plan::Plan) -> crate::http::Failure {
        crate::http::Failure { message: plan.masked(&self.message), outcome: self.outcome, stopped: self.stopped }
    }

    fn about(self, key: &str) -> Fault {
        Fault { blame: Some(key.to_owned()), ..self }
    }
}

impl From<Stopped> for Fault {
    fn from(_: Stopped) -> Fault {
        Fault { stopped: true, ..Fault::new("the run was stopped") }
    }
}

impl From<crate::http::Failure> for Fault {
    fn from(failure: crate::http::Failure) -> Fault {
        Fault { message: failure.message, outcome: failure.outcome, blame: None, stopped: failure.stopped }
    }
}

/// Why a run ends before it is complete.
#[derive(Debug)]
enum Halt {
    /// Nothing was sent.
    Wrong(Mistakes),
    Failed(Fault),
    Stopped,
}

impl Halt {
    fn failed(message: impl Display) -> Halt {
        Halt::Failed(Fault::new(message))
    }
}

impl Display for Halt {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Halt::Wrong(mistakes) => {
                f.write_str(&mistakes.0.iter().map(Mistake::message).collect::<Vec<_>>().join("; "))
            }
            Halt::Failed(fault) => f.write_str(&fault.message),
            Halt::Stopped => f.write_str("it was stopped"),
        }
    }
}

impl From<Mistakes> for Halt {
    fn from(mistakes: Mistakes) -> Halt {
        Halt::Wrong(mistakes)
    }
}

impl From<Mistake> for Halt {
    fn from(mistake: Mistake) -> Halt {
        Halt::Wrong(mistake.into())
    }
}

impl From<Stopped> for Halt {
    fn from(_: Stopped) -> Halt {
        Halt::Stopped
    }
}

/// What a run has come to so far. It is filled in as the run goes, so that any ending can report it.
#[derive(Default)]
struct Report {
    run_id: String,
    tally: store::checkpoint::Tally,
    /// The rows that the input job rejected, which are in a file of its own.
    rejected_before: u64,
    stopped: Option<String>,
    closing: Closing,
}

/// Runs the job to its end. `Err` means that nothing was sent; any other failure is in the summary.
pub async fn run(job: Arc<Job>, options: Options, mut reporter: Reporter, stop: Stop) -> Result<Summary, Mistakes> {
    let (started, mut report) = (Instant::now(), Report::default());
    let ended = execute(job, &options, &mut reporter, &stop, &mut report).await;
    if ended.is_err() {
        // The attempts of a failed run are the ones that its audit table is read for.
        reporter.flush().unwrap_or_else(|error| reporter.warn(error));
    }
    conclude(ended, report, &reporter, started)
}

async fn execute(
    job: Arc<Job>,
    options: &Options,
    reporter: &mut Reporter,
    stop: &Stop,
    report: &mut Report,
) -> Result<(), Halt> {
    let Some(mut ready) = setup::prepare(job, options, reporter, stop, report).await? else { return Ok(()) };
    let ended = schedule::drive(&mut ready, options, stop, report).await;
    ending::end(ready, ended, options, stop, report).await
}

fn conclude(
    ended: Result<(), Halt>,
    report: Report,
    reporter: &Reporter,
    started: Instant,
) -> Result<Summary, Mistakes> {
    let Report { run_id, tally, stopped, mut closing, .. } = report;
    let (status, mut error) = match ended {
        Ok(()) if tally.rejected > 0 => (Status::Partial, None),
        Ok(()) => (Status::Ok, None),
        Err(Halt::Stopped) => (Status::Interrupted, None),
        Err(Halt::Failed(fault)) => {
            closing.blame = fault.blame;
            (Status::Failed, Some(fault.message))
        }
        Err(Halt::Wrong(mut mistakes)) => {
            mistakes.0.iter_mut().for_each(|mistake| reporter.mask_text(&mut mistake.cause));
            return Err(mistakes);
        }
    };
    error.iter_mut().for_each(|text| reporter.mask_text(text));
    let summary = Summary {
        status,
        run_id,
        records: tally.records,
        requests: reporter.requests(),
        pages: tally.pages,
        retries: reporter.retries(),
        rejected: tally.rejected,
        warnings: reporter.warnings(),
        error,
        stopped,
        elapsed_ms: u64::try_from(started.elapsed().as_millis()).unwrap_or(u64::MAX),
        closing: Closing { cut_short: tally.cut_short, ..closing },
    };
    reporter.emit(Kind::Done(summary.clone()));
    Ok(summary)
}

/// Does blocking work on a thread of its own. Unlike `spawn_blocking`, one that is stuck on a pipe does not keep
/// the runtime from ending.
async fn aside<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, Halt> {
    let (sender, receiver) = tokio::sync::oneshot::channel();
    std::thread::Builder::new().spawn(move || sender.send(work()).is_ok()).map_err(Halt::failed)?;
    receiver.await.map_err(|_| Halt::failed("a worker ended without a result"))
}
