//! `tapwire run`: runs a job, and says how it ended.

use std::io::{self, BufRead, IsTerminal, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use clap::builder::{PossibleValuesParser, TypedValueParser};
use strum::VariantNames;

use super::listeners::{Console, Log, Verbosity};
use super::{Exit, block_on, exit, given, print, say, signals};
use crate::disk::{self, Access};
use crate::engine::{self, Options, Resume, Shard};
use crate::event::{Reporter, Status, Summary};
use crate::job::{Job, OutputFormat, Severity};
use crate::stop::Stop;
use crate::text::{counted, grouped, span};

#[derive(clap::Args)]
#[command(after_help = "Examples:
  tapwire run orders.toml
  tapwire run orders.toml --limit 5
  tapwire run orders.toml --var status=open --output open.csv --summary run.json
  tapwire run push.toml --input rejects.csv
  tapwire run push.toml --resume")]
pub struct Args {
    /// The job file, TOML or JSON
    job: PathBuf,
    #[command(flatten)]
    given: given::Args,
    /// Take the rows from this file instead; - is stdin
    #[arg(long, value_name = "FILE")]
    input: Option<PathBuf>,
    /// Write the records to this file instead; - is stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The output's format, where its extension does not tell
    #[arg(long, ignore_case = true)]
    #[arg(value_parser = PossibleValuesParser::new(OutputFormat::VARIANTS).try_map(|name| name.parse::<OutputFormat>()))]
    format: Option<OutputFormat>,
    /// A trial: N records, to stdout unless --output is given; a job that writes sends at most N rows
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..), conflicts_with = "resume")]
    limit: Option<u64>,
    /// Print the requests; send nothing and write nothing
    #[arg(long, conflicts_with = "resume")]
    dry_run: bool,
    /// Go on from the checkpoint of a run that did not finish
    #[arg(long, conflicts_with = "restart")]
    resume: bool,
    /// Start from the beginning, and send again the rows that were already sent
    #[arg(long)]
    restart: bool,
    /// Also send rows whose earlier outcome is unknown
    #[arg(long)]
    resend_unknown: bool,
    /// Keep the checkpoint here
    #[arg(long, value_name = "FILE")]
    checkpoint: Option<PathBuf>,
    /// Take only the rows whose index modulo N is K, and 1/N of the rate
    #[arg(long, value_name = "K/N")]
    shard: Option<Shard>,
    /// Write each event to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
    /// Write how the run ended to this file, as JSON
    #[arg(long, value_name = "FILE")]
    summary: Option<PathBuf>,
    /// Show each request and response, with its payload
    #[arg(short, long, conflicts_with = "quiet")]
    verbose: bool,
    /// Say nothing but warnings and errors
    #[arg(short, long)]
    quiet: bool,
}

pub fn main(args: Args) -> Exit {
    match Job::load(&args.job) {
        Ok(job) => block_on(run(Arc::new(job), args)),
        Err(mistakes) => exit::mistaken(&mistakes),
    }
}

async fn run(job: Arc<Job>, args: Args) -> Exit {
    let verbosity = match (args.quiet, args.verbose) {
        (true, _) => Verbosity::Quiet,
        (_, true) => Verbosity::Verbose,
        _ => Verbosity::Usual,
    };
    let has_file =
        args.output.as_ref().map_or(job.output.path.is_some() && args.limit.is_none(), |path| path != Path::new("-"));
    // A bar would tear through records on the same terminal.
    let shows_progress = io::stderr().is_terminal() && (has_file || !io::stdout().is_terminal());
    let mut reporter = Reporter::default().with(Arc::new(Console::new(verbosity, shows_progress)));
    if let Some(path) = &args.log {
        match Log::open(path, args.resume) {
            Ok(log) => reporter = reporter.with(Arc::new(log)),
            Err(error) => return exit::wrong(format!("can't write the --log file {}: {error}", path.display())),
        }
    }
    if let Some(path) = args.summary.as_ref().filter(|path| path.is_dir() || !disk::folder_of(path).is_dir()) {
        return exit::wrong(format!(
            "can't write the --summary file {}: it must be a file in a folder that exists",
            path.display()
        ));
    }
    let options = Options {
        given: args.given.into(),
        input: args.input,
        output: args.output,
        format: args.format,
        limit: args.limit,
        shard: args.shard.unwrap_or_default(),
        resume: match (args.resume, args.restart) {
            (true, _) => Resume::Continue,
            (_, true) => Resume::Restart,
            _ if io::stdin().is_terminal() && io::stderr().is_terminal() => Resume::Ask(ask),
            _ => Resume::Unattended,
        },
        resend_unknown: args.resend_unknown,
        checkpoint: args.checkpoint,
        ..Options::default()
    };
    let (stop, secrets) = (Stop::default(), reporter.secrets().clone());
    let signal = match signals::watch(stop.clone(), options.abandon.clone(), !job.request.read_only) {
        Ok(signal) => signal,
        Err(error) => return exit::failed(error),
    };
    let ended = if args.dry_run {
        let show = |sent: &_| {
            if io::stdout().write_all(format!("{sent}\n\n").as_bytes()).is_ok() {
                ControlFlow::Continue(())
            } else {
                ControlFlow::Break(())
            }
        };
        engine::dry_run(job.clone(), options, reporter, stop, show).await
    } else {
        engine::run(job.clone(), options, reporter, stop).await
    };
    let summary = match ended {
        Ok(summary) => summary,
        Err(mistakes) => return exit::mistaken(&mistakes),
    };
    let is_silent = args.dry_run || args.quiet || summary.closing.pipe_closed;
    if !(is_silent && summary.status == Status::Ok) {
        // The job's line that it quotes may hold a secret under any name.
        say(secrets.mask(&closing_words(&job, &summary)));
    }
    if let Some(Err(error)) = args.summary.map(|path| write_summary(&path, &summary)) {
        let error = format!("can't write the --summary file: {error}");
        // A failure would make someone run it again, and double what it has added or sent.
        if !matches!(summary.status, Status::Ok | Status::Partial) {
            return exit::failed(error);
        }
        say(format_args!("warning: {error}"));
    }
    match summary.status {
        Status::Ok => Exit::Complete,
        Status::Failed => Exit::Failed,
        Status::Partial => Exit::Rejected,
        Status::Interrupted => signal.get().copied().unwrap_or(Exit::Interrupted),
    }
}

