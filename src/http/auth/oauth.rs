//! OAuth 2.0 (RFC 6749): the client credentials grant and the refresh token grant.

use reqwest::Method;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use serde_json::Value;
use url::{Url, form_urlencoded};

use super::token::{Grant, TokenClient, TokenError, TokenSource, lifetime};
use super::token_file::TokenFile;
use crate::http::challenge;
use crate::http::credential::{Credential, basic};
use crate::http::response::{Failure, QUOTED, Response};
use crate::http::setup::{SetupError, setting};
use crate::job::{ClientAuth, OAuth2};
use crate::request::secrets::{note, note_url};
use crate::request::{Body, Request};
use crate::secret::{Secret, Secrets, is_credential_name};
use crate::template::{Scope, Template};
use crate::text::excerpt;

pub struct OAuthSource {
    url: Url,
    headers: HeaderMap,
    /// All the form's fields but the refresh token.
    fields: Vec<(String, String)>,
    refresh: Option<Refresh>,
}

struct Refresh {
    /// The job's own. The file has the last that the server gave in its place.
    first: Secret,
    file: TokenFile,
}

impl OAuthSource {
    pub fn new(oauth: &OAuth2, scope: &Scope) -> Result<OAuthSource, SetupError> {
        let secrets = scope.secrets();
        let optional = |key, text: &Option<Template>| text.as_ref().map(|text| setting(key, text, scope)).transpose();
        let client_id = setting("auth.client_id", &oauth.client_id, scope)?;
        let client_secret = optional("auth.client_secret", &oauth.client_secret)?.map(|text| secrets.add(&text));
        let refresh_token = optional("auth.refresh_token", &oauth.refresh_token)?.map(|text| secrets.add(&text));
        let url = setting("auth.token_url", &oauth.token_url, scope)?;
        let url = Url::parse(&url).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or_else(|| SetupError::new("auth.token_url", "it must be a whole http:// or https:// URL"))?;
        note_url(&url, scope);

        let mut headers = own_headers(oauth, scope)?;
        let grant = if refresh_token.is_some() { "refresh_token" } else { "client_credentials" };
        let mut fields = vec![("grant_type".to_owned(), grant.to_owned())];
        match (oauth.client_auth, client_secret) {
            (ClientAuth::Basic, Some(secret)) => {
                // RFC 6749, 2.3.1: each is form-encoded first.
                let [id, secret] =
                    [&client_id, secret.expose()].map(|part| form_urlencoded::byte_serialize(part.as_bytes()));
                headers.insert(AUTHORIZATION, basic(&id.collect::<String>(), &secret.collect::<String>(), secrets));
            }
            (_, secret) => {
                fields.push(("client_id".to_owned(), client_id));
                fields.extend(secret.map(|secret| ("client_secret".to_owned(), secret.expose().to_owned())));
            }
        }
        fields.extend(optional("auth.scope", &oauth.scope)?.map(|scope| ("scope".to_owned(), scope)));
        // No field may be sent twice (RFC 6749, 3.2), so `params` replace ours. That allows a vendor's own grant type.
        fields.retain(|(name, _)| oauth.params.iter().all(|(other, _)| other != name));
        for (name, value) in &oauth.params {
            let value = setting("auth.params", value, scope)?;
            note(name, &value, scope);
            fields.push((name.clone(), value));
        }

        let path = oauth.token_file.as_ref().map(|path| path.render(scope)).transpose();
        let path = path.map_err(|error| SetupError::new("auth.token_file", error))?;
        let refresh = refresh_token.map(|token| Refresh { file: TokenFile::new(path, &token), first: token });
        Ok(OAuthSource { url, headers, fields, refresh })
    }

    async fn send(&self, refresh_token: Option<&Secret>, client: &TokenClient<'_>) -> Result<TokenAnswer, TokenError> {
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(&self.fields)
            .extend_pairs(refresh_token.map(|token| ("refresh_token", token.expose())))
            .finish();
        let (url, headers) = (self.url.clone(), self.headers.clone());
        let request = Request { method: Method::POST, url, headers, body: Body::Bytes(form.into()), read_only: false };
        let (response, asked) = client.send(&request).await?;
        let json = response.body.bytes().and_then(|body| serde_json::from_slice(body).ok()).unwrap_or_default();
        Ok(TokenAnswer { response, json, asked })
    }

