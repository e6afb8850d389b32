//! `[auth]` and `[network]`.

use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderName};
use strum::{Display, EnumString, VariantNames};

use super::request::{self, Pairs, RequestSpec};
use crate::job::check::reader::{Reader, header_name, name, time_limit};
use crate::job::fields::{Field, Form, Kind::*, Per, field};
use crate::job::{Mistake, Setting};
use crate::select::Selector;
use crate::template::{PathTemplate, Template};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
enum AuthType {
    None,
    Basic,
    Digest,
    Ntlm,
    Bearer,
    ApiKey,
    Oauth2,
    Login,
}

#[rustfmt::skip]
pub(in crate::job) fn auth_fields() -> Vec<Field> {
    const TYPE: &str = "auth.type";
    const PASSWORD: &[&str] = &["basic", "digest", "ntlm"];
    /// These send their credentials anew with each request, so each row may have its own.
    const STATIC: &[&str] = &["basic", "bearer", "api_key"];
    const OAUTH: &[&str] = &["oauth2"];
    let own = [
        field(TYPE, "Type", Choice(AuthType::VARIANTS), "How to sign in.").or("none").chooses_kind(),
        field("auth.username", "Username", Template, "For NTLM, DOMAIN\\user or user@domain.").when(TYPE, PASSWORD).per(Per::CallIf(TYPE, STATIC)),
        field("auth.password", "Password", Secret, "The password, or {{ env.NAME }}.").when(TYPE, PASSWORD).per(Per::CallIf(TYPE, STATIC)),
        field("auth.token", "Token", Secret, "The token or key, or {{ env.NAME }}.").when(TYPE, &["bearer", "api_key"]).per(Per::CallIf(TYPE, STATIC)),
        field("auth.name", "Name", Text, "The header or query parameter that carries the token.").told("Authorization, for login").when(TYPE, &["api_key", "login"]).per(Per::CallIf(TYPE, STATIC)),
        field("auth.location", "Location", Choice(&["header", "query"]), "Where the key goes.").or("header").when(TYPE, &["api_key"]),
        field("auth.prefix", "Prefix", Template, "A word before the token in the header. Empty, the token stands alone.").told("Bearer, for login").when(TYPE, &["api_key", "login"]).when("auth.location", &["header"]).per(Per::CallIf(TYPE, STATIC)).or_empty(),
        field("auth.token_url", "Token URL", Template, "The endpoint that issues tokens.").when(TYPE, OAUTH),
        field("auth.client_id", "Client id", Template, "The application's id.").when(TYPE, OAUTH),
        field("auth.client_secret", "Client secret", Secret, "The application's secret, or {{ env.NAME }}.").when(TYPE, OAUTH),
        field("auth.client_auth", "Client auth", Choice(ClientAuth::VARIANTS), "How the id and secret reach the token endpoint.").or("body").when(TYPE, OAUTH),
        field("auth.scope", "Scope", Template, "The scopes to ask for, with spaces between.").when(TYPE, OAUTH),
        field("auth.refresh_token", "Refresh token", Secret, "With one, the grant is refresh token instead of client credentials.").when(TYPE, OAUTH),
        field("auth.token_file", "Token file", Path, "Where a rotated refresh token is kept between runs.").told("a private file in $XDG_STATE_HOME").when(TYPE, OAUTH).written(),
        field("auth.params", "Parameters", Table, "More form fields for the token endpoint.").when(TYPE, OAUTH),
        field("auth.headers", "Headers", Table, "Headers for the token endpoint alone.").when(TYPE, OAUTH),
        field("auth.select", "Token at", Selector, "The token in the login's answer. Without it, its cookies are used.").when(TYPE, &["login"]),
    ];
    // A login has no input row, so it lacks the keys that are about one.
    let of_rows = |field: &Field| field.key.contains(".update.") || field.key.ends_with(".columns") || field.key.ends_with(".empty");
    let login = request::request_fields().into_iter().filter(|field| !of_rows(field)).map(|field| field.under("auth", TYPE, &["login"]));
    // A token that has run out is the usual reason to resume.
    own.into_iter().chain(login).map(|field| field.on(Form::Auth).sent().resumable()).collect()
}

