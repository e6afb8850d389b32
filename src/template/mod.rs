//! Placeholders, and the escaping for each place where a value can land.
//!
//! A template renders to [`Piece`]s: its own text, and values. Only then does a place (a URL, a header, a JSON
//! body) join them, so no value is ever read as part of the text around it.

mod filters;
mod jinja;
mod needs;
mod piece;
mod places;
mod scan;
mod scope;
mod shape;
mod source;
#[cfg(test)]
mod tests;
mod url;
mod view;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use needs::{Needs, pattern};
use piece::{Datum, Piece};
pub use places::{Markup, PathTemplate};
use scan::{Hole, Part};
pub use scope::{Globals, Scope};
pub use shape::Shape;
pub use url::{fixed_origin, is_absolute, render_url};

use crate::document::Value;

/// A text that is not a template.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct SyntaxError {
    pub cause: String,
    pub fix: Option<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum TemplateError {
    /// A name without a value.
    #[error("{0}")]
    Undefined(String),
    /// A value that can't stand in its place, or an expression that failed.
    #[error("{0}")]
    Unfit(String),
}

#[derive(Clone)]
pub struct Template(Arc<Compiled>);

struct Compiled {
    source: String,
    parts: Vec<Part>,
    outside_raw: Vec<std::ops::Range<usize>>,
    /// Only where an expression or a tag needs it. Plain names are looked up without it.
    jinja: Option<jinja::Program>,
    needs: Needs,
    /// What `file(…)` is relative to.
    folder: PathBuf,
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
        Template::compile(source, scan::scan(source, None)?, folder)
    }

    /// A URL also knows `{name}`, which is one of `path_params` or else an input column.
    pub fn parse_url(source: &str, folder: &Path, path_params: &[(String, Template)]) -> Result<Template, SyntaxError> {
        Template::compile(source, scan::scan(source, Some(path_params))?, folder)
    }

    pub fn literal(text: &str) -> Template {
        let (source, parts) = (text.to_owned(), vec![Part::Text(text.to_owned())]);
        Template(Arc::new(Compiled {
            source,
            parts,
            outside_raw: Vec::new(),
            jinja: None,
            needs: Needs::default(),
            folder: PathBuf::new(),
        }))
    }

    fn compile(
        source: &str,
        scan::Scanned { parts, outside_raw }: scan::Scanned,
        folder: &Path,
    ) -> Result<Template, SyntaxError> {
        let jinja = jinja::Program::of(&parts)?;
        let needs = Needs::of(&parts, jinja.as_ref());
        Ok(Template(Arc::new(Compiled {
            source: source.to_owned(),
            parts,
            outside_raw,
            jinja,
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
        piece::plain(&self.pieces(scope)?)
    }

    /// One placeholder keeps its type; anything else is text.
    pub fn value(&self, scope: &Scope) -> Result<Value, TemplateError> {
        Ok(self.datum(scope)?.into_value())
    }

    pub fn bytes(&self, scope: &Scope) -> Result<Vec<u8>, TemplateError> {
        self.datum(scope)?.into_bytes()
    }

    fn datum(&self, scope: &Scope) -> Result<Datum, TemplateError> {
        let mut pieces = self.pieces(scope)?;
        match pieces.pop_if(|_| self.is_one_placeholder()) {
            Some(Piece::Value { datum, .. }) => Ok(datum),
            _ => Ok(Datum::Value(piece::plain(&pieces)?.into())),
        }
    }

    fn pieces(&self, scope: &Scope) -> Result<Vec<Piece<'_>>, TemplateError> {
        let Compiled { parts, jinja, folder, .. } = &*self.0;
        match jinja {
            Some(program) => program.run(parts, scope, folder),
            None => parts.iter().filter_map(|part| part.piece(scope).transpose()).collect(),
        }
    }
}

impl Part {
    /// Its Jinja code, if it is in Jinja's spelling.
    fn code(&self) -> Option<String> {
        match self {
            Part::Tag(tag) => Some(tag.clone()),
            Part::Hole(hole) => match &hole.kind {
                Hole::Expression(source) => Some(source.clone()),
                Hole::Name(path) if hole.spelling.starts_with("{{") => Some(path.join(".")),
                _ => None,
            },
            Part::Text(_) => None,
        }
    }

    /// `None` for a tag or an expression, which only Jinja can run.
    fn piece(&self, scope: &Scope) -> Result<Option<Piece<'_>>, TemplateError> {
        let hole = match self {
            Part::Text(text) => return Ok(Some(Piece::Text(text))),
            Part::Tag(_) => return Ok(None),
            Part::Hole(hole) => hole,
        };
        let datum = match &hole.kind {
            Hole::Name(path) => scope.look_up(path)?,
            Hole::Select(selection) => scope.select(selection, &hole.spelling)?,
            Hole::Param(template) => template.datum(scope)?,
            Hole::Expression(_) => return Ok(None),
        };
        Ok(Some(Piece::Value { datum, hole }))
    }
}
