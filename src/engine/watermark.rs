//! What a page's records mean for the next incremental run.

use super::answer::Found;
use super::fetch::Caller;
use super::store::state::Watermark;
use super::{Fault, shape};
use crate::document::{Kind, Node, Value};
use crate::http::Response;

/// The greatest value at `state.watermark` among the records.
#[expect(clippy::ptr_arg)]
pub fn observe(caller: &Caller, response: &Response, found: &mut Vec<Found>) -> Result<Option<Value>, Fault> {
    let plan = &caller.plan;
    let Some(selector) = plan.job.state.as_ref().and_then(|state| state.watermark.as_ref()) else { return Ok(None) };
    let mut greatest = Watermark::new(plan.run.started, None);
    let mut offer = |record: Node| {
        let matches = selector.select(record);
        plan.misses.note("state.watermark", !matches.is_empty(), || Some(selector.explain(record).to_string()));
        matches.into_iter().for_each(|node| greatest.offer(node.to_value()));
    };
    for found in found.iter() {
        match found {
            Found::Node(node) if !plan.job.response.full && node.kind() == Kind::Object => offer(*node),
            other => offer(Value::Object(shape::record(plan, response, other.to_value())).to_document().root()),
        }
    }
    Ok(greatest.value)
}