#[rustfmt::skip]
pub(in crate::job) fn network_fields() -> Vec<Field> {
    let fields = [
        field("network.timeout", "Timeout", Duration, "For one attempt, body included. For a download, the longest silence.").or("120s"),
        field("network.connect_timeout", "Connect timeout", Duration, "How long to wait for a connection.").or("30s"),
        field("network.cookies", "Cookies", Bool, "Keep cookies from one request to the next.").told("only with login"),
        field("network.trust", "Trust", List, "Other origins that may get credentials and serve next links."),
        field("network.redirects.max", "Redirects", Integer, "How many redirects to follow.").or("10"),
        field("network.redirects.same_host", "Same host only", Bool, "Follow a redirect only to the same host and port.").or("false"),
        field("network.proxy.url", "Proxy", Template, "An http://, socks5:// or socks5h:// URL.").told("from the environment"),
        field("network.proxy.username", "Proxy user", Template, "The user name that the proxy asks for."),
        field("network.proxy.password", "Proxy password", Secret, "The proxy's password, or {{ env.NAME }}."),
        field("network.tls.ca_file", "CA file", Path, "PEM certificates to trust."),
        field("network.tls.cert_file", "Client cert", Path, "A PEM client certificate."),
        field("network.tls.key_file", "Client key", Path, "The client certificate's PEM key, unless it is in the same file."),
        field("network.tls.keystore", "Keystore", Path, "A PKCS#12 or JKS file with an identity, trusted certificates or both."),
        field("network.tls.keystore_password", "Store password", Secret, "The keystore's password, or {{ env.NAME }}."),
        field("network.tls.insecure", "Insecure", Bool, "Accept any certificate. Anyone on the way can then read the traffic.").or("false"),
    ];
    fields.map(|field| field.on(Form::Network).sent().resumable()).into()
}

#[derive(Debug, Clone)]
pub enum Auth {
    None,
    Basic(Password),
    Digest(Password),
    Ntlm(Password),
    Bearer { token: Template },
    ApiKey { token: Template, place: KeyPlace },
    OAuth2(Box<OAuth2>),
    Login(Box<Login>),
}

#[derive(Debug, Clone)]
pub struct Password {
    pub username: Template,
    pub password: Template,
}

#[derive(Debug, Clone)]
pub enum KeyPlace {
    Header { name: Setting<HeaderName>, prefix: Option<Template> },
    Query { name: Setting<String> },
}

