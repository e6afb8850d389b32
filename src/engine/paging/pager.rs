//! The decision after each page. It is pure: facts in, and the next position or an ending out.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::{PageFacts, Position};
use crate::engine::Fault;
use crate::job::{Pagination, Step, Style};
use crate::request;
use crate::template::Scope;
use crate::text::{counted, grouped};

/// How far a call has come. A checkpoint holds it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trail {
    /// The page to fetch next, from 1, and what asks for it.
    pub page: u64,
    pub position: Position,
    /// Items so far, those before an offset `start` included.
    pub received: u64,
    pub total: Option<u64>,
    first_length: Option<u64>,
    /// Of the items of the last page that had any.
    #[serde(with = "crate::engine::store::digest")]
    last_digest: u128,
    #[serde(rename = "belief")]
    confidence: TotalConfidence,
    /// The next page only tests whether the total was the end.
    confirming: bool,
    /// The last page's `has_more` was true.
    promised: bool,
}

/// What the server's total is good for.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum TotalConfidence {
    /// It ends paging, and fewer items fail the call.
    Firm,
    /// It changed, so it can only end paging.
    Moving,
    /// Items came past it.
    Capped,
    /// Paging began further on, so it says nothing of this call.
    Ignored,
}

pub struct Pager {
    pub trail: Trail,
    /// Digests of the tokens, links and keys so far.
    seen: HashSet<u128>,
    /// Those of them that a checkpoint has not been given yet.
    pub newly_seen: Vec<u128>,
}

#[derive(Debug)]
pub struct Decision {
    /// False where the page's records must not come out.
    pub keep: bool,
    pub next: Next,
    pub warning: Option<String>,
}

#[derive(Debug)]
pub enum Next {
    /// The trail says which.
    Page,
    End(Ending),
    Fail(Fault),
}

#[derive(Debug, PartialEq)]
pub struct Ending {
    pub why: String,
    /// There may be more.
    pub cut_short: bool,
}

fn end(why: impl Into<String>) -> Next {
    Next::End(Ending { why: why.into(), cut_short: false })
}

fn fail(key: &str, message: String) -> Fault {
    Fault::new(message).about(key)
}

impl Pager {
    pub fn start(spec: &Pagination, scope: &Scope) -> Result<Pager, Fault> {
        let start = request::first_position(spec, scope)?;
        let number = start.as_ref().and_then(|start| start.to_text().parse().ok()).unwrap_or_default();
        let (position, received, is_later) = match &spec.style {
            Style::Offset(_) => (Position::Number(number), number, false),
            Style::Page => (Position::Number(number), 0, number > 1),
            _ => (start.as_ref().map_or(Position::Start, Position::token), 0, start.is_some()),
        };
        let confidence = if is_later { TotalConfidence::Ignored } else { TotalConfidence::Firm };
        let trail = Trail {
            page: 1,
            position,
            received,
            total: None,
            first_length: None,
            last_digest: 0,
            confidence,
            confirming: false,
            promised: false,
        };
        let mut pager = Pager::resume(trail, Vec::new());
        pager.see_position(&pager.trail.position.clone());
        Ok(pager)
    }

    pub fn resume(trail: Trail, seen: Vec<u128>) -> Pager {
        Pager { trail, seen: seen.into_iter().collect(), newly_seen: Vec::new() }
    }

    fn see(&mut self, digest: u128) -> bool {
        let is_new = self.seen.insert(digest);
        self.newly_seen.extend(is_new.then_some(digest));
        is_new
    }

    /// Whether the position is new. Its digest is set apart from those of keys, since an id may be both.
    pub fn see_position(&mut self, position: &Position) -> bool {
        match position {
            Position::Token(text) => self.see(!xxh3_128(text.as_bytes())),
            Position::Link(link) => self.see(!xxh3_128(link.as_str().as_bytes())),
            Position::Start | Position::Number(_) => true,
        }
    }

    /// What a status that would fail the call means here, if it means the end.
    pub fn refused(&self, spec: &Pagination, status: u16) -> Option<Decision> {
        let trail = &self.trail;
        if trail.confirming && matches!(status, 400 | 404 | 416 | 422) {
            let warning = format!(
                "the server answered {status} to the request that confirms `pagination.total`; if it caps the total at {}, items are missing",
                grouped(trail.total.unwrap_or_default())
            );
            return Some(Decision { keep: false, next: end("the total was reached"), warning: Some(warning) });
        }
        let is_past_the_end = matches!(spec.style, Style::Page) && status == 404 && trail.page > 1;
        is_past_the_end.then(|| Decision {
            keep: false,
            next: self.dead_end("a 404 after the last page"),
            warning: None,
        })
    }

    /// After a status in `allow_statuses`, which has nothing to follow.
    pub fn allowed(&self, status: u16) -> Decision {
        let why = format!("page {} answered {status}", self.trail.page);
        match self.checked_end(&why) {
            // What lay behind it is missing, so the next incremental run must look there again.
            Next::End(_) if self.trail.page > 1 => {
                let warning = format!("paging ended since {why}, which `response.allow_statuses` allows");
                Decision { keep: true, next: Next::End(Ending { why, cut_short: true }), warning: Some(warning) }
            }
            next => Decision { keep: true, next, warning: None },
        }
    }

