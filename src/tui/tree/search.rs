//! Finds every place of a text or a regular expression in a body, as a pure function that a worker can run and drop.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use regex::bytes::{Regex, RegexBuilder};

use crate::document::{Document, Node, NodeId};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// It matches in any letter case, unless the query has a capital.
#[derive(Clone, Debug)]
pub struct Needle(Regex);

impl Needle {
    fn literal(query: &str) -> Option<Self> {
        Self::build(&regex::escape(query), query.chars().any(char::is_uppercase))
    }

    /// `None` if the query is no regular expression, or one that means the same as the text.
    fn pattern(query: &str) -> Option<Self> {
        // `\S` and `\D` are no capitals.
        let befores = std::iter::once(' ').chain(query.chars());
        let has_capital = befores.zip(query.chars()).any(|(before, c)| c.is_uppercase() && before != '\\');
        Self::build(query, has_capital).filter(|_| regex::escape(query) != query)
    }

    fn build(pattern: &str, is_exact: bool) -> Option<Self> {
        RegexBuilder::new(pattern).case_insensitive(!is_exact).multi_line(true).crlf(true).build().ok().map(Self)
    }

    pub fn places(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        self.0.find_iter(text).map(|found| found.range()).filter(|place| !place.is_empty())
    }

    fn is_in(&self, node: Node<'_>) -> bool {
        let is_in = |text: &str| self.places(text.as_bytes()).next().is_some();
        node.key().is_some_and(|key| is_in(&key)) || (!node.kind().is_container() && is_in(&node.to_text()))
    }
}

/// What is searched, and the place that the search moves away from.
pub enum Haystack {
    Nodes(Arc<Document>, NodeId),
    Bytes(Bytes, Range<usize>),
}

/// A search of bytes goes on from the last hit while that is on the screen, else from the top of the screen.
pub fn origin(hit: &Option<Range<usize>>, shown: Range<usize>) -> Range<usize> {
    hit.clone().filter(|hit| shown.contains(&hit.start)).unwrap_or(shown.start..shown.start)
}

/// All the places of a query in one body. They are kept, so that the next one takes no second pass.
#[derive(Debug)]
pub struct Occurrences {
    pub query: String,
    pub needle: Needle,
    is_pattern: bool,
    /// Indexes of nodes or offsets of bytes, in order. A body is smaller than 4 GiB.
    starts: Vec<u32>,
}

pub struct Search {
    pub(super) haystack: Haystack,
    pub(super) query: String,
    pub(super) direction: Direction,
    pub(super) known: Option<Arc<Occurrences>>,
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub(super) found: HitLocation,
    pub(super) occurrences: Arc<Occurrences>,
    /// Among the occurrences, from 0.
    index: usize,
    /// Whether the search went past one end and on from the other.
    pub wrapped: bool,
}

/// A place, with the body that it is a place in.
#[derive(Clone, Debug)]
pub enum HitLocation {
    Node(Arc<Document>, NodeId),
    Bytes(Bytes, Range<usize>),
}

impl Hit {
    /// `3 of 1,200`.
    pub fn position(&self) -> String {
        let [number, count] = [self.index + 1, self.occurrences.starts.len()].map(|it| crate::text::grouped(it as u64));
        format!("{number} of {count}{}", if self.occurrences.is_pattern { " by regex" } else { "" })
    }
}

impl Search {
    /// Keys and values are searched, also inside folded nodes. `None` if there is no hit, or soon after `cancel` is set.
    pub fn run(&self, cancel: &AtomicBool) -> Option<Hit> {
        // The text itself comes first, so that `1.5` and `a+b@example.com` need no escaping.
        let occurrences = (self.known.clone())
            .or_else(|| self.find_all(Needle::literal(&self.query)?, false, cancel))
            .or_else(|| self.find_all(Needle::pattern(&self.query)?, true, cancel))?;
        let starts = &occurrences.starts;
        let forward = self.direction == Direction::Forward;
        let split = match &self.haystack {
            Haystack::Nodes(_, from) => from.index() + usize::from(forward),
            Haystack::Bytes(_, from) if forward => from.end,
            Haystack::Bytes(_, from) => from.start,
        };
        let before = starts.partition_point(|start| (*start as usize) < split);
        let wrapped = before == if forward { starts.len() } else { 0 };
        let index = if forward { before } else { before + starts.len() - 1 } % starts.len();
        let start = starts[index] as usize;
        let found = match &self.haystack {
            Haystack::Nodes(document, _) => {
                HitLocation::Node(Arc::clone(document), document.root().subtree().nth(start)?.id())
            }
            Haystack::Bytes(bytes, _) => {
                HitLocation::Bytes(bytes.clone(), occurrences.needle.0.find_at(bytes, start)?.range())
            }
        };
        Some(Hit { found, occurrences, index, wrapped })
    }

    fn find_all(&self, needle: Needle, is_pattern: bool, cancel: &AtomicBool) -> Option<Arc<Occurrences>> {
        let goes_on = || !cancel.load(Ordering::Relaxed);
        let starts: Vec<_> = match &self.haystack {
            Haystack::Nodes(document, _) => {
                let nodes = document.root().subtree().take_while(|_| goes_on());
                nodes.filter(|node| needle.is_in(*node)).map(|node| node.id().index() as u32).collect()
            }
            Haystack::Bytes(bytes, _) => {
                needle.places(bytes).take_while(|_| goes_on()).map_while(|place| place.start.try_into().ok()).collect()
            }
        };
        (goes_on() && !starts.is_empty())
            .then(|| Occurrences { query: self.query.clone(), needle, is_pattern, starts }.into())
    }
}
