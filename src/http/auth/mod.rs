//! `[auth]`: the credentials that a request carries, and what is said when the server asks for more.

mod challenge;
mod credential;
mod digest;
mod login;
mod ntlm;
mod oauth;
mod token;
mod token_file;

use std::sync::Arc;

use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use url::Url;

pub use credential::basic;

use self::credential::{Credential, Fixed};
use self::digest::Digest;
use self::ntlm::Ntlm;
use self::token::{Source, Tokens};
use super::client::Shared;
use super::outgoing::Outgoing;
use super::transport::{Answer, Transport};
use super::{Failure, SetupError, setting};
use crate::job;
use crate::secret::Secret;
use crate::stop::Stop;
use crate::template::Scope;

/// A scheme, with what it has learnt in this run.
pub enum Auth {
    None,
    Fixed(Fixed),
    Digest(Digest),
    Ntlm(Ntlm),
    Token(Arc<Tokens>),
}

/// One attempt's conversation with the server.
pub enum Talk<'a> {
    Silent,
    Fixed(Credential),
    Digest(digest::Talk<'a>),
    Ntlm(ntlm::Talk<'a>),
    Token(token::Talk<'a>),
}

struct Account {
    username: String,
    password: Secret,
}

impl Account {
    fn new(account: &job::Password, scope: &Scope) -> Result<Account, SetupError> {
        let password = scope.call_secrets().add(&setting("auth.password", &account.password, scope)?);
        Ok(Account { username: setting("auth.username", &account.username, scope)?, password })
    }
}

impl Auth {
    pub fn new(auth: &job::Auth, scope: &Scope) -> Result<Auth, SetupError> {
        let tokens = |source| Auth::Token(Arc::new(Tokens::new(source, scope)));
        Ok(match auth {
            job::Auth::None => Auth::None,
            job::Auth::Basic(account) => Auth::Fixed(Fixed::basic(account, scope)?),
            job::Auth::Bearer { token } => Auth::Fixed(Fixed::bearer(token, scope)?),
            job::Auth::ApiKey { token, place } => Auth::Fixed(Fixed::api_key(token, place, scope)?),
            job::Auth::Digest(account) => Auth::Digest(Digest::new(Account::new(account, scope)?)),
            job::Auth::Ntlm(account) => Auth::Ntlm(Ntlm::new(Account::new(account, scope)?)?),
            job::Auth::OAuth2(oauth) => tokens(Source::OAuth(oauth::OAuth::new(oauth, scope)?)),
            job::Auth::Login(login) => tokens(Source::Login(login::Login::new(login, scope)?)),
        })
    }

    pub fn talk(&self, url: &Url, scope: &Scope, transport: &Transport) -> Result<Talk<'_>, String> {
        Ok(match self {
            Auth::None => Talk::Silent,
            Auth::Fixed(fixed) => Talk::Fixed(fixed.credential(scope).map_err(|error| error.to_string())?),
            Auth::Digest(digest) => Talk::Digest(digest.talk(url)),
            Auth::Ntlm(ntlm) => Talk::Ntlm(ntlm.talk(url, transport)?),
            Auth::Token(tokens) => Talk::Token(token::Talk::new(tokens)),
        })
    }

    /// The credential, or a mask in its place where it would take an exchange to get.
    pub fn preview(&self, scope: &Scope) -> Result<Option<Credential>, SetupError> {
        Ok(match self {
            Auth::None => None,
            Auth::Fixed(fixed) => Some(fixed.credential(scope)?),
            Auth::Digest(_) => Some(Credential::masked("Digest")),
            Auth::Ntlm(_) => Some(Credential::masked("NTLM")),
            Auth::Token(tokens) => Some(tokens.preview()),
        })
    }

    /// Removes an API key that a redirect has copied into a URL where it must not go.
    pub fn take_out_of(&self, url: &mut Url, scope: &Scope) {
        if let Auth::Fixed(fixed) = self
            && let Ok(credential) = fixed.credential(scope)
        {
            credential.take_out_of(url);
        }
    }

    /// What would mend a 401 with these headers.
    pub fn advice(&self, headers: &HeaderMap, trusted: bool) -> String {
        const ACCOUNT: &str = "`auth.username` and `auth.password`";
        let (scheme, settings) = match self {
            Auth::None => return challenge::advice(headers, None),
            _ if !trusted => return "no credentials were sent, since this origin is not in `network.trust`".to_owned(),
            Auth::Fixed(fixed) if fixed.is_basic() => (Some("Basic"), ACCOUNT),
            Auth::Fixed(fixed) if fixed.is_bearer() => (Some("Bearer"), "`auth.token`"),
            Auth::Fixed(_) => (None, "`auth.token`, `auth.name` and `auth.location`"),
            Auth::Digest(_) => (Some("Digest"), ACCOUNT),
            Auth::Ntlm(_) => (Some("NTLM"), "`auth.username` (DOMAIN\\user or user@domain) and `auth.password`"),
            Auth::Token(tokens) => (None, tokens.settings()),
        };
        challenge::advice(headers, Some((scheme, settings)))
    }
}

impl Talk<'_> {
    /// Gets what the next exchange must carry, where that takes a request of its own.
    pub async fn prepare(&mut self, shared: &Arc<Shared>, stop: &Stop) -> Result<(), Failure> {
        match self {
            Talk::Token(talk) => talk.prepare(shared, stop).await,
            _ => Ok(()),
        }
    }

    /// Whether what was prepared is still good.
    pub fn is_prepared(&self) -> bool {
        !matches!(self, Talk::Token(talk) if !talk.is_prepared())
    }

    /// Whether the next exchange must follow at once, before the server closes the connection.
    pub fn is_in_handshake(&self) -> bool {
        matches!(self, Talk::Ntlm(talk) if talk.is_in_handshake())
    }

    /// The connection that this talk is bound to, if it is.
    pub fn wire(&self) -> Option<&reqwest::Client> {
        match self {
            Talk::Ntlm(talk) => Some(talk.wire()),
            _ => None,
        }
    }

    pub fn add_to(&mut self, outgoing: &mut Outgoing) -> Result<(), String> {
        let credential = match self {
            Talk::Silent => None,
            Talk::Fixed(credential) => Some(credential.clone()),
            Talk::Digest(talk) => talk.credential(outgoing)?,
            Talk::Ntlm(talk) => talk.credential()?,
            Talk::Token(talk) => talk.credential(),
        };
        if let Some(credential) = credential {
            credential.add_to(outgoing);
        }
        Ok(())
    }

    /// Takes in an answer, and says whether the request should go again with other credentials. Every scheme says
    /// so only a few times, so a wrong password never makes a loop.
    pub fn goes_on(&mut self, answer: &Answer) -> bool {
        let refused = answer.status == StatusCode::UNAUTHORIZED;
        match self {
            Talk::Silent | Talk::Fixed(_) => false,
            Talk::Digest(talk) => talk.goes_on(refused, &answer.headers),
            Talk::Ntlm(talk) => talk.goes_on(refused, &answer.headers, answer.connection),
            Talk::Token(talk) => refused && talk.goes_on(),
        }
    }
}
