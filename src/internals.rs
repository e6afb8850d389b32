//! What the benchmarks and the fuzz targets reach. It exists only with the `internals` feature, and promises nothing.

pub use crate::content::download::file_name;
pub use crate::content::headers::{Disposition, MediaType, link};
pub use crate::convert::{import, is_curl};
pub use crate::document::{Document, Value};
pub use crate::engine::SavedCheckpoint as Checkpoint;
pub use crate::row::Row;
pub use crate::select::{PathSelector, RecordPath, complete};
pub use crate::template::{Markup, Scope, Template, render_url};
pub use crate::tui::stopwatch::Stopwatch;
