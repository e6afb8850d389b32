//! What goes into the workbench, and what it asks to have done. Nothing else crosses between it and the world.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, SyncSender};

use bytes::Bytes;

use super::job_state::Tone;
use super::panes::log::Exchange;
use super::widgets::table::Grid;
use super::work::body::Body;
use super::work::network::{ActivityRequest, ActivityResult};
use super::work::review::{Question as ReviewQuestion, Review};
use super::work::saving::{Save, Saved};
use super::work::selection::{Selection, SelectorQuery};
use super::work::table::{RecordTable, ScratchFile};
use crate::convert::{Exported, Form};
use crate::event::Event;
use crate::job::Job;
use crate::stop::Stop;

pub enum Message {
    Input(crossterm::event::Event),
    Resized,
    /// Time has passed.
    Tick,
    Suspend,
    /// By this signal, or by a hang-up without one.
    Ended(i32),
    /// A worker panicked.
    Crashed(String),
    Heard {
        activity: u64,
        event: Box<Event>,
    },
    Finished {
        activity: u64,
        finish: ActivityResult,
    },
    Read {
        ticket: u64,
        body: Arc<Body>,
    },
    Reviewed(Review),
    Selected {
        ticket: u64,
        selection: Selection,
    },
    Found {
        ticket: u64,
        hit: Option<super::tree::Hit>,
    },
    Tabulated {
        ticket: u64,
        table: Result<(Arc<RecordTable>, Grid), String>,
    },
    Record {
        text: String,
        copy: bool,
    },
    Listed(Vec<PathBuf>),
    Fetched {
        store: Arc<RecordTable>,
        grid: Grid,
    },
    Saved(Save, Saved),
    Opened {
        path: PathBuf,
        text: String,
    },
    /// The job's file has changed.
    OnDisk {
        path: PathBuf,
        text: String,
    },
    Edited {
        key: Option<&'static str>,
        text: String,
    },
    Exported(Form, Exported),
    TooLongToCopy(String),
    /// A file is where one was to be written.
    InTheWay {
        path: PathBuf,
        content: FileContent,
    },
    Told(Tone, String),
}

impl Message {
    /// Whether to draw at once. The rest wait for the next frame, since a run sends thousands a second.
    pub fn is_urgent(&self) -> bool {
        !matches!(self, Self::Heard { .. } | Self::Tick)
    }
}

/// A `ticket` comes back with the answer, so that the answer to an older question can be told and dropped.
pub enum Effect {
    Start(ActivityRequest),
    Stop(Stop),
    Read {
        ticket: u64,
        exchange: Arc<Exchange>,
        job: Option<Arc<Job>>,
    },
    Review(ReviewQuestion),
    Select {
        ticket: u64,
        query: SelectorQuery,
    },
    Search {
        ticket: u64,
        search: super::tree::Search,
    },
    /// The records that the job makes of one response.
    Shape {
        ticket: u64,
        job: Arc<Job>,
        row: usize,
        body: Arc<Body>,
    },
    /// The records of a run.
    Survey {
        ticket: u64,
        scratch: ScratchFile,
    },
    Fetch {
        store: Arc<RecordTable>,
        index: usize,
    },
    Record {
        store: Arc<RecordTable>,
        index: usize,
        copy: bool,
    },
    /// The jobs in the current folder.
    List,
    Save(Save),
    Open(PathBuf),
    Watch(PathBuf),
    /// The value of a key, or with none the whole job, in the user's editor.
    Edit {
        key: Option<&'static str>,
        text: String,
        extension: &'static str,
    },
    Export {
        job: Arc<Job>,
        row: usize,
        form: Form,
        schedule: Option<String>,
    },
    Write {
        path: PathBuf,
        content: FileContent,
        overwrite: bool,
    },
    Remove(PathBuf),
    Copy {
        what: &'static str,
        text: String,
    },
    Mouse(bool),
    Suspend,
    End(Ending),
}

#[derive(Clone, Debug)]
pub enum FileContent {
    Bytes(Bytes),
    Records(Arc<RecordTable>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Ending {
    Quit,
    Signal(i32),
    Crash(String),
}

/// How other threads reach the loop. It is bounded, so a run that outpaces the screen waits instead of piling up
/// bodies; the loop's own thread must therefore never send.
#[derive(Clone)]
pub struct Outbox(SyncSender<Message>);

impl Outbox {
    pub fn new() -> (Self, Receiver<Message>) {
        let (sender, inbox) = mpsc::sync_channel(256);
        (Self(sender), inbox)
    }

    /// After the loop has ended there is nobody to tell.
    pub fn send(&self, message: Message) {
        let _ = self.0.send(message);
    }
}
