//! Opens a run's rows, which may mean running another job first.

use std::io;
use std::path::Path;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use xxhash_rust::xxh3::Xxh3;

use super::background::on_thread;
use super::report::Report;
use crate::disk::{self, Access};
use crate::engine::plan::Plan;
use crate::engine::plan::row_source::{OpenInput, RowSource};
use crate::engine::pulled::Pulled;
use crate::engine::state::incremental::Incremental;
use crate::engine::store::commit::RunTotals;
use crate::engine::{Options, RunError, RunMode};
use crate::event::Kind;
use crate::input::{Origin, Rows};
use crate::job::{self, Batch, InputFormat, Job, Merge, Mistake, Mistakes};
use crate::row::Cell;
use crate::stop::Stop;

/// Where another job's records are kept, so that a resumed run has the same rows.
pub struct KeptRows<'p> {
    pub path: &'p Path,
    pub is_there: bool,
}

/// The job whose records are the rows, with the options for running it.
pub fn input_job(plan: &Plan, options: &Options) -> Result<Option<(Arc<Job>, Options)>, RunError> {
    let job = &plan.job;
    let Some(RowSource::Job(path)) = &plan.source else { return Ok(None) };
    let mut dependents =
        if let RunMode::InputJob { dependents, .. } = &plan.mode { dependents.clone() } else { Vec::new() };
    dependents.extend(job.file.clone());
    if dependents.iter().any(|dependent| disk::is_same_file(dependent, path)) {
        let cycle = job.mistake("input.job", format!("`input.job` goes round in a cycle, back to {}", path.display()));
        return Err(cycle.into());
    }
    let placed =
        |mistake: Mistake| if mistake.place.is_some() { mistake } else { job.mistake("input.job", mistake.message()) };
    let inner = Job::load(path).map_err(|mistakes| Mistakes(mistakes.0.into_iter().map(placed).collect()))?;
    if !inner.request.read_only && inner.input.source.is_some() {
        let cause = format!(
            "{} writes rows, and as `input.job` it would have no checkpoint to keep it from writing twice",
            path.display()
        );
        let fix = "run it on its own and read its output with `input.path`; or, if it only reads, set its `request.read_only`";
        return Err(job.mistake("input.job", cause).fix(fix).into());
    }
    // N rows give at least N records only where each row comes out.
    let each_row_counts =
        job.input.batch == Batch::One && (plan.writes() || !matches!(job.input.merge, Merge::Replace));
    let options = Options {
        mode: RunMode::InputJob { dependents, is_real: plan.mode.keeps_rejects_and_audit() },
        given: options.given.clone(),
        limit: options.limit.filter(|_| each_row_counts).map(|limit| limit.saturating_mul(options.shard.count)),
        abandon: options.abandon.clone(),
        pulled: options.pulled.clone(),
        ..Options::default()
    };
    Ok(Some((Arc::new(inner), options)))
}

/// `None` for a job without input.
pub async fn open(
    plan: &Plan,
    options: &Options,
    kept: Option<KeptRows<'_>>,
    stop: &Stop,
) -> Result<Option<OpenInput>, RunError> {
    let job = &plan.job;
    let select = job.input.select.as_ref().map(|select| plan.scope.bind(select, Some(stop)));
    let mut spec = job::Input { select: select.transpose().map_err(RunError::failed)?, ..job.input.clone() };
    let mut tally = RunTotals::default();
    // Once open, the rows outlive its name.
    let temporary;
    let origin = match &plan.source {
        None => return Ok(None),
        Some(RowSource::Given(origin)) => origin.clone(),
        // The job's records may be others by now, and are not needed.
        Some(RowSource::Job(_)) if let Some(resend) = &options.resend => {
            let rows = resend.rejected.rows.iter().map(|reject| reject.row.to_object()).collect::<Result<_, _>>();
            Origin::Rows(rows.map_err(RunError::failed)?)
        }
        Some(RowSource::Job(_)) => {
            let path = match &kept {
                Some(kept) => kept.path,
                None => {
                    temporary = tempfile::NamedTempFile::new().map_err(RunError::failed)?;
                    temporary.path()
                }
            };
            if !kept.as_ref().is_some_and(|kept| kept.is_there) {
                tally = pull(plan, options, path, stop).await?;
            }
            spec = job::Input { format: Some(InputFormat::Jsonl), select: None, encoding: None, ..spec };
            Origin::Path(path.to_owned())
        }
    };
    let is_from_files = plan.writes() && plan.source.as_ref().is_some_and(RowSource::is_files);
    let for_thread = job.clone();
    let opening = on_thread(move || {
        let rows = open_rows(&for_thread, &spec, origin.clone())?;
        let file_fingerprint = match origin {
            _ if !is_from_files => None,
            Origin::Files(_) => {
                Some(content_fingerprint(open_rows(&for_thread, &spec, origin)?).map_err(RunError::failed)?)
            }
            Origin::Path(_) | Origin::Rows(_) => rows.fingerprint(),
        };
        Ok::<_, RunError>(OpenInput { rows, file_fingerprint, tally })
    });
    let input = stop.unless(opening).await???;
    job.check_columns(input.rows.columns())?;
    input.rows.warnings().iter().for_each(|warning| plan.reporter.warn(warning));
    Ok(Some(input))
}

