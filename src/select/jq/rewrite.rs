//! Changes to a program's syntax tree, where neither a definition nor the value type can make jaq act as jq does.

use std::mem::take;

use jaq_core::load::parse::BinaryOp;

use super::terms::{Term, pipe, walk};

/// Changes one term, and not those inside it.
pub fn adapt(term: &mut Term<'_>) {
    match term {
        // `def f(g): f(g + 1)` chains closures, and dropping a long chain overflows the stack. With something left to
        // do after the call it is no tail call, so the limit on recursion bounds the chain.
        Term::Def(defs, _) => {
            for def in defs.iter_mut().filter(|def| def.args.iter().any(|argument| !argument.starts_with('$'))) {
                def.body = pipe(take(&mut def.body), Term::Id);
            }
        }
        // jaq can find the paths of these, but can't assign through them.
        Term::BinOp(place, BinaryOp::Assign | BinaryOp::Update | BinaryOp::UpdateMath(_) | BinaryOp::UpdateAlt, _) => {
            let needs_paths = has(place, |term| {
                matches!(term, Term::TryCatch(..) | Term::Call("first" | "last" | "limit" | "nth", _))
            });
            if needs_paths {
                **place = Term::Call("_places", vec![take(place)]);
            }
        }
        // Where an update gives nothing, jq goes on with null, and jaq would drop the whole result.
        Term::Fold("reduce", _, _, arguments) => {
            if let [_, update] = &mut arguments[..]
                && has(update, |term| matches!(term, Term::Call("select" | "empty", _)))
            {
                *update = Term::Call("_last_or_null", vec![take(update)]);
            }
        }
        _ => {}
    }
}

fn has(term: &mut Term<'_>, is_sought: fn(&Term<'_>) -> bool) -> bool {
    let mut is_there = false;
    walk(term, &mut |inner| is_there |= is_sought(inner));
    is_there
}
