//! The checkpoint: a journal of JSON lines that only grows, so that `kill -9` can tear nothing but its last line.
//!
//! The records of a write that is done wait in a second file, `.held`, until their turn in the output. They are
//! kept apart since records may hold secrets, and a checkpoint may not. `docs/failures.md` has the order of syncs.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::append_log::{self, AppendLog};
use super::commit::Commit;
use super::saved::Saved;
use super::state::RunValues;
use super::{digest, digests, exact, naming};
use crate::disk::{self, Access};
use crate::document::Value;
use crate::engine::call::{Bookmark, Piece};
use crate::engine::feed::CallId;
use crate::engine::fingerprint::Parts;
use crate::engine::incremental::Advance;
use crate::engine::misses::SavedMisses;
use crate::engine::shape::{Lines, Reject};
use crate::engine::watermark::Watermark;
use crate::event::Outcome;
use crate::row::Row;

pub const VERSION: u32 = 2;

/// The files that go with a checkpoint, by their suffixes.
pub const HELD: &str = ".held";
pub const ROWS: &str = ".rows";
pub const SPOOL: &str = ".partial";

/// The first line.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Header {
    pub version: u32,
    pub run: RunValues,
    pub writes: bool,
    /// Its writes go with `retry.idempotency_header`.
    pub has_keys: bool,
    /// How many shards the rows are split into.
    pub shards: u64,
    /// `None` is stdout.
    pub output: Option<PathBuf>,
    /// A digest of each thing that must not change before a resume.
    pub fixed: Parts,
    /// For writes from rows that could be checked: a digest of those rows and the requests.
    #[serde(default)]
    pub push: Option<String>,
    /// What the input job came to.
    pub tally: Tally,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    pub records: u64,
    pub pages: u64,
    pub rejected: u64,
    pub cut_short: bool,
    /// Version 1 has one for the whole run, where later ones have [`Mark::advances`].
    #[serde(default, with = "exact", skip_serializing)]
    pub watermark: Option<Value>,
}

/// Everything up to here is in the output.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Mark {
    /// How many calls are done.
    pub calls: u64,
    /// See [`CallId::through`]; up to the call of the bookmark, if there is one.
    #[serde(with = "digest")]
    pub through: u128,
    /// How far the next call has come.
    pub bookmark: Option<Box<Bookmark>>,
    /// The length of the spool.
    pub output: u64,
    pub tail: Option<Tail>,
    pub tally: Tally,
    /// The rows rejected since the mark before.
    pub rejected: Vec<Rejected>,
    /// What the pages since the mark before add to the state.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub advances: Vec<Advance>,
    #[serde(default)]
    pub misses: SavedMisses,
}

/// The end of the spool. Another run on the same output may have replaced the spool since.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Tail {
    length: u16,
    #[serde(with = "digest")]
    digest: u128,
}

impl Tail {
    pub fn of(lines: &[u8]) -> Option<Tail> {
        let tail = &lines[lines.len().saturating_sub(1024)..];
        (!tail.is_empty()).then(|| Tail { length: tail.len() as u16, digest: xxh3_128(tail) })
    }

    /// Whether the spool has other bytes before `end`. That it is gone or short, the output tells.
    pub fn differs(self, spool: &Path, end: u64) -> bool {
        let mut bytes = vec![0; self.length.into()];
        let read =
            File::open(spool).and_then(|file| file.read_exact_at(&mut bytes, end.saturating_sub(self.length.into())));
        read.is_ok() && Tail::of(&bytes) != Some(self)
    }
}

impl Mark {
    /// Takes over what an earlier mark alone knows.
    pub fn absorb(&mut self, mut earlier: Mark) {
        earlier.rejected.append(&mut self.rejected);
        self.rejected = earlier.rejected;
        earlier.advances.append(&mut self.advances);
        self.advances = earlier.advances;
        if let (Some(own), Some(mut before), true) = (&mut self.bookmark, earlier.bookmark, earlier.calls == self.calls)
        {
            before.seen.append(&mut own.seen);
            own.seen = before.seen;
        }
    }
}

