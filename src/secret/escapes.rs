//! Undoes the escapes of URLs, JSON and HTML, in any mix, and remembers where each was.

use std::ops::Range;

/// A text with one layer of escapes taken off.
pub struct Unescaped {
    pub text: Vec<u8>,
    /// For each escape: where it ends in `text`, and where in the source.
    ends: Vec<(usize, usize)>,
}

impl Unescaped {
    /// `None` if the source has no escape.
    pub fn of(source: &[u8]) -> Option<Unescaped> {
        let mut text = Vec::new();
        let mut ends = Vec::new();
        let mut done = 0;
        for at in memchr::memchr3_iter(b'%', b'\\', b'&', source) {
            let Some((meaning, length)) = (at >= done).then(|| escape(&source[at..])).flatten() else { continue };
            text.extend_from_slice(&source[done..at]);
            match meaning {
                Meaning::Byte(byte) => text.push(byte),
                Meaning::Char(c) => text.extend_from_slice(c.encode_utf8(&mut [0; 4]).as_bytes()),
            }
            done = at + length;
            ends.push((text.len(), done));
        }
        if ends.is_empty() {
            return None;
        }
        text.extend_from_slice(&source[done..]);
        Some(Unescaped { text, ends })
    }

    /// The part of the source that this part of `text` came from.
    pub fn in_source(&self, part: Range<usize>) -> Range<usize> {
        let position = |at: usize| {
            let before = &self.ends[..self.ends.partition_point(|(end, _)| *end <= at)];
            before.last().map_or(at, |(end, source_end)| source_end + (at - end))
        };
        position(part.start)..position(part.end)
    }
}

enum Meaning {
    Byte(u8),
    Char(char),
}

/// The escape that `text` starts with, and its length.
fn escape(text: &[u8]) -> Option<(Meaning, usize)> {
    let hex = |digits: Range<usize>| number(text.get(digits)?, 16);
    Some(match text {
        [b'%', ..] => (Meaning::Byte(hex(1..3)? as u8), 3),
        [b'\\', b'x', ..] => (Meaning::Byte(hex(2..4)? as u8), 4),
        [b'\\', b'u', ..] => {
            // Only half of a surrogate pair needs the second unit.
            let units = [Some(hex(2..6)?), hex(8..12)].into_iter().flatten().map(|unit| unit as u16);
            let c = char::decode_utf16(units).next()?.ok()?;
            (Meaning::Char(c), 6 * c.len_utf16())
        }
        [b'\\', b'n', ..] => (Meaning::Byte(b'\n'), 2),
        [b'\\', b'r', ..] => (Meaning::Byte(b'\r'), 2),
        [b'\\', b't', ..] => (Meaning::Byte(b'\t'), 2),
        [b'\\', byte, ..] if byte.is_ascii_punctuation() => (Meaning::Byte(*byte), 2),
        [b'&', rest @ ..] => {
            let name = &rest[..rest.iter().take(10).position(|byte| *byte == b';')?];
            (Meaning::Char(entity(name)?), name.len() + 2)
        }
        _ => return None,
    })
}

fn entity(name: &[u8]) -> Option<char> {
    Some(match name {
        [b'#', b'x' | b'X', digits @ ..] => char::from_u32(number(digits, 16)?)?,
        [b'#', digits @ ..] => char::from_u32(number(digits, 10)?)?,
        b"amp" => '&',
        b"lt" => '<',
        b"gt" => '>',
        b"quot" => '"',
        b"apos" => '\'',
        b"sol" => '/',
        b"plus" => '+',
        b"equals" => '=',
        _ => return None,
    })
}

fn number(digits: &[u8], radix: u32) -> Option<u32> {
    digits.iter().try_fold(0u32, |sum, digit| sum.checked_mul(radix)?.checked_add(char::from(*digit).to_digit(radix)?))
}
