//! The shape of records: making them consistent, finding where they are not, and laying them out as a table.

mod cast;
mod normalise;
mod spelling;
mod survey;
mod table;

pub use cast::{CastError, cast};
pub use normalise::Normaliser;
pub use spelling::look_for;
pub use survey::{Inconsistency, Survey};
pub use table::{Columns, Layout, RenamedColumn, cell_text};

use crate::document::{Object, Value};

/// Records and rows are objects. Any other value becomes `{"field": value}`.
pub fn as_record(value: Value) -> Object {
    match value {
        Value::Object(object) => object,
        other => Object::from_iter([("field".to_owned(), other)]),
    }
}
