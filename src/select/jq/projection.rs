//! Which part of a document a program can read, so that only that part is converted to jaq's values.

use jaq_core::load::lex::StrPart;
use jaq_core::load::parse::BinaryOp;
use jaq_core::path::{Part, Path};

use super::terms::{PathPart, Term, key, literal, pipe};

#[derive(Clone, Debug, PartialEq)]
pub enum Projection {
    Whole,
    /// Of an object, only these members. Any other value is needed whole.
    Members(Vec<(String, Projection)>),
}

impl Projection {
    const NOTHING: Self = Self::Members(Vec::new());

    /// What a term reads of its input, if `later` is what is read of its outputs.
    pub fn of(term: &Term<'_>, later: &Self) -> Self {
        let whole = |term: &Term<'_>| Self::of(term, &Self::Whole);
        match term {
            Term::Id => later.clone(),
            Term::Num(_) | Term::Var(_) | Term::Arr(None) => Self::NOTHING,
            Term::Arr(Some(inner)) | Term::Neg(inner) => whole(inner),
            Term::Str(_, parts) => Self::union(parts.iter().map(|part| match part {
                StrPart::Term(inner) => whole(inner),
                StrPart::Str(_) | StrPart::Char(_) => Self::NOTHING,
            })),
            Term::Obj(members) => Self::union(members.iter().map(|(key, value)| match (literal(key), value) {
                (_, Some(value)) => Self::union([whole(key), whole(value)]),
                (Some(key), None) => Self::Members(vec![(key, Self::Whole)]),
                (None, None) => Self::Whole,
            })),
            Term::Path(start, Path(parts)) if is_constant(start, parts) => Self::along(parts, later),
            Term::BinOp(left, BinaryOp::Pipe(None), right) => Self::of(left, &Self::of(right, later)),
            Term::BinOp(left, BinaryOp::Comma | BinaryOp::Alt, right) => {
                Self::union([Self::of(left, later), Self::of(right, later)])
            }
            Term::BinOp(left, BinaryOp::And | BinaryOp::Or | BinaryOp::Math(_) | BinaryOp::Cmp(_), right) => {
                Self::union([whole(left), whole(right)])
            }
            Term::Call("null" | "true" | "false" | "empty", arguments) if arguments.is_empty() => Self::NOTHING,
            Term::Call("select", test) if test.len() == 1 => Self::union([whole(&test[0]), later.clone()]),
            // Among these is `def`, which could give the names above another meaning.
            _ => Self::Whole,
        }
    }

    fn along(parts: &[PathPart<'_>], later: &Self) -> Self {
        parts.iter().rev().fold(later.clone(), |inner, part| match key(part) {
            Some(key) => Self::Members(vec![(key, inner)]),
            None => Self::Whole,
        })
    }

    fn union(projections: impl IntoIterator<Item = Self>) -> Self {
        let mut all: Vec<(String, Self)> = Vec::new();
        for projection in projections {
            let Self::Members(members) = projection else { return Self::Whole };
            for (key, inner) in members {
                match all.iter_mut().find(|(known, _)| *known == key) {
                    Some((_, known)) => *known = Self::union([std::mem::replace(known, Self::Whole), inner]),
                    None => all.push((key, inner)),
                }
            }
        }
        Self::Members(all)
    }
}

/// Whether a path starts at the input and has no index like `[.at]`, which is worked out from that input.
fn is_constant(start: &Term<'_>, parts: &[PathPart<'_>]) -> bool {
    let is_plain = |part: &PathPart<'_>| matches!(part.0, Part::Index(Term::Num(_)) | Part::Range(None, None));
    matches!(start, Term::Id) && parts.iter().all(|part| is_plain(part) || key(part).is_some())
}

/// The keys that a program starts with, which can be followed in the flat document.
pub struct LeadingPath {
    pub keys: Vec<String>,
    /// Whether `[]` follows them.
    pub iterates: bool,
}

impl LeadingPath {
    /// Splits a program into its leading path and what is done with each value there.
    pub fn split(term: Term<'_>) -> (Self, Term<'_>) {
        let mut path = Self { keys: Vec::new(), iterates: false };
        let rest = path.take_from(term);
        (path, rest)
    }

    fn take_from<'s>(&mut self, term: Term<'s>) -> Term<'s> {
        match term {
            _ if self.iterates => term,
            Term::Def(defs, body) => Term::Def(defs, Box::new(self.take_from(*body))),
            Term::BinOp(left, BinaryOp::Pipe(None), right) => match self.take_from(*left) {
                Term::Id => self.take_from(*right),
                left => pipe(left, *right),
            },
            Term::Path(start, Path(mut parts)) if is_constant(&start, &parts) => {
                let keys: Vec<String> = parts.iter().map_while(key).collect();
                self.iterates = matches!(parts.get(keys.len()), Some((Part::Range(None, None), _)));
                parts.drain(..keys.len() + usize::from(self.iterates));
                self.keys.extend(keys);
                if parts.is_empty() { Term::Id } else { Term::Path(start, Path(parts)) }
            }
            _ => term,
        }
    }
}