fn ask(found: &str) -> Option<Resume> {
    say(found);
    loop {
        let _ = write!(io::stderr(), "[r]esume it, [s]tart over, or [q]uit? ");
        let mut answer = String::new();
        io::stdin().lock().read_line(&mut answer).ok().filter(|&length| length > 0)?;
        match answer.trim().to_lowercase().as_str() {
            "r" | "resume" | "y" | "yes" => return Some(Resume::Continue),
            "s" | "start" | "start over" | "restart" => return Some(Resume::Restart),
            "q" | "quit" => return None,
            _ => {}
        }
    }
}

fn write_summary(path: &Path, summary: &Summary) -> io::Result<()> {
    let json = [serde_json::to_vec_pretty(summary)?, b"\n".to_vec()].concat();
    match std::fs::symlink_metadata(path) {
        _ if path == Path::new("-") => drop(print(&json)),
        // A pipe, a device or a link such as /dev/stderr is written to, not replaced.
        Ok(found) if !found.is_file() => {
            std::fs::OpenOptions::new().append(true).create(true).open(path).and_then(|mut file| {
                if !path.starts_with("/dev") && file.metadata()?.is_file() {
                    file.set_len(0)?;
                }
                file.write_all(&json)
            })?
        }
        _ => disk::replace(path, &json, Access::Usual)?,
    }
    Ok(())
}

fn closing_words(job: &Job, summary: &Summary) -> String {
    let closing = &summary.closing;
    let output = closing.output.as_ref().map(|path| path.display().to_string());
    let rejects = closing.rejects.as_ref().map(|path| format!(" (see {})", path.display())).unwrap_or_default();
    let fate = if closing.is_committed { "complete" } else { "unchanged" };
    let mut aftermath = Vec::from_iter(output.iter().map(|path| format!("{path} is {fate}")));
    aftermath.extend(closing.resume_with.iter().map(|flags| format!("go on with {flags}")));
    let records = counted(summary.records, "record");
    if let Some(error) = &summary.error {
        let (cause, more) = error.split_once('\n').map_or((error.as_str(), None), |(cause, more)| (cause, Some(more)));
        let go_on = closing.ended_by_row.then_some("to skip rows that fail, set `errors.continue = true`");
        let notes: Vec<_> = more
            .into_iter()
            .chain(go_on)
            .map(String::from)
            .chain((!aftermath.is_empty()).then(|| aftermath.join("; ")))
            .collect();
        let mistake = job.mistake(closing.blame.as_deref().unwrap_or_default(), cause);
        return mistake.render(Severity::Error, &notes);
    }
    if summary.status == Status::Interrupted {
        return [format!("interrupted after {records}")].into_iter().chain(aftermath).collect::<Vec<_>>().join("; ");
    }
    if let Some(at) = closing.already_sent {
        let rejected = (summary.rejected > 0).then(|| format!(", and rejected {}", counted(summary.rejected, "row")));
        let rejected = rejected.unwrap_or_default();
        return format!(
            "nothing was sent: a run that ended at {at:.0} has already sent these rows{rejected}; --restart sends them again"
        );
    }
    let mut counts = vec![counted(summary.requests, "request")];
    counts.extend((summary.retries > 0).then(|| counted(summary.retries, "retry")));
    let to = output.map(|path| format!(" to {path}")).unwrap_or_default();
    let mut parts =
        vec![format!("{records}{to} in {} ({})", span(Duration::from_millis(summary.elapsed_ms)), counts.join(", "))];
    parts.extend(
        closing.upserted.map(|keys| format!("{} added, {} updated", grouped(keys.added), grouped(keys.updated))),
    );
    parts.extend(
        closing
            .rejects_moved_to
            .as_ref()
            .map(|path| format!("the rejects of another input are now in {}", path.display())),
    );
    parts.extend((summary.rejected > 0).then(|| format!("{} rejected{rejects}", counted(summary.rejected, "row"))));
    parts.extend(summary.stopped.as_ref().filter(|_| closing.cut_short).map(|why| format!("cut short, since {why}")));
    parts.extend(
        (closing.escaped > 0).then(|| format!("{} escaped with a leading '", counted(closing.escaped, "formula cell"))),
    );
    parts.join("; ")
}
