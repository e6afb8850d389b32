//! The workbench: edits one job, and tries it through the same engine as `tapwire run`.
//!
//! [`workbench::Workbench`] is all the state. Keys and the news of workers reach it as messages, it answers with
//! effects, and [`work`] carries those out. [`event_loop`] joins the two to a screen.

mod action;
mod dialogs;
mod event_loop;
mod job;
mod job_state;
mod keymap;
mod layout;
mod message;
mod panes;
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
mod workbench;

use std::io::{self, IsTerminal};
use std::panic::{self, AssertUnwindSafe};
use std::path::PathBuf;

use self::job::JobEditor;
use self::job_state::Tone;
pub use self::message::Ending;
use self::message::Outbox;
pub use self::panes::url::with_scheme;
use self::screen::Screen;
use self::settings::Settings;
use self::terminal::Tty;
pub use self::work::body::Body;
use self::work::recovery::{self, Recovery};
use self::work::{Workers, files};
use self::workbench::Workbench;
use crate::demo::EXAMPLES;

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
    let mut workbench = prepare(start)?;
    let (outbox, inbox) = Outbox::new();
    let mut tty = Tty::take(workbench.state.settings.mouse, &outbox)?;
    let mut screen = Screen::new(io::stdout());
    let mut workers = Workers::new(outbox);
    let ending = panic::catch_unwind(AssertUnwindSafe(|| {
        event_loop::run(&mut workbench, &mut screen, &mut tty, &mut workers, &inbox)
    }));
    let ending = match ending {
        Ok(Ok(ending)) => ending,
        // A terminal that can't be written to is gone.
        Ok(Err(_)) => Ending::Signal(signal_hook::consts::SIGHUP),
        // The panic hook has told of it.
        Err(_) => Ending::Crash("the workbench failed".into()),
    };
    // Before the terminal, which may block for as long as a dead connection lingers.
    let job = &workbench.state.job;
    let kept = recovery::folder()
        .filter(|_| ending != Ending::Quit && job.is_unsaved())
        .map(|folder| recovery::keep(&folder, job.file(), job.saved(), job.text()));
    drop((workers, inbox, tty));
    kept.transpose().map_err(OpenError::NotKept)?;
    Ok(ending)
}

fn prepare(start: Start) -> Result<Workbench, OpenError> {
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
    let mut workbench = Workbench::new(settings, job);
    match start {
        Start::Response(body) => workbench.view(*body),
        Start::Demo { folder } => workbench.tour(folder),
        Start::Empty | Start::Url(_) | Start::Job(_) => {
            // Someone who names a job or a URL is not asked about the changes to some other job.
            let file = workbench.state.job.file().and_then(|file| std::path::absolute(file).ok());
            let wanted = |recovery: &Recovery| matches!(start, Start::Empty) || recovery.path == file;
            match recovery::folder().and_then(|folder| recovery::newest(&folder, wanted)) {
                Some(Ok((file, recovery))) => workbench.offer_recovery(file, recovery),
                Some(Err(cause)) => workbench.state.tell(Tone::Warning, cause),
                None => {}
            }
        }
    }
    mistake.into_iter().for_each(|mistake| workbench.state.tell(Tone::Bad, mistake));
    Ok(workbench)
}
