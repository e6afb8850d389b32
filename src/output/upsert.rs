//! Which record stands for each key. A record takes the place of the first with its key, whole.

use std::collections::HashMap;
use std::io;

use xxhash_rust::xxh3::Xxh3;

use super::spool::SpoolRecords;
use crate::document::{Kind, Node};
use crate::event::Upserted;
use crate::job::Mode;
use crate::text::{excerpt, grouped, nearest};

/// Two words, not a `u128`, whose alignment would make each entry a third larger.
pub type RecordKey = [u64; 2];

/// The mark of a key whose record has been written.
const WRITTEN: u64 = u64::MAX;

pub fn key(parts: impl IntoIterator<Item = impl AsRef<str>>) -> RecordKey {
    let mut hash = Xxh3::new();
    for part in parts {
        hash.update(part.as_ref().as_bytes());
        // No text holds this byte.
        hash.update(&[0xff]);
    }
    let hash = hash.digest128();
    [hash as u64, (hash >> 64) as u64]
}

/// `1`, `1.0` and `"1"` are one key, and escapes make no difference.
pub fn key_of_values(parts: &[Node]) -> RecordKey {
    key(parts.iter().map(|part| match (part.kind(), part.raw()) {
        (Kind::Number, digits) if digits.contains('.') && !digits.contains(['e', 'E']) => {
            digits.trim_end_matches('0').trim_end_matches('.').into()
        }
        _ => part.to_text(),
    }))
}

/// The record's key and its values, if it has one.
pub fn record_key<'d>(record: Node<'d>, names: &[String]) -> Option<(RecordKey, Vec<Node<'d>>)> {
    parts(record, names, 0).ok().map(|parts| (key_of_values(&parts), parts))
}

/// The value of a column, which may be a flattened name.
pub fn column<'d>(record: Node<'d>, name: &str) -> Option<Node<'d>> {
    record
        .get(name)
        .or_else(|| name.match_indices('.').find_map(|(at, _)| column(record.get(&name[..at])?, &name[at + 1..])))
}

/// The record's key. Records without one would all be the same record, so that is an error.
pub fn parts<'d>(record: Node<'d>, names: &[String], number: u64) -> io::Result<Vec<Node<'d>>> {
    let keyless = |name: &str| {
        let number = grouped(number);
        io::Error::other(format!("record {number} has no value in `{name}`, which `output.key` names"))
    };
    let part =
        |name: &String| column(record, name).filter(|part| part.kind() != Kind::Null).ok_or_else(|| keyless(name));
    let parts: Vec<_> = names.iter().map(part).collect::<io::Result<_>>()?;
    match names.first() {
        Some(name) if parts.iter().all(|part| part.raw() == "\"\"") => Err(keyless(name)),
        _ => Ok(parts),
    }
}

/// The spool's records, each key once if the mode is upsert.
pub struct Newest<'a, K> {
    records: SpoolRecords<'a>,
    /// Empty unless the mode is upsert.
    pub names: &'a [String],
    key_of: K,
    /// Where each key's last record starts.
    offsets: HashMap<RecordKey, u64>,
    updated: u64,
}

impl<'a, K: Fn(&[Node]) -> RecordKey> Newest<'a, K> {
    pub fn new(records: SpoolRecords<'a>, mode: &'a Mode, key_of: K) -> io::Result<Self> {
        let mut newest = Newest { records, names: &[], key_of, offsets: HashMap::new(), updated: 0 };
        if let Mode::Upsert(names) = mode {
            let mut number = 0;
            newest.names = names;
            records.each(|offset, record| {
                number += 1;
                newest.offsets.insert((newest.key_of)(&parts(record, names, number)?), offset);
                Ok(())
            })?;
        }
        Ok(newest)
    }

    /// Writes the record that takes the place of an old one with this key. False if the old one stays.
    pub fn replace(&mut self, key: RecordKey, write: impl FnOnce(Node) -> io::Result<()>) -> io::Result<bool> {
        match self.offsets.get_mut(&key).map(|offset| std::mem::replace(offset, WRITTEN)) {
            None => Ok(false),
            Some(WRITTEN) => Ok(true),
            Some(offset) => {
                self.updated += 1;
                write(self.records.at(offset)?.root()).map(|()| true)
            }
        }
    }

    /// Writes the records that took no old one's place. Gives the counts of an upsert.
    pub fn rest(mut self, mut write: impl FnMut(Node) -> io::Result<()>) -> io::Result<Option<Upserted>> {
        let upserted = Upserted { added: self.offsets.len() as u64 - self.updated, updated: self.updated };
        self.records.each(|offset, record| {
            if self.names.is_empty() {
                return write(record);
            }
            let key = (self.key_of)(&parts(record, self.names, 0)?);
            match self.offsets.get_mut(&key) {
                Some(last) if *last == offset => write(record),
                _ => self.replace(key, &mut write).map(drop),
            }
        })?;
        Ok((!self.names.is_empty()).then_some(upserted))
    }
}

pub fn no_column(name: &str, columns: &[&str]) -> io::Error {
    let hint =
        nearest(name, columns).map(|near| format!("; did you mean `{}`?", excerpt(near, 80))).unwrap_or_default();
    io::Error::other(format!("it has no column `{name}`, which `output.key` names{hint}"))
}