/// A rejected row, without its cells: a resumed run reads those from the input again.
#[derive(Debug, Serialize, Deserialize)]
pub struct Rejected {
    pub index: u64,
    pub error: String,
    pub outcome: Outcome,
}

impl Rejected {
    pub fn of(reject: &Reject) -> Rejected {
        Rejected { index: reject.row.index, error: reject.error.clone(), outcome: reject.outcome }
    }
}

/// What a write that is done adds to the output.
#[derive(Debug, Serialize, Deserialize)]
pub struct Held {
    /// Where its lines are in the `.held` file.
    at: u64,
    length: u32,
    #[serde(with = "digest")]
    digest: u128,
    rejected: Vec<Rejected>,
    #[serde(with = "exact")]
    watermark: Option<Value>,
    #[serde(default, with = "digests", skip_serializing_if = "Vec::is_empty")]
    at_watermark: Vec<u128>,
    #[serde(default, with = "digests", skip_serializing_if = "Vec::is_empty")]
    after_start: Vec<u128>,
    #[serde(skip)]
    lines: Vec<u8>,
}

impl Held {
    /// Reads its lines from the `.held` file, and says whether they are whole.
    pub(super) fn read(&mut self, file: &File) -> bool {
        if file.metadata().is_ok_and(|found| found.len() >= u64::from(self.length)) {
            self.lines.resize(self.length as usize, 0);
        }
        file.read_exact_at(&mut self.lines, self.at).is_ok() && xxh3_128(&self.lines) == self.digest
    }

