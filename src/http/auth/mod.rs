//! The types of `[auth]`. Each is an [`AuthScheme`]; one that only fetches a token is a [`token::TokenSource`].

mod account;
mod digest;
mod fixed;
mod login;
mod ntlm;
mod oauth;
mod token;
mod token_file;

use std::sync::Arc;

use self::account::Account;
use self::fixed::{FixedAuth, FixedCredential};
use self::token::TokenAuth;
use super::auth_scheme::AuthScheme;
use super::setup::SetupError;
use crate::job::Auth;
use crate::template::Scope;

pub fn scheme(auth: &Auth, scope: &Scope) -> Result<Option<Arc<dyn AuthScheme>>, SetupError> {
    let fixed = |credential| FixedAuth::new(credential, scope).map(Arc::new);
    Ok(Some(match auth {
        Auth::None => return Ok(None),
        Auth::Basic(account) => fixed(FixedCredential::Basic(account.clone()))?,
        Auth::Bearer { token } => fixed(FixedCredential::Bearer(token.clone()))?,
        Auth::ApiKey { token, place } => fixed(FixedCredential::ApiKey(token.clone(), place.clone()))?,
        Auth::Digest(account) => Arc::new(digest::DigestAuth::new(Account::new(account, scope)?)),
        Auth::Ntlm(account) => Arc::new(ntlm::NtlmAuth::new(Account::new(account, scope)?)?),
        Auth::OAuth2(oauth) => Arc::new(TokenAuth::new(oauth::OAuthSource::new(oauth, scope)?, scope)),
        Auth::Login(login) => Arc::new(TokenAuth::new(login::LoginSource::new(login, scope)?, scope)),
    }))
}
