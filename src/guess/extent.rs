//! What a response says of the whole list: how long it is, and whether this page is all of it.

use reqwest::header::{CONTENT_RANGE, HeaderMap};
use url::Url;

use super::envelope::{Clue, Envelope};
use super::names::{LAST, MORE, PAGE_COUNTS, PAGING, SIZES, TOTALS, among, folded};
use super::{Records, ValueSource};
use crate::content::link;
use crate::text::{counted, grouped};

#[derive(Debug, Clone, Default)]
pub struct Extent {
    /// A count of all items that is greater than this page's.
    pub total: Option<Total>,
    /// The selector of a flag that is true here, and false on the last page.
    pub has_more: Option<String>,
    /// What shows that there are more records, in words.
    pub more: Option<String>,
    /// What shows that this is the last page.
    pub ended: Option<String>,
    /// What shows that this is not the first.
    pub earlier: Option<String>,
    /// The page has just as many records as a limit allows: a weaker sign than `more`.
    pub full: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Total {
    pub place: ValueSource,
    pub count: u64,
}

pub fn measure(url: &Url, envelope: &Envelope<'_>, records: Option<&Records>) -> Extent {
    let page = Page {
        clues: envelope.clues().collect(),
        headers: envelope.headers,
        count: records.map_or(0, |records| records.count),
    };
    let total = page.total(records.map_or("", |records| &records.holder));
    let has_more = page.flag(MORE, true).and_then(|clue| match &clue.place {
        ValueSource::Body(selector) => Some(selector.clone()),
        ValueSource::Header(_) => None,
    });
    let more = total.as_ref().map(|total| format!("a total of {} {}", grouped(total.count), total.place));
    Extent {
        total,
        has_more,
        more: more.or_else(|| page.more()),
        ended: page.ended(),
        earlier: page.earlier(),
        full: page.is_full(url),
    }
}

struct Page<'e> {
    clues: Vec<Clue>,
    headers: &'e HeaderMap,
    /// Of its records.
    count: u64,
}

impl Page<'_> {
    fn flag(&self, names: &str, value: bool) -> Option<&Clue> {
        self.clues.iter().find(|clue| among(&clue.name, names) && clue.flag() == Some(value))
    }

    /// `holder` is the name of the object that the records are in.
    fn total(&self, holder: &str) -> Option<Total> {
        let is_total = |clue: &&Clue| match (clue.parent.as_str(), clue.name.as_str()) {
            ("pages", _) => false,
            ("total", name) => among(name, "value items count"),
            // Anywhere else, as in `summary.total`, these two are as likely a sum of money.
            (parent, "total" | "count") => parent.is_empty() || parent == holder || among(parent, PAGING),
            _ => is_named(clue, TOTALS),
        };
        let above = |clue| Some((clue, Clue::number(clue).filter(|total| *total > self.count)?));
        // `count` is the vaguest name, so any other goes before it.
        let (clue, count) =
            self.clues.iter().filter(is_total).filter_map(above).min_by_key(|(clue, _)| clue.name == "count")?;
        Some(Total { place: clue.place.clone(), count })
    }

    /// The signs of more records other than a total that a job could check.
    fn more(&self) -> Option<String> {
        let flag = self.flag(MORE, true).or(self.flag(LAST, false)).or(self.flag("truncated", true));
        let pages = self.clues.iter().find_map(|clue| {
            let counts_pages = is_named(clue, PAGE_COUNTS) || (clue.parent == "pages" && clue.name == "total");
            let pages = clue.number().filter(|pages| counts_pages && *pages > 1)?;
            Some(format!("{} {}", counted(pages, "page"), clue.place))
        });
        let range = self.headers.get(CONTENT_RANGE).and_then(|value| {
            let all = value.to_str().ok()?.rsplit_once('/')?.1.parse().ok().filter(|all| *all > self.count)?;
            Some(format!("a total of {} in Content-Range", grouped(all)))
        });
        flag.map(quoted).or(pages).or(range)
    }

    fn ended(&self) -> Option<String> {
        let no_next = self.clues.iter().find(|clue| clue.text.is_empty() && clue.names_the_next_page());
        let flag = self.flag(MORE, false).or(self.flag(LAST, true));
        flag.map(quoted).or(no_next.map(|clue| format!("there is nothing {}", clue.place)))
    }

    fn earlier(&self) -> Option<String> {
        let is_link =
            |clue: &&Clue| among(&clue.name, "prev previous prevpageurl previouspageurl") && clue.text.contains('/');
        let previous = self.clues.iter().find(is_link).or(self.flag("haspreviouspage hasprevious hasprev", true));
        let in_header = link(self.headers, "prev").map(|_| "a previous page in the Link header".to_owned());
        previous.map(|clue| format!("a previous page {}", clue.place)).or(in_header)
    }

    fn is_full(&self, url: &Url) -> bool {
        // In a body, these three often just count the page.
        let stated = self.clues.iter().filter(|clue| among(&clue.name, SIZES) && !among(&clue.name, "count size rows"));
        let asked = url.query_pairs().filter(|(key, _)| among(&folded(key), SIZES));
        let mut sizes = stated.filter_map(Clue::number).chain(asked.filter_map(|(_, size)| size.parse().ok()));
        self.count > 0 && sizes.any(|size| size == self.count)
    }
}

/// A header's name may begin with its product's, as in `X-WP-Total`.
fn is_named(clue: &Clue, names: &str) -> bool {
    let may_have_prefix = matches!(clue.place, ValueSource::Header(_)) && !clue.name.contains("limit");
    among(&clue.name[clue.name.find("total").filter(|_| may_have_prefix).unwrap_or(0)..], names)
}

fn quoted(flag: &Clue) -> String {
    format!("{} {}", flag.text, flag.place)
}