    pub fn into_piece(self, rows: &[Row]) -> Piece {
        let reject = |Rejected { index, error, outcome }| {
            let row = rows.get(rows.binary_search_by_key(&index, |row| row.index).ok()?)?;
            Some(Reject { row: row.clone(), error, outcome })
        };
        let count = memchr::memchr_iter(b'\n', &self.lines).count() as u64;
        let (lines, rejects) =
            (Lines { bytes: self.lines, count }, self.rejected.into_iter().filter_map(reject).collect());
        let watermark = Some(Watermark { value: self.watermark, at_value: self.at_watermark, later: self.after_start });
        Piece { lines, rejects, pages: 1, watermark, ..Piece::default() }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Entry {
    Mark(Box<Mark>),
    /// A write is about to leave.
    Begun {
        call: u64,
        #[serde(with = "digest")]
        through: u128,
    },
    /// It surely had no effect.
    Declined {
        call: u64,
    },
    /// It failed, and may have had an effect.
    Unknown {
        call: u64,
        error: String,
    },
    Done {
        call: u64,
        #[serde(with = "digest")]
        through: u128,
        held: Held,
    },
    /// The run is complete, and only these renames are left. `None` takes that back.
    Commit(Option<Box<Commit>>),
}

/// What is known of a write past the last mark.
#[derive(Debug)]
pub enum Write {
    /// With its error, if it came to one.
    Begun(Option<String>),
    Done(Held),
}

/// Where a resumed run's calls begin.
#[derive(Debug, Default)]
pub struct Unfinished {
    pub calls: u64,
    pub bookmark: Option<Bookmark>,
    pub writes: BTreeMap<u64, Write>,
    pub had_keys: bool,
}

/// A checkpoint that is being written.
pub struct Checkpoint {
    log: AppendLog,
    held: Option<File>,
    held_length: AtomicU64,
    /// How much of `held` is surely on disk.
    held_synced: AtomicU64,
}

impl Checkpoint {
    pub fn create(path: &Path, header: &Header) -> io::Result<Checkpoint> {
        let line = append_log::line(header)?;
        disk::replace(path, &line, Access::Private).map_err(naming(path))?;
        Checkpoint::open(path, line.len() as u64, header.writes)
    }

    pub fn reopen(path: &Path, saved: &Saved) -> io::Result<Checkpoint> {
        Checkpoint::open(path, saved.length, saved.header.writes)
    }

    fn open(path: &Path, length: u64, writes: bool) -> io::Result<Checkpoint> {
        let file = AppendLog::open_file(path)?;
        // See `lock::is_in_use`. Another run that only looks holds the lock for a moment.
        file.lock().map_err(naming(path))?;
        let held = writes.then(|| Access::Private.options().open(disk::beside(path, HELD)));
        let held = held.transpose().map_err(naming(path))?;
        let held_length = held.as_ref().map(File::metadata).transpose()?.map_or(0, |found| found.len());
        let log = AppendLog::new(path, file, length)?;
        Ok(Checkpoint { log, held, held_length: held_length.into(), held_synced: 0.into() })
    }

    fn sync(&self) -> io::Result<()> {
        let length = self.held_length.load(SeqCst);
        if let Some(held) = self.held.as_ref().filter(|_| length > self.held_synced.load(SeqCst)) {
            held.sync_data().map_err(naming(&self.log.path))?;
            self.held_synced.store(length, SeqCst);
        }
        self.log.sync()
    }

    /// Returns once the write is on disk as begun.
    pub fn begin(&self, call: CallId) -> io::Result<()> {
        self.log.append(&Entry::Begun { call: call.number, through: call.through })?;
        self.sync().inspect_err(|_| self.decline(call))
    }

    /// If this is lost, the write counts as unknown, which errs on the safe side.
    pub fn decline(&self, call: CallId) {
        let _ = self.log.append(&Entry::Declined { call: call.number });
    }

    /// If this is lost, only the words are.
    pub fn doubt(&self, call: CallId, error: &str) {
        let _ = self.log.append(&Entry::Unknown { call: call.number, error: error.to_owned() });
    }

    /// Notes a write as done, with what it adds to the output. Only the scheduler's thread calls it.
    pub fn hold(&self, call: CallId, piece: &Piece) -> io::Result<()> {
        let (Some(file), lines) = (&self.held, &piece.lines.bytes) else { return Ok(()) };
        let naming = naming(&self.log.path);
        let length = u32::try_from(lines.len()).map_err(|_| naming(io::ErrorKind::FileTooLarge.into()))?;
        let at = self.held_length.load(SeqCst);
        file.write_all_at(lines, at).map_err(naming)?;
        self.held_length.store(at + u64::from(length), SeqCst);
        let Watermark { value: watermark, at_value, later } = piece.watermark.clone().unwrap_or_default();
        let held = Held {
            at,
            length,
            digest: xxh3_128(lines),
            rejected: piece.rejects.iter().map(Rejected::of).collect(),
            watermark,
            at_watermark: at_value,
            after_start: later,
            lines: Vec::new(),
        };
        self.log.append(&Entry::Done { call: call.number, through: call.through, held })
    }

    /// Needs no sync of its own: if it is lost, the mark before it is still true.
    pub fn mark(&self, mark: Box<Mark>) -> io::Result<()> {
        self.log.append(&Entry::Mark(mark))
    }

    pub fn commit(&self, commit: Option<Commit>) -> io::Result<()> {
        self.log.append(&Entry::Commit(commit.map(Box::new)))?;
        self.sync()
    }

    /// Whether the run may need resuming. If so, the checkpoint is made durable.
    pub fn is_worth_keeping(&self) -> bool {
        let _ = self.sync();
        Saved::load(&self.log.path).map_or(true, |saved| saved.is_some_and(|saved| saved.has_achieved_something()))
    }
}

/// Removes a checkpoint and the files that go with it.
pub fn remove(path: &Path) -> io::Result<()> {
    disk::remove(path)?;
    [HELD, ROWS, SPOOL].into_iter().try_for_each(|suffix| disk::remove(&disk::beside(path, suffix)))
}
