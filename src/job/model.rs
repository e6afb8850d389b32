//! A job once it is checked. Each variant holds only what is valid, with templates and selectors compiled.

use std::path::{Path, PathBuf};
use std::time::Duration;

use encoding_rs::Encoding;
use indexmap::IndexMap;
use regex::Regex;
use reqwest::Method;
use reqwest::header::HeaderName;
use strum::{Display, EnumString, VariantNames};

use super::{Setting, Tree, Use};
use crate::document::{Kind, Object};
use crate::select::{RecordPath, Selector};
use crate::template::{PathTemplate, Shape, Template};

#[derive(Debug, Clone)]
pub struct Job {
    /// The job's own file. A draft that was never saved has none.
    pub file: Option<PathBuf>,
    /// Where `.env` is looked for.
    pub folder: PathBuf,
    /// Every key as written, with `extends` and the preset folded in.
    pub tree: Tree,
    /// Each template, with where it stands.
    pub uses: Vec<Use>,
    pub vars: Object,
    pub request: Request,
    pub auth: Auth,
    pub network: Network,
    pub retry: Retry,
    pub poll: Option<Poll>,
    pub throttle: Throttle,
    /// `None` without `[pagination]`, which is not the same as `type = "none"`: a next link is then a warning.
    pub pagination: Option<Pagination>,
    pub response: Response,
    pub records: Records,
    pub input: Input,
    pub errors: Errors,
    pub output: Output,
    pub state: Option<State>,
    pub audit: Option<Audit>,
}

/// Names and values in their written order. A list in the job is its name repeated.
pub type Pairs<Name = String> = Vec<(Name, Template)>;

#[derive(Debug, Clone)]
pub struct Request {
    pub method: Setting<Method>,
    pub url: Template,
    pub base_url: Option<Template>,
    pub read_only: bool,
    pub query: Pairs,
    pub headers: Pairs<HeaderName>,
    pub update: Option<Update>,
    pub body: Option<Body>,
}

impl Request {
    /// For a message: `POST`, or `request` where a template chooses the method.
    pub fn called(&self) -> &str {
        self.method.fixed().map_or("request", Method::as_str)
    }
}

#[derive(Debug, Clone)]
pub struct Update {
    pub if_set: String,
    pub method: Setting<Method>,
    pub url: Template,
}

#[derive(Debug, Clone)]
pub struct Body {
    pub kind: BodyType,
    pub content: BodyContent,
    /// `None` is UTF-8, unnamed.
    pub encoding: Option<Charset>,
}

