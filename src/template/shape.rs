//! A table of templates that renders to a value, nested as written.

use super::compiled::Template;
use super::error::TemplateError;
use super::escape::Markup;
use super::scope::Scope;
use crate::document::Value;

#[derive(Debug, Clone)]
pub enum Shape {
    Fixed(Value),
    /// One placeholder keeps its type.
    Text(Template),
    /// A GraphQL query, into which values go as its literals.
    Query(Template),
    Array(Vec<Shape>),
    Object(Vec<(String, Shape)>),
}

impl Shape {
    pub fn render(&self, scope: &Scope) -> Result<Value, TemplateError> {
        Ok(match self {
            Shape::Fixed(value) => value.clone(),
            Shape::Text(template) => template.value(scope)?,
            Shape::Query(template) if template.is_one_placeholder() => template.render(scope)?.into(),
            Shape::Query(template) => template.body(scope, Markup::Json)?.into(),
            Shape::Array(items) => Value::Array(items.iter().map(|item| item.render(scope)).collect::<Result<_, _>>()?),
            Shape::Object(entries) => {
                let entry = |(name, shape): &(String, Shape)| Ok((name.clone(), shape.render(scope)?));
                Value::Object(entries.iter().map(entry).collect::<Result<_, _>>()?)
            }
        })
    }
}
