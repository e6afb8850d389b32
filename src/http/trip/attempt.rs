//! One attempt: its wait for a token and a turn, its exchanges, and their events.

use std::borrow::Cow;
use std::time::Duration;

use bytes::Bytes;
use reqwest::StatusCode;
use reqwest::header::SET_COOKIE;
use tokio::time::Instant;
use url::Url;

use super::{Purpose, Trip};
use crate::content::Payload;
use crate::event::{Detail, Kind, Received, Sent};
use crate::http::auth::Talk;
use crate::http::client::Shared;
use crate::http::fault::Fault;
use crate::http::gate::{Delay, Pass};
use crate::http::outgoing::Outgoing;
use crate::http::transport::Answer;
use crate::http::{Call, Failure, Response, status_words, upload};
use crate::request::Request;
use crate::stop::Stopped;

/// What an attempt came to.
#[expect(clippy::large_enum_variant, reason = "the large variant is the usual one")]
pub enum Ending {
    Answered(Response),
    /// The status is that of an answer whose body was lost.
    Broke(Fault, Option<StatusCode>),
}

impl<'t, C: Call> Trip<'t, C> {
    /// Makes exchanges until the server asks for nothing more that `[auth]` can give.
    pub(super) async fn attempt(&self, hop: &Request) -> Result<(Ending, Option<Pass<'t>>), Failure> {
        let shared: &'t Shared = self.shared;
        let trusted = self.trusts(&hop.url);
        let unsent = |cause: String| Failure::new(format!("{} {} was not sent: {cause}", hop.method, hop.url));
        shared.transport.proxies().check(&hop.url).map_err(unsent)?;
        let request = match trusted {
            true => Cow::Borrowed(hop),
            false => shared.trust.withhold(hop, !self.redirects.is_empty()).map_err(unsent)?,
        };
        let mut talk = match self.purpose {
            Purpose::Job if trusted => {
                shared.auth.talk(&hop.url, self.call.scope(), &shared.transport).map_err(unsent)?
            }
            _ => Talk::Silent,
        };
        loop {
            let mut pass = self.admit(hop, &mut talk).await?;
            let mut outgoing = Outgoing::new(&request, self.call.scope());
            talk.add_to(&mut outgoing).map_err(unsent)?;
            if let Some(cookies) = &shared.cookies {
                cookies.add_to(&mut outgoing, trusted);
            }
            let body = upload::open(&mut outgoing, &shared.transport.pool).map_err(unsent)?;
            if self.written.is_none() {
                self.call.sending().await.map_err(unsent)?;
            }
            // Noting a write on disk takes long enough for another call to be told to wait.
            if let Some(revoked) = pass.take_if(|pass| pass.is_revoked() && !talk.is_in_handshake()) {
                revoked.give_back();
                self.declined();
                continue;
            }

            let (answer, elapsed) = self.exchange(talk.wire(), outgoing, body, &hop.url).await;
            let answer = match answer {
                Ok(answer) => answer,
                Err(fault) => return Ok((Ending::Broke(fault, None), pass)),
            };
            if let Some(cookies) = &shared.cookies {
                cookies.keep(hop, &answer.headers, trusted);
            }
            if !talk.goes_on(&answer) {
                return Ok((self.ending(hop, answer, elapsed, trusted), pass));
            }
            self.declined();
        }
    }

