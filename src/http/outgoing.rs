//! A request as it goes on the wire.

use std::path::Path;
use std::sync::LazyLock;

use bytes::Bytes;
use percent_encoding::percent_decode_str;
use reqwest::Method;
use reqwest::header::{
    ACCEPT, ACCEPT_ENCODING, AUTHORIZATION, CONTENT_LENGTH, HeaderMap, HeaderValue, TRANSFER_ENCODING, USER_AGENT,
};
use url::Url;

use super::credential::{Credential, basic};
use super::receive;
use crate::event::{Sent, Tag};
use crate::request::{Body, PartContent, Request, set_query};
use crate::template::Scope;

/// What a request has unless the job sets another value.
static USUAL: LazyLock<HeaderMap> = LazyLock::new(|| {
    let usual = [
        (USER_AGENT, concat!("tapwire/", env!("CARGO_PKG_VERSION"))),
        (ACCEPT, "*/*"),
        (ACCEPT_ENCODING, receive::CODINGS),
    ];
    // With room for `Host` and credentials, or each clone would be rebuilt when they are added.
    let mut headers = HeaderMap::with_capacity(6);
    headers.extend(usual.map(|(name, value)| (name, HeaderValue::from_static(value))));
    headers
});

/// Made anew for each exchange, since credentials and cookies change between them.
pub struct Outgoing<'r> {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: &'r Body,
}

impl<'r> Outgoing<'r> {
    pub fn new(request: &'r Request, scope: &Scope) -> Outgoing<'r> {
        let (mut url, mut headers) = (request.url.clone(), USUAL.clone());
        if !request.headers.is_empty() {
            headers.extend(request.headers.clone());
            // The body decides its own framing. A stale length, as in a pasted request, would cut it or hang.
            headers.remove(CONTENT_LENGTH);
            headers.remove(TRANSFER_ENCODING);
        }
        // It is meant for that URL's host, whoever that is.
        if let Some((username, password)) = take_userinfo(&mut url) {
            headers.entry(AUTHORIZATION).or_insert(basic(&username, &password, &scope.call_secrets()));
        }
        Outgoing { method: request.method.clone(), url, headers, body: &request.body }
    }

    /// It replaces a header or parameter of its name, such as one that a next link repeats.
    pub fn add(&mut self, credential: Credential) {
        match credential {
            Credential::Header(name, value) => drop(self.headers.insert(name, value)),
            Credential::Query(name, token) => set_query(&mut self.url, &name, token.expose()),
        }
    }

    /// For events. Without `payloads`, headers and body are left out.
    pub fn sent(&self, tag: Tag, attempt: u32, payloads: bool) -> Sent {
        let (headers, body) = if payloads { (self.headers.clone(), describe(self.body)) } else { Default::default() };
        Sent { tag, attempt, method: self.method.clone(), url: self.url.to_string(), headers, body }
    }
}

/// Removes `user:password@` from a URL, and returns the two decoded.
fn take_userinfo(url: &mut Url) -> Option<(String, String)> {
    if url.username().is_empty() && url.password().is_none() {
        return None;
    }
    let decoded = |part: &str| percent_decode_str(part).decode_utf8_lossy().into_owned();
    let pair = (decoded(url.username()), decoded(url.password().unwrap_or_default()));
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(pair)
}

/// The body as an event shows it: a file by its name, not its bytes.
fn describe(body: &Body) -> Bytes {
    let file = |path: &Path| format!("(the file {})", path.display());
    match body {
        Body::None => Bytes::new(),
        Body::Bytes(bytes) => bytes.clone(),
        Body::File(path) => file(path).into(),
        Body::Multipart(parts) => {
            let lines = parts.iter().map(|part| match &part.content {
                PartContent::Text(text) => format!("\n{} = {}", part.name, String::from_utf8_lossy(text)),
                PartContent::File(path) => format!("\n{} = {}", part.name, file(path)),
            });
            format!("(multipart){}", lines.collect::<String>()).into()
        }
    }
}
