//! Trying the selector's text on a document.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use crate::document::{Document, NodeId, NodeSet};
use crate::select::{self, Completion, Explanation, PathSelector, SyntaxError};

#[derive(Clone)]
pub struct SelectorQuery {
    pub text: String,
    pub before_cursor: String,
    pub document: Arc<Document>,
}

pub struct Selection {
    pub outcome: Result<Matched, SyntaxError>,
    pub completion: Option<Completion>,
}

pub struct Matched {
    pub document: Arc<Document>,
    pub count: u64,
    pub listed: Vec<NodeId>,
    pub marks: NodeSet,
    /// Where there is no match.
    pub explanation: Option<Explanation>,
    pub took: Duration,
}

/// `None` if it was outdated before it finished.
pub fn select(
    SelectorQuery { text, before_cursor, document }: &SelectorQuery,
    outdated: &AtomicBool,
) -> Option<Selection> {
    let outcome = match PathSelector::parse(text) {
        Ok(selector) => {
            let began = Instant::now();
            let select::Matches { count, listed, marks } = selector.matches(document.root(), outdated)?;
            let took = began.elapsed();
            let explanation = if count == 0 { Some(selector.explain_until(document.root(), outdated)?) } else { None };
            Ok(Matched { document: document.clone(), count, listed, marks, explanation, took })
        }
        Err(mistake) => Err(mistake),
    };
    Some(Selection { outcome, completion: select::complete(before_cursor, document.root(), outdated) })
}