    /// Waits until the request has its token and its turn. A token endpoint elsewhere is not under the API's rate.
    async fn admit(&self, hop: &Request, talk: &mut Talk<'_>) -> Result<Option<Pass<'t>>, Failure> {
        let (gate, stop) = (&self.shared.gate, self.call.stop());
        if stop.is_requested() {
            return Err(Stopped.into());
        }
        if matches!(self.purpose, Purpose::Token(_)) && !self.shared.trust.covers(&hop.url) {
            return Ok(None);
        }
        if talk.is_in_handshake() {
            // The connection goes back to its pool in a task of its own. Asking before then would open another.
            tokio::task::yield_now().await;
            return Ok(Some(gate.cut_in()));
        }
        let mut renewed = false;
        loop {
            talk.prepare(self.shared, stop).await?;
            // Getting a token may have taken long enough for the run to be stopped.
            if !stop.is_requested()
                && let Some(pass) = gate.try_enter(self.ticket)
            {
                return Ok(Some(pass));
            }
            let pass = stop.unless(gate.enter(self.ticket, |wait, delay| self.report_delay(wait, delay))).await?;
            // The wait may have outlasted the token. Once is enough, or a slow rate would renew for ever.
            if talk.is_prepared() || std::mem::replace(&mut renewed, true) {
                return Ok(Some(pass));
            }
            pass.give_back();
        }
    }

    fn report_delay(&self, wait: Duration, delay: Delay) {
        let reason = match delay {
            // A retry's wait has been reported as such.
            Delay::Hold if self.attempt > 1 => return,
            Delay::Hold => "the server asked another request to wait",
            Delay::Rate => "throttle.rate",
        };
        self.shared.reporter.traffic(|| Kind::Throttle { tag: self.call.tag(), wait, reason: reason.to_owned() });
    }

    /// One exchange, with its two events.
    async fn exchange(
        &self,
        wire: Option<&reqwest::Client>,
        outgoing: Outgoing<'_>,
        body: Option<reqwest::Body>,
        url: &Url,
    ) -> (Result<Answer, Fault>, Duration) {
        let Shared { transport, reporter, .. } = &**self.shared;
        let mut sent: Option<Sent> = None;
        let payloads = reporter.wants(Detail::Payloads);
        reporter.request(|| sent.insert(outgoing.sent(self.call.tag(), self.attempt, payloads)).clone());

        let mut request = reqwest::Request::new(outgoing.method, outgoing.url);
        *request.headers_mut() = outgoing.headers;
        *request.body_mut() = body;
        let started = Instant::now();
        let answer = transport.exchange(wire, request, url, |headers| self.call.spool(headers)).await;
        let elapsed = started.elapsed();

        if let (Ok(answer), Some(_)) = (&answer, &self.shared.cookies) {
            let secrets = reporter.secrets().passing();
            for cookie in answer.headers.get_all(SET_COOKIE) {
                secrets.add_header(SET_COOKIE.as_str(), &String::from_utf8_lossy(cookie.as_bytes()));
            }
        }
        if let Some(request) = sent {
            let answer = answer.as_ref().map_err(|fault| fault.cause.clone());
            let answer = answer.and_then(|answer| self.received(answer, payloads));
            reporter.emit(Kind::Response { request, answer, elapsed });
        }
        (answer, elapsed)
    }

    fn received(&self, answer: &Answer, payloads: bool) -> Result<Received, String> {
        let (mut body, size) = match &answer.body {
            Ok(Payload::Bytes(bytes)) => (bytes.clone(), bytes.len() as u64),
            Ok(Payload::File(file)) => (Bytes::new(), file.as_file().metadata().map_or(0, |about| about.len())),
            Err(fault) => return Err(format!("{}, but {}", status_words(answer.status), fault.cause)),
        };
        // The mask can't know a token before it has been read, nor what else the answer holds that is as good as one.
        if matches!(self.purpose, Purpose::Token(_)) && answer.status.as_u16() < 400 && size > 0 {
            body = Bytes::from_static(b"(credentials; not shown)");
        }
        let (headers, body) = if payloads { (answer.headers.clone(), body) } else { Default::default() };
        Ok(Received { status: answer.status, headers, body, size })
    }

    fn ending(&self, hop: &Request, answer: Answer, elapsed: Duration, trusted: bool) -> Ending {
        let Answer { status, headers, body, .. } = answer;
        let body = match body {
            Ok(body) => body,
            Err(fault) if self.accepts(status) => return Ending::Broke(fault, Some(status)),
            // The status says all that is needed of a refusal or a redirect.
            Err(_) => Payload::Bytes(Bytes::new()),
        };
        let advice = match (status, &self.purpose) {
            (StatusCode::PROXY_AUTHENTICATION_REQUIRED, _) => {
                Some(match self.shared.transport.proxies().of(&hop.url) {
                    Some(proxy) => {
                        format!("the proxy {} refused the credentials; check {}", proxy.address(), proxy.credentials())
                    }
                    None => "a proxy on the way wants credentials; set `network.proxy`".to_owned(),
                })
            }
            (StatusCode::UNAUTHORIZED, Purpose::Job) => {
                let advice = self.shared.auth.advice(&headers, trusted);
                // Some proxies refuse with a 401. Only under plain HTTP can that pass for the server's.
                Some(match self.shared.transport.proxies().of(&hop.url) {
                    Some(proxy) if hop.url.scheme() == "http" && proxy.address().starts_with("http") => {
                        format!(
                            "{advice}; if it is the proxy {} that refuses, check {}",
                            proxy.address(),
                            proxy.credentials()
                        )
                    }
                    _ => advice,
                })
            }
            _ => None,
        };
        let (method, url) = (hop.method.clone(), hop.url.clone());
        Ending::Answered(Response { method, url, status, headers, body, elapsed, redirects: Vec::new(), advice })
    }
}
