//! The user's files: listing and reading jobs, noticing that one has changed, and writing what they ask to keep.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread;
use std::time::Duration;

use super::network::first_of;
use super::table::WorkError;
use crate::disk::{self, Access};
use crate::job::Draft;
use crate::tui::job_state::Tone;
use crate::tui::message::{FileContent, Message, Outbox};

/// A look at one file's date costs next to nothing, and unlike inotify it works on network file systems.
const LOOK_EVERY: Duration = Duration::from_secs(1);

pub fn jobs_here() -> Vec<PathBuf> {
    let names = fs::read_dir(".").into_iter().flatten().flatten().map(|entry| PathBuf::from(entry.file_name()));
    let mut jobs: Vec<_> = names.filter(|name| name.extension().is_some_and(|extension| extension == "toml")).collect();
    jobs.sort();
    jobs
}

/// A job's text, with whatever mistakes it has.
pub fn read_job(path: &Path) -> Result<String, String> {
    Draft::open(path).map(|draft| draft.text().into()).map_err(first_of)
}

/// Watches a job's file until it is dropped.
pub struct Watch {
    _alive: Sender<()>,
}

impl Watch {
    pub fn start(path: PathBuf, outbox: Outbox) -> Self {
        let (alive, dropped) = mpsc::channel();
        thread::spawn(move || {
            let stamp = || fs::metadata(&path).and_then(|file| Ok((file.modified()?, file.len()))).ok();
            let mut seen = stamp();
            while dropped.recv_timeout(LOOK_EVERY) == Err(RecvTimeoutError::Timeout) {
                let now = stamp();
                if std::mem::replace(&mut seen, now) != now
                    && let Ok(text) = read_job(&path)
                {
                    outbox.send(Message::OnDisk { path: path.clone(), text });
                }
            }
        });
        Self { _alive: alive }
    }
}

pub fn write(path: PathBuf, content: FileContent, overwrite: bool) -> Message {
    if !overwrite && path.exists() {
        return Message::InTheWay { path, content };
    }
    let written = match content {
        FileContent::Bytes(bytes) => disk::replace(&path, &bytes, Access::Usual).map_err(WorkError::from),
        FileContent::Records(store) => store.write(&path),
    };
    match written {
        Ok(()) => Message::Told(Tone::Good, format!("Wrote {}.", path.display())),
        Err(error) => Message::Told(Tone::Bad, format!("{} was not written: {error}", path.display())),
    }
}
