//! What a response holds: its bytes read as a document, as text or as a file.

pub mod download;
pub mod headers;
mod multipart;
mod reading;
mod receive;
#[cfg(test)]
mod tests;

use std::io;
use std::path::PathBuf;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use bytesize::ByteSize;
use reqwest::header::{CONTENT_TYPE, HeaderMap};
use tempfile::NamedTempFile;

pub use download::spool;
pub use headers::link;
pub use reading::Reading;

use crate::document::{Document, Misencoded, Object, ParseError, Value};

/// A response's body as it arrived, decompressed.
#[derive(Debug)]
pub enum Payload {
    Bytes(Bytes),
    /// Streamed into the download folder, so that keeping it is a rename.
    File(NamedTempFile),
}

impl Payload {
    /// The body, if it is in memory.
    pub fn bytes(&self) -> Option<&Bytes> {
        match self {
            Self::Bytes(bytes) => Some(bytes),
            Self::File(_) => None,
        }
    }
}

/// A body once it is read.
#[derive(Debug)]
pub enum Content {
    Document(Document),
    Text(String),
    Binary(Binary),
}

/// A body that is neither a document nor text.
#[derive(Debug)]
pub struct Binary {
    content_type: Option<String>,
    size: u64,
    kept: Kept,
}

#[derive(Debug)]
enum Kept {
    InMemory(Bytes),
    At(PathBuf),
}

impl Binary {
    fn new(headers: &HeaderMap, size: u64, kept: Kept) -> Self {
        let content_type =
            headers.get(CONTENT_TYPE).map(|value| String::from_utf8_lossy(value.as_bytes()).into_owned());
        Self { content_type, size, kept }
    }

    /// `{"content_type", "size", "bytes"}`, with `path` instead of `bytes` for a download.
    pub fn record(&self) -> Value {
        let kept = match &self.kept {
            Kept::InMemory(bytes) => ("bytes", STANDARD.encode(bytes).into()),
            Kept::At(path) => ("path", path.display().to_string().into()),
        };
        let columns = [
            ("content_type", self.content_type.as_deref().map_or(Value::Null, Value::from)),
            ("size", self.size.into()),
            kept,
        ];
        Value::Object(columns.into_iter().map(|(name, value)| (name.to_owned(), value)).collect::<Object>())
    }
}

/// Why a body could not be read.
#[derive(Debug, thiserror::Error)]
pub enum ContentError {
    #[error("the body is not {format}: {cause}{hint}")]
    Parse { format: &'static str, cause: ParseError, hint: String },
    #[error("the body is not valid {}; name its encoding with `response.encoding`", .0.0)]
    Bytes(#[from] Misencoded),
    #[error("the server names an unknown charset, `{0}`; name the encoding with `response.encoding`")]
    Charset(String),
    #[error("the multipart body {0}")]
    Multipart(&'static str),
    #[error("the body is larger than `response.max_size`, {}", ByteSize(*.0))]
    TooLarge(u64),
    #[error("can't write to the `response.download` folder: {0}")]
    Download(#[from] io::Error),
}
