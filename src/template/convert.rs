//! From a value of Jinja's back to one of tapwire's.

use minijinja::Value as Jinja;
use minijinja::value::ValueKind;

use super::budget::Budget;
use super::error::TemplateError;
use super::number::SpeltNumber;
use super::value::TemplateValue;
use super::view;
use crate::document::{Value, is_number};

/// A loop can put a list in a list any number of times, and each level takes stack.
const MAX_DEPTH: usize = 128;

pub fn from_jinja(value: &Jinja, budget: Budget) -> Result<TemplateValue, TemplateError> {
    Converter { budget, bytes: 0 }.convert(value, 0)
}

/// Jinja's lists share their items, so a small one may stand for more than there is memory for.
struct Converter {
    budget: Budget,
    bytes: u64,
}

impl Converter {
    fn convert(&mut self, value: &Jinja, depth: usize) -> Result<TemplateValue, TemplateError> {
        if let Some(value) = value.downcast_object_ref::<TemplateValue>() {
            return Ok(value.clone());
        }
        if let Some(SpeltNumber(digits)) = value.downcast_object_ref() {
            return Ok(TemplateValue::Value(Value::Number(digits.clone())));
        }
        if let Some(original) = view::original(value) {
            return original.map(TemplateValue::Value);
        }
        let items = || value.try_iter().map_err(|error| TemplateError::Unfit(error.to_string()));
        Ok(TemplateValue::Value(match value.kind() {
            ValueKind::String if value.is_safe() => return Ok(TemplateValue::Cell(value.to_string())),
            ValueKind::Bytes => return Ok(TemplateValue::Bytes(value.as_bytes().unwrap_or_default().to_vec())),
            ValueKind::Undefined => {
                return Err(TemplateError::Undefined("it has no value; give it one with `| default(…)`".into()));
            }
            ValueKind::None => Value::Null,
            ValueKind::Bool => Value::Bool(value.is_true()),
            ValueKind::String => Value::String(value.to_string()),
            ValueKind::Number if is_number(&value.to_string()) => Value::Number(value.to_string()),
            ValueKind::Seq | ValueKind::Iterable => {
                Value::Array(items()?.map(|item| self.item(&item, depth)).collect::<Result<_, _>>()?)
            }
            ValueKind::Map => {
                let entry = |key: Jinja| {
                    let name = key.to_string();
                    self.bytes += name.len() as u64;
                    Ok((name, self.item(&value.get_item(&key).unwrap_or_default(), depth)?))
                };
                Value::Object(items()?.map(entry).collect::<Result<_, _>>()?)
            }
            _ => return Err(TemplateError::Unfit(format!("`{value}` is not a value that can be sent"))),
        }))
    }

    fn item(&mut self, item: &Jinja, depth: usize) -> Result<Value, TemplateError> {
        if depth == MAX_DEPTH {
            return Err(TemplateError::Unfit(format!("its lists or tables are more than {MAX_DEPTH} deep")));
        }
        let before = self.bytes;
        let value = self.convert(item, depth + 1)?.into_value();
        // A list of Jinja's own has counted its items by now.
        if self.bytes == before {
            self.bytes += value.to_text().len() as u64;
        }
        self.bytes += size_of::<Value>() as u64;
        if self.bytes > self.budget.bytes { Err(self.budget.too_much_text()) } else { Ok(value) }
    }
}
