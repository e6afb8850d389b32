//! Opens an input in its format, ready to be read more than once.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::unchanged::Unchanged;
use super::{Origin, Placed, RowStream, files, json, rejected, table};
use crate::document::{Decoded, Object, Value};
use crate::job::{self, InputFormat};

/// An opened input, which can be read from its start again unless it is a pipe.
pub enum RowReader {
    Text {
        text: Stream,
        format: InputFormat,
        input: Box<job::Input>,
        needed: Vec<String>,
    },
    /// Rows picked out of JSON.
    Spool(Unchanged),
    Files(Arc<[PathBuf]>),
    Rows(Vec<Object>),
}

pub enum Stream {
    File(Unchanged),
    Pipe(File),
}

impl Stream {
    fn open(&self) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Stream::File(file) => Box::new(file.clone()),
            Stream::Pipe(pipe) => Box::new(pipe.try_clone()?),
        })
    }
}

impl RowReader {
    pub fn new(input: &job::Input, origin: Origin, needed: &[String]) -> io::Result<RowReader> {
        let path = match origin {
            Origin::Rows(rows) => return Ok(RowReader::Rows(rows)),
            Origin::Files(pattern) => return Ok(RowReader::Files(files::matching(&pattern)?.into())),
            Origin::Path(path) => path,
        };
        let is_stdin = path == Path::new("-");
        let mut file: File =
            if is_stdin { io::stdin().as_fd().try_clone_to_owned()?.into() } else { File::open(&path)? };
        let kind = file.metadata()?.file_type();
        if kind.is_dir() {
            return Err(io::Error::other("it is a folder; `input.files` takes a glob of files"));
        }
        let is_pipe = !kind.is_file();
        let start = if is_pipe { 0 } else { file.stream_position()? };
        let mut text = if is_pipe { Stream::Pipe(file) } else { Stream::File(Unchanged::new(file, start)) };
        // A rejects file is in tapwire's own layout, so the settings that describe the usual input don't apply to it.
        let of_rejects = !is_pipe && rejected::starts_as_rejects(text.open()?)?;
        let format = match (input.format, format_of(&path)) {
            (_, Some(format)) if of_rejects => format,
            (Some(format), _) | (None, Some(format)) => format,
            (None, None) if of_rejects || is_pipe || is_stdin || path.starts_with("/dev") => InputFormat::Jsonl,
            (None, None) => {
                return Err(io::Error::other(
                    "its name does not tell its format; set `input.format` to csv, tsv, json or jsonl",
                ));
            }
        };
        let select = input.select.as_ref().filter(|_| !of_rejects);
        if format == InputFormat::Json || (format == InputFormat::Jsonl && select.is_some()) {
            if is_pipe {
                let mut copy = tempfile::tempfile()?;
                io::copy(&mut text.open()?, &mut copy)?;
                text = Stream::File(Unchanged::new(copy, 0));
            }
            let open = || Ok(Decoded::new(text.open()?, input.encoding, "input.encoding"));
            return Ok(RowReader::Spool(Unchanged::new(json::spool(open, select, format == InputFormat::Jsonl)?, 0)));
        }
        Ok(RowReader::Text { text, format, input: Box::new(input.clone()), needed: needed.to_vec() })
    }

    pub fn is_pipe(&self) -> bool {
        matches!(self, RowReader::Text { text: Stream::Pipe(_), .. })
    }

    pub(super) fn read(&self) -> io::Result<RowStream> {
        match self {
            RowReader::Rows(rows) => {
                Ok(RowStream::of(rows.clone().into_iter().map(|row| Ok(json::placed(None, Value::Object(row))))))
            }
            RowReader::Files(paths) => Ok(RowStream::of(files::rows(paths.clone()).map(|row| row.map(Placed::new)))),
            RowReader::Spool(file) => Ok(RowStream::of(json::spooled_rows(file.clone()))),
            RowReader::Text { text, format, input, needed } => {
                let text = Decoded::new(text.open()?, input.encoding, "input.encoding");
                let usual = match format {
                    InputFormat::Csv => b',',
                    InputFormat::Tsv => b'\t',
                    InputFormat::Json | InputFormat::Jsonl => return Ok(RowStream::of(json::rows(text))),
                };
                table::open(text, input, usual, needed, self.is_pipe())
            }
        }
    }
}

/// The format that a file's extension names.
pub fn format_of(path: &Path) -> Option<InputFormat> {
    match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
        "ndjson" => Some(InputFormat::Jsonl),
        "tab" => Some(InputFormat::Tsv),
        "txt" => Some(InputFormat::Csv),
        other => other.parse().ok(),
    }
}
