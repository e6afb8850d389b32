//! Taking the secrets out of a job's text and of an exchange, before they go to disk.

use std::path::Path;

use bytes::Bytes;
use reqwest::header::{HeaderMap, HeaderValue};

use crate::event::Reporter;
use crate::secret::{MASK, Secrets, is_switch};
use crate::tui::job::{secrets, vars};
use crate::tui::panes::log::Exchange;
use crate::tui::work::saving::EnvFile;

/// The job with a reference in place of each secret, or a mask where no reference can stand. `known` are those that
/// its requests have shown to be secrets.
pub fn scrubbed_job(job: &str, known: &Secrets) -> String {
    // No real `.env` has `NOT_KEPT_TOKEN`. A likelier name could pick up the token of another API.
    let mut env = EnvFile::new(String::new(), Path::new("not kept"));
    let text = secrets::rewrite(job, |plain| Some(env.refer(plain))).unwrap_or_else(|| job.to_owned());
    let rest = Secrets::default();
    secrets::values(&text).iter().for_each(|value| drop(rest.add(value)));
    vars::secrets(&text).iter().for_each(|var| drop(rest.add(&var.value)));
    known.mask(&rest.mask(&text)).into_owned()
}

/// A URL that may be shown and offered: whole, or else without its query. `None` if it has a secret before that.
pub fn without_query_secrets(url: &str, known: &Secrets) -> Option<String> {
    let is_clean = |url: &&str| secrets::inside(url).is_empty() && !known.is_any_in(url.as_bytes());
    [url, url.split('?').next()?].into_iter().find(is_clean).map(String::from)
}

/// Events are masked already, but only with what was known when they happened. And the screen shows a token that an
/// answer hands out, since the user may need it; the history must not keep that.
pub fn scrubbed_exchange(exchange: &Exchange, known: &Secrets) -> Exchange {
    let reporter = Reporter::new(known.clone());
    let scrub_text = |text: &mut String| *text = scrubbed_text(text, known);
    let scrub_payload = |headers: &mut HeaderMap, body: &mut Bytes| {
        reporter.mask_headers(headers);
        for value in headers.values_mut() {
            let text = without_named_secrets(&String::from_utf8_lossy(value.as_bytes()));
            *value = HeaderValue::from_str(&text).unwrap_or(HeaderValue::from_static(MASK));
        }
        reporter.mask_body(body);
        let scrub_chunk =
            |chunk: std::str::Utf8Chunk| [without_named_secrets(chunk.valid()).as_bytes(), chunk.invalid()].concat();
        *body = body.utf8_chunks().flat_map(scrub_chunk).collect();
    };
    let mut exchange = exchange.clone();
    scrub_text(&mut exchange.request.url);
    exchange.redirects.iter_mut().for_each(scrub_text);
    scrub_payload(&mut exchange.request.headers, &mut exchange.request.body);
    match &mut exchange.answer {
        Ok(received) => scrub_payload(&mut received.headers, &mut received.body),
        Err(cause) => scrub_text(cause),
    }
    exchange
}

pub fn scrubbed_text(text: &str, known: &Secrets) -> String {
    without_named_secrets(&known.mask(text))
}

/// Masks each value that stands under a name such as `access_token` or `password`.
fn without_named_secrets(text: &str) -> String {
    let mut masked = String::with_capacity(text.len());
    let mut done = 0;
    for found in secrets::inside(text).into_iter().filter(|found| !is_switch(&found.value)) {
        masked.extend([&text[done..found.at.start], MASK]);
        done = found.at.end;
    }
    masked + &text[done..]
}
