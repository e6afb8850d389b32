//! Keeps a second run away from a file. The system drops the lock when its holder dies, so none is ever stale.

use std::fs::{self, File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use crate::disk::{self, Access};

pub struct Lock {
    path: PathBuf,
    file: File,
}

impl Lock {
    /// Locks `PATH.lock`. `None` if another run holds it.
    pub fn take(guarded: &Path) -> io::Result<Option<Lock>> {
        let path = disk::beside(guarded, ".lock");
        loop {
            let file = Access::Usual.options().open(&path).map_err(super::naming(guarded))?;
            if !try_lock(&file).map_err(super::naming(&path))? {
                return Ok(None);
            }
            // The last holder may have removed the file between our opening and our locking it.
            if disk::is_named(&file, &path)? {
                return Ok(Some(Lock { path, file }));
            }
        }
    }

    /// False once someone has removed the lock's file.
    pub fn is_in_place(&self) -> bool {
        disk::is_named(&self.file, &self.path).unwrap_or(false)
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        // One that stays is taken over by the next run.
        if self.is_in_place() {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// False if another run holds it.
pub fn try_lock(file: &File) -> io::Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(error)) => Err(error),
    }
}

/// Whether a run holds the file itself. People remove a `.lock` file that they take for stale, so a run also locks
/// the files that nobody would remove: its checkpoint and its state.
pub fn is_in_use(path: &Path) -> bool {
    File::open(path).is_ok_and(|file| matches!(try_lock(&file), Ok(false)))
}