    pub fn turn(&mut self, spec: &Pagination, facts: PageFacts) -> Decision {
        let repeats = facts.items > 0 && facts.digest == self.trail.last_digest;
        if self.trail.confirming {
            if facts.items == 0 || repeats {
                return Decision { keep: false, next: end("the total was reached"), warning: None };
            }
            (self.trail.confirming, self.trail.confidence) = (false, TotalConfidence::Capped);
        }
        let warning = match self.check(spec, &facts, repeats) {
            Ok(warning) => warning,
            Err(fault) => return Decision { keep: false, next: Next::Fail(fault), warning: None },
        };
        let trail = &mut self.trail;
        trail.received = trail.received.saturating_add(facts.items);
        trail.first_length.get_or_insert(facts.items);
        if facts.items > 0 {
            trail.last_digest = facts.digest;
        }
        match (self.follow(spec, facts), spec.max_pages) {
            (Next::Page, Some(max)) if self.trail.page > max => {
                let why = format!("`pagination.max_pages` is {max}");
                let warning = format!("paging stopped after {}, since {why}; there may be more", counted(max, "page"));
                Decision { keep: true, next: Next::End(Ending { why, cut_short: true }), warning: Some(warning) }
            }
            (next, _) => Decision { keep: true, next, warning },
        }
    }

    /// The guards that a page must pass before its records come out.
    fn check(&mut self, spec: &Pagination, facts: &PageFacts, repeats: bool) -> Result<Option<String>, Fault> {
        if repeats {
            let suspect = match &spec.param {
                Some(param) => {
                    format!("the server seems to ignore `{param}`; check `pagination.param` and `pagination.location`")
                }
                None => "paging is going round in a loop; check `pagination.next`".to_owned(),
            };
            return Err(fail(
                "pagination.param",
                format!("this page has the same items as the one before, so {suspect}"),
            ));
        }
        if let Some((_, key)) = facts.keys.iter().find(|(digest, _)| !self.see(*digest)) {
            let message = format!(
                "the item whose `pagination.key` is {key} came before, so the server's order is not stable and others are being missed; ask it to sort by a unique field"
            );
            return Err(fail("pagination.key", message));
        }
        // A server that counts the rows of its own answer says 0 on the page past the end.
        let Some(total) = facts.total.filter(|&total| total > 0 || facts.items > 0 || self.trail.total.is_none())
        else {
            return Ok(None);
        };
        let Some(before) = self.trail.total.replace(total).filter(|&before| before != total) else { return Ok(None) };
        let change = format!("from {} to {} while paging", grouped(before), grouped(total));
        if self.trail.confidence == TotalConfidence::Ignored {
            return Ok(None);
        }
        if total < before && matches!(spec.style, Style::Offset(_) | Style::Page) && !spec.allow_drift {
            let message = format!(
                "the total fell {change}, so items moved up and were skipped; run it again, or set `pagination.allow_drift = true`"
            );
            return Err(fail("pagination.total", message));
        }
        let is_first_change = self.trail.confidence == TotalConfidence::Firm;
        if is_first_change {
            self.trail.confidence = TotalConfidence::Moving;
        }
        Ok((is_first_change || self.trail.confidence == TotalConfidence::Capped)
            .then(|| format!("`pagination.total` changed {change}")))
    }

    fn follow(&mut self, spec: &Pagination, facts: PageFacts) -> Next {
        if !facts.is_bare {
            self.trail.promised = facts.has_more == Some(true);
        }
        let position = match (&spec.style, &self.trail.position) {
            _ if facts.has_more == Some(false) => return self.checked_end("`has_more` is false"),
            (Style::None, _) => return self.checked_end("`pagination.type` is `none`"),
            (Style::Offset(_) | Style::Page, _) if facts.items == 0 => return self.dead_end("an empty page"),
            (style, &Position::Number(at)) => {
                let Trail { received, total, first_length, confidence, .. } = self.trail;
                if matches!(confidence, TotalConfidence::Firm | TotalConfidence::Moving)
                    && facts.has_more.is_none()
                    && total.is_some_and(|total| received >= total)
                {
                    if total == Some(received) && first_length > Some(facts.items) {
                        return end("the total was reached");
                    }
                    self.trail.confirming = true;
                }
                let step = match style {
                    Style::Offset(Step::Items) => Some(facts.items),
                    Style::Offset(Step::Size(size)) => Some(*size),
                    Style::Offset(Step::At(_)) => facts.step,
                    _ => Some(1),
                };
                match step.filter(|&step| step > 0).and_then(|step| at.checked_add(step)) {
                    Some(next) => Position::Number(next),
                    None => {
                        return Next::Fail(fail(
                            "pagination.step",
                            "`pagination.step` selects no whole number above 0".into(),
                        ));
                    }
                }
            }
            (style, current) => {
                let what = if matches!(style, Style::Cursor(_)) { "cursor" } else { "link" };
                let Some(next) = facts.next else {
                    return self.dead_end(&format!("a page without a next {what}"));
                };
                if facts.items == 0 && next == *current {
                    return self.dead_end(&format!("an empty page with the same {what}"));
                }
                if !self.see_position(&next) && !spec.stateful {
                    let message = format!(
                        "the server gave a {what} that it gave before, so paging would loop; check `pagination.next`, or for a scroll id set `pagination.stateful = true`"
                    );
                    return Next::Fail(fail("pagination.next", message));
                }
                next
            }
        };
        (self.trail.page, self.trail.position) = (self.trail.page + 1, position);
        Next::Page
    }

    /// There is nothing to follow, which is a failure if the server said that there was.
    fn dead_end(&self, why: &str) -> Next {
        if self.trail.promised {
            return Next::Fail(fail(
                "pagination.has_more",
                format!("`pagination.has_more` is true, but paging ended on {why}"),
            ));
        }
        self.checked_end(why)
    }

    fn checked_end(&self, why: &str) -> Next {
        match self.trail {
            Trail { total: Some(total), received, confidence: TotalConfidence::Firm, .. } if received < total => {
                let (received, total) = (counted(received, "item"), grouped(total));
                Next::Fail(fail(
                    "pagination.total",
                    format!("paging ended with {received}, but `pagination.total` says {total} ({why})"),
                ))
            }
            _ => end(why),
        }
    }
}