#[derive(Debug, Clone)]
pub struct OAuth2 {
    pub token_url: Template,
    pub client_id: Template,
    /// A public client that holds a refresh token has none.
    pub client_secret: Option<Template>,
    pub client_auth: ClientAuth,
    pub scope: Option<Template>,
    pub params: Pairs,
    pub headers: Pairs<HeaderName>,
    pub refresh_token: Option<Template>,
    pub token_file: Option<PathTemplate>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum ClientAuth {
    Body,
    Basic,
}

#[derive(Debug, Clone)]
pub struct Login {
    /// It has the job's `base_url` unless it names its own.
    pub request: RequestSpec,
    /// Without it, the cookies are the credential.
    pub select: Option<Selector>,
    pub name: Setting<HeaderName>,
    /// May render empty.
    pub prefix: Template,
}

#[derive(Debug, Clone)]
pub struct Network {
    pub connect_timeout: Setting<Duration>,
    pub timeout: Setting<Duration>,
    pub proxy: Option<Proxy>,
    pub tls: Tls,
    pub redirects: Redirects,
    pub cookies: bool,
    /// Each renders to an origin; see `request::trusted`.
    pub trust: Vec<Template>,
}

#[derive(Debug, Clone)]
pub struct Proxy {
    pub url: Template,
    pub username: Option<Template>,
    pub password: Option<Template>,
}

#[derive(Debug, Clone, Default)]
pub struct Tls {
    pub ca_file: Option<PathTemplate>,
    /// May hold the key too. `key_file` never comes without it.
    pub cert_file: Option<PathTemplate>,
    pub key_file: Option<PathTemplate>,
    pub keystore: Option<PathTemplate>,
    pub keystore_password: Option<Template>,
    pub insecure: bool,
}

#[derive(Debug, Clone, Copy)]
pub struct Redirects {
    pub max: u32,
    pub same_host: bool,
}

pub(in crate::job) fn auth(reader: &Reader) -> Auth {
    let kind = reader.choice("auth.type").unwrap_or(AuthType::None);
    let why = format!("`{kind}` auth needs it");
    let required = |key: &str| {
        reader.require(key, &why);
        reader.template(key).unwrap_or_default()
    };
    let password = || Password { username: required("auth.username"), password: required("auth.password") };
    let header = || reader.setting("auth.name", header_name).unwrap_or(Setting::Fixed(AUTHORIZATION));
    match kind {
        // Many APIs take their key as the user name, with no password.
        AuthType::Basic if !reader.has("auth.password") => {
            Auth::Basic(Password { username: required("auth.username"), password: Template::default() })
        }
        AuthType::Basic => Auth::Basic(password()),
        AuthType::Digest => Auth::Digest(password()),
        AuthType::Ntlm => Auth::Ntlm(password()),
        AuthType::Bearer => Auth::Bearer { token: required("auth.token") },
        AuthType::ApiKey => {
            reader.require("auth.name", "it names the header or query parameter for the key, such as \"X-API-Key\"");
            let place = match reader.word("auth.location") {
                Some("query") => {
                    KeyPlace::Query { name: reader.setting("auth.name", name).unwrap_or(Setting::Fixed(String::new())) }
                }
                _ => KeyPlace::Header { name: header(), prefix: reader.template("auth.prefix") },
            };
            Auth::ApiKey { token: required("auth.token"), place }
        }
        AuthType::Oauth2 => {
            if !reader.has("auth.refresh_token") {
                reader.require("auth.client_secret", "the client credentials grant needs it");
                if reader.has("auth.token_file") {
                    reader.require("auth.refresh_token", "`auth.token_file` keeps the refresh token as it rotates");
                }
            }
            Auth::OAuth2(Box::new(OAuth2 {
                token_url: required("auth.token_url"),
                client_id: required("auth.client_id"),
                client_secret: reader.template("auth.client_secret"),
                client_auth: reader.choice("auth.client_auth").unwrap_or(ClientAuth::Body),
                scope: reader.template("auth.scope"),
                params: reader.pairs("auth.params"),
                headers: reader.headers("auth.headers"),
                refresh_token: reader.template("auth.refresh_token"),
                token_file: reader.path("auth.token_file"),
            }))
        }
        AuthType::Login => {
            if reader.has("auth.name") || reader.has("auth.prefix") {
                reader.require("auth.select", "`name` and `prefix` say how to send the token that it finds");
            }
            Auth::Login(Box::new(Login {
                request: request::request(reader, "auth.request", false),
                select: reader.selector("auth.select"),
                name: header(),
                prefix: reader.template("auth.prefix").unwrap_or_else(|| Template::literal("Bearer")),
            }))
        }
        AuthType::None => Auth::None,
    }
}

pub(in crate::job) fn network(reader: &Reader) -> Network {
    let is_login = reader
        .tree
        .get("auth.type")
        .and_then(|entry| entry.text())
        .is_some_and(|word| word.eq_ignore_ascii_case("login"));
    let cookies = reader.flag("network.cookies").unwrap_or(is_login);
    if is_login && !cookies && !reader.has("auth.select") {
        let cause = "a login without `auth.select` has only its cookies to sign in with";
        reader.wrong("network.cookies", Mistake::new(cause).fix("remove `network.cookies`, or set `auth.select`"));
    }
    for (key, needed) in [("key_file", "cert_file"), ("keystore_password", "keystore")] {
        if reader.has(&format!("network.tls.{key}")) {
            reader.require(&format!("network.tls.{needed}"), &format!("`{key}` belongs to it"));
        }
    }
    let proxy = reader.has("network.proxy").then(|| {
        reader.require("network.proxy.url", "it is the proxy's address, such as \"http://proxy.example.com:3128\"");
        Proxy {
            url: reader.template("network.proxy.url").unwrap_or_default(),
            username: reader.template("network.proxy.username"),
            password: reader.template("network.proxy.password"),
        }
    });
    let limit = |key| reader.setting(key, time_limit).unwrap_or(Setting::Fixed(Default::default()));
    Network {
        connect_timeout: limit("network.connect_timeout"),
        timeout: limit("network.timeout"),
        proxy,
        tls: Tls {
            ca_file: reader.path("network.tls.ca_file"),
            cert_file: reader.path("network.tls.cert_file"),
            key_file: reader.path("network.tls.key_file"),
            keystore: reader.path("network.tls.keystore"),
            keystore_password: reader.template("network.tls.keystore_password"),
            insecure: reader.is_on("network.tls.insecure"),
        },
        redirects: Redirects {
            max: reader.number("network.redirects.max", 0..=1000).unwrap_or_default(),
            same_host: reader.is_on("network.redirects.same_host"),
        },
        cookies,
        trust: reader.list("network.trust", |entry| reader.template_at("network.trust", entry)).unwrap_or_default(),
    }
}
