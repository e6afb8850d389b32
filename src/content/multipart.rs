//! Splits a multipart body (RFC 2046, 5.1) in constant memory.
//!
//! The crates for this parse uploaded forms, whose parts always have headers. A response's need none, and `multer`
//! then takes the start of the content for them.

use std::io::{self, BufRead, Read, Write};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

use super::ContentError;

/// The most that is held of a line of content, and all that a part's headers may take.
const PIECE: u64 = 64 * 1024;

const CUT_SHORT: ContentError = ContentError::Multipart("ends before its closing boundary");

/// Call `headers` and `content` in turn, until `headers` has no more.
pub struct MultipartReader<R> {
    reader: R,
    delimiter: Vec<u8>,
    /// The line break of the first boundary. With CRLF, a lone LF is content; some servers use nothing else.
    line_break: &'static [u8],
    closed: bool,
}

impl<R: BufRead> MultipartReader<R> {
    pub fn new(reader: R, boundary: &str) -> Result<Self, ContentError> {
        let mut parts =
            Self { reader, delimiter: format!("--{boundary}").into_bytes(), line_break: b"\n", closed: false };
        if parts.copy_to_boundary(&mut io::sink())?.ends_with(b"\r\n") {
            parts.line_break = b"\r\n";
        }
        Ok(parts)
    }

    pub fn headers(&mut self) -> Result<Option<HeaderMap>, ContentError> {
        if self.closed {
            return Ok(None);
        }
        let (mut block, mut lines) = ((&mut self.reader).take(PIECE), Vec::<Vec<u8>>::new());
        loop {
            let mut line = Vec::new();
            if block.read_until(b'\n', &mut line)? == 0 {
                return Err(if block.limit() == 0 {
                    ContentError::Multipart("has over 64 KiB of headers in a part")
                } else {
                    CUT_SHORT
                });
            }
            match (line.trim_ascii_end(), lines.last_mut()) {
                ([], _) => break,
                (folded @ [b' ' | b'\t', ..], Some(before)) => before.extend(folded),
                (line, _) => lines.push(line.to_vec()),
            }
        }
        let mut headers = HeaderMap::new();
        let appended = lines.iter().try_for_each(|line| {
            let (name, value) = line.split_at(line.iter().position(|byte| *byte == b':')?);
            let value = HeaderValue::from_bytes(value[1..].trim_ascii()).ok()?;
            headers.try_append(HeaderName::from_bytes(name.trim_ascii()).ok()?, value).ok().map(drop)
        });
        appended.map(|()| Some(headers)).ok_or(ContentError::Multipart("has a malformed header in a part"))
    }

    /// Writes out the content of the part with these headers.
    pub fn content(&mut self, headers: &HeaderMap, out: &mut impl Write) -> Result<(), ContentError> {
        let transfer = headers.get("content-transfer-encoding").map(|value| value.as_bytes().to_ascii_lowercase());
        match transfer.as_deref() {
            Some(b"base64") => {
                let mut text = Vec::new();
                self.copy_to_boundary(&mut text)?;
                text.retain(|byte| !byte.is_ascii_whitespace());
                Ok(out.write_all(
                    &STANDARD.decode(text).map_err(|_| ContentError::Multipart("has a part with bad base64"))?,
                )?)
            }
            Some(b"quoted-printable") => {
                Err(ContentError::Multipart("has a quoted-printable part, which tapwire can't read"))
            }
            _ => self.copy_to_boundary(out).map(drop),
        }
    }

    /// Copies what comes before the next boundary, and gives that boundary's line.
    fn copy_to_boundary(&mut self, out: &mut impl Write) -> Result<Vec<u8>, ContentError> {
        // The line break before a boundary belongs to it, so the last two bytes are held back until the next piece.
        let (mut held, mut at_start) = (Vec::new(), true);
        loop {
            let before = held.len();
            if (&mut self.reader).take(PIECE).read_until(b'\n', &mut held)? == 0 {
                return Err(CUT_SHORT);
            }
            let (tail, piece) = held.split_at(before);
            let content = if at_start { Some(tail) } else { tail.strip_suffix(self.line_break) };
            let ending = piece.strip_prefix(&self.delimiter[..]).map(<[u8]>::trim_ascii_end);
            if let (Some(content), Some(ending @ (b"" | b"--"))) = (content, ending) {
                out.write_all(content)?;
                self.closed = !ending.is_empty();
                return Ok(piece.to_vec());
            }
            let free = held.len().saturating_sub(2);
            out.write_all(&held[..free])?;
            held.drain(..free);
            at_start = false;
        }
    }
}
