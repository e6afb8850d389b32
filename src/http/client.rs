//! The client, which sends a job's requests.

use std::borrow::Cow;
use std::sync::Arc;

use super::attempt::{Purpose, Sender};
use super::auth;
use super::auth_scheme::AuthScheme;
use super::call::RequestHooks;
use super::context::ClientContext;
use super::cookies::Cookies;
use super::outgoing::Outgoing;
use super::response::{Failure, Response};
use super::setup::SetupError;
use super::throttle::Throttler;
use super::transport::Transport;
use super::trust::Trust;
use crate::event::{Reporter, Sent, Tag};
use crate::job::Job;
use crate::request::{self, Request};
use crate::template::Scope;

/// Clones share connections, tokens, cookies and the rate.
#[derive(Clone)]
pub struct Client {
    context: Arc<ClientContext>,
    auth: Option<Arc<dyn AuthScheme>>,
}

impl Client {
    /// Renders `[auth]` and `[network]` and reads the files that they name. It takes one `shards`-th of the rate.
    pub fn new(job: &Job, scope: &Scope, shards: u64, reporter: Reporter) -> Result<Client, SetupError> {
        let auth = auth::scheme(&job.auth, scope)?;
        let context = ClientContext {
            cookies: job.network.cookies.then(Cookies::default),
            throttler: Throttler::new(&job.throttle, shards),
            transport: Transport::new(job, scope)?,
            trust: Trust::new(job, scope, reporter.clone())?,
            redirects: job.network.redirects,
            retry: job.retry.clone(),
            allow_statuses: job.response.allow_statuses.clone(),
            reporter,
        };
        if let Some(url) = &request::root(&job.request, scope) {
            context.transport.proxies().check(url).map_err(|why| SetupError::new("network.proxy", why))?;
        }
        if job.network.tls.insecure {
            context.reporter.warn(
                "`network.tls.insecure` is on: certificates are not checked, so anyone on the way can read and \
                 change this traffic",
            );
        }
        Ok(Client { context: Arc::new(context), auth })
    }

    /// Sends `request` until an answer stands. Dropping the future abandons it.
    pub async fn send(&self, request: &Request, call: &impl RequestHooks) -> Result<Response, Failure> {
        Sender::new(&self.context, self.auth.as_deref(), call, Purpose::Job).send(request).await
    }

    /// The request as it would leave, not yet masked. Credentials that take an exchange to get show as a mask.
    pub fn preview(&self, request: &Request, scope: &Scope) -> Result<Sent, String> {
        let trust = &self.context.trust;
        let trusted = trust.covers(&request.url);
        let request = if trusted { Cow::Borrowed(request) } else { trust.withhold(request, false)? };
        let mut outgoing = Outgoing::new(&request, scope);
        if trusted && let Some(auth) = &self.auth {
            outgoing.add(auth.preview(scope).map_err(|error| error.to_string())?);
        }
        Ok(outgoing.sent(Tag::default(), 1, true))
    }
}