/// An encoding, and the name by which the job called it.
#[derive(Debug, Clone)]
pub struct Charset {
    pub encoding: &'static Encoding,
    pub label: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum BodyType {
    Json,
    Xml,
    Text,
    Csv,
    Form,
    Multipart,
    Binary,
    Graphql,
}

#[derive(Debug, Clone)]
pub enum BodyContent {
    Text(Template),
    /// A template to read, or for `binary` the bytes to stream.
    File(PathTemplate),
    /// JSON, nested as written. A GraphQL query and its variables are this too.
    Json(Shape),
    Form(Pairs),
    Multipart {
        fields: Pairs,
        attachments: Vec<Attachment>,
    },
    /// The input row, or the rows of a batch.
    Rows {
        columns: Option<Vec<String>>,
        empty: EmptyCell,
        batch: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum EmptyCell {
    Omit,
    Null,
    String,
}

#[derive(Debug, Clone)]
pub struct Attachment {
    pub name: Template,
    pub path: PathTemplate,
    pub content_type: Option<Template>,
    /// The part's charset. The file's bytes go as they are.
    pub encoding: Option<Charset>,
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
    pub request: Request,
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

#[derive(Debug, Clone)]
pub struct Retry {
    pub max: u32,
    pub initial: Duration,
    /// Finite, and at least 1.
    pub factor: f64,
    /// From 0 to 1.
    pub jitter: f64,
    pub max_wait: Duration,
    pub statuses: Statuses,
    pub when: Option<Selector>,
    /// As written. Ask `Retry::is_idempotent`, which knows the default.
    pub idempotent: Option<bool>,
    pub idempotency_header: Option<HeaderName>,
}

impl Retry {
    pub fn is_idempotent(&self, method: &Method, read_only: bool) -> bool {
        self.idempotency_header.is_some() || self.is_harmless(method, read_only)
    }

    /// Whether it is idempotent even without a key.
    pub fn is_harmless(&self, method: &Method, read_only: bool) -> bool {
        self.idempotent.unwrap_or(read_only || *method == Method::PUT || *method == Method::DELETE)
    }
}

/// Statuses, each alone (`404`) or as a class (`"3xx"`).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Statuses(pub Vec<std::ops::RangeInclusive<u16>>);

impl Statuses {
    pub fn contains(&self, status: reqwest::StatusCode) -> bool {
        self.0.iter().any(|range| range.contains(&status.as_u16()))
    }
}

#[derive(Debug, Clone)]
pub struct Poll {
    /// Plain text is compiled too, escaped.
    pub pattern: Regex,
    /// `until`: a match ends the polling. `while`: a match repeats the request.
    pub until: bool,
    pub select: Option<Selector>,
    pub interval: Duration,
    pub timeout: Duration,
    pub max: Option<u32>,
}

#[derive(Debug, Clone, Copy)]
pub struct Throttle {
    /// The time from one request to the next, for the whole job: `"40/s"` is 25 ms.
    pub spacing: Option<Duration>,
    /// At least 1.
    pub burst: u32,
    /// At least 1.
    pub concurrency: usize,
}

#[derive(Debug, Clone)]
pub struct Pagination {
    pub style: Style,
    pub location: Location,
    /// `None` where no parameter carries the position: with links, or `location = "template"`.
    pub param: Option<String>,
    pub size_param: Option<String>,
    pub size: Option<u64>,
    pub start: Option<Template>,
    pub has_more: Option<Selector>,
    pub total: Option<Source>,
    pub max_pages: Option<u64>,
    /// `None` where it is the same as `response.select`.
    pub items: Option<Selector>,
    pub key: Option<Selector>,
    pub allow_drift: bool,
    pub stateful: bool,
}

#[derive(Debug, Clone)]
pub enum Style {
    Offset(Step),
    Page,
    Cursor(Source),
    NextUrl(Source),
    LinkHeader,
    None,
}

#[derive(Debug, Clone)]
pub enum Step {
    Items,
    Size(u64),
    At(Selector),
}

/// Where in a response a value is.
#[derive(Debug, Clone)]
pub enum Source {
    Body(Selector),
    Header(HeaderName),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Location {
    Query,
    Header,
    Body,
    Template,
}

#[derive(Debug, Clone)]
pub struct Response {
    pub format: BodyFormat,
    pub encoding: Option<&'static Encoding>,
    /// `response.select`, else `pagination.items`.
    pub select: Option<Selector>,
    pub allow_missing: bool,
    /// `content = "full"`.
    pub full: bool,
    pub allow_statuses: Statuses,
    pub fail_when: Option<Selector>,
    pub download: Option<PathTemplate>,
    pub max_size: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum BodyFormat {
    Auto,
    Json,
    Jsonl,
    Xml,
    Csv,
    Text,
    Binary,
}

#[derive(Debug, Clone, Default)]
pub struct Records {
    /// The kind is never `Null`.
    pub keep_items: Vec<(RecordPath, Kind)>,
    pub cast: Vec<(RecordPath, Type)>,
    /// `numbers = "double"`.
    pub doubles: bool,
    /// A `Shape::Object`.
    pub fields: Option<Shape>,
    pub schema: Option<IndexMap<String, Type>>,
}

/// What a value can be cast to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Type {
    Int,
    Double,
    String,
    Boolean,
    Array,
}

/// `[input]`. Its other keys stand without a source, since `--input` may bring one.
#[derive(Debug, Clone)]
pub struct Input {
    pub source: Option<InputSource>,
    pub format: Option<InputFormat>,
    pub select: Option<Selector>,
    pub delimiter: Option<u8>,
    pub skip_rows: Option<u64>,
    pub encoding: Option<&'static Encoding>,
    pub types: IndexMap<String, Type>,
    pub batch: Batch,
    pub merge: Merge,
}

#[derive(Debug, Clone)]
pub enum InputSource {
    /// Renders to `-` for stdin.
    Path(PathTemplate),
    Rows(Vec<Object>),
    /// A glob.
    Files(PathTemplate),
    Job(PathTemplate),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum InputFormat {
    Csv,
    Tsv,
    Json,
    Jsonl,
}

/// Which rows make one call.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Batch {
    One,
    /// More than one.
    Rows(usize),
    All,
    GroupBy(Vec<String>),
}

#[derive(Debug, Clone)]
pub enum Merge {
    Join,
    Replace,
    Passthrough,
    Zip { shift: i64, reject_when: Option<Selector> },
}

#[derive(Debug, Clone)]
pub struct Errors {
    /// `continue`.
    pub go_on: bool,
    pub rejects: Option<PathTemplate>,
}

#[derive(Debug, Clone)]
pub struct Output {
    /// `None`, or rendering to `-`, is stdout.
    pub path: Option<PathTemplate>,
    /// `None` goes by the path's extension.
    pub format: Option<OutputFormat>,
    pub mode: Mode,
    /// `None` goes by the format.
    pub flatten: Option<bool>,
    pub delimiter: Option<u8>,
    /// UTF-16 is possible here.
    pub encoding: Option<Charset>,
    pub escape_formulas: bool,
    pub table: String,
}

impl Output {
    /// Why a job with `[state]` and an output file must name its mode.
    pub const MODE_WITH_STATE: &str =
        "with [state] each run gets only what is new; say whether to `append`, `upsert` or `replace`";
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum OutputFormat {
    Jsonl,
    Json,
    Csv,
    Tsv,
    Sqlite,
}

impl OutputFormat {
    pub fn of(path: &Path) -> OutputFormat {
        let extension = path.extension().and_then(|text| text.to_str()).unwrap_or_default().to_ascii_lowercase();
        match extension.as_str() {
            "db" | "sqlite3" => OutputFormat::Sqlite,
            other => other.parse().unwrap_or(OutputFormat::Jsonl),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Mode {
    Replace,
    Append,
    /// At least one column.
    Upsert(Vec<String>),
}

#[derive(Debug, Clone)]
pub struct State {
    pub path: PathTemplate,
    pub watermark: Option<Selector>,
}

#[derive(Debug, Clone)]
pub struct Audit {
    pub path: PathTemplate,
    pub table: String,
    pub request_body: bool,
}
