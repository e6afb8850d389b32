//! Finds the next place of a text in a body, as a pure function that a worker can run and drop.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use regex::bytes::{Regex, RegexBuilder};

use crate::document::{Document, Node, NodeId};

/// Text is searched in pieces of this size, to go backwards and to notice a cancellation.
const PIECE: usize = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Direction {
    Forward,
    Backward,
}

/// Plain text, in any letter case unless it has a capital.
#[derive(Clone)]
pub struct Needle(Regex);

impl Needle {
    pub fn new(query: &str) -> Option<Self> {
        let any_case = !query.chars().any(char::is_uppercase);
        let regex = RegexBuilder::new(&regex::escape(query)).case_insensitive(any_case).build();
        regex.ok().filter(|_| !query.is_empty()).map(Self)
    }

    pub fn places(&self, text: &[u8]) -> impl Iterator<Item = Range<usize>> {
        self.0.find_iter(text).map(|found| found.range())
    }

    fn is_in(&self, node: Node<'_>) -> bool {
        node.key().is_some_and(|key| self.0.is_match(key.as_bytes()))
            || (!node.kind().is_container() && self.0.is_match(node.to_text().as_bytes()))
    }

    /// The first or the last place that starts within `starts`.
    fn within(&self, bytes: &[u8], starts: Range<usize>, direction: Direction) -> Option<Range<usize>> {
        // Another letter case can take three times the bytes.
        let reach = bytes.len().min(starts.end + 3 * self.0.as_str().len());
        let places = self.places(&bytes[starts.start..reach]).map(|at| at.start + starts.start..at.end + starts.start);
        let mut places = places.take_while(|at| at.start < starts.end);
        if direction == Direction::Forward { places.next() } else { places.last() }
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

pub struct Search {
    haystack: Haystack,
    needle: Option<Needle>,
    direction: Direction,
}

#[derive(Clone, Debug)]
pub struct Hit {
    pub(super) found: HitLocation,
    /// Whether the search went past one end and on from the other.
    pub wrapped: bool,
}

/// A place, with the body that it is a place in.
#[derive(Clone, Debug)]
pub enum HitLocation {
    Node(Arc<Document>, NodeId),
    Bytes(Bytes, Range<usize>),
}

impl Search {
    pub(super) fn new(haystack: Haystack, needle: Option<Needle>, direction: Direction) -> Self {
        Self { haystack, needle, direction }
    }

    /// Keys and values are searched, also inside folded nodes. `None` if there is no hit, or soon after `cancel` is set.
    pub fn run(&self, cancel: &AtomicBool) -> Option<Hit> {
        let needle = self.needle.as_ref()?;
        let cancelled = || cancel.load(Ordering::Relaxed);
        let forward = self.direction == Direction::Forward;
        let (split, len) = match &self.haystack {
            Haystack::Nodes(document, from) => (from.index() + usize::from(forward), document.root().subtree().len()),
            Haystack::Bytes(bytes, from) => (if forward { from.end } else { from.start }, bytes.len()),
        };
        let find = |part: Range<usize>| match &self.haystack {
            Haystack::Nodes(document, _) => {
                let nodes = document.root().subtree().take(part.end).skip(part.start);
                let node = self.in_order(nodes).take_while(|_| !cancelled()).find(|node| needle.is_in(*node))?;
                Some(HitLocation::Node(Arc::clone(document), node.id()))
            }
            Haystack::Bytes(bytes, _) => {
                let pieces = part.clone().step_by(PIECE).map(|start| start..part.end.min(start + PIECE));
                let mut pieces = self.in_order(pieces).take_while(|_| !cancelled());
                Some(HitLocation::Bytes(
                    bytes.clone(),
                    pieces.find_map(|piece| needle.within(bytes, piece, self.direction))?,
                ))
            }
        };
        let (ahead, behind) = if forward { (split..len, 0..split) } else { (0..split, split..len) };
        let hit = |wrapped| move |found| Hit { found, wrapped };
        find(ahead).map(hit(false)).or_else(|| find(behind).map(hit(true)))
    }

    fn in_order<T>(&self, mut items: impl DoubleEndedIterator<Item = T>) -> impl Iterator<Item = T> {
        std::iter::from_fn(move || if self.direction == Direction::Forward { items.next() } else { items.next_back() })
    }
}
