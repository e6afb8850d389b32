//! The user's files: reading jobs, and writing what they ask to keep.

use std::path::Path;

use super::WorkError;
use super::activity::first_of;
use crate::disk::{self, Access};
use crate::job::Draft;
use crate::tui::message::FileContent;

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
