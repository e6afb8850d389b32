//! `[response]`.

use strum::{Display, EnumString, VariantNames};

use crate::job::check::reader::{self, Parsed, Reader};
use crate::job::fields::{Field, Form, Kind::*, Per, field};
use crate::job::{Charset, Entry, Mistake, Statuses};
use crate::select::Selector;
use crate::template::PathTemplate;

#[rustfmt::skip]
pub(in crate::job) fn response_fields() -> Vec<Field> {
    let fields = [
        field("response.select", "Select", Selector, "Where the records are.").told("the whole body").of_answer(),
        field("response.allow_missing", "Allow missing", Bool, "A body without the selector's path gives no records, instead of failing.").or("false").resumable(),
        field("response.fail_when", "Fail when", Selector, "An answer that matches fails the call, such as $.errors.").of_answer().resumable(),
        field("response.allow_statuses", "Allow statuses", List, "Statuses beside 2xx that are no failure, such as 404 or 3xx.").resumable(),
        field("response.format", "Format", Choice(BodyFormat::VARIANTS), "How to read the body; auto goes by Content-Type.").or("auto"),
        field("response.encoding", "Encoding", Text, "The body's character encoding.").told("as the answer says"),
        field("response.content", "Content", Choice(&["body", "full"]), "With full, each record comes with the status and headers.").or("body"),
        field("response.download", "Download to", Path, "A folder for binary bodies and attachments.").per(Per::Call).written(),
        field("response.max_size", "Largest body", Size, "A larger body fails the call.").or("512MiB").resumable(),
    ];
    fields.map(|field| field.on(Form::Select).shaping()).into()
}

#[derive(Debug, Clone)]
pub struct Response {
    pub format: BodyFormat,
    pub encoding: Option<Charset>,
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

pub(in crate::job) fn response(reader: &Reader) -> Response {
    let key = if reader.has("response.select") { "response.select" } else { "pagination.items" };
    let is_graphql = reader.has("request.body.query");
    let format = reader.choice("response.format").unwrap_or(BodyFormat::Auto);
    if matches!(format, BodyFormat::Text | BodyFormat::Binary) {
        for key in
            [key, "response.fail_when", "pagination.next", "poll.select"].into_iter().filter(|key| reader.has(key))
        {
            let cause = format!("`{key}` can't select from a body that is read as `{format}`");
            reader.wrong(key, Mistake::new(cause).fix("remove it, or change `response.format`"));
        }
    }
    Response {
        format,
        encoding: reader.charset("response.encoding"),
        select: reader.selector(key),
        allow_missing: reader.is_on("response.allow_missing"),
        full: reader.word("response.content") == Some("full"),
        allow_statuses: reader.statuses("response.allow_statuses"),
        fail_when: reader
            .selector("response.fail_when")
            .or_else(|| is_graphql.then(|| Selector::parse("$.errors").ok())?),
        download: reader.path("response.download"),
        max_size: reader.read("response.max_size", max_size).unwrap_or_default(),
    }
}

fn max_size(entry: &Entry) -> Parsed<u64> {
    let text = reader::text(entry)?;
    match text.trim().parse::<bytesize::ByteSize>().map(|size| size.as_u64()) {
        Ok(size @ 1..=0xffff_ffff) => Ok(size),
        Ok(_) => {
            Err(Mistake::new("it must be above zero and below 4 GiB")
                .fix("`response.download` takes files of any size"))
        }
        Err(_) => Err(Mistake::new(format!("`{text}` is not a size")).fix("write one such as \"64MiB\"")),
    }
}
