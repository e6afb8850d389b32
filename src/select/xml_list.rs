//! XML has no arrays: an element becomes one only where it repeats. So that a selector gives the same for one item
//! as for many, a step in brackets takes an element that comes once for a list of one.

use std::ops::ControlFlow::{self, Continue};

use super::evaluate::{Evaluator, NodeVisitor};
use super::filter::Context;
use super::plan::{Expr, Path, PathStep, Pick};
use crate::document::{Kind, Node};

/// The root element can't repeat, and an empty element is how XML writes an empty list.
pub fn is_list_of_one(node: Node<'_>) -> bool {
    node.document().is_xml()
        && node.key().is_some()
        && node.is_element()
        && node.ancestors().nth(1).is_some()
        && node.raw() != "\"\""
}

impl<'d> Evaluator<'_, 'd> {
    /// What the pick finds in a list of just `item`, or `None` if it does not take it for one.
    pub fn pick_in_list_of_one(
        &self,
        step: &PathStep,
        pick: &Pick,
        item: Node<'d>,
        sink: NodeVisitor<'_, 'd>,
    ) -> Option<ControlFlow<()>> {
        if step.descends || !is_list_of_one(item) {
            return None;
        }
        let is_picked = match pick {
            Pick::Children if !self.plan.text[step.span.clone()].trim_start().starts_with('.') => true,
            Pick::Slice(slice) => slice.indexes(1).next().is_some(),
            Pick::Filter(test) if !is_about_children(test, item) => self.test(test, Context::of(item)),
            _ => return None,
        };
        Some(if is_picked { sink(item) } else { Continue(()) })
    }
}

/// As in `$.Envelope.Body[?@.faultcode]`, where the name is not the element's own but a child's.
fn is_about_children(test: &Expr, element: Node<'_>) -> bool {
    let first_names = test.paths().into_iter().filter_map(|path| match path {
        Path::Relative(steps) => steps.first()?.picks.first()?.name(),
        Path::Anchored(_) => None,
    });
    let names: Vec<_> = first_names.collect();
    let has_one = |node: Node| names.iter().any(|name| node.get(name).is_some());
    element.kind() == Kind::Object && !has_one(element) && (names.is_empty() || element.children().any(has_one))
}
