//! `tapwire check`: a job's mistakes, without sending anything or needing its secrets.

use std::path::PathBuf;

use super::{Exit, exit, say};
use crate::input::{Origin, Rows};
use crate::job::{InputSource, Job, Mistake, Mistakes, Severity};
use crate::template::{Globals, Scope};
use crate::text::counted;

#[derive(clap::Args)]
#[command(after_help = "Example:\n  tapwire check orders.toml")]
pub struct Args {
    /// The job file, TOML or JSON
    job: PathBuf,
}

pub fn main(args: &Args) -> Exit {
    let doubts = match Job::load(&args.job).and_then(|job| doubts(&job)) {
        Ok(doubts) => doubts,
        Err(mistakes) => return exit::mistaken(&mistakes),
    };
    doubts.iter().for_each(|doubt| say(format_args!("{}\n\n", doubt.render(Severity::Warning, &[]))));
    let warnings =
        if doubts.is_empty() { String::new() } else { format!(", and {}", counted(doubts.len() as u64, "warning")) };
    say(format_args!("{} has no mistakes{warnings}", args.job.display()));
    Exit::Complete
}

/// What may be wrong. What would stop a run is the error.
fn doubts(job: &Job) -> Result<Vec<Mistake>, Mistakes> {
    let mut doubts = job.near_misses();
    match &job.input.source {
        Some(source) => {
            job.check_columns(&columns(job, source).unwrap_or_default())?;
            doubts.extend(job.unused_rows());
        }
        // Only doubts, since a run may be given `--input`.
        None => doubts.extend(job.without_rows()),
    }
    Ok(doubts)
}

/// The input's columns, if they can be read here and now. The file may not exist until the job runs.
fn columns(job: &Job, source: &InputSource) -> Option<Vec<String>> {
    let scope = Scope::new(Globals { vars: job.vars.clone(), ..Globals::default() });
    let origin = match source {
        InputSource::Path(path) => Origin::Path(path.render(&scope).ok().filter(|path| path.is_file())?),
        InputSource::Rows(rows) => Origin::Rows(rows.clone()),
        InputSource::Files(glob) => Origin::Files(glob.pattern(&scope).ok()?),
        InputSource::Job(_) => return None,
    };
    let first_row = Rows::open(&job.input, origin, &[], None).ok()?.next()?.ok()?;
    Some(first_row.columns.to_vec())
}
