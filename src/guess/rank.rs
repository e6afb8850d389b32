//! Which fields tell a reader most about a record, for where only a few fit.

use super::names::{among, folded};

/// How much a field tells. Sort by it, with a stable sort, and the fields to show first come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum FieldRank {
    Id,
    Name,
    State,
    Time,
    Other,
    /// A flattened column such as `user.login`.
    Nested,
    Url,
    Empty,
}

impl FieldRank {
    /// `name` is a key or a flattened column. `sample` is the start of a value, and `None` if there is nothing in the
    /// field: null, `""`, `[]` or `{}`.
    pub fn of(name: &str, sample: Option<&str>) -> Self {
        let Some(sample) = sample else { return Self::Empty };
        let folded = folded(&name[..name.floor_char_boundary(64)]);
        let ends_with = |endings: &[&str]| endings.iter().any(|ending| name.ends_with(ending));
        let is_url = sample.starts_with("http://") || sample.starts_with("https://");
        if is_url || among(&folded, "url uri href links") || ends_with(&["_url", "Url", "URL"]) {
            Self::Url
        } else if name.contains('.') {
            Self::Nested
        } else if among(&folded, "id uuid key number sku") {
            Self::Id
        } else if among(&folded, "name title fullname displayname login username subject summary label email") {
            Self::Name
        } else if among(&folded, "state status type kind") {
            Self::State
        } else if among(&folded, "created updated modified date time timestamp")
            || ends_with(&["_at", "At", "_date", "Date", "_time", "Time"])
        {
            Self::Time
        } else {
            Self::Other
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn telling_fields_come_before_urls_and_empty_ones() {
        let mut fields = [
            ("name", None),
            ("self", Some("https://example.com/1")),
            ("user.id", Some("7")),
            ("body", Some("text")),
            ("createdAt", Some("2024-01-01")),
            ("state", Some("open")),
            ("Title", Some("a")),
            ("_id", Some("1")),
        ];
        let expected: Vec<_> = fields.into_iter().rev().collect();
        fields.sort_by_key(|(name, sample)| FieldRank::of(name, *sample));
        assert_eq!(fields.to_vec(), expected);
    }
}
