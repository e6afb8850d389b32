//! The user's files: listing and reading jobs, and writing what they ask to keep.

use std::fs;
use std::path::{Path, PathBuf};

use super::WorkError;
use super::activity::first_of;
use crate::disk::{self, Access};
use crate::job::Draft;
use crate::tui::message::FileContent;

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

pub fn write(path: &Path, content: FileContent) -> Result<(), WorkError> {
    match content {
        FileContent::Bytes(bytes) => Ok(disk::replace(path, &bytes, Access::Usual)?),
        FileContent::Records(table) => table.write(path),
    }
}
