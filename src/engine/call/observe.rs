//! What a page's records add to `[state]`.

use std::collections::HashMap;

use xxhash_rust::xxh3::xxh3_128;

use super::shape;
use crate::document::{Kind, Node, Value};
use crate::engine::CallError;
use crate::engine::answer::{KeySelector, Selected};
use crate::engine::caller::Caller;
use crate::engine::state::incremental::count;
use crate::engine::state::watermark::Watermark;
use crate::http::Response;

/// Finds the watermark of a page's records, and takes out those that the last run has already appended.
pub fn observe(
    caller: &Caller,
    response: &Response,
    found: &mut Vec<Selected>,
) -> Result<Option<Watermark>, CallError> {
    let plan = &caller.plan;
    let selector = plan.job.state.as_ref().and_then(|state| state.watermark.as_ref());
    let (Some(incremental), Some(selector)) = (&plan.incremental, selector) else { return Ok(None) };
    let selector = KeySelector::new(caller, "state.watermark", selector)?;
    let written = incremental.start_of(&plan.run.state, caller.scope.rows()).written;
    let mut greatest = Watermark::default();
    let mut offer = |record: Node, digest: Option<u128>| {
        let matches = selector.select(record)?;
        plan.misses.note(selector.key, matches.first().is_some(), || Some(selector.explain(record)));
        matches.nodes().iter().try_for_each(|node| incremental.order.offer(&mut greatest, node.to_value(), digest))
    };
    let mut dropped: HashMap<u128, usize> = HashMap::new();
    for record in std::mem::take(found) {
        let digest = incremental.drops_repeats.then(|| digest(&record));
        match &record {
            Selected::Node(node) if !plan.job.response.full && node.kind() == Kind::Object => offer(*node, digest)?,
            other => {
                offer(Value::Object(shape::record(plan, response, other.to_value())).to_document().root(), digest)?
            }
        }
        match digest.filter(|digest| count(&written, *digest) > dropped.get(digest).copied().unwrap_or(0)) {
            Some(digest) => *dropped.entry(digest).or_default() += 1,
            None => found.push(record),
        }
    }
    Ok(Some(greatest))
}

fn digest(record: &Selected) -> u128 {
    let mut json = Vec::new();
    match record {
        Selected::Node(node) => node.write_json(&mut json),
        Selected::Whole(value) => value.write_json(&mut json),
    }
    xxh3_128(&json)
}
