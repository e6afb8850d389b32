//! Reads what a page says about paging.

use url::Url;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use super::Position;
use crate::content::{self, Content};
use crate::document::{Kind, Node, Value};
use crate::engine::Fault;
use crate::engine::answer::{self, Body, Found};
use crate::engine::plan::Plan;
use crate::guess::{self, Lead};
use crate::http::Response;
use crate::job::{Pagination, Source, Step, Style};
use crate::request::{self, BadLink};
use crate::select::Selector;
use crate::text::excerpt;

#[derive(Debug, Default)]
pub struct PageFacts {
    pub items: u64,
    /// Of the items.
    pub digest: u128,
    /// Each item's key: its digest, and its JSON for a message.
    pub keys: Vec<(u128, String)>,
    pub next: Option<Position>,
    pub has_more: Option<bool>,
    /// The answer has no body that could say whether there is more.
    pub is_bare: bool,
    pub total: Option<u64>,
    pub step: Option<u64>,
}

/// `selected` is what `response.select` found, and `own` the URL that the call began with.
pub fn facts(
    plan: &Plan,
    spec: &Pagination,
    response: &Response,
    body: &Body,
    selected: &[Found],
    own: &Url,
) -> Result<PageFacts, Fault> {
    let page = PageReader { plan, response, root: body.root() };
    let items = match (&spec.items, page.root) {
        (Some(selector), Some(root)) => answer::nodes(plan, response, "pagination.items", Some(selector), root)?,
        _ => {
            selected.iter().filter_map(|found| if let Found::Node(node) = found { Some(*node) } else { None }).collect()
        }
    };
    let mut digest = Xxh3::new();
    let count = match body {
        Body::Content(Content::Document(_)) => {
            items.iter().for_each(|item| digest.update(&xxh3_128(item.raw().as_bytes()).to_le_bytes()));
            items.len() as u64
        }
        Body::Content(Content::Text(text)) if text.trim().is_empty() => 0,
        Body::Content(_) => {
            digest.update(body.to_value().to_string().as_bytes());
            1
        }
        Body::Empty | Body::Allowed(_) => 0,
    };
    let has_more = spec.has_more.as_ref().and_then(|selector| page.at("pagination.has_more", selector)).and_then(truth);
    let next = match &spec.style {
        _ if has_more == Some(false) => None,
        Style::Cursor(source) => page.next(source).map(|value| Position::token(&value)),
        Style::NextUrl(source) => page.next(source).map(|link| page.link(&link, own)).transpose()?,
        Style::LinkHeader => {
            content::link(&response.headers, "next").map(|link| page.link(&link.into(), own)).transpose()?
        }
        Style::Offset(_) | Style::Page | Style::None => None,
    };
    let step = if let Style::Offset(Step::At(selector)) = &spec.style {
        page.root.and_then(|root| selector.first(root))
    } else {
        None
    };
    Ok(PageFacts {
        items: count,
        digest: digest.digest128(),
        keys: spec.key.as_ref().map(|selector| page.keys(selector, &items)).unwrap_or_default(),
        next,
        has_more,
        is_bare: matches!(body, Body::Empty),
        total: spec.total.as_ref().map(|source| page.total(source)).transpose()?.flatten(),
        step: step.and_then(|node| whole_number(&node.to_text())),
    })
}

struct PageReader<'p> {
    plan: &'p Plan,
    response: &'p Response,
    root: Option<Node<'p>>,
}

