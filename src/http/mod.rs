//! One request to one response: auth, redirects, retry, throttle, TLS and proxy. It knows nothing of rows or pages.
//!
//! A request makes one *trip*. Each redirect starts a new *hop*; a hop takes one or more *attempts*; and an attempt
//! is one *exchange* on the wire, or a few where the server asks for credentials first.

mod auth;
mod client;
mod cookies;
mod fault;
mod gate;
mod identity;
mod outgoing;
mod pace;
mod proxy;
mod rate_limit;
mod receive;
mod redirect;
mod retry;
mod tls;
mod transport;
mod trip;
mod trust;
mod upload;

use std::fmt::Display;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use regex::Regex;
use reqwest::header::HeaderMap;
use reqwest::{Method, StatusCode};
use url::Url;

pub use client::Client;

use crate::content::Payload;
use crate::event::{Outcome, Tag};
use crate::job::Setting;
use crate::secret::Secrets;
use crate::stop::{Stop, Stopped};
use crate::template::{Scope, Template, pattern};
use crate::text::{excerpt, printable};

/// How much of an answer a message quotes, in characters.
const QUOTED: usize = 300;

/// How much of an answer is searched for secrets before it is quoted: far more than the quote and any secret.
const MASKED: usize = 64 * 1024;

/// What the sender of a request tells the client about it.
pub trait Call: Sync {
    fn tag(&self) -> Tag;

    /// Where `basic`, `bearer` and `api_key` credentials find the row's columns.
    fn scope(&self) -> &Scope;

    /// Ends this request's waits, but never an attempt in flight.
    fn stop(&self) -> &Stop;

    /// False where even a read moves the server on, so that one whose answer was lost can't be sent again.
    fn repeatable(&self) -> bool {
        true
    }

    /// Whether this answer counts as a 429, whatever its status.
    fn throttled(&self, _response: &Response) -> bool {
        false
    }

    /// Why this 2xx is not the data yet. It is retried as a passing fault is, and stands when no retry is left.
    fn unready(&self, _response: &Response) -> Option<&'static str> {
        None
    }

    /// The folder to stream a 2xx body with these headers into, if it is not to be kept in memory.
    fn spool(&self, _headers: &HeaderMap) -> Option<&Path> {
        None
    }

    /// Awaited after all waits, just before the request leaves. An error keeps it from leaving.
    fn sending(&self) -> impl Future<Output = Result<(), String>> + Send {
        async { Ok(()) }
    }

    /// What left after the last [`Call::sending`] surely had no effect.
    fn declined(&self) {}
}

/// The answer that stands. Its status may be any.
#[derive(Debug)]
pub struct Response {
    /// Like `url`, that of the last hop.
    pub method: Method,
    /// Without the credentials that `[auth]` added.
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Payload,
    /// The time of the last exchange.
    pub elapsed: Duration,
    pub redirects: Vec<Redirect>,
    /// What would mend a redirect that was not followed, or a refusal of the credentials.
    pub advice: Option<String>,
}

/// A redirect that was followed.
#[derive(Debug, Clone)]
pub struct Redirect {
    pub status: StatusCode,
    pub from: Url,
}

impl Response {
    /// `GET https://shop.example.com/orders answered 200 OK`, masked.
    pub fn describe(&self, secrets: &Secrets) -> String {
        let from = self.redirects.first().map(|first| format!(" (redirected from {})", first.from)).unwrap_or_default();
        secrets.mask(&format!("{} {}{from} answered {}", self.method, self.url, status_words(self.status))).into_owned()
    }

    /// Why this answer fails a call: the request, the status, the start of the body and what would mend it. Masked.
    pub fn complaint(&self, secrets: &Secrets) -> String {
        let mut words = self.describe(secrets);
        let body = self.body.bytes().map_or(&[][..], |body| &body[..body.len().min(MASKED)]);
        let text = String::from_utf8_lossy(&secrets.mask_bytes(body)).into_owned();
        // A SOAP envelope's namespaces alone would fill the quote.
        static FAULT: LazyLock<Regex> = LazyLock::new(|| pattern(r"<(\w+:)?Fault[\s>]"));
        let fault = FAULT.find(&text).filter(|_| text.trim_start().starts_with('<'));
        let start = excerpt(&text[fault.map_or(0, |fault| fault.start())..], QUOTED);
        if !start.is_empty() {
            words = format!("{words}: {start}");
        }
        match &self.advice {
            Some(advice) => format!("{words}; {}", printable(&secrets.mask(advice))),
            None => words,
        }
    }
}

/// `429 Too Many Requests`, or the number alone for a status without a name.
fn status_words(status: StatusCode) -> String {
    format!("{} {}", status.as_u16(), status.canonical_reason().unwrap_or_default()).trim_end().to_owned()
}

/// A request that came to no answer that could stand.
#[derive(Debug)]
pub struct Failure {
    /// Masked, and safe for a terminal.
    pub message: String,
    pub outcome: Outcome,
    /// It was waiting when the run was stopped, and may be sent again.
    pub stopped: bool,
}

impl Failure {
    fn new(message: impl Into<String>) -> Failure {
        Failure { message: message.into(), outcome: Outcome::Failed, stopped: false }
    }
}

impl From<Stopped> for Failure {
    fn from(_: Stopped) -> Failure {
        Failure { stopped: true, ..Failure::new("the run stopped before this request was sent") }
    }
}

/// A setting of `[auth]` or `[network]` that can't be used. Nothing was sent.
#[derive(Debug, thiserror::Error)]
#[error("`{key}`: {cause}")]
pub struct SetupError {
    pub key: &'static str,
    pub cause: String,
}

impl SetupError {
    fn new(key: &'static str, cause: impl Display) -> SetupError {
        SetupError { key, cause: cause.to_string() }
    }
}

/// The text of the setting at `key`.
fn setting(key: &'static str, template: &Template, scope: &Scope) -> Result<String, SetupError> {
    template.render(scope).map_err(|error| SetupError::new(key, error))
}

fn value<T: Clone>(key: &'static str, setting: &Setting<T>, scope: &Scope) -> Result<T, SetupError> {
    setting.value(scope).map_err(|error| SetupError::new(key, error))
}

/// No lock here is held across anything that could leave its value half changed, so poison means nothing.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
