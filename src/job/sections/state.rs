//! `[state]`.

use crate::job::check::reader::{self, Parsed, Reader};
use crate::job::fields::{Field, Form, Kind::*, field};
use crate::job::{Entry, Mistake};
use crate::select::Selector;
use crate::template::{PathTemplate, Template};

#[rustfmt::skip]
pub(in crate::job) fn state_fields() -> Vec<Field> {
    let fields = [
        field("state.path", "State file", Path, "Remembers run.last and run.watermark from one run to the next.").written().resumable(),
        field("state.watermark", "Watermark", Selector, "The greatest value here, in any record, becomes run.watermark."),
        field("state.format", "Watermark format", Text, "How to compare watermarks: unix, unix_ms, number, text, or a pattern such as %m/%d/%Y.").told("by their spelling").beside("state.watermark"),
        field("state.key", "State key", List, "The input columns by which each row has a state of its own.").told("those in the request").beside("state.path"),
        field("state.owner", "State owner", Template, "A label for whose state it is, in place of the server's address and the variables.").beside("state.path").resumable(),
    ];
    fields.map(|field| field.on(Form::Output)).into()
}

#[derive(Debug, Clone)]
pub struct StateSpec {
    pub path: PathTemplate,
    pub watermark: Option<Selector>,
    pub format: WatermarkFormat,
    /// `None` goes by the request. An empty list gives all rows one state.
    pub key: Option<Vec<String>>,
    pub owner: Option<Template>,
}

#[derive(Debug, Clone, Default)]
pub enum WatermarkFormat {
    #[default]
    Auto,
    Unix,
    UnixMs,
    Number,
    Text,
    /// For strftime.
    Pattern(String),
}

pub(in crate::job) fn state(reader: &Reader) -> Option<StateSpec> {
    reader.tree.get("state")?;
    reader.require("state.path", "it names the file that remembers the last run");
    let watermark = reader.selector("state.watermark");
    let format = reader.read("state.format", format).unwrap_or_default();
    let key = reader.list("state.key", reader::text);
    let owner = reader.template("state.owner");
    Some(StateSpec { path: reader.path("state.path")?, watermark, format, key, owner })
}

fn format(entry: &Entry) -> Parsed<WatermarkFormat> {
    let text = reader::text(entry)?;
    if text.contains('%') {
        let sample = jiff::Timestamp::UNIX_EPOCH.to_zoned_datetime(jiff::tz::TimeZone::UTC);
        let unfit = |error| Mistake::new(format!("`{text}` is not a strftime pattern: {error}"));
        jiff::fmt::strtime::format(&text, &sample).map_err(unfit)?;
        return Ok(WatermarkFormat::Pattern(text));
    }
    let word = reader::word(entry, &["unix", "unix_ms", "number", "text"]);
    Ok(match word.map_err(|mistake| mistake.fix("for a date, write a pattern such as \"%m/%d/%Y\""))? {
        "unix" => WatermarkFormat::Unix,
        "unix_ms" => WatermarkFormat::UnixMs,
        "number" => WatermarkFormat::Number,
        _ => WatermarkFormat::Text,
    })
}
