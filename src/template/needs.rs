//! Which names a template uses, known before it is rendered: a missing one can then stop a run unsent.

use std::collections::BTreeMap;

use regex::Regex;

use super::jinja::{self, Program};
use super::scan::{Hole, Part};
use super::source::Traits;
use crate::secret::is_credential_name;

/// Each name maps to whether it must have a value; one with a `default` need not.
pub type Names = BTreeMap<String, bool>;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Needs {
    pub env: Names,
    pub vars: Names,
    pub run: Names,
    pub columns: Names,
    /// It reads `vars` whole, or by a name that it works out.
    pub all_vars: bool,
    /// It reads the input row or rows in any way.
    pub row: bool,
    /// It reads `rows`, not only the first row of a call.
    pub all_rows: bool,
    pub paging: bool,
    /// It reads `record` or `http`.
    pub response: bool,
    pub http: bool,
    /// It reads an `env` name like a credential, or uses `| secret`.
    pub secret: bool,
    /// It calls `now()` or `uuid()`.
    pub varies: bool,
}

/// Compiles a pattern that is fixed in the source.
pub fn pattern(source: &str) -> Regex {
    Regex::new(source).expect("a fixed pattern, covered by tests")
}

impl Needs {
    pub(super) fn of(parts: &[Part], program: Option<&Program>) -> Needs {
        let code = || parts.iter().filter_map(Part::code);
        let traits = program.map(|_| Traits::of(&code().collect::<Vec<_>>().join("\n"))).unwrap_or_default();
        let mut needs = Needs { secret: traits.has_secret, varies: traits.varies, ..Needs::default() };
        for part in parts {
            match part {
                // Beside tags it may be a loop's variable. If not, the program has its name.
                Part::Hole(hole) if hole.spelling.starts_with("{{") && program.is_some() => {}
                Part::Hole(hole) => needs.add_hole(&hole.kind),
                Part::Text(_) | Part::Tag(_) => {}
            }
        }
        for path in program.into_iter().flat_map(Program::names) {
            needs.add_name(path, !traits.guards(path));
        }
        if traits.is_conditional {
            // A branch may never be taken. Where no row decides, rendering it once shows what is really missing.
            let outer = [&mut needs.env, &mut needs.vars].into_iter().filter(|_| !needs.row);
            outer.chain([&mut needs.columns]).flatten().for_each(|(_, required)| *required = false);
        }
        needs
    }

    fn add_hole(&mut self, hole: &Hole) {
        match hole {
            Hole::Name(path) => self.add_name(path, true),
            Hole::Param(template) => self.merge(template.needs()),
            Hole::Select(selection) if selection.of_row => {
                let path = ["input".to_owned()].into_iter().chain(selection.column.clone().map(|(name, _)| name));
                self.add_name(&path.collect::<Vec<_>>(), selection.fallback.is_none());
            }
            Hole::Select(_) => self.response = true,
            Hole::Expression(source) => jinja::names_in(source).iter().for_each(|path| self.add_name(path, true)),
        }
    }

    fn add_name(&mut self, path: &[String], required: bool) {
        let Some((root, rest)) = path.split_first() else { return };
        let (names, name) = match root.as_str() {
            "env" => {
                self.secret |= rest.first().is_some_and(|name| is_credential_name(name));
                (&mut self.env, rest.first())
            }
            "vars" => {
                self.all_vars |= rest.is_empty();
                (&mut self.vars, rest.first())
            }
            "run" => (&mut self.run, rest.first()),
            "paging" => return self.paging = true,
            "rows" => {
                self.all_rows = true;
                return self.row = true;
            }
            "record" | "http" => {
                self.http |= root == "http";
                return self.response = true;
            }
            _ => {
                self.row = true;
                (&mut self.columns, if root == "input" { rest.first() } else { Some(root) })
            }
        };
        if let Some(name) = name {
            *names.entry(name.clone()).or_default() |= required;
        }
    }

    pub fn merge(&mut self, other: &Needs) {
        let lists = [&mut self.env, &mut self.vars, &mut self.run, &mut self.columns];
        for (own, others) in lists.into_iter().zip([&other.env, &other.vars, &other.run, &other.columns]) {
            for (name, required) in others {
                *own.entry(name.clone()).or_default() |= required;
            }
        }
        self.all_vars |= other.all_vars;
        self.row |= other.row;
        self.all_rows |= other.all_rows;
        self.paging |= other.paging;
        self.response |= other.response;
        self.http |= other.http;
        self.secret |= other.secret;
        self.varies |= other.varies;
    }
}

/// Whether a value may come from a row or a response. A loop's variable counts as a column here, as it should.
pub(super) fn is_foreign(hole: &Hole) -> bool {
    let mut needs = Needs::default();
    needs.add_hole(hole);
    needs.row || needs.response || needs.paging
}
