//! One table of a SQLite database as a destination.

mod load;
mod schema;

use std::io;
use std::path::PathBuf;

pub use load::Load;

use super::destination::{Destination, Notes};
use super::prepared::{Base, CommitStep, FileStamp};
use super::spool::{Spool, spool_of, staged_of};
use super::target::{self, PathKind, Target};

struct Database {
    load: Load,
    path: PathBuf,
}

pub fn open(target: &Target) -> io::Result<Box<dyn Destination>> {
    match target.path_kind()? {
        PathKind::File(path) => Ok(Box::new(Database { load: Load::of(target), path })),
        PathKind::Stream(_) => {
            Err(io::Error::other("SQLite needs a regular file; set `output.path`, or another `output.format`"))
        }
    }
}

impl Destination for Database {
    fn check(&self) -> io::Result<()> {
        target::check_writable(&self.path)?;
        self.load.check(&self.path)
    }

    fn has_records(&self) -> io::Result<bool> {
        Ok(self.path.try_exists()? && self.load.has_rows(&self.path)?)
    }

    fn file(&self) -> Option<PathBuf> {
        Some(self.path.clone())
    }

    fn prepare(&mut self, spool: &mut Spool) -> io::Result<(CommitStep, Notes)> {
        let Database { load, path } = &*self;
        if FileStamp::of(path)?.is_some() {
            let (transaction, notes) = load.begin(path, spool)?;
            return Ok((CommitStep::commit(path, load.clone(), transaction), notes));
        }
        let staged = staged_of(&spool_of(path));
        target::create_like(&staged, None)?;
        let notes = load.create(&staged, path, spool)?;
        Ok((CommitStep::rename(staged, path, Base::Exactly(None))?, notes))
    }

    fn write_now(&mut self, spool: &mut Spool) -> io::Result<()> {
        Load::commit(self.load.begin(&self.path, spool)?.0)
    }
}
