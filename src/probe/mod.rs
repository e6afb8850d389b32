//! Sends a few requests to confirm a guess, and makes a job of it.
//!
//! A wrong guess is worse than none. Paging goes into a job only once it has given a second page, and any sign of
//! records that the job would miss is a warning.

mod finding;
mod page;
mod requester;
mod search;
#[cfg(test)]
mod tests;

pub use finding::Finding;
use finding::PagingMethod;
use page::Page;
use requester::{NoPage, Requester};
use search::Search;

use crate::content::Content;
use crate::event::Reporter;
use crate::guess::{self, Lead, Suggestion};
use crate::job::Job;
use crate::select::Selector;
use crate::stop::Stop;
use crate::template::Scope;
use crate::text::{counted, printable};

/// The messages are free of secrets.
#[derive(Debug, thiserror::Error)]
pub enum ProbeError {
    /// Nothing was sent.
    #[error("{0}")]
    Job(String),
    /// There was no first page.
    #[error("{0}")]
    Failed(String),
    #[error("the probe was stopped")]
    Stopped,
}

impl From<NoPage> for ProbeError {
    fn from(miss: NoPage) -> Self {
        match miss {
            NoPage::Refused(why) | NoPage::Failed(why) => ProbeError::Failed(why),
            NoPage::Stopped => ProbeError::Stopped,
        }
    }
}

/// Finds a job's records and paging, from its first page on. It never sends a write.
pub async fn probe(job: &Job, scope: &Scope, reporter: &Reporter, stop: &Stop) -> Result<Finding, ProbeError> {
    if !job.request.read_only {
        let method = job.request.called();
        return Err(ProbeError::Job(format!("a {method} is not probed; if it only reads, set `request.read_only`")));
    }
    let requester = Requester::new(job, scope, reporter, stop)?;
    let (response, content) = requester.open().await?;
    let mut finding = Finding { evidence: vec![response.describe(scope.secrets())], ..Finding::default() };
    let first = match content {
        Content::Document(document) => Some(Page { url: response.url, headers: response.headers, document }),
        Content::Text(_) | Content::Binary(_) => requester.page(response).ok().inspect(|_| finding.mislabelled = true),
    };
    match first {
        Some(first) => examine(&requester, &first, &mut finding).await?,
        None => finding
            .warnings
            .push("the response is not JSON, XML or CSV, so the job gives it whole, as one record".into()),
    }
    finding.evidence.iter_mut().chain(&mut finding.warnings).for_each(|line| reporter.mask_text(line));
    Ok(finding)
}

async fn examine(requester: &Requester<'_>, first: &Page, finding: &mut Finding) -> Result<(), ProbeError> {
    let suggestion = guess::suggest(requester.url(), &first.headers, &first.document);
    let mut doubt = None;
    if let Some(records) = &suggestion.records
        && let Ok(select) = Selector::parse(&records.select)
        && let Some(items) = first.items(&select, records.id)
    {
        finding.records = Some((records.select.clone(), records.count));
        finding.evidence.push(format!("page 1: {suggestion}"));
        let mut search = Search {
            requester,
            first,
            items,
            select,
            id: records.id,
            extent: &suggestion.extent,
            finding,
            tries: 0,
            failures: Vec::new(),
        };
        let paging = search.follow(&suggestion.leads).await?;
        (doubt, finding.paging) = (search.failures.into_iter().next(), paging);
    }
    match finding.paging.as_ref().map(|paging| &paging.way) {
        // These begin at the first page, whatever the URL said.
        Some(PagingMethod::Count { .. }) => return Ok(()),
        Some(_) => {}
        None => without_paging(&suggestion, doubt, finding),
    }
    let late = late_start(requester, first, &suggestion, finding).or(suggestion.extent.earlier);
    finding.warnings.extend(
        late.map(|sign| {
            format!("the job may begin in the middle of the list, and miss what is before: there is {sign}")
        }),
    );
    Ok(())
}

/// What shows that the first page is not all.
fn sign_of_more(suggestion: &Suggestion) -> Option<String> {
    let lead = suggestion.leads.iter().find(|lead| lead.is_seen() && !matches!(lead, Lead::Count { .. }));
    // Some APIs give a cursor on the last page too.
    let lead = lead.filter(|lead| suggestion.extent.ended.is_none() || matches!(lead, Lead::Link { .. }));
    lead.map(Lead::to_string).or_else(|| suggestion.extent.more.clone())
}

fn without_paging(suggestion: &Suggestion, doubt: Option<String>, finding: &mut Finding) {
    let count = suggestion.records.as_ref().map_or(0, |records| records.count);
    let full = (suggestion.extent.full && suggestion.extent.ended.is_none())
        .then(|| format!("{}, just as many as its limit", counted(count, "record")));
    let why = doubt.as_ref().map(|doubt| format!(" ({doubt})")).unwrap_or_default();
    match (sign_of_more(suggestion).or(full), &suggestion.extent.ended) {
        (Some(sign), _) => finding.warnings.push(format!(
            "the response has {sign}, but no way to a second page was found{why}; \
             until `[pagination]` is set, the job pulls only the first"
        )),
        (None, _) if doubt.is_some() => {
            finding.warnings.push(format!("whether there is a second page could not be found out{why}"))
        }
        (None, Some(end)) => finding
            .evidence
            .push(format!("one page is all there is today ({end}); if the list grows, it will need `[pagination]`")),
        (None, None) if count > 0 => {
            finding.evidence.push("none of the usual paging parameters gave other records".into())
        }
        (None, None) => {}
    }
}

/// A position in the job's own request that paging would move on from.
fn late_start(requester: &Requester<'_>, first: &Page, suggestion: &Suggestion, finding: &Finding) -> Option<String> {
    let is_late = |value: &str| !matches!(value, "" | "0" | "1" | "-1" | "*");
    let name = match (finding.paging.as_ref().map(|paging| &paging.way), suggestion.leads.first()) {
        (Some(PagingMethod::Cursor { slot, start, .. }), _) => {
            start.as_deref().is_some_and(is_late).then(|| slot.name.clone())
        }
        (Some(PagingMethod::Link(_)), Some(Lead::Link { target, .. })) => {
            let next = first.url.join(target).ok()?;
            let moves =
                |name: &str, value: &str| next.query_pairs().any(|(other, later)| other == name && later != value);
            requester
                .url()
                .query_pairs()
                .find(|(name, value)| is_late(value) && moves(name, value))
                .map(|(name, _)| name.into_owned())
        }
        _ => None,
    };
    name.map(|name| format!("a `{}` in the request", printable(&name)))
}
