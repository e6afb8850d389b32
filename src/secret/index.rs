//! Finds secrets in text. It keeps only their hashes, so that a secret in each of a million rows costs little memory,
//! and a search takes no longer for it.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use base64::Engine;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};
use xxhash_rust::xxh3::xxh3_64;

use super::escapes::Unescaped;

/// A secret shorter than this is found only as a whole word. Masking every `t` would garble each message,
/// and spell the secret out by its gaps.
pub const WHOLE_WORD_BELOW: usize = 6;

/// A URL in a URL, in JSON that an HTML page quotes, has this many layers of escapes.
const MOST_LAYERS: usize = 4;

#[derive(Default)]
pub struct Index {
    /// Of each spelling, [`folded`].
    hashes: HashSet<u64>,
    lengths: BTreeSet<usize>,
    /// For each pair of bytes, whether a spelling starts with it. Empty until there is one.
    starts: Vec<bool>,
}

impl Index {
    pub fn is_empty(&self) -> bool {
        self.hashes.is_empty()
    }

    pub fn add(&mut self, secret: &str) {
        self.insert(secret.trim().as_bytes());
        self.insert(secret.as_bytes());
        // What looks like an escape in the secret itself is undone with those around it.
        let layers = std::iter::successors(Unescaped::of(secret.as_bytes()), |outer| Unescaped::of(&outer.text));
        layers.take(MOST_LAYERS).for_each(|layer| self.insert(&layer.text));
        for alphabet in [STANDARD_NO_PAD, URL_SAFE_NO_PAD] {
            self.insert(alphabet.encode(secret).as_bytes());
            // Inside a longer base64 text the secret starts at one of three alignments, and the characters at its
            // edges mix with its neighbours'.
            for lead in 0..3 {
                let text = alphabet.encode([&[0; 2][..lead], secret.as_bytes()].concat());
                let own = text.get((lead * 8).div_ceil(6)..(lead + secret.len()) * 8 / 6).unwrap_or_default();
                if own.len() >= WHOLE_WORD_BELOW {
                    self.insert(own.as_bytes());
                }
            }
        }
    }

    fn insert(&mut self, spelling: &[u8]) {
        let spelling = folded(spelling);
        let starts = match spelling[..] {
            [] => return,
            [only] => pair(only, 0)..=pair(only, u8::MAX),
            [first, second, ..] => pair(first, second)..=pair(first, second),
        };
        self.starts.resize(1 << 16, false);
        self.starts[starts].fill(true);
        self.lengths.insert(spelling.len());
        self.hashes.insert(xxh3_64(&spelling));
    }

    /// Where the secrets are, in no order. The places may overlap.
    pub fn find(&self, text: &[u8]) -> Vec<Range<usize>> {
        if self.is_empty() { Vec::new() } else { self.find_below(text, MOST_LAYERS) }
    }

    fn find_below(&self, text: &[u8], layers: usize) -> Vec<Range<usize>> {
        let mut found = self.find_plain(text);
        if layers > 0
            && let Some(inner) = Unescaped::of(text)
        {
            found.extend(self.find_below(&inner.text, layers - 1).into_iter().map(|part| inner.in_source(part)));
        }
        found
    }

    fn find_plain(&self, text: &[u8]) -> Vec<Range<usize>> {
        let text = folded(text);
        let in_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
        let mut found = Vec::new();
        for (start, &first) in text.iter().enumerate() {
            if !self.starts[pair(first, text.get(start + 1).copied().unwrap_or_default())] {
                continue;
            }
            for end in self.lengths.range(..=text.len() - start).map(|length| start + length) {
                let is_whole_word =
                    || !text[..start].last().is_some_and(in_word) && !text.get(end).is_some_and(in_word);
                if (end - start >= WHOLE_WORD_BELOW || is_whole_word())
                    && self.hashes.contains(&xxh3_64(&text[start..end]))
                {
                    found.push(start..end);
                }
            }
        }
        found
    }
}

fn pair(first: u8, second: u8) -> usize {
    usize::from(u16::from_be_bytes([first, second]))
}

/// Servers change the case of whole header values, and a form writes a space as `+`.
fn folded(text: &[u8]) -> Vec<u8> {
    text.iter().map(|&byte| if byte == b'+' { b' ' } else { byte.to_ascii_lowercase() }).collect()
}
