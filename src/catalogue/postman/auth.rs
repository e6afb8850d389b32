//! Makes `[auth]` of a request's own way to sign in, or of the one that it inherits.

use super::text;
use crate::catalogue::outline::Outline;
use crate::catalogue::text::Text;
use crate::catalogue::text_at;
use crate::document::Node;
use crate::text::printable;

/// `scopes` are the request's item, its folders and the collection. `user` is the `name:password` in its URL.
pub fn add(request: Node<'_>, scopes: &[Node<'_>], user: Option<&str>, outline: &mut Outline) {
    let mut all = [request].into_iter().chain(scopes.iter().copied()).filter_map(|holder| holder.get("auth"));
    let auth = all.find(|auth| !matches!(&*text_at(*auth, "type"), "" | "inherit"));
    let kind = auth.map(|auth| text_at(auth, "type")).unwrap_or_default();
    let settings = auth.and_then(|auth| auth.get(&kind));
    // Version 2.1 has a list of keys and values, and 2.0 an object.
    let setting = |key: &str| {
        let listed = settings?.items().find(|entry| text_at(*entry, "key") == key);
        Some(
            listed
                .map_or_else(|| settings.map(|all| text_at(all, key)), |entry| Some(text_at(entry, "value")))?
                .into_owned(),
        )
    };
    let setting = |key: &str| setting(key).unwrap_or_default();

    let table = &mut outline.auth;
    match &*kind {
        "" | "noauth" => {
            let Some(user) = user else { return };
            let (name, password) = user.split_once(':').unwrap_or((user, ""));
            let decoded = |text| percent_encoding::percent_decode_str(text).decode_utf8_lossy();
            add_password("basic", &decoded(name), &decoded(password), outline);
        }
        "bearer" => {
            table.set("type", "bearer");
            table.set("token", secret("TOKEN", &setting("token")));
        }
        "basic" | "digest" | "ntlm" => {
            let domain = Some(setting("domain")).filter(|domain| !domain.is_empty()).map(|domain| domain + "\\");
            add_password(&kind, &(domain.unwrap_or_default() + &setting("username")), &setting("password"), outline);
        }
        "apikey" => {
            let name = Some(setting("key")).filter(|name| !name.trim().is_empty()).unwrap_or("X-API-Key".into());
            table.set("type", "api_key");
            table.set("name", text(name.trim()));
            if setting("in") == "query" {
                table.set("location", "query");
            }
            table.set("token", secret("API_KEY", &setting("value")));
            return outline.headers.remove(name.trim());
        }
        "oauth2" if setting("grant_type") == "client_credentials" && !setting("accessTokenUrl").is_empty() => {
            table.set("type", "oauth2");
            table.set("token_url", text(&setting("accessTokenUrl")));
            table.set("client_id", or_env("CLIENT_ID", text(&setting("clientId"))));
            table.set("client_secret", secret("CLIENT_SECRET", &setting("clientSecret")));
            if setting("client_authentication") != "body" {
                table.set("client_auth", "basic");
            }
            if !setting("scope").is_empty() {
                table.set("scope", text(&setting("scope")));
            }
        }
        "oauth2" => {
            table.set("type", "bearer");
            table.set("token", secret("TOKEN", &setting("accessToken")));
        }
        other => {
            let warning = format!("the job does not sign in with `{}`, which it has no way to do", printable(other));
            return outline.warnings.push(warning);
        }
    }
    outline.headers.remove("authorization");
}

fn add_password(kind: &str, name: &str, password: &str, outline: &mut Outline) {
    outline.auth.set("type", kind);
    // Many APIs take their key as the user name, with no password.
    if kind == "basic" && password.is_empty() && !name.is_empty() {
        return outline.auth.set("username", secret("USERNAME", name));
    }
    outline.auth.set("username", or_env("USERNAME", text(name)));
    outline.auth.set("password", secret("PASSWORD", password));
}

fn secret(name: &str, written: &str) -> Text {
    or_env(name, text(written).into_credential(name))
}

fn or_env(name: &str, value: Text) -> Text {
    if value.is_empty() { Text::env(name) } else { value }
}
