//! A set of HTTP statuses.

/// Statuses, each alone (`404`) or as a class (`"3xx"`).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statuses(pub Vec<std::ops::RangeInclusive<u16>>);

impl Statuses {
    pub fn contains(&self, status: reqwest::StatusCode) -> bool {
        self.0.iter().any(|range| range.contains(&status.as_u16()))
    }
}