pub fn open_rows(job: &Job, spec: &job::Input, origin: Origin) -> Result<Rows, RunError> {
    let needed = [&job.needed_columns(), Incremental::named_columns(job)].concat();
    let id = job.request.update.as_ref().map(|update| update.if_set.as_str());
    Rows::open(spec, origin, &needed, id).map_err(RunError::failed)
}

/// The names and bytes of files, wherever they lie.
fn content_fingerprint(rows: Rows) -> io::Result<u128> {
    let mut hash = Xxh3::new();
    for row in rows {
        for cell in row.map_err(io::Error::other)?.cells {
            let Cell::File(path) = cell else { continue };
            hash.update(path.file_name().unwrap_or_default().as_encoded_bytes());
            let mut file = io::BufReader::with_capacity(1 << 16, std::fs::File::open(path)?);
            while let chunk @ [_, ..] = io::BufRead::fill_buf(&mut file)? {
                hash.update(chunk);
                let length = chunk.len();
                io::BufRead::consume(&mut file, length);
            }
        }
    }
    Ok(hash.digest128())
}

/// Runs the input job to its end before the first call. A failure there then sends nothing here, and calls that
/// change the server can't shift the pages of the list that they came from.
fn pull<'a>(
    plan: &'a Plan,
    options: &'a Options,
    path: &'a Path,
    stop: &'a Stop,
) -> BoxFuture<'a, Result<RunTotals, RunError>> {
    let pulled = async move {
        let Some((job, options)) = input_job(plan, options)? else { return Ok(RunTotals::default()) };
        let unwritable = |error| RunError::failed(format!("can't write {}: {error}", path.display()));
        let file = Access::Private.options().truncate(true).open(path).map_err(unwritable)?;
        let name = job.file.clone().unwrap_or_default();
        let pulled = match options.pulled.as_ref().and_then(|pulled| pulled.get(&name)) {
            Some(Ok(earlier)) => Ok(earlier.copy_to(&file).map(|()| earlier).map_err(unwritable)?),
            Some(Err(message)) => Err(message),
            None => {
                let options = Options { output: Some(path.to_owned()), ..options };
                let mut report = Report::default();
                let file_name = name.file_name().unwrap_or_default().to_string_lossy();
                let tell =
                    |has_ended| plan.reporter.traffic(|| Kind::InputJob { name: file_name.to_string(), has_ended });
                tell(false);
                let executed = super::execute(job, &options, &mut plan.reporter.clone(), stop, &mut report).await;
                tell(true);
                let pulled = match executed {
                    Err(RunError::Failed(error)) => Err(plan.masked(&error.message)),
                    Err(other) => return Err(other),
                    Ok(()) => {
                        // The open file outlives its name.
                        let records = Arc::new(std::fs::File::open(path).map_err(unwritable)?);
                        Ok(Pulled { records, rejected: report.tally.rejected, cut_short: report.tally.cut_short })
                    }
                };
                options.pulled.iter().for_each(|shared| shared.keep(&name, pulled.clone()));
                pulled
            }
        };
        let failed = |message| RunError::failed(format!("`input.job` {} failed: {message}", name.display()));
        let Pulled { rejected, cut_short, .. } = pulled.map_err(failed)?;
        file.sync_all().map_err(unwritable)?;
        Ok(RunTotals { rejected, cut_short, ..RunTotals::default() })
    };
    pulled.boxed()
}
