//! What can be wrong with a template, when it is read and when it is filled in.

use minijinja::{Error, ErrorKind};

/// A text that is not a template.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{cause}")]
pub struct TemplateSyntaxError {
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

impl TemplateError {
    pub(super) fn within(self, spelling: &str) -> TemplateError {
        match self {
            TemplateError::Undefined(why) => TemplateError::Undefined(format!("`{spelling}`: {why}")),
            TemplateError::Unfit(why) => TemplateError::Unfit(format!("`{spelling}`: {why}")),
        }
    }
}

impl From<TemplateError> for Error {
    fn from(error: TemplateError) -> Error {
        match error {
            TemplateError::Undefined(why) => Error::new(ErrorKind::UndefinedError, why),
            TemplateError::Unfit(why) => Error::new(ErrorKind::InvalidOperation, why),
        }
    }
}

pub fn unreadable(error: std::io::Error) -> TemplateError {
    TemplateError::Unfit(error.to_string())
}

/// Jinja's words, without its place in code that the author never saw.
pub fn jinja_message(error: &Error) -> String {
    error.detail().map_or_else(|| error.kind().to_string(), String::from)
}
