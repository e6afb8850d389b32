//! What the encoding that a job names means, where browsers take its name for another.

use encoding_rs::{Encoding, UTF_16BE, UTF_16LE, WINDOWS_1252};

use crate::document::encoding_named;
pub use crate::document::names_ascii;

/// An encoding, and the name by which the job called it.
#[derive(Debug, Clone)]
pub struct Charset {
    pub encoding: &'static Encoding,
    pub label: String,
}

impl Charset {
    /// What to read text as.
    pub fn for_reading(&self) -> &'static Encoding {
        encoding_named(&self.label).unwrap_or(self.encoding)
    }

    /// The text's bytes, with no byte order mark, since it may be a piece; or the first character that does not fit.
    pub fn encode(&self, text: &str) -> Result<Vec<u8>, char> {
        let (encoding, label): (&Encoding, _) = (self.encoding, self.label.to_lowercase());
        // encoding_rs follows the web, where ASCII and Latin-1 mean windows-1252 and nothing writes UTF-16.
        if encoding == UTF_16LE || encoding == UTF_16BE {
            let bytes = if encoding == UTF_16LE { u16::to_le_bytes } else { u16::to_be_bytes };
            return Ok(text.encode_utf16().flat_map(bytes).collect());
        }
        if encoding == WINDOWS_1252 && !label.contains("1252") {
            let last = if names_ascii(&label) { 0x7f } else { 0xff };
            return text.chars().map(|c| u8::try_from(c).ok().filter(|byte| *byte <= last).ok_or(c)).collect();
        }
        match self.encoding.encode(text) {
            (bytes, _, false) => Ok(bytes.into_owned()),
            _ => Err(text.chars().find(|c| self.encoding.encode(c.encode_utf8(&mut [0; 4])).2).unwrap_or_default()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(label: &str, text: &str) -> Result<Vec<u8>, char> {
        let encoding = encoding_rs::Encoding::for_label(label.as_bytes()).unwrap();
        Charset { encoding, label: label.into() }.encode(text)
    }

    #[test]
    fn a_label_means_what_it_says() {
        assert_eq!(encode("windows-1252", "é€"), Ok(vec![0xe9, 0x80]));
        assert_eq!(encode("windows-1252", "é✓"), Err('✓'));
        assert_eq!(encode("ISO-8859-1", "é€"), Err('€'));
        assert_eq!(encode("ascii", "é"), Err('é'));
        assert_eq!(encode("ANSI_X3.4-1968", "é"), Err('é'));
        assert_eq!(encode("utf-16be", "é"), Ok(vec![0, 0xe9]));
    }
}
