//! The errands that use the network, each on a thread and a runtime of its own.

use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::sample::{self, Sample};
use super::table::{ScratchFile, WorkError};
use crate::engine::{self, Options, Trial};
use crate::event::{Detail, Event, Kind, Listener, Reporter, Status, Summary};
use crate::job::{Given, Job, Mistake, Mistakes};
use crate::probe::{self, Finding};
use crate::secret::Secrets;
use crate::tui::job_state::{Activity, ActivityKind};
use crate::tui::message::{Message, Outbox};

pub struct ActivityRequest {
    pub activity: Activity,
    pub job: Arc<Job>,
    pub row: usize,
    /// Those written in the job. The errand adds the ones that it comes to know.
    pub secrets: Secrets,
}

pub enum ActivityResult {
    /// An answer came, of whatever status.
    Sent,
    Probed(Box<Finding>),
    Ran(Box<Summary>, ScratchFile),
    Failed(String),
}

impl ActivityResult {
    pub fn succeeded(&self) -> bool {
        match self {
            Self::Sent | Self::Probed(_) => true,
            Self::Ran(summary, _) => matches!(summary.status, Status::Ok | Status::Partial),
            Self::Failed(_) => false,
        }
    }
}

struct Relay {
    activity: u64,
    outbox: Outbox,
}

impl Listener for Relay {
    fn detail(&self) -> Detail {
        Detail::Payloads
    }

    fn hear(&self, event: &Event) {
        // Its response repeats all that a request has to say.
        if !matches!(event.kind, Kind::Request(_)) {
            self.outbox.send(Message::Heard { activity: self.activity, event: Box::new(event.clone()) });
        }
    }
}

/// Does the errand to its end, unless it is abandoned. `folder` is for scratch files.
pub fn carry_out(order: ActivityRequest, sample: Sample, folder: PathBuf, outbox: Outbox) {
    let activity = order.activity.id;
    let reporter = Reporter::new(order.secrets.clone()).with(Arc::new(Relay { activity, outbox: outbox.clone() }));
    let outcome = match block_on(order.activity.abandon.unless(errand(&order, &sample, folder, reporter))) {
        Ok(Ok(outcome)) => outcome,
        Ok(Err(_abandoned)) => return,
        Err(error) => Err(error.into()),
    };
    let finish =
        outcome.unwrap_or_else(|error| ActivityResult::Failed(order.secrets.mask(&error.to_string()).into_owned()));
    outbox.send(Message::Finished { activity, finish });
}

async fn errand(
    ActivityRequest { activity, job, row, secrets }: &ActivityRequest,
    sample: &Sample,
    folder: PathBuf,
    reporter: Reporter,
) -> Result<ActivityResult, WorkError> {
    let stop = &activity.stop;
    if activity.errand == ActivityKind::Run {
        sample::refuse_stdin(job)?;
        let scratch = ScratchFile::new(job.clone(), secrets.clone(), &folder)?;
        let options = Options { output: Some(scratch.file.to_path_buf()), scratch: true, ..Options::default() };
        let summary = engine::run(job.clone(), options, reporter, stop.clone()).await.map_err(first_of)?;
        return Ok(ActivityResult::Ran(summary.into(), scratch));
    }
    let trial = Trial::new(job.clone(), &Given::default(), reporter.clone()).map_err(first_of)?;
    let rows = sample::pick(&sample.fresh(job, &trial, stop).await?, *row);
    match activity.errand {
        ActivityKind::Probe => {
            Ok(ActivityResult::Probed(probe::probe(job, &trial.scope(rows), &reporter, stop).await?.into()))
        }
        _ => Ok(trial
            .send(rows, stop)
            .await
            .map_or_else(|failure| ActivityResult::Failed(failure.message), |_| ActivityResult::Sent)),
    }
}

pub fn block_on<T>(work: impl Future<Output = T>) -> io::Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let result = runtime.block_on(work);
    // A name lookup that was abandoned may take its time.
    runtime.shutdown_background();
    Ok(result)
}

/// One line, in place of the quoted source that suits stderr.
pub fn first_of(mistakes: Mistakes) -> String {
    mistakes.0.first().map(Mistake::message).unwrap_or_default()
}
