//! Why a program gave nothing, only nulls or an error: what left each stage of its pipe, and the nearest key.

use std::ops::ControlFlow::Continue;

use jaq_core::load::lex::Lexer;
use jaq_core::load::span;
use regex::{NoExpand, Regex};

use super::limits::{self, JqLimits};
use super::lookups::{Lookup, Lookups};
use super::{Bindings, JqError, JqProgram};
use crate::document::{Node, Value};
use crate::select::absence::only_keys;
use crate::select::explain::{Explanation, StepCount, Unit};
use crate::select::{Misspelling, UnseenNames, is_near};
use crate::text::{excerpt, nearest, printable};

/// Each stage runs all that is before it again, so the last of these takes in the rest.
const MOST_STAGES: usize = 12;
const LONGEST_STAGE: usize = 60;

/// What a program gave.
#[derive(Default)]
struct OutputCount {
    values: usize,
    nulls: usize,
    error: Option<JqError>,
}

impl JqProgram {
    pub fn explain(&self, root: Node<'_>, bindings: &Bindings) -> Explanation {
        let mut explanation = Explanation::default();
        let code = self.code();
        let mut start = 0;
        for stage in self.stages() {
            let (tally, lookups) = stage.tally(root, bindings);
            let end = stage.code().len();
            let step = excerpt(code[start..end].trim(), LONGEST_STAGE);
            explanation.steps.push(StepCount {
                step: printable(&step).into_owned(),
                nodes: tally.values,
                unit: Unit::Value,
            });
            start = end + 1;

            let is_all_null = tally.values > 0 && tally.nulls == tally.values;
            let missing = lookups.missing_key();
            let reason = match (tally.error, missing) {
                (Some(error), Some(missing)) => format!("{error}; {missing}"),
                (Some(error), None) => error.to_string(),
                (None, Some(missing)) if tally.values == 0 => missing,
                (None, None) if tally.values == 0 => "no value is left there".into(),
                // A later stage may turn null into something, as `// 0` does.
                (None, _) if !is_all_null || (end < code.len() && !self.tally(root, bindings).0.is_miss()) => continue,
                (None, Some(missing)) => format!("only null is left there; {missing}"),
                (None, None) => "only null is left there".into(),
            };
            explanation.reason = printable(&reason).into_owned();
            break;
        }
        explanation
    }

    /// Adds to a failure the key that the program looked for and never found, with the nearest one.
    pub fn with_hint(&self, error: JqError, root: Node<'_>, bindings: &Bindings) -> JqError {
        let JqError::Failed(message) = &error else { return error };
        let missing = self.tally(root, bindings).1.missing_key();
        missing.map(|missing| JqError::Failed(format!("{message}; {}", printable(&missing)))).unwrap_or(error)
    }

    /// The program with the near name in place of its own.
    pub fn corrected(&self, Misspelling { name, near, .. }: &Misspelling) -> Option<Self> {
        let quoted = |key: &str| Value::from(key).to_string();
        let code = self.code().replace(&quoted(name), &quoted(near));
        let as_step = Regex::new(&format!(r"\.{}\b", regex::escape(name))).ok()?;
        Self::parse(&as_step.replace_all(&code, NoExpand(&format!(".{}", quoted(near))))).ok()
    }

    /// Looks for each unseen name at the places in this body where the program does.
    pub fn look_for(&self, unseen: &mut UnseenNames, root: Node<'_>, bindings: &Bindings) {
        for (name, lookup) in self.tally(root, bindings).1.0 {
            if lookup.was_found {
                unseen.occurred(&name);
            } else if unseen.names.contains(&name) {
                // In `.error // .errors`, neither is a misspelling of the other.
                let near = lookup.keys.iter().filter(|key| is_near(&name, key) && self.names().all(|own| own != *key));
                near.for_each(|near| unseen.add_near(&name, near, false));
            }
        }
    }

    fn tally(&self, root: Node<'_>, bindings: &Bindings) -> (OutputCount, Lookups) {
        let mut tally = OutputCount::default();
        let mut lookups = self.new_lookups(root);
        let limits = JqLimits { stop: bindings.stop.clone(), ..JqLimits::while_typing(root.raw().len()) };
        let outcome = self.run_with(root, bindings, &limits, Some(&mut lookups), &mut |json| {
            tally.values += 1;
            tally.nulls += usize::from(json == b"null");
            Continue(())
        });
        tally.error = outcome.err();
        (tally, lookups)
    }

    /// The program up to each `|` at which it could end, and then all of it.
    fn stages(&self) -> impl Iterator<Item = JqProgram> {
        let code = self.code();
        let pipes = limits::with_stack_for(code, || {
            let tokens = Lexer::new(code).lex().unwrap_or_default();
            tokens.iter().filter(|token| token.0 == "|").map(|token| span(code, token.0).start).collect::<Vec<_>>()
        });
        let stage = |end: usize| JqProgram::parse(&code[..end]).ok();
        let early = pipes.unwrap_or_default().into_iter().filter_map(stage).take(MOST_STAGES - 1);
        early.chain(std::iter::once(code.len()).filter_map(stage))
    }
}

impl OutputCount {
    fn is_miss(&self) -> bool {
        self.error.is_some() || self.nulls == self.values
    }
}

impl Lookups {
    /// A key with a near one comes first: any other may be absent by design.
    pub(super) fn missing_key(&self) -> Option<String> {
        let missing = || self.0.iter().filter(|(_, lookup)| !lookup.was_found);
        let misspelt = missing().find_map(|(name, Lookup { keys, keys_of_items, .. })| {
            let others = keys.iter().filter(|key| !self.0.contains_key(*key));
            match (nearest(name, others), nearest(name, keys_of_items)) {
                (Some(near), _) => Some(format!("there is no key `{name}`; did you mean `{near}`?")),
                (None, Some(near)) => Some(format!("an array needs `[]` before a name; did you mean `[].{near}`?")),
                (None, None) => None,
            }
        });
        misspelt.or_else(|| {
            let (name, lookup) = missing().find(|(_, lookup)| lookup.misses > 0)?;
            Some(format!("there is no key `{name}`{}", only_keys(&lookup.keys)))
        })
    }
}
