//! The client: what all the requests of a run share.

use std::borrow::Cow;
use std::sync::Arc;

use super::auth::Auth;
use super::cookies::Cookies;
use super::gate::Gate;
use super::outgoing::Outgoing;
use super::transport::Transport;
use super::trip::{Purpose, Trip};
use super::trust::Trust;
use super::{Call, Failure, Response, SetupError};
use crate::event::{Reporter, Sent, Tag};
use crate::job::{self, Job};
use crate::request::{self, Request};
use crate::template::Scope;

/// Sends a job's requests. Clones share connections, tokens, cookies and the rate.
#[derive(Clone)]
pub struct Client(Arc<Shared>);

pub(super) struct Shared {
    pub auth: Auth,
    pub cookies: Option<Cookies>,
    pub gate: Gate,
    pub transport: Transport,
    pub trust: Trust,
    pub reporter: Reporter,
    pub redirects: job::Redirects,
    pub retry: job::Retry,
    pub allow_statuses: job::Statuses,
}

impl Client {
    /// Renders `[auth]` and `[network]` and reads the files that they name. It takes one `shards`-th of the rate.
    pub fn new(job: &Job, scope: &Scope, shards: u64, reporter: Reporter) -> Result<Client, SetupError> {
        let shared = Shared {
            auth: Auth::new(&job.auth, scope)?,
            cookies: job.network.cookies.then(Cookies::default),
            gate: Gate::new(&job.throttle, shards),
            transport: Transport::new(job, scope)?,
            trust: Trust::new(job, scope, reporter.clone())?,
            redirects: job.network.redirects,
            retry: job.retry.clone(),
            allow_statuses: job.response.allow_statuses.clone(),
            reporter,
        };
        if let Some(url) = &request::root(&job.request, scope) {
            shared.transport.proxies().check(url).map_err(|why| SetupError::new("network.proxy", why))?;
        }
        if job.network.tls.insecure {
            shared.reporter.warn(
                "`network.tls.insecure` is on: certificates are not checked, so anyone on the way can read and \
                 change this traffic",
            );
        }
        Ok(Client(Arc::new(shared)))
    }

    /// Sends `request` until an answer stands. Dropping the future abandons it.
    pub async fn send(&self, request: &Request, call: &impl Call) -> Result<Response, Failure> {
        Trip::new(&self.0, call, Purpose::Job).make(request).await
    }

    /// The request as it would leave, not yet masked. Credentials that take an exchange to get show as a mask.
    pub fn preview(&self, request: &Request, scope: &Scope) -> Result<Sent, String> {
        let Shared { auth, trust, .. } = &*self.0;
        let trusted = trust.covers(&request.url);
        let request = if trusted { Cow::Borrowed(request) } else { trust.withhold(request, false)? };
        let mut outgoing = Outgoing::new(&request, scope);
        if trusted && let Some(credential) = auth.preview(scope).map_err(|error| error.to_string())? {
            credential.add_to(&mut outgoing);
        }
        Ok(outgoing.sent(Tag::default(), 1, true))
    }
}
