//! A credential in its place on a request.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};

use crate::secret::{MASK, Secret, Secrets};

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
