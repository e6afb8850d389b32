//! A template that is ready to be filled in, and the pieces that it renders to.

use std::borrow::Cow;
use std::fmt;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::code::Code;
use super::convert::from_jinja;
use super::error::{SyntaxError, TemplateError};
use super::jinja::Program;
use super::lookup;
use super::needs::Needs;
use super::scan::{self, Hole, Part, PathParam, Placeholder, Scanned};
use super::scope::Scope;
use super::value::Datum;
use crate::document::Value;
use crate::text::grouped;

/// For a URL or a path, whose pieces are all held at once.
const MAX_HELD_PIECES: usize = 200_000;

#[derive(Clone)]
pub struct Template(pub(super) Arc<Compiled>);

#[derive(Default)]
pub(super) struct Compiled {
    source: String,
    pub parts: Vec<Part>,
    outside_raw: Vec<Range<usize>>,
    pub path_params: Vec<Template>,
    /// Only where an expression or a tag needs it. Plain names are looked up without it.
    program: Option<Program>,
    has_loop: bool,
    needs: Needs,
    /// What `file(…)` is relative to.
    pub folder: PathBuf,
}

/// The source may be a secret.
impl fmt::Debug for Template {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Template")
    }
}

impl Default for Template {
    fn default() -> Template {
        Template::literal("")
    }
}

impl Template {
    pub fn parse(source: &str, folder: &Path) -> Result<Template, SyntaxError> {
        Template::compile(source, scan::scan(source, None)?, folder, Vec::new())
    }

    /// A URL also knows `{name}`, which is one of `path_params` or else an input column.
    pub fn parse_url(source: &str, folder: &Path, path_params: &[(String, Template)]) -> Result<Template, SyntaxError> {
        let named: Vec<PathParam> =
            path_params.iter().map(|(name, value)| PathParam { name, foreign: value.needs().is_foreign() }).collect();
        let values = path_params.iter().map(|(_, value)| value.clone()).collect();
        Template::compile(source, scan::scan(source, Some(&named))?, folder, values)
    }

    pub fn literal(text: &str) -> Template {
        let parts = vec![Part::Text(text.to_owned())];
        Template(Arc::new(Compiled { source: text.to_owned(), parts, ..Compiled::default() }))
    }

    fn compile(
        source: &str,
        scanned: Scanned,
        folder: &Path,
        path_params: Vec<Template>,
    ) -> Result<Template, SyntaxError> {
        let Scanned { parts, outside_raw } = scanned;
        let needs_jinja =
            |part: &Part| matches!(part, Part::Tag { .. } | Part::Hole(Placeholder { kind: Hole::Expression(_), .. }));
        let program = parts.iter().any(needs_jinja).then(|| Program::compile(&parts)).transpose()?;
        let needs = Needs::of(&parts, program.as_ref(), &path_params.iter().map(Template::needs).collect::<Vec<_>>());
        let has_loop = parts.iter().filter_map(Part::code).any(|code| code.is_loop);
        Ok(Template(Arc::new(Compiled {
            source: source.to_owned(),
            parts,
            outside_raw,
            path_params,
            program,
            has_loop,
            needs,
            folder: folder.to_owned(),
        })))
    }

    /// The source of a template that renders as exactly `text`, in a URL too.
    pub fn escape(text: &str) -> String {
        let is_plain = |parts: Vec<Part>| matches!(&parts[..], [Part::Text(own)] if own == text);
        if text.is_empty() || scan::scan(text, Some(&[])).is_ok_and(|scanned| is_plain(scanned.parts)) {
            return text.to_owned();
        }
        // An `endraw` in the text must not end the block, so each `{%` is split across two.
        format!("{{% raw %}}{}{{% endraw %}}", text.replace("{%", "{{% endraw %}{% raw %}%"))
    }

    pub fn source(&self) -> &str {
        &self.0.source
    }

    pub fn needs(&self) -> &Needs {
        &self.0.needs
    }

    /// The text, if there is no placeholder in it.
    pub fn as_literal(&self) -> Option<&str> {
        match self.0.parts.as_slice() {
            [] => Some(""),
            [Part::Text(text)] => Some(text),
            _ => None,
        }
    }

