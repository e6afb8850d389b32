//! The value of a placeholder, with what a place must know to escape it.

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use minijinja::value::{Object, ObjectRepr};

use super::error::TemplateError;
use crate::document::{Value, is_number};

#[derive(Debug, Clone)]
pub enum Datum {
    Value(Value),
    /// A CSV cell: text without a type.
    Cell(String),
    Bytes(Vec<u8>),
    /// From `| raw`: no place escapes it.
    Raw(String),
    /// From `| tojson`: JSON where JSON fits, and its text elsewhere.
    Json(String),
}

impl Object for Datum {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Plain
    }

    fn render(self: &Arc<Self>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text().unwrap_or_default())
    }
}

impl Datum {
    /// Null is empty, and an array or an object is its JSON.
    pub fn text(&self) -> Result<Cow<'_, str>, TemplateError> {
        Ok(match self {
            Datum::Cell(text) | Datum::Raw(text) | Datum::Json(text) => text.into(),
            Datum::Value(Value::String(text) | Value::Number(text)) => text.into(),
            Datum::Value(Value::Null) => "".into(),
            Datum::Value(value) => value.to_string().into(),
            Datum::Bytes(bytes) => std::str::from_utf8(bytes)
                .map_err(|_| TemplateError::Unfit("these bytes are not text; add `| base64` or `| hex`".into()))?
                .into(),
        })
    }

    pub fn into_value(self) -> Value {
        match self {
            Datum::Value(value) => value,
            Datum::Cell(text) | Datum::Raw(text) | Datum::Json(text) => Value::String(text),
            Datum::Bytes(bytes) => Value::String(STANDARD.encode(bytes)),
        }
    }

    pub fn into_bytes(self) -> Result<Vec<u8>, TemplateError> {
        match self {
            Datum::Bytes(bytes) => Ok(bytes),
            other => Ok(other.text()?.into_owned().into_bytes()),
        }
    }

    /// As JSON. A cell gets the type that it looks like, but only if that loses nothing: `007` stays text.
    pub fn json(&self) -> String {
        match self {
            Datum::Raw(text) | Datum::Json(text) => text.clone(),
            Datum::Cell(text) if text.is_empty() => "null".into(),
            Datum::Cell(text) if is_number(text) || text == "true" || text == "false" => text.clone(),
            Datum::Value(value) => value.to_string(),
            other => other.clone().into_value().to_string(),
        }
    }
}
