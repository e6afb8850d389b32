//! The workbench: edits one job, and tries it through the same engine as `tapwire run`.
//!
//! [`app::App`] is all the state, with an [`open_job::OpenJob`] for each job. Keys and the news of workers reach it
//! as messages, it answers with effects, and [`work`] carries those out. [`event_loop`] joins the two to a screen.

mod action;
mod app;
mod completion;
mod dialogs;
mod event_loop;
mod job;
mod job_state;
mod keymap;
mod layout;
mod message;
mod open_job;
mod panes;
mod pending;
mod screen;
mod settings;
#[cfg(feature = "internals")]
pub mod stopwatch;
mod terminal;
#[cfg(test)]
mod tests;
mod theme;
mod tree;
mod widgets;
mod work;

use std::io::{self, IsTerminal};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;
use std::sync::mpsc::Receiver;
use std::time::{Duration, Instant};

use self::app::App;
use self::job::JobEditor;
use self::job_state::Tone;
pub use self::message::Ending;
use self::message::{JobMessage, Message, Outbox};
pub use self::panes::url::with_scheme;
use self::screen::Screen;
use self::settings::Settings;
use self::terminal::Tty;
pub use self::work::body::Body;
use self::work::recovery::{self, Recovery};
use self::work::{Workers, files};
use crate::demo::EXAMPLES;

/// How long the answers to writes are awaited after a signal.
const LONGEST_DRAIN: Duration = Duration::from_secs(30);

/// What the workbench opens on.
pub enum Start {
    Empty,
    Url(String),
    Job(PathBuf),
    /// A response that was saved or piped.
    Response(Box<Body>),
    /// A folder with the example jobs.
    Demo {
        folder: PathBuf,
    },
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("the workbench needs a terminal; to run a job without one, use `tapwire run JOB`")]
    NoTerminal,
    #[error("{0}")]
    Unreadable(String),
    #[error("the unsaved changes could not be kept: {0}")]
    NotKept(io::Error),
    #[error("the terminal failed: {0}")]
    Terminal(#[from] io::Error),
}

/// Whether there is a screen to draw on and a keyboard to read, which stdin need not be.
pub fn has_terminal() -> bool {
    io::stdout().is_terminal() && (io::stdin().is_terminal() || std::fs::File::open("/dev/tty").is_ok())
}

/// Runs the workbench to its end. However that comes, the terminal is restored and unsaved work is kept.
pub fn open(start: Start) -> Result<Ending, OpenError> {
    if !has_terminal() {
        return Err(OpenError::NoTerminal);
    }
    let mut app = prepare(start)?;
    let (outbox, inbox) = Outbox::new();
    let mut tty = Tty::take(app.settings.mouse, &outbox)?;
    let mut screen = Screen::new(io::stdout());
    let mut workers = Workers::new(outbox);
    let ending = panic::catch_unwind(AssertUnwindSafe(|| {
        event_loop::run(&mut app, &mut screen, &mut tty, &mut workers, &inbox)
    }));
    let ending = match ending {
        Ok(Ok(ending)) => ending,
        // A terminal that can't be written to is gone.
        Ok(Err(_)) => Ending::Signal(signal_hook::consts::SIGHUP),
        // The panic hook has told of it.
        Err(_) => Ending::Crash("the workbench failed".into()),
    };
    // Before the terminal, which may block for as long as a dead connection lingers.
    let unsaved = app.jobs.iter_mut().filter(|_| ending != Ending::Quit).filter_map(|open| {
        open.apply_typing();
        Some(&open.state.job).filter(|job| job.is_unsaved() || job.is_deleted())
    });
    let kept: Vec<_> = unsaved
        .filter_map(|job| Some(recovery::keep(&recovery::folder()?, job.file(), job.saved(), job.text())))
        .collect();
    if matches!(ending, Ending::Signal(_)) {
        drain_writes(&app, &inbox);
    }
    drop((app, workers, inbox, tty));
    kept.into_iter().collect::<io::Result<()>>().map_err(OpenError::NotKept)?;
    Ok(ending)
}

/// Sends nothing more, but waits for the writes in flight, so that their outcome is known. A second signal ends the
/// wait; a hang-up does not, since it is reported more than once.
fn drain_writes(app: &App, inbox: &Receiver<Message>) {
    let mut writing: Vec<_> = app.jobs.iter().filter(|job| job.is_writing()).collect();
    writing.iter().flat_map(|job| &job.state.activity).for_each(|activity| activity.stop.request());
    let deadline = Instant::now() + LONGEST_DRAIN;
    while !writing.is_empty() {
        match inbox.recv_timeout(deadline.saturating_duration_since(Instant::now())) {
            Ok(Message::Job(id, JobMessage::Finished(_))) => writing.retain(|job| job.id != id),
            Ok(Message::Ended(signal)) if signal != signal_hook::consts::SIGHUP => return,
            Ok(_) => {}
            Err(_) => return,
        }
    }
}

fn prepare(start: Start) -> Result<App, OpenError> {
    let (settings, mistake) = Settings::load();
    let read = |path| files::read_job(path).map_err(OpenError::Unreadable);
    let job = match &start {
        Start::Empty | Start::Response(_) => JobEditor::of_url(""),
        Start::Url(url) => JobEditor::of_url(url),
        Start::Job(path) => JobEditor::of_file(path.clone(), read(path)?),
        Start::Demo { folder } => {
            let first = folder.join(EXAMPLES.first().map_or("", |example| example.file));
            JobEditor::example(first.clone(), read(&first)?)
        }
    };
    let mut app = App::new(settings, job);
    match start {
        Start::Response(body) => app.front().view(*body),
        Start::Demo { folder } => app.tour(folder),
        Start::Empty | Start::Url(_) | Start::Job(_) => {
            // Someone who names a job or a URL is not asked about the changes to some other job.
            let file = app.front().state.job.file().and_then(|file| std::path::absolute(file).ok());
            let wanted = |recovery: &Recovery| matches!(start, Start::Empty) || recovery.path == file;
            match recovery::folder().and_then(|folder| recovery::newest(&folder, wanted)) {
                Some(Ok((file, recovery))) => app.offer_recovery(file, recovery),
                Some(Err(cause)) => app.tell(Tone::Warning, cause),
                None => {}
            }
        }
    }
    mistake.into_iter().for_each(|mistake| app.tell(Tone::Bad, mistake));
    Ok(app)
}
