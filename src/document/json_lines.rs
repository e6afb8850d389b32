//! Several JSON values in a row, read as an array: JSON Lines, or the indented values that `jq '.[]'` prints.

use bytes::Bytes;

use super::error::Cause;
use super::{Document, ParseError, Utf8, json};

impl Document {
    /// An array of the values. Each begins on a line of its own.
    pub fn json_lines(bytes: Bytes) -> Result<Self, ParseError> {
        let text = Utf8::new(bytes)?;
        let text = text.as_str().as_bytes();
        let mut array = Vec::with_capacity(text.len() + 2);
        let mut rest = text.trim_ascii_start();
        let fail = |rest: &[u8], at: usize, cause| ParseError::new(text, text.len() - rest.len() + at, cause);
        loop {
            // Files that were joined keep their byte order marks.
            rest = rest.strip_prefix(json::BOM).unwrap_or(rest).trim_ascii_start();
            if rest.is_empty() {
                break;
            }
            let end = json::value_end(rest).map_err(|fault| fail(rest, fault.at, fault.cause))?;
            array.push(if array.is_empty() { b'[' } else { b',' });
            array.extend_from_slice(&rest[..end]);
            let next = rest[end..].trim_ascii_start();
            if !next.is_empty() && !rest[end..rest.len() - next.len()].iter().any(|byte| b"\r\n".contains(byte)) {
                let cause = match json::unexpected_after_value(next, 0).cause {
                    Cause::SecondValue => Cause::Other("a line holds more than one JSON value".into()),
                    cause => cause,
                };
                return Err(fail(next, 0, cause));
            }
            rest = next;
        }
        array.extend_from_slice(if array.is_empty() { b"[]" } else { b"]" });
        Self::rewritten(array)
    }

    /// One value, or else an array of several.
    pub fn json_or_lines(bytes: Bytes) -> Result<Self, ParseError> {
        Self::json(bytes.clone()).or_else(|error| match error.cause {
            Cause::SecondValue => Self::json_lines(bytes),
            _ => Err(error),
        })
    }
}
