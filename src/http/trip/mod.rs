//! One request's way to its answer: its hops, and the retries of each.

mod attempt;

use std::borrow::Cow;
use std::sync::Arc;
use std::time::SystemTime;

use reqwest::StatusCode;
use url::{Origin, Url};

use self::attempt::Ending;
use super::client::Shared;
use super::gate::Ticket;
use super::retry::{Effect, Setback, Verdict};
use super::trust::is_at;
use super::{Call, Failure, Redirect, Response, redirect, status_words};
use crate::event::{Kind, Outcome};
use crate::request::Request;
use crate::stop::Stopped;
use crate::text::{counted, printable, span};

/// Whose request it is.
pub enum Purpose {
    Job,
    /// It asks this origin for a token or a session, and carries its own credentials.
    Token(Origin),
}

/// What the sender has against an answer, whatever its status.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Objection {
    Throttled,
    Unready(&'static str),
}

pub struct Trip<'t, C> {
    shared: &'t Arc<Shared>,
    call: &'t C,
    purpose: Purpose,
    ticket: Ticket,
    /// From 1. The hops share the retries.
    attempt: u32,
    /// The redirect that says a write has happened, or may have, whatever becomes of what follows.
    written: Option<StatusCode>,
    redirects: Vec<Redirect>,
}

impl<'t, C: Call> Trip<'t, C> {
    pub fn new(shared: &'t Arc<Shared>, call: &'t C, purpose: Purpose) -> Self {
        Trip { shared, call, purpose, ticket: shared.gate.ticket(), attempt: 1, written: None, redirects: Vec::new() }
    }

    pub async fn make(mut self, request: &Request) -> Result<Response, Failure> {
        let mut ending = self.follow(request).await;
        // An idempotency key does not help here: a rejects file would send the write with another.
        let is_harmless = self.call.repeatable() && self.shared.retry.is_harmless(&request.method, request.read_only);
        if let Some(status) = self.written.filter(|_| matches!(self.purpose, Purpose::Job) && !is_harmless) {
            ending = match ending {
                Ok(response) if !self.accepts(response.status) => Err(self.refusal(response, "")),
                other => other,
            };
            ending = ending.map_err(|failure| {
                let message =
                    format!("{}; after a {} the write's outcome is unknown", failure.message, status.as_u16());
                Failure { message, outcome: Outcome::Unknown, stopped: false }
            });
        }
        ending.map_err(|failure| {
            let message = printable(&self.shared.reporter.secrets().mask(&failure.message)).into_owned();
            Failure { message, ..failure }
        })
    }

    async fn follow(&mut self, request: &Request) -> Result<Response, Failure> {
        let mut hop = Cow::Borrowed(request);
        loop {
            let mut response = self.persist(&hop).await?;
            let status = response.status;
            if redirect::is_redirect(status) {
                if redirect::may_follow_write(&hop, status, &response.headers)
                    && !self.shared.retry.declined.contains(status)
                {
                    self.written = Some(status);
                }
                match self.next_hop(&hop, &response) {
                    Ok(next) => {
                        self.declined();
                        let (tag, to) = (self.call.tag(), &next.url);
                        self.shared.reporter.traffic(|| Kind::Redirect { tag, status, to: to.to_string() });
                        self.redirects.push(Redirect { status, from: response.url });
                        hop = Cow::Owned(next);
                        continue;
                    }
                    Err(why) => response.advice = Some(why),
                }
            }
            return Ok(Response { redirects: std::mem::take(&mut self.redirects), ..response });
        }
    }

    fn next_hop(&self, hop: &Request, response: &Response) -> Result<Request, String> {
        let Shared { redirects: rules, trust, auth, .. } = &**self.shared;
        let mut next = redirect::follow(*rules, self.redirects.len(), hop, response.status, &response.headers)?;
        if self.trusts(&next.url) {
            if self.trusts(&hop.url) && next.url.username().is_empty() {
                // Both are HTTP URLs, which take these.
                let _ = next.url.set_username(hop.url.username()).and(next.url.set_password(hop.url.password()));
            }
            return Ok(next);
        }
        let unfollowed = |why: &str| format!("the redirect to {} was not followed, since {why}", next.url);
        if matches!(self.purpose, Purpose::Token(_)) && response.status != StatusCode::SEE_OTHER {
            return Err(unfollowed("the request holds credentials and that origin is not in `network.trust`"));
        }
        // An API that has moved may answer a caller without credentials with a part of the data, and with 200.
        if redirect::is_permanent(response.status) && self.trusts(&hop.url) && trust.has_credentials(hop) {
            return Err(unfollowed(
                "the job's credentials can't follow it; put the new address in the job, or its origin in `network.trust`",
            ));
        }
        trust.withhold(&next, true).map_err(|why| unfollowed(&why))?;
        auth.take_out_of(&mut next.url, self.call.scope());
        Ok(next)
    }

