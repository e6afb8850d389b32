//! `$row`, `$vars` and `$run`.

use std::collections::BTreeSet;

use jaq_core::load::parse::{BinaryOp, Pattern};
use jaq_core::path::{Opt, Path};
use jaq_json::Val;

use super::json;
use super::terms::{Term, key, walk};
use super::value::JqValue;
use crate::document::Value;
use crate::stop::Stop;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum JqVariable {
    Row,
    Vars,
    Run,
}

impl JqVariable {
    pub const ALL: [Self; 3] = [Self::Row, Self::Vars, Self::Run];

    pub fn name(self) -> &'static str {
        match self {
            Self::Row => "$row",
            Self::Vars => "$vars",
            Self::Run => "$run",
        }
    }
}

/// What a program is given beside its input. A variable that has no value is null.
#[derive(Clone, Debug, Default)]
pub struct Bindings {
    pub row: Value,
    pub vars: Value,
    pub run: Value,
    /// Ends a slow program early.
    pub stop: Option<Stop>,
}

impl Bindings {
    pub fn get(&self, variable: JqVariable) -> &Value {
        match variable {
            JqVariable::Row => &self.row,
            JqVariable::Vars => &self.vars,
            JqVariable::Run => &self.run,
        }
    }
}

/// A variable that a program reads.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct VariableUse {
    pub variable: JqVariable,
    /// The `name` of `$vars.name`. Without one, any member may be read.
    pub member: Option<String>,
    /// It has a `?`, or stands before a `//`.
    pub is_optional: bool,
}

pub fn uses(mut term: Term<'_>) -> BTreeSet<VariableUse> {
    walk(&mut term, &mut erase_own_variables);
    let mut uses = BTreeSet::new();
    take_uses(&mut term, false, &mut uses);
    uses
}

/// Notes each use and takes it out of the term, so that none is seen twice.
fn take_uses(term: &mut Term<'_>, is_optional: bool, uses: &mut BTreeSet<VariableUse>) {
    let named =
        |term: &Term<'_>| JqVariable::ALL.into_iter().find(|it| matches!(term, Term::Var(name) if *name == it.name()));
    walk(term, &mut |term| match term {
        Term::BinOp(tried, BinaryOp::Alt, _) | Term::TryCatch(tried, _) => take_uses(tried, true, uses),
        Term::Path(start, Path(parts)) => {
            if let Some(variable) = named(start) {
                let is_optional = is_optional || matches!(parts.first(), Some((_, Opt::Optional)));
                uses.insert(VariableUse { variable, member: parts.first().and_then(key), is_optional });
                **start = Term::Id;
            }
        }
        _ => uses.extend(named(term).map(|variable| VariableUse { variable, member: None, is_optional })),
    });
}

/// After `.[] as $row`, `$row` is the program's own.
fn erase_own_variables<'s>(term: &mut Term<'s>) {
    let erase = |names: &[&str], scope: &mut Term<'s>| {
        walk(scope, &mut |term| {
            if matches!(term, Term::Var(name) if names.contains(name)) {
                *term = Term::Id;
            }
        });
    };
    match term {
        Term::BinOp(_, BinaryOp::Pipe(Some(pattern)), scope) => erase(&bound_names(pattern), scope),
        Term::Fold(_, _, pattern, arguments) => {
            arguments.iter_mut().skip(1).for_each(|scope| erase(&bound_names(pattern), scope));
        }
        Term::Def(defs, _) => defs.iter_mut().for_each(|def| erase(&def.args, &mut def.body)),
        _ => {}
    }
}

fn bound_names<'s>(pattern: &Pattern<&'s str>) -> Vec<&'s str> {
    match pattern {
        Pattern::Var(name) => vec![name],
        Pattern::Arr(items) => items.iter().flat_map(bound_names).collect(),
        Pattern::Obj(members) => members.iter().flat_map(|(_, member)| bound_names(member)).collect(),
    }
}

pub fn converted(value: &Value) -> JqValue {
    fn convert(value: &Value) -> Val {
        match value {
            Value::Null => Val::Null,
            Value::Bool(truth) => Val::Bool(*truth),
            Value::Number(digits) => json::number(digits),
            Value::String(text) => json::string(text),
            Value::Array(items) => items.iter().map(convert).collect(),
            Value::Object(members) => {
                Val::obj(members.iter().map(|(key, it)| (json::string(key), convert(it))).collect())
            }
        }
    }
    JqValue::shallow(convert(value))
}
