//! Bytes to text. Bytes that don't fit are an error, never a replacement character, and nothing is guessed.
//!
//! The encoding is the one that was named, or else UTF-8. A byte order mark is proof of its own, and outranks a name.

use std::borrow::Cow;
use std::io::{self, BufRead, Read};
use std::sync::LazyLock;

use bytes::Bytes;
use encoding_rs::{Decoder, DecoderResult, Encoding, UTF_8};
use regex::bytes::Regex;

const CHUNK: usize = 64 * 1024;

/// The name of the encoding that the bytes should have had.
#[derive(Debug, thiserror::Error)]
#[error("these bytes are not {0}")]
pub struct Misencoded(pub &'static str);

/// encoding_rs follows browsers in taking these labels for windows-1252, in which every byte is a character.
pub fn names_ascii(label: &str) -> bool {
    ["ascii", "us-ascii", "ansi_x3.4-1968"].iter().any(|name| label.trim().eq_ignore_ascii_case(name))
}

/// What to read text with this label as. UTF-8 holds ASCII, and refuses the stray bytes that windows-1252 would garble.
pub fn encoding_named(label: &str) -> Option<&'static Encoding> {
    if names_ascii(label) { Some(UTF_8) } else { Encoding::for_label_no_replacement(label.as_bytes()) }
}

/// The label in `<?xml … encoding="…"?>`.
pub fn xml_label(bytes: &[u8]) -> Option<&str> {
    static DECLARATION: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r#"(?-u)^\s*<\?xml\s[^>]*?\bencoding\s*=\s*["']([\w.:-]+)"#).expect("the pattern is tested")
    });
    let label = str::from_utf8(DECLARATION.captures(bytes)?.get(1)?.as_bytes()).ok()?;
    // A declaration that can be read byte by byte is not in UTF-16, though .NET writes that into UTF-8 text.
    Some(label).filter(|label| encoding_named(label).is_none_or(|encoding| encoding.is_ascii_compatible()))
}

fn chosen<'b>(bytes: &'b [u8], named: Option<&'static Encoding>) -> (&'static Encoding, &'b [u8]) {
    let (encoding, mark) = Encoding::for_bom(bytes).unwrap_or((named.unwrap_or(UTF_8), 0));
    (encoding, &bytes[mark..])
}

pub fn decode<'b>(bytes: &'b [u8], named: Option<&'static Encoding>) -> Result<Cow<'b, str>, Misencoded> {
    let (encoding, bytes) = chosen(bytes, named);
    encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or(Misencoded(encoding.name()))
}

/// For the parsers, which check UTF-8 themselves and share the bytes instead of copying them.
pub fn to_utf8(bytes: &Bytes, named: Option<&'static Encoding>) -> Result<Bytes, Misencoded> {
    match chosen(bytes, named) {
        (encoding, text) if encoding == UTF_8 => Ok(bytes.slice_ref(text)),
        _ => Ok(decode(bytes, named)?.into_owned().into()),
    }
}

/// [`decode`] for a file or a pipe that is read a piece at a time.
pub struct Decoded<R> {
    source: R,
    decoder: Decoder,
    /// The job's key that names the encoding.
    setting: &'static str,
    bytes: Vec<u8>,
    text: String,
    /// How much of `text` has been read.
    at: usize,
    /// Of `\n` and of `\r`; whichever is more is the file's line end.
    line_ends: [usize; 2],
    state: DecoderState,
}

#[derive(PartialEq)]
enum DecoderState {
    Open,
    Ended,
    /// Reported only once the text before the bad bytes has been read.
    Malformed,
}

impl<R: Read> Decoded<R> {
    pub fn new(source: R, encoding: Option<&'static Encoding>, setting: &'static str) -> Self {
        let (decoder, bytes) = (encoding.unwrap_or(UTF_8).new_decoder(), vec![0; CHUNK]);
        Decoded {
            source,
            decoder,
            setting,
            bytes,
            text: String::new(),
            at: 0,
            line_ends: [0; 2],
            state: DecoderState::Open,
        }
    }

    /// The text to come, read until it is `enough` or there is no more; and whether that is all of it.
    pub fn look_ahead(&mut self, enough: impl Fn(&str) -> bool) -> io::Result<(&str, bool)> {
        while self.state == DecoderState::Open && !enough(&self.text[self.at..]) {
            self.decode_more()?;
        }
        self.refuse_if_malformed()?;
        Ok((&self.text[self.at..], self.state == DecoderState::Ended))
    }

    fn decode_more(&mut self) -> io::Result<()> {
        let count = match self.source.read(&mut self.bytes) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => return Ok(()),
            other => other?,
        };
        let start = self.text.len();
        self.text.reserve(self.decoder.max_utf8_buffer_length_without_replacement(count).unwrap_or(4 * CHUNK));
        let (result, _) =
            self.decoder.decode_to_string_without_replacement(&self.bytes[..count], &mut self.text, count == 0);
        for (total, end) in self.line_ends.iter_mut().zip(*b"\n\r") {
            *total += memchr::memchr_iter(end, &self.text.as_bytes()[start..]).count();
        }
        self.state = match result {
            DecoderResult::InputEmpty if count == 0 => DecoderState::Ended,
            DecoderResult::InputEmpty => DecoderState::Open,
            _ => DecoderState::Malformed,
        };
        Ok(())
    }

    fn refuse_if_malformed(&self) -> io::Result<()> {
        if self.state != DecoderState::Malformed {
            return Ok(());
        }
        let (line, name) = (self.line_ends[0].max(self.line_ends[1]) + 1, self.decoder.encoding().name());
        Err(io::Error::other(format!(
            "line {line} has bytes that are not {name}; name the file's encoding in `{}` (Excel often writes \"windows-1252\")",
            self.setting
        )))
    }
}

impl<R: Read> BufRead for Decoded<R> {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        while self.at == self.text.len() && self.state != DecoderState::Ended {
            self.refuse_if_malformed()?;
            self.text.clear();
            self.at = 0;
            self.decode_more()?;
        }
        Ok(&self.text.as_bytes()[self.at..])
    }

    fn consume(&mut self, amount: usize) {
        self.at += amount;
    }
}

impl<R: Read> Read for Decoded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}
