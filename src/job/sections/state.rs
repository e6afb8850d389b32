//! `[state]`.

use crate::job::check::reader::Reader;
use crate::job::fields::{Field, Form, Kind::*, field};
use crate::select::Selector;
use crate::template::PathTemplate;

#[rustfmt::skip]
pub(in crate::job) fn state_fields() -> Vec<Field> {
    let fields = [
        field("state.path", "State file", Path, "Remembers run.last and run.watermark from one run to the next.").written(),
        field("state.watermark", "Watermark", Selector, "The greatest value here, in any record, becomes run.watermark."),
    ];
    fields.map(|field| field.on(Form::Output)).into()
}

#[derive(Debug, Clone)]
pub struct State {
    pub path: PathTemplate,
    pub watermark: Option<Selector>,
}

pub(in crate::job) fn state(reader: &Reader) -> Option<State> {
    reader.tree.get("state")?;
    reader.require("state.path", "it names the file that remembers the last run");
    let watermark = reader.selector("state.watermark");
    Some(State { path: reader.path("state.path")?, watermark })
}
