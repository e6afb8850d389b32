//! `$row`, `$vars` and `$run`.

use std::collections::BTreeSet;

use jaq_core::path::Path;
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
}

pub fn uses(mut term: Term<'_>) -> BTreeSet<VariableUse> {
    let variable =
        |term: &Term<'_>| JqVariable::ALL.into_iter().find(|it| matches!(term, Term::Var(name) if *name == it.name()));
    let mut uses = BTreeSet::new();
    let mut bound = Vec::new();
    walk(&mut term, &mut |term| match term {
        Term::Path(start, Path(parts)) => {
            if let Some(variable) = variable(start) {
                uses.insert(VariableUse { variable, member: parts.first().and_then(key) });
                **start = Term::Id;
            }
        }
        Term::BinOp(_, jaq_core::load::parse::BinaryOp::Pipe(Some(pattern)), _) | Term::Fold(_, _, pattern, _) => {
            bound_names(pattern, &mut bound);
        }
        Term::Def(defs, _) => bound.extend(defs.iter().flat_map(|def| &def.args)),
        _ => uses.extend(variable(term).map(|variable| VariableUse { variable, member: None })),
    });
    // After `.[] as $row`, `$row.id` may well be the program's own.
    let loosened = |VariableUse { variable, member }| VariableUse {
        variable,
        member: member.filter(|_: &String| !bound.contains(&variable.name())),
    };
    uses.into_iter().map(loosened).collect()
}

fn bound_names<'s>(pattern: &jaq_core::load::parse::Pattern<&'s str>, names: &mut Vec<&'s str>) {
    use jaq_core::load::parse::Pattern;
    match pattern {
        Pattern::Var(name) => names.push(name),
        Pattern::Arr(items) => items.iter().for_each(|item| bound_names(item, names)),
        Pattern::Obj(members) => members.iter().for_each(|(_, member)| bound_names(member, names)),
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
