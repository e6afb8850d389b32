//! What comes in and what goes out: `[response]`, `[records]`, `[input]`, `[errors]`, `[output]`, `[state]`, `[audit]`.

use strum::VariantNames;

use super::Reader;
use super::reader::{self, Parsed};
use crate::document::{Kind, Value};
use crate::job::fields::ITEM_KINDS;
use crate::job::{
    Audit, Batch, BodyFormat, Entry, Errors, Input, InputSource, Merge, Mistake, Mode, Output, Records, Response,
    State, Type,
};
use crate::select::{RecordPath, Selector};

pub fn response(reader: &Reader) -> Response {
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
        encoding: reader.charset("response.encoding").map(|charset| charset.encoding),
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

fn type_of(_: &str, entry: &Entry) -> Parsed<Type> {
    Ok(reader::word(entry, Type::VARIANTS)?.parse().unwrap_or(Type::String))
}

pub fn records(reader: &Reader) -> Records {
    fn by_path<T>(reader: &Reader, key: &str, parse: impl Fn(&str, &Entry) -> Parsed<T>) -> Vec<(RecordPath, T)> {
        let rule = |path: &str, entry: &Entry| {
            let wrong = |message| Mistake::new(format!("`{path}`: {message}")).at(entry.key_place.clone());
            Ok((RecordPath::parse(path).map_err(|error| wrong(error.message))?, parse(path, entry)?))
        };
        reader.table(key, rule).into_iter().map(|(_, rule)| rule).collect()
    }
    let kind = |_: &str, entry: &Entry| {
        Ok(match reader::word(entry, ITEM_KINDS)? {
            "object" => Kind::Object,
            "array" => Kind::Array,
            "string" => Kind::String,
            "number" => Kind::Number,
            _ => Kind::Bool,
        })
    };
    for key in ["records.fields", "records.schema"] {
        if reader.tree.get(key).and_then(Entry::table).is_some_and(|table| table.is_empty()) {
            reader.wrong(
                key,
                Mistake::new(format!("an empty `{key}` would empty every record")).fix("name a column, or remove it"),
            );
        }
    }
    Records {
        keep_items: by_path(reader, "records.keep_items", kind),
        cast: by_path(reader, "records.cast", type_of),
        doubles: reader.word("records.numbers") == Some("double"),
        fields: reader.shape("records.fields"),
        schema: reader.has("records.schema").then(|| reader.table("records.schema", type_of).into_iter().collect()),
    }
}

pub fn batch(reader: &Reader) -> Batch {
    reader.at_most_one(&["input.rows_per_call", "input.group_by"]);
    if let Some(columns) = reader.list("input.group_by", reader::text).filter(|columns| !columns.is_empty()) {
        return Batch::GroupBy(columns);
    }
    let size = |entry: &Entry| {
        let text = reader::text(entry)?;
        match text.trim().parse() {
            Ok(1) => Ok(Batch::One),
            Ok(rows @ 2..) => Ok(Batch::Rows(rows)),
            _ if text.trim().eq_ignore_ascii_case("all") => Ok(Batch::All),
            _ => Err(Mistake::new("it takes a whole number from 1, or \"all\"")),
        }
    };
    reader.read("input.rows_per_call", size).unwrap_or(Batch::One)
}

pub fn input(reader: &Reader, batch: Batch) -> Input {
    reader.at_most_one(&["input.path", "input.rows", "input.files", "input.job"]);
    let row = |entry: &Entry| match entry.to_value() {
        Value::Object(row) => Ok(row),
        _ => Err(Mistake::new("each row is a table").fix("write `{ id = 1 }`")),
    };
    let source = (reader.path("input.path").map(InputSource::Path))
        .or_else(|| reader.list("input.rows", row).map(InputSource::Rows))
        .or_else(|| reader.path("input.files").map(InputSource::Files))
        .or_else(|| reader.path("input.job").map(InputSource::Job));
    let merge = match reader.word("input.merge") {
        Some("join") | None if batch == Batch::One => Merge::Join,
        Some("join") => {
            let cause = "`join` puts one row beside its records, and this job sends several rows in a call";
            reader.wrong("input.merge", Mistake::new(cause).fix("use `zip`, `passthrough` or `replace`"));
            Merge::Join
        }
        Some("passthrough") => Merge::Passthrough,
        Some("zip") => Merge::Zip {
            shift: reader.number("input.shift", -1_000_000..=1_000_000).unwrap_or_default(),
            reject_when: reader.selector("input.reject_when"),
        },
        _ => Merge::Replace,
    };
    Input {
        source,
        format: reader.choice("input.format"),
        select: reader.selector("input.select"),
        delimiter: reader.delimiter("input.delimiter"),
        skip_rows: reader.number("input.skip_rows", 0..=1_000_000),
        encoding: reader.charset("input.encoding").map(|charset| charset.for_reading()),
        types: reader.table("input.types", type_of).into_iter().collect(),
        batch,
        merge,
    }
}

pub fn errors(reader: &Reader) -> Errors {
    Errors { go_on: reader.is_on("errors.continue"), rejects: reader.path("errors.rejects") }
}

pub fn output(reader: &Reader) -> Output {
    let mode = match reader.word("output.mode") {
        Some("append") => Mode::Append,
        Some("upsert") => {
            let key = reader.list("output.key", reader::text).unwrap_or_default();
            if key.is_empty() && !reader.has_mistake_at("output.key") {
                let cause = "`upsert` needs `output.key`, the columns that identify a record";
                reader.wrong("output.key", Mistake::new(cause).fix("write `key = [\"id\"]`"));
            }
            Mode::Upsert(key)
        }
        _ => Mode::Replace,
    };
    let path = reader.path("output.path");
    if reader.has("state") && path.as_ref().is_some_and(|path| path.template.source() != "-") {
        reader.require("output.mode", Output::MODE_WITH_STATE);
    }
    Output {
        path,
        format: reader.choice("output.format"),
        mode,
        flatten: reader.flag("output.flatten"),
        delimiter: reader.delimiter("output.delimiter"),
        encoding: reader.charset("output.encoding"),
        escape_formulas: reader.is_on("output.escape_formulas"),
        table: reader.name("output.table").unwrap_or_default(),
    }
}

pub fn state(reader: &Reader) -> Option<State> {
    reader.tree.get("state")?;
    reader.require("state.path", "it names the file that remembers the last run");
    let watermark = reader.selector("state.watermark");
    Some(State { path: reader.path("state.path")?, watermark })
}

pub fn audit(reader: &Reader) -> Option<Audit> {
    reader.tree.get("audit")?;
    reader.require("audit.path", "it names the SQLite file for the calls");
    let (table, request_body) = (reader.name("audit.table").unwrap_or_default(), reader.is_on("audit.request_body"));
    Some(Audit { path: reader.path("audit.path")?, table, request_body })
}