    /// Makes attempts at one hop until an answer stands or no retry is left.
    async fn persist(&mut self, hop: &Request) -> Result<Response, Failure> {
        let Shared { retry, gate, reporter, .. } = &**self.shared;
        loop {
            let (ending, pass) = self.attempt(hop).await?;
            let (setback, objection) = match &ending {
                Ending::Broke(fault, _) => (fault.setback, None),
                Ending::Answered(response) => self.judge(response),
            };
            if setback.effect == Effect::None {
                self.declined();
            }
            let verdict = setback.verdict(retry, self.is_idempotent(hop), self.attempt, fastrand::f64());
            // The hold lasts as long as this request waits, so that it keeps its place ahead of younger ones.
            let held = match (setback.demand, &verdict) {
                (Some(_), Verdict::RetryIn(wait)) => Some(*wait),
                (Some(demand), _) if setback.passing && demand.wait <= retry.max_wait => Some(demand.wait),
                _ => None,
            };
            let held = held.filter(|_| pass.is_some()).inspect(|time| gate.hold(*time));
            drop(pass);

            let Verdict::RetryIn(wait) = verdict else { return self.conclude(hop, ending, verdict, objection) };
            let mut reason = match (ending, objection) {
                (_, Some(Objection::Throttled)) => "the answer matches `retry.when`".to_owned(),
                (_, Some(Objection::Unready(why))) => why.to_owned(),
                (Ending::Answered(response), None) => status_words(response.status),
                (Ending::Broke(fault, _), None) => fault.cause,
            };
            if let Some(demand) = setback.demand {
                reason = format!("{reason} ({})", demand.source);
            }
            if self.call.stop().is_requested() {
                return Err(Stopped.into());
            }
            reporter.emit(Kind::Retry { tag: self.call.tag(), attempt: self.attempt, max: retry.max, wait, reason });
            self.attempt += 1;
            if held.is_none() {
                self.call.stop().sleep(wait).await?;
            }
        }
    }

    fn judge(&self, response: &Response) -> (Setback, Option<Objection>) {
        let Response { status, headers, body, .. } = response;
        let throttled = self.call.throttled(response);
        if throttled || !self.accepts(*status) {
            let body = body.bytes().map_or(&[][..], |bytes| bytes);
            let setback = Setback::of(&self.shared.retry, *status, headers, body, throttled, SystemTime::now());
            return (setback, throttled.then_some(Objection::Throttled));
        }
        match self.call.unready(response) {
            Some(why) => (Setback::unready(headers, SystemTime::now()), Some(Objection::Unready(why))),
            None => (Setback { effect: Effect::Refused, passing: false, demand: None }, None),
        }
    }

    /// The end of a hop that is not tried again.
    fn conclude(
        &self,
        hop: &Request,
        ending: Ending,
        verdict: Verdict,
        objection: Option<Objection>,
    ) -> Result<Response, Failure> {
        let retry = &self.shared.retry;
        let unknown = verdict == Verdict::Unknown && !hop.read_only;
        let is_unready = matches!(objection, Some(Objection::Unready(_)));
        let mut why = match verdict {
            Verdict::Final | Verdict::RetryIn(_) => String::new(),
            Verdict::Unknown if unknown => "; its outcome is unknown, so it was not sent again (if that is safe, set \
                                            `retry.idempotent` or `retry.idempotency_header`)"
                .to_owned(),
            Verdict::Unknown if self.call.repeatable() => "; it was not sent again (`retry.idempotent`)".to_owned(),
            Verdict::Unknown => "; it was not sent again, since the server may have moved on to the next page \
                                 (`pagination.stateful`)"
                .to_owned(),
            Verdict::OutOfRetries if retry.max == 0 => "; `retry.max` is 0".to_owned(),
            Verdict::OutOfRetries => format!("; gave up after {} (`retry.max`)", counted(retry.max.into(), "retry")),
            Verdict::TooLong(demand) => format!(
                "; its {} demands a wait of {}, but `retry.max_wait` is {}",
                demand.source,
                span(demand.wait),
                span(retry.max_wait)
            ),
        };
        if objection == Some(Objection::Throttled) {
            why.insert_str(0, "; that matches `retry.when`");
        }
        if let (Verdict::Unknown, Ending::Answered(response)) = (&verdict, &ending) {
            why += &format!(
                "; if a {} from this server means that nothing was done, list it in `retry.declined`",
                response.status.as_u16()
            );
        }
        let failure = match ending {
            Ending::Answered(response) if why.is_empty() || is_unready => return Ok(response),
            Ending::Answered(response) => self.refusal(response, &why),
            Ending::Broke(fault, status) => {
                let but = status.map_or(":".to_owned(), |status| format!(" answered {}, but", status_words(status)));
                Failure::new(format!("{} {}{but} {}{why}", hop.method, hop.url, fault.cause))
            }
        };
        Err(Failure { outcome: if unknown { Outcome::Unknown } else { Outcome::Failed }, ..failure })
    }

    fn refusal(&self, response: Response, why: &str) -> Failure {
        Failure::new(response.complaint(self.shared.reporter.secrets()) + why)
    }

    fn declined(&self) {
        if self.written.is_none() {
            self.call.declined();
        }
    }

    /// Whether the job takes an answer of this status as it is.
    fn accepts(&self, status: StatusCode) -> bool {
        status.is_success() || (matches!(self.purpose, Purpose::Job) && self.shared.allow_statuses.contains(status))
    }

    fn is_idempotent(&self, hop: &Request) -> bool {
        match self.purpose {
            Purpose::Token(_) => true,
            Purpose::Job if self.written.is_some() && hop.read_only => true,
            Purpose::Job => self.call.repeatable() && self.shared.retry.is_idempotent(&hop.method, hop.read_only),
        }
    }

    fn trusts(&self, url: &Url) -> bool {
        self.shared.trust.covers(url) || matches!(&self.purpose, Purpose::Token(origin) if is_at(url, origin))
    }
}
