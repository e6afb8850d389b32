//! What a run keeps on disk: the checkpoint, the receipt and the locks.

mod append_log;
pub mod checkpoint;
pub mod checkpoint_entry;
pub mod commit;
pub mod lock;
pub mod receipt;
pub mod saved;

use std::io;
use std::path::Path;

/// For `map_err`: names the file in an error.
fn naming(path: &Path) -> impl Fn(io::Error) -> io::Error {
    move |error| io::Error::new(error.kind(), format!("can't write {}: {error}", path.display()))
}
