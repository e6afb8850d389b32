//! Holds the rows of each `input.group_by` value together: a value that came back would make a second call.

use std::collections::HashSet;

use xxhash_rust::xxh3::xxh3_128;

use crate::document::Value;
use crate::row::Row;
use crate::text::excerpt;

#[derive(Default)]
pub struct Groups {
    seen: HashSet<u128>,
    current: String,
}

impl Groups {
    /// The error is the end of a sentence about the row.
    pub fn add(&mut self, columns: &[String], row: &Row) -> Result<(), String> {
        let value = |name: &String| row.get(name).and_then(|cell| cell.to_value().ok()).unwrap_or(Value::Null);
        let key = columns.iter().map(|name| value(name).to_string()).collect::<Vec<_>>().join(", ");
        if key != self.current && !self.seen.insert(xxh3_128(key.as_bytes())) {
            return Err(format!(
                "the `input.group_by` value {} comes back after other rows, and would make a second call; sort the input by `{}`",
                excerpt(&key, 80),
                columns.join("`, `")
            ));
        }
        self.current = key;
        Ok(())
    }
}