    fn grant(&self, answer: &TokenAnswer, secrets: &Secrets) -> Result<Grant, TokenError> {
        let TokenAnswer { response, json, asked } = answer;
        let Some(token) = answer.text("access_token").filter(|_| response.status.is_success()) else {
            return Err(self.refusal(answer, secrets));
        };
        let credential = Credential::header(AUTHORIZATION, "Bearer", secrets.add(token).expose())
            .map_err(|why| TokenError::Refused(format!("the token from `auth.token_url` {why}")))?;
        Ok(Grant { credential: Some(credential), expires_in: lifetime(&json["expires_in"].to_string()), asked: *asked })
    }

    /// Quotes the error (RFC 6749, 5.2), and names the settings that it points to.
    fn refusal(&self, answer: &TokenAnswer, secrets: &Secrets) -> TokenError {
        let response = &answer.response;
        let error = answer.text("error");
        let said: Vec<_> = [error, answer.text("error_description")].into_iter().flatten().collect();
        let what = if !said.is_empty() {
            format!("{}: {}", response.describe(secrets), excerpt(&secrets.mask(&said.join(": ")), QUOTED))
        } else if response.status.is_success() {
            format!("{}, but not with JSON that has an `access_token`", response.describe(secrets))
        } else {
            response.complaint(secrets)
        };
        if response.status.is_server_error() {
            return TokenError::Failed(Failure::new(what));
        }
        let settings = match error {
            Some("invalid_grant") if self.refresh.is_some() => "`auth.refresh_token`, which may be used up or revoked",
            Some("invalid_scope") => "`auth.scope`",
            Some("invalid_client" | "unauthorized_client") => {
                "`auth.client_id`, `auth.client_secret` and `auth.client_auth`"
            }
            _ => "`auth.token_url` and the other keys of `[auth]`",
        };
        TokenError::Refused(format!("the token endpoint gave no token: {what}; check {settings}"))
    }
}

impl TokenSource for OAuthSource {
    const NAME: &str = "token";

    fn advice(&self, headers: &HeaderMap) -> String {
        challenge::advice(headers, None, "`auth.scope` and `auth.params`, since a new token did no better")
    }

    fn preview(&self) -> Credential {
        Credential::masked("Bearer")
    }

    async fn ask(&self, client: &TokenClient<'_>) -> Result<Grant, TokenError> {
        let secrets = client.scope.secrets();
        let Some(refresh) = &self.refresh else {
            return self.grant(&self.send(None, client).await?, secrets);
        };
        // The file stays locked from reading the token to storing its successor, so no two runs spend the same one.
        let mut file = refresh.file.open(client.stop).await.map_err(TokenError::Failed)?;
        let spent = file.token().map_or_else(|| refresh.first.clone(), |token| secrets.add(token));
        let answer = self.send(Some(&spent), client).await?;

        if let Some(next) = answer.text("refresh_token").filter(|next| *next != spent.expose()) {
            file.store(&secrets.add(next)).map_err(TokenError::Refused)?;
        }
        self.grant(&answer, secrets)
    }
}

fn own_headers(oauth: &OAuth2, scope: &Scope) -> Result<HeaderMap, SetupError> {
    let mut headers = HeaderMap::new();
    for (name, template) in &oauth.headers {
        let mut value = template.header(scope).map_err(|error| SetupError::new("auth.headers", error))?;
        scope.secrets().note_place(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        if is_credential_name(name.as_str()) {
            scope.secrets().add_header(name.as_str(), &String::from_utf8_lossy(value.as_bytes()));
        }
        value.set_sensitive(is_credential_name(name.as_str()) || template.needs().secret);
        headers.append(name, value);
    }
    for (name, value) in [(CONTENT_TYPE, "application/x-www-form-urlencoded"), (ACCEPT, "application/json")] {
        headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    Ok(headers)
}

struct TokenAnswer {
    response: Response,
    /// Null where the body is not JSON.
    json: Value,
    asked: tokio::time::Instant,
}

impl TokenAnswer {
    fn text(&self, key: &str) -> Option<&str> {
        self.json[key].as_str().filter(|text| !text.is_empty())
    }
}
