//! Joins a URL so that no value changes its shape.

use std::ops::Range;

use percent_encoding::utf8_percent_encode;
use url::{Origin, Url};

use super::compiled::{Piece, Template};
use super::error::TemplateError;
use super::scan::{Hole, Part};
use super::scope::Scope;
use crate::secret::RESERVED;

/// Whether the text begins with a scheme.
pub fn is_absolute(text: &str) -> bool {
    text.split_once("://")
        .is_some_and(|(scheme, _)| !scheme.is_empty() && scheme.bytes().all(|b| b.is_ascii_alphabetic()))
}

/// `url`, after `base_url` unless it is a full URL itself.
pub fn render_url(url: &Template, base_url: Option<&Template>, scope: &Scope) -> Result<String, TemplateError> {
    let pieces = url.pieces(scope)?;
    let Some(base_url) = base_url else { return join(&pieces, Section::Origin) };
    let is_whole = url.is_one_placeholder();
    let stands_alone = match pieces.first() {
        // A row's value may be the whole URL, but as its start it is a path's first segment.
        Some(Piece::Value { hole, .. }) if hole.foreign && !is_whole => false,
        Some(_) => is_absolute(pieces.iter().take(2).map(Piece::text).collect::<Result<String, _>>()?.trim_start()),
        None => false,
    };
    if stands_alone {
        return join(&pieces, Section::Origin);
    }
    let base = join(&base_url.pieces(scope)?, Section::Origin)?;
    let rest = join(&pieces, if is_whole { Section::Origin } else { Section::Path })?;
    let (path, query) = rest.split_once('?').unwrap_or((&rest, ""));
    if is_whole && (is_no_path(&rest)) {
        return Err(TemplateError::Unfit(format!(
            "`{}` is \"{rest}\", which is no path below `base_url`",
            url.source()
        )));
    }
    let (base, base_query) = base.split_once('?').unwrap_or((&base, ""));
    let mut joined = match path {
        "" => base.to_owned(),
        _ => format!("{}/{}", base.trim_end_matches('/'), path.trim_start_matches('/')),
    };
    for (number, query) in [base_query, query].into_iter().filter(|query| !query.is_empty()).enumerate() {
        joined.extend([if number == 0 { "?" } else { "&" }, query]);
    }
    Ok(joined)
}

#[derive(Clone, Copy, PartialEq)]
enum Section {
    Origin,
    Path,
    Query,
}

fn join(pieces: &[Piece], mut part: Section) -> Result<String, TemplateError> {
    let mut url = String::with_capacity(96);
    let mut in_path: Vec<(Range<usize>, &str)> = Vec::new();
    for piece in pieces {
        let text = piece.text()?;
        if let Some((_, hole)) = piece.to_escape().filter(|_| part != Section::Origin) {
            let start = url.len();
            url.extend(utf8_percent_encode(&text, RESERVED));
            in_path.extend((part == Section::Path).then_some((start..url.len(), hole.spelling.as_str())));
            continue;
        }
        // The URL parser would drop tabs and line breaks without a word.
        let text = if part == Section::Origin { text.trim_start() } else { &text };
        if text.trim_end().contains(char::is_control) {
            return Err(TemplateError::Unfit("the URL has a line break or another control character".into()));
        }
        url.push_str(text);
        part = match part {
            _ if text.contains(['?', '#']) => Section::Query,
            Section::Origin if url.split_once("://").map_or(&*url, |(_, rest)| rest).contains('/') => Section::Path,
            part => part,
        };
    }
    for (value, spelling) in in_path {
        let start = url[..value.start].rfind('/').map_or(0, |slash| slash + 1);
        let end = url[value.end..].find(['/', '?', '#']).map_or(url.len(), |length| value.end + length);
        let segment = &url[start..end];
        if segment.is_empty() || is_dots(segment) {
            return Err(TemplateError::Unfit(format!(
                "`{spelling}` makes the path segment \"{segment}\", which would change the URL"
            )));
        }
    }
    url.truncate(url.trim_end().len());
    Ok(url)
}

fn is_no_path(rest: &str) -> bool {
    let mut segments = rest.split(['?', '#']).next().unwrap_or_default().split(['/', '\\']);
    segments.clone().all(str::is_empty) || segments.any(is_dots)
}

fn is_dots(segment: &str) -> bool {
    [".", "..", "%2e", ".%2e", "%2e.", "%2e%2e"].iter().any(|dots| segment.eq_ignore_ascii_case(dots))
}

/// The origin that the job's author fixed: the one that this URL has before any row has a say.
pub fn fixed_origin(url: &Template, base_url: Option<&Template>, scope: &Scope) -> Option<Origin> {
    let own_start = |template: &Template| {
        let parts = &template.0.parts;
        let is_own = |part: &Part| matches!(part, Part::Text(_)) || matches!(part, Part::Hole(hole) if !hole.foreign);
        let own = parts.iter().take_while(|part| is_own(part)).count();
        let source: String = (parts[..own].iter())
            .map(|part| match part {
                Part::Hole(hole) if let Hole::Param(index) = hole.kind => {
                    template.0.path_params[index].source().to_owned()
                }
                Part::Hole(hole) => hole.spelling.clone(),
                Part::Text(text) => Template::escape(text),
                Part::Tag { .. } => String::new(),
            })
            .collect();
        let text = match template.needs() {
            needs if !needs.row && !needs.paging => return Some((template.render(scope).ok()?, true)),
            _ => Template::parse(&source, &template.0.folder).ok()?.render(scope).ok()?,
        };
        // In `https://eu{{ n }}.example.com` the host goes on after the value, so `eu` is no host of the job's.
        let host_ends = text.split_once("://").is_some_and(|(_, rest)| rest.contains(['/', '?']))
            || !matches!(parts.get(own + 1), Some(Part::Text(next)) if !next.starts_with(['/', '?']));
        Some((text, host_ends))
    };
    let (text, host_ends) = match own_start(url)? {
        (text, host_ends) if is_absolute(text.trim_start()) => (text, host_ends),
        _ => own_start(base_url?)?,
    };
    Url::parse(&text).ok().filter(|_| host_ends).map(|url| url.origin())
}
