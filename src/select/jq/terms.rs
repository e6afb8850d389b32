//! Ways to read and walk jaq's syntax tree.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::{BinaryOp, Pattern};
use jaq_core::path::{Opt, Part};

pub type Term<'s> = jaq_core::load::parse::Term<&'s str>;
pub type Def<'s> = jaq_core::load::parse::Def<&'s str>;
pub type PathPart<'s> = (Part<Term<'s>>, Opt);

pub fn pipe<'s>(left: Term<'s>, right: Term<'s>) -> Term<'s> {
    Term::BinOp(Box::new(left), BinaryOp::Pipe(None), Box::new(right))
}

/// The text of a string that has nothing to interpolate.
pub fn literal(term: &Term<'_>) -> Option<String> {
    let Term::Str(None, parts) = term else { return None };
    let parts = parts.iter().map(|part| match part {
        StrPart::Str(text) => Some((*text).to_owned()),
        StrPart::Char(c) => Some(c.to_string()),
        StrPart::Term(_) => None,
    });
    parts.collect()
}

/// The key of `.name` or `["name"]`.
pub fn key((part, _): &PathPart<'_>) -> Option<String> {
    if let Part::Index(index) = part { literal(index) } else { None }
}

/// Visits a term and then, in the order of the text, all that are inside it.
pub fn walk<'s>(term: &mut Term<'s>, visit: &mut impl FnMut(&mut Term<'s>)) {
    visit(term);
    let inner: Vec<&mut Term<'s>> = match term {
        Term::Id | Term::Recurse | Term::Num(_) | Term::Break(_) | Term::Var(_) | Term::Arr(None) => Vec::new(),
        Term::Str(_, parts) => {
            parts.iter_mut().filter_map(|part| if let StrPart::Term(term) = part { Some(term) } else { None }).collect()
        }
        Term::Arr(Some(term)) | Term::Neg(term) | Term::Label(_, term) => vec![term],
        Term::Obj(members) => members.iter_mut().flat_map(|(key, value)| [key].into_iter().chain(value)).collect(),
        Term::BinOp(left, BinaryOp::Pipe(Some(pattern)), right) => {
            [&mut **left].into_iter().chain(pattern_keys(pattern)).chain([&mut **right]).collect()
        }
        Term::BinOp(left, _, right) => vec![left, right],
        Term::Fold(_, source, pattern, arguments) => {
            [&mut **source].into_iter().chain(pattern_keys(pattern)).chain(arguments).collect()
        }
        Term::TryCatch(tried, caught) => [&mut **tried].into_iter().chain(caught.as_deref_mut()).collect(),
        Term::IfThenElse(branches, otherwise) => {
            branches.iter_mut().flat_map(|(test, then)| [test, then]).chain(otherwise.as_deref_mut()).collect()
        }
        Term::Def(defs, body) => defs.iter_mut().map(|def| &mut def.body).chain([&mut **body]).collect(),
        Term::Call(_, arguments) => arguments.iter_mut().collect(),
        Term::Path(start, path) => {
            let indexes = path.0.iter_mut().flat_map(|(part, _)| match part {
                Part::Index(index) => [Some(index), None],
                Part::Range(from, to) => [from.as_mut(), to.as_mut()],
            });
            [&mut **start].into_iter().chain(indexes.flatten()).collect()
        }
    };
    inner.into_iter().for_each(|term| walk(term, visit));
}

fn pattern_keys<'t, 's>(pattern: &'t mut Pattern<&'s str>) -> Vec<&'t mut Term<'s>> {
    match pattern {
        Pattern::Var(_) => Vec::new(),
        Pattern::Arr(items) => items.iter_mut().flat_map(pattern_keys).collect(),
        Pattern::Obj(members) => {
            members.iter_mut().flat_map(|(key, inner)| [key].into_iter().chain(pattern_keys(inner))).collect()
        }
    }
}

/// The keys that it looks up by name in the data, each once.
pub fn names(mut term: Term<'_>) -> Vec<String> {
    let mut names = indexmap::IndexSet::new();
    walk(&mut term, &mut |term| match term {
        // A key that is assigned to need not be there.
        Term::BinOp(place, BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt, _) => {
            walk(place, &mut |term| {
                if let Term::Path(_, path) = term {
                    path.0.retain(|part| key(part).is_none());
                }
            });
        }
        Term::Path(start, _) if matches!(**start, Term::Var("$vars" | "$run")) => {}
        Term::Path(_, path) => names.extend(path.0.iter().filter_map(key)),
        Term::Obj(members) => {
            names.extend(members.iter().filter(|(_, value)| value.is_none()).filter_map(|(key, _)| literal(key)));
        }
        Term::Call("has", arguments) => names.extend(arguments.iter().filter_map(literal)),
        _ => {}
    });
    names.into_iter().collect()
}