    /// The stretches of text between the placeholders.
    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.0.parts.iter().filter_map(|part| if let Part::Text(text) = part { Some(text.as_str()) } else { None })
    }

    /// The same, without the text that the author put between `raw` and `endraw`.
    pub fn texts_outside_raw(&self) -> impl Iterator<Item = &str> {
        self.0.outside_raw.iter().map(|range| &self.0.source[range.clone()])
    }

    pub fn begins_with_text(&self) -> bool {
        matches!(self.0.parts.first(), None | Some(Part::Text(_)))
    }

    pub fn is_one_placeholder(&self) -> bool {
        matches!(self.0.parts.as_slice(), [Part::Hole(_)])
    }

    /// Plain text, with nothing escaped.
    pub fn render(&self, scope: &Scope) -> Result<String, TemplateError> {
        let mut text = String::new();
        self.each_piece(scope, |piece| piece.text().map(|piece| text.push_str(&piece)))?;
        Ok(text)
    }

    /// One placeholder keeps its type; anything else is text.
    pub fn value(&self, scope: &Scope) -> Result<Value, TemplateError> {
        Ok(self.datum(scope)?.into_value())
    }

    pub fn bytes(&self, scope: &Scope) -> Result<Vec<u8>, TemplateError> {
        self.datum(scope)?.into_bytes()
    }

    fn datum(&self, scope: &Scope) -> Result<Datum, TemplateError> {
        if !self.is_one_placeholder() {
            return Ok(Datum::Value(self.render(scope)?.into()));
        }
        let mut only = Datum::Value("".into());
        self.each_piece(scope, |piece| {
            if let Piece::Value { datum, .. } = piece {
                only = datum;
            }
            Ok(())
        })?;
        Ok(only)
    }

    pub(super) fn pieces(&self, scope: &Scope) -> Result<Vec<Piece<'_>>, TemplateError> {
        let mut pieces = Vec::with_capacity(self.0.parts.len());
        self.each_piece(scope, |piece| {
            if pieces.len() == MAX_HELD_PIECES {
                let most = grouped(MAX_HELD_PIECES as u64);
                return Err(TemplateError::Unfit(format!(
                    "it has more than {most} texts and values, too many for a URL or a path"
                )));
            }
            pieces.push(piece);
            Ok(())
        })?;
        Ok(pieces)
    }

    /// Gives each piece to `take` as it is made, so that a long loop takes no more memory than its text.
    pub(super) fn each_piece<'t>(
        &'t self,
        scope: &Scope,
        mut take: impl FnMut(Piece<'t>) -> Result<(), TemplateError>,
    ) -> Result<(), TemplateError> {
        let Compiled { parts, program, has_loop, folder, .. } = &*self.0;
        let budget = scope.budget();
        let mut bytes = 0;
        let mut visit = |index: usize, printed: Option<minijinja::Value>| {
            let Some(piece) = self.piece(&parts[index], printed, scope)? else { return Ok(()) };
            if *has_loop {
                bytes += piece.size() as u64;
            }
            if bytes > budget.bytes { Err(budget.too_much_text()) } else { take(piece) }
        };
        match program {
            Some(program) => program.run(parts, scope, folder, &mut visit),
            None => (0..parts.len()).try_for_each(|index| visit(index, None)),
        }
    }

    /// `printed` is the part's value, if Jinja worked it out.
    fn piece<'t>(
        &self,
        part: &'t Part,
        printed: Option<minijinja::Value>,
        scope: &Scope,
    ) -> Result<Option<Piece<'t>>, TemplateError> {
        let hole = match part {
            Part::Text(text) => return Ok(Some(Piece::Text(text))),
            Part::Tag { .. } => return Ok(None),
            Part::Hole(hole) => hole,
        };
        let datum = match (&hole.kind, printed) {
            (Hole::Column(path), _) => lookup::value_at(scope, path)?,
            (Hole::Select(selection), _) => lookup::select(scope, selection, &hole.spelling)?,
            (Hole::Param(index), _) => self.0.path_params[*index].datum(scope)?,
            (Hole::Path { path, .. }, None) => lookup::value_at(scope, path)?,
            (Hole::Expression(_), None) => return Ok(None),
            // An `if` without an `else`. Any other undefined value has failed before it is printed.
            (_, Some(value)) if value.is_undefined() => return Ok(None),
            (Hole::Expression(code), Some(value)) if is_separator(code, &value) => Datum::Raw(value.to_string()),
            (Hole::Path { .. } | Hole::Expression(_), Some(value)) => {
                from_jinja(&value, scope.budget()).map_err(|error| error.within(&hole.spelling))?
            }
        };
        Ok(Some(Piece::Value { datum, hole }))
    }
}

/// The comma between a loop's items, as in `{{ "," if not loop.last }}`, is the author's own text.
fn is_separator(code: &Code, value: &minijinja::Value) -> bool {
    !code.variables.is_empty()
        && code.variables.iter().all(|variable| variable.path[0] == "loop")
        && value.as_str().is_some_and(|text| matches!(text.trim(), "," | ""))
}

/// What a template renders to, before a place joins it.
pub(super) enum Piece<'t> {
    /// The job's own text.
    Text(&'t str),
    Value {
        datum: Datum,
        hole: &'t Placeholder,
    },
}

impl Piece<'_> {
    pub fn text(&self) -> Result<Cow<'_, str>, TemplateError> {
        match self {
            Piece::Text(text) => Ok((*text).into()),
            Piece::Value { datum, hole } => datum.text().map_err(|error| error.within(&hole.spelling)),
        }
    }

    /// The value and its placeholder, unless the piece goes in as it is.
    pub fn to_escape(&self) -> Option<(&Datum, &Placeholder)> {
        match self {
            Piece::Text(_) | Piece::Value { datum: Datum::Raw(_), .. } => None,
            Piece::Value { datum, hole } => Some((datum, hole)),
        }
    }

    fn size(&self) -> usize {
        match self {
            Piece::Value { datum: Datum::Bytes(bytes), .. } => bytes.len(),
            other => other.text().map_or(0, |text| text.len()),
        }
    }
}
