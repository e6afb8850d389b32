//! Carrying out effects. What may be slow goes to a thread, and its result comes back as a message.

pub mod body;
mod clipboard;
mod editor;
pub mod files;
mod latest;
pub mod network;
pub mod recovery;
pub mod review;
mod sample;
pub mod saving;
pub mod selection;
pub mod table;

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::{io, thread};

use tempfile::TempDir;

use self::clipboard::{Clipboard, Copied};
use self::files::Watch;
use self::latest::Latest;
use self::network::ActivityResult;
use self::sample::Sample;
use self::table::{RecordTable, ScratchFile, WorkError};
use super::job_state::Tone;
use super::message::{Effect, Message, Outbox};
use super::terminal::{self, Console};
use crate::disk;

pub struct Workers {
    outbox: Outbox,
    reader: Latest,
    reviewer: Latest,
    selector: Latest,
    searcher: Latest,
    surveyor: Latest,
    fetcher: Latest,
    sample: Sample,
    /// For scratch files. It goes with the workers, even if a run is still writing in it.
    folder: Option<TempDir>,
    watch: Option<Watch>,
    clipboard: Clipboard,
}

impl Workers {
    /// Starts nothing: each thread starts with its first task.
    pub fn new(outbox: Outbox) -> Self {
        let [reader, reviewer, selector, searcher, surveyor, fetcher] = Default::default();
        let (sample, folder, watch, clipboard) = Default::default();
        Self { outbox, reader, reviewer, selector, searcher, surveyor, fetcher, sample, folder, watch, clipboard }
    }

    /// Returns the result of an effect that is done at once. An error is the terminal's.
    pub fn perform(&mut self, effect: Effect, console: &mut impl Console) -> io::Result<Option<Message>> {
        let (outbox, sample) = (self.outbox.clone(), self.sample.clone());
        match effect {
            Effect::Start(order) => match self.folder() {
                Ok(folder) => drop(thread::spawn(move || network::carry_out(order, sample, folder, outbox))),
                Err(cause) => {
                    return Ok(Some(Message::Finished {
                        activity: order.activity.id,
                        finish: ActivityResult::Failed(cause),
                    }));
                }
            },
            Effect::Stop(stop) => stop.request(),
            Effect::Read { ticket, exchange, job } => {
                self.reader.run(move |_| {
                    outbox.send(Message::Read { ticket, body: body::Body::of(exchange, job.as_deref()).into() })
                });
            }
            Effect::Review(question) => {
                self.reviewer.run(move |_| outbox.send(Message::Reviewed(review::review(question, &sample))));
            }
            Effect::Select { ticket, query } => self.selector.run(move |outdated| {
                if let Some(selection) = selection::select(&query, outdated) {
                    outbox.send(Message::Selected { ticket, selection });
                }
            }),
            Effect::Search { ticket, search } => {
                self.searcher.run(move |outdated| outbox.send(Message::Found { ticket, hit: search.run(outdated) }));
            }
            Effect::Shape { ticket, job, row, body } => {
                let folder = self.folder();
                self.tabulate(ticket, move || review::shape(job, row, &body, &sample, &folder?));
            }
            Effect::Survey { ticket, scratch } => self.tabulate(ticket, || Ok(scratch)),
            Effect::Fetch { store, index } => self.fetcher.run(move |_| {
                outbox.send(store.around(index).map_or_else(failed, |grid| Message::Fetched { store, grid }));
            }),
            Effect::Record { store, index, copy } => {
                thread::spawn(move || {
                    outbox.send(store.record(index).map_or_else(failed, |text| Message::Record { text, copy }))
                });
            }
            // On this thread, so that no edit comes between the text that is saved and the news that it was.
            Effect::Save(save) => {
                let saved = saving::save(&save);
                return Ok(Some(Message::Saved(save, saved)));
            }
            Effect::List => return Ok(Some(Message::Listed(files::jobs_here()))),
            Effect::Open(path) => {
                return Ok(Some(files::read_job(&path).map_or_else(failed, |text| Message::Opened { path, text })));
            }
            Effect::Watch(path) => self.watch = Some(Watch::start(path, outbox)),
            Effect::Write { path, content, overwrite } => {
                drop(thread::spawn(move || outbox.send(files::write(path, content, overwrite))))
            }
            Effect::Remove(path) => {
                return Ok(disk::remove(&path).err().map(|error| failed(format!("{}: {error}", path.display()))));
            }
            Effect::Edit { key, text, extension } => {
                let edited = console.lend(|| editor::edit(&text, extension))?;
                return Ok(Some(edited.map_or_else(failed, |text| Message::Edited { key, text })));
            }
            Effect::Export { job, row, form, schedule } => drop(thread::spawn(move || {
                let exported = review::export(&job, row, form, schedule.as_deref(), &sample);
                outbox.send(exported.map_or_else(failed, |exported| Message::Exported(form, exported)));
            })),
            Effect::Copy { what, text } => {
                return Ok(Some(match self.clipboard.copy(&text, console)? {
                    Copied::Desktop => Message::Told(Tone::Good, format!("Copied {what}.")),
                    Copied::Terminal if std::env::var("TERM").is_ok_and(|name| name.starts_with("tmux")) => {
                        Message::Told(Tone::Good, format!("Copied {what}, if tmux has `set -g set-clipboard on`."))
                    }
                    Copied::Terminal => Message::Told(Tone::Good, format!("Copied {what}, through the terminal.")),
                    Copied::TooLong => Message::TooLongToCopy(text),
                }));
            }
            Effect::Mouse(on) => console.set_mouse(on)?,
            Effect::Suspend if terminal::can_suspend() => console.lend(terminal::suspend)??,
            Effect::Suspend => {
                return Ok(Some(Message::Told(Tone::Warning, "There is no shell to go back to.".into())));
            }
            // The loop's own.
            Effect::End(_) => {}
        }
        Ok(None)
    }

    fn folder(&mut self) -> Result<PathBuf, String> {
        let private =
            || tempfile::Builder::new().prefix("tapwire-").permissions(Permissions::from_mode(0o700)).tempdir();
        let folder = self
            .folder
            .take()
            .map_or_else(private, Ok)
            .map_err(|error| format!("can't make a scratch folder in $TMPDIR: {error}"))?;
        Ok(self.folder.insert(folder).path().into())
    }

    fn tabulate(&mut self, ticket: u64, records: impl FnOnce() -> Result<ScratchFile, WorkError> + Send + 'static) {
        let outbox = self.outbox.clone();
        let table = |outdated: &AtomicBool| -> Result<_, WorkError> {
            let store = RecordTable::survey(records()?, outdated)?;
            let grid = store.around(0)?;
            Ok((Arc::new(store), grid))
        };
        self.surveyor.run(move |outdated| {
            outbox.send(Message::Tabulated { ticket, table: table(outdated).map_err(|error| error.to_string()) })
        });
    }
}

fn failed(error: impl ToString) -> Message {
    Message::Told(Tone::Bad, error.to_string())
}