impl<'p> PageReader<'p> {
    fn at(&self, key: &'static str, selector: &Selector) -> Option<Node<'p>> {
        let root = self.root?;
        let node = selector.first(root);
        self.plan.misses.note(key, node.is_some(), || Some(selector.explain(root).to_string()));
        node
    }

    fn header(&self, name: &reqwest::header::HeaderName) -> Option<Value> {
        Some(String::from_utf8_lossy(self.response.headers.get(name)?.as_bytes()).trim().into())
    }

    fn next(&self, source: &Source) -> Option<Value> {
        let value = match source {
            Source::Header(name) => self.header(name)?,
            Source::Body(selector) => {
                let root = self.root?;
                let node = selector.first(root);
                // A last page often lacks the key, so on its own its absence is no sign of a misspelling.
                self.plan.misses.note("pagination.next", node.is_some(), || {
                    let why = selector.explain(root).to_string();
                    let sees_more = sees_more(self.response, Some(root)).is_some();
                    (sees_more || why.contains("did you mean")).then_some(why)
                });
                node?.to_value()
            }
        };
        (!matches!(value, Value::Null | Value::Bool(false)) && value.as_str() != Some("")).then_some(value)
    }

    fn link(&self, link: &Value, own: &Url) -> Result<Position, Fault> {
        let wrong = |error: &dyn std::fmt::Display| {
            let shown = excerpt(&self.plan.masked(&link.to_string()), 200);
            Fault::new(format!("{error}\nthe link is {shown}")).about("pagination.next")
        };
        let target = link.as_str().ok_or_else(|| wrong(&BadLink::NoUrl))?;
        request::next_link(target, &self.response.url, own, &self.plan.trusted)
            .map(Position::Link)
            .map_err(|error| wrong(&error))
    }

    fn total(&self, source: &Source) -> Result<Option<u64>, Fault> {
        let (key, value) = match source {
            Source::Body(selector) => ("pagination.total", self.at("pagination.total", selector).map(Node::to_value)),
            Source::Header(name) => {
                let value = self.header(name);
                self.plan
                    .misses
                    .note("pagination.total_header", value.is_some(), || Some(format!("there is no header `{name}`")));
                ("pagination.total_header", value)
            }
        };
        let Some(value) = value.filter(|value| *value != Value::Null) else { return Ok(None) };
        // Content-Range has it after the slash; `*` and -1 mean that the server did not count.
        match value.to_text().rsplit('/').next().unwrap_or_default().trim() {
            "*" | "-1" | "" => Ok(None),
            text => whole_number(text).map(Some).ok_or_else(|| {
                Fault::new(format!(
                    "`{key}` gives {}, which is not a count",
                    excerpt(&self.plan.masked(&value.to_string()), 80)
                ))
                .about(key)
            }),
        }
    }

    fn keys(&self, selector: &Selector, items: &[Node]) -> Vec<(u128, String)> {
        let key = |item: &Node| {
            let parts: Vec<_> = selector.select(*item).into_iter().filter(|node| node.kind() != Kind::Null).collect();
            let text = parts.iter().map(|node| node.to_value().to_string()).collect::<Vec<_>>().join(", ");
            (!parts.is_empty()).then(|| (xxh3_128(text.as_bytes()), text))
        };
        let keys: Vec<_> = items.iter().filter_map(key).collect();
        if let Some(first) = items.first() {
            self.plan.misses.note("pagination.key", !keys.is_empty(), || Some(selector.explain(*first).to_string()));
        }
        keys
    }
}

/// XML and headers have only text, and some servers write `25.0`.
fn whole_number(text: &str) -> Option<u64> {
    text.trim().trim_end_matches(".0").parse().ok()
}

/// Null says nothing.
fn truth(node: Node) -> Option<bool> {
    match node.to_text().trim().to_ascii_lowercase().as_str() {
        "null" => None,
        text => Some(!matches!(text, "false" | "0" | "no" | "")),
    }
}

/// The sign, in words, that there is a next page.
pub fn sees_more(response: &Response, root: Option<Node>) -> Option<String> {
    if content::link(&response.headers, "next").is_some() {
        return Some("a Link header with rel=\"next\"".to_owned());
    }
    let leads = guess::suggest(&response.url, &response.headers, root?.document()).leads;
    leads.iter().find(|lead| lead.is_seen() && !matches!(lead, Lead::Count { .. })).map(Lead::to_string)
}
