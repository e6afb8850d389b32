//! A credential in its place on a request, and the schemes that need nothing more: `basic`, `bearer` and `api_key`.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use url::Url;

use super::Account;
use crate::http::outgoing::Outgoing;
use crate::http::trust::without_parameters;
use crate::http::{SetupError, setting, value};
use crate::job::{KeyPlace, Password};
use crate::request::set_query;
use crate::secret::{MASK, Secret, Secrets};
use crate::template::{Scope, Template};

#[derive(Clone)]
pub enum Credential {
    Header(HeaderName, HeaderValue),
    Query(String, Secret),
}

impl Credential {
    /// The header `name: prefix token`. The error ends a sentence about the token.
    pub fn header(name: HeaderName, prefix: &str, token: &str) -> Result<Credential, &'static str> {
        let text = format!("{} {token}", prefix.trim());
        let value = HeaderValue::from_str(text.trim_matches(' ')).ok().filter(|_| !text.contains(char::is_control));
        let mut value = value.ok_or("holds a line break or another control character, which a header can't")?;
        value.set_sensitive(true);
        Ok(Credential::Header(name, value))
    }

    /// Stands for an Authorization header in a preview.
    pub fn masked(scheme: &str) -> Credential {
        Credential::masked_at(AUTHORIZATION, scheme)
    }

    pub fn masked_at(name: HeaderName, prefix: &str) -> Credential {
        Credential::header(name.clone(), prefix, MASK)
            .unwrap_or(Credential::Header(name, HeaderValue::from_static(MASK)))
    }

    /// It replaces a header or parameter of its name, such as one that a next link repeats.
    pub fn add_to(self, outgoing: &mut Outgoing) {
        match self {
            Credential::Header(name, value) => drop(outgoing.headers.insert(name, value)),
            Credential::Query(name, token) => set_query(&mut outgoing.url, &name, token.expose()),
        }
    }

    pub fn take_out_of(&self, url: &mut Url) {
        if let Credential::Query(_, token) = self
            && let Some(without) = without_parameters(url, |_, value| value == token.expose())
        {
            *url = without;
        }
    }
}

/// The value of a Basic header (RFC 7617). The password and the encoded pair become known secrets.
pub fn basic(username: &str, password: &str, secrets: &Secrets) -> HeaderValue {
    // Without a password, the name is the key: many APIs take theirs so.
    secrets.add(if password.is_empty() { username } else { password });
    let pair = secrets.add(&STANDARD.encode(format!("{username}:{password}")));
    let mut value = HeaderValue::from_str(&format!("Basic {}", pair.expose())).expect("base64 fits in a header");
    value.set_sensitive(true);
    value
}

/// A credential that the job states outright.
pub struct Fixed {
    recipe: Recipe,
    /// `None` where it depends on the row.
    ready: Option<Credential>,
}

enum Recipe {
    Basic(Password),
    Bearer(Template),
    ApiKey(Template, KeyPlace),
}

impl Fixed {
    pub fn basic(account: &Password, scope: &Scope) -> Result<Fixed, SetupError> {
        Fixed::new(Recipe::Basic(account.clone()), scope)
    }

    pub fn bearer(token: &Template, scope: &Scope) -> Result<Fixed, SetupError> {
        Fixed::new(Recipe::Bearer(token.clone()), scope)
    }

    pub fn api_key(token: &Template, place: &KeyPlace, scope: &Scope) -> Result<Fixed, SetupError> {
        Fixed::new(Recipe::ApiKey(token.clone(), place.clone()), scope)
    }

    fn new(recipe: Recipe, scope: &Scope) -> Result<Fixed, SetupError> {
        let by_row = match &recipe {
            Recipe::Basic(Password { username, password }) => username.needs().row || password.needs().row,
            Recipe::Bearer(token) => token.needs().row,
            Recipe::ApiKey(token, KeyPlace::Query { name }) => token.needs().row || name.needs_row(),
            Recipe::ApiKey(token, KeyPlace::Header { name, prefix }) => {
                name.needs_row() || prefix.iter().chain([token]).any(|part| part.needs().row)
            }
        };
        let ready = if by_row { None } else { Some(recipe.render(scope)?) };
        Ok(Fixed { recipe, ready })
    }

    pub fn credential(&self, scope: &Scope) -> Result<Credential, SetupError> {
        self.ready.clone().map_or_else(|| self.recipe.render(scope), Ok)
    }

    pub fn is_basic(&self) -> bool {
        matches!(self.recipe, Recipe::Basic(_))
    }

    pub fn is_bearer(&self) -> bool {
        matches!(self.recipe, Recipe::Bearer(_))
    }
}

impl Recipe {
    fn render(&self, scope: &Scope) -> Result<Credential, SetupError> {
        const KEY: &str = "auth.token";
        let secret = |token: &Template| match scope.call_secrets().add(&setting(KEY, token, scope)?) {
            token if token.expose().trim().is_empty() => Err(SetupError::new(KEY, "it is empty")),
            token => Ok(token),
        };
        let header = |name: &HeaderName, prefix: &str, token: &Template| {
            let token = secret(token)?;
            // A token is often copied with the word before it.
            let bare = token
                .expose()
                .trim_start()
                .split_once(' ')
                .filter(|(word, _)| word.eq_ignore_ascii_case(prefix.trim()));
            let token = bare.map_or_else(|| token.clone(), |(_, bare)| scope.call_secrets().add(bare.trim_start()));
            let header = Credential::header(name.clone(), prefix, token.expose());
            header.map_err(|why| SetupError::new(KEY, format!("it {why}")))
        };
        match self {
            Recipe::Basic(account) => {
                let Account { username, password } = Account::new(account, scope)?;
                Ok(Credential::Header(AUTHORIZATION, basic(&username, password.expose(), &scope.call_secrets())))
            }
            Recipe::Bearer(token) => header(&AUTHORIZATION, "Bearer", token),
            Recipe::ApiKey(token, KeyPlace::Header { name, prefix }) => {
                let prefix = prefix.as_ref().map(|prefix| setting("auth.prefix", prefix, scope)).transpose()?;
                header(&value("auth.name", name, scope)?, &prefix.unwrap_or_default(), token)
            }
            Recipe::ApiKey(token, KeyPlace::Query { name }) => {
                Ok(Credential::Query(value("auth.name", name, scope)?, secret(token)?))
            }
        }
    }
}
