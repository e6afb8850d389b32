//! `[records]`: `keep_items`, `cast`, `numbers` and `schema`, applied to one record.

use indexmap::IndexMap;

use super::cast::{CastError, cast, double};
use crate::document::{Kind, Object, Value};
use crate::job::{self, Type};
use crate::select::{RecordPath, RecordStep};

#[derive(Debug, Clone)]
pub struct Normaliser {
    keep_items: Vec<(RecordPath, Kind)>,
    cast: Vec<(RecordPath, Type)>,
    doubles: bool,
    schema: Option<IndexMap<String, Type>>,
}

impl Normaliser {
    pub fn new(records: &job::RecordsSpec) -> Normaliser {
        let job::RecordsSpec { keep_items, cast, doubles, schema, .. } = records.clone();
        Normaliser { keep_items, cast, doubles, schema }
    }

    /// Whether [`Normaliser::normalise`] leaves every record as it is.
    pub fn is_idle(&self) -> bool {
        self.keep_items.is_empty() && self.cast.is_empty() && !self.doubles
    }

    pub fn normalise(&self, record: &mut Value) -> Result<(), CastError> {
        for (path, kind) in &self.keep_items {
            visit(record, path.steps(), None, &mut |value| {
                if let Value::Array(items) = value {
                    items.retain(|item| item.kind() == *kind);
                }
                Ok(())
            })?;
        }
        // Before the casts, so that `int` can make an exception of an id.
        if self.doubles {
            make_doubles(record);
        }
        for (path, to) in &self.cast {
            let missing = if *to == Type::Array { Value::Array(Vec::new()) } else { Value::Null };
            visit(record, path.steps(), Some(&missing), &mut |value| {
                let refused = |value| CastError { place: path.to_string(), value, to: *to, setting: "records.cast" };
                *value = cast(std::mem::take(value), *to).map_err(refused)?;
                Ok(())
            })?;
        }
        Ok(())
    }

    /// The schema's columns, in its order and with its types. Without a schema, the record as it is.
    pub fn apply_schema(&self, record: Object) -> Result<Object, CastError> {
        let Some(schema) = &self.schema else { return Ok(record) };
        let column = |(name, &to): (&String, &Type)| {
            let value = column(&record, name).cloned().unwrap_or_default();
            let value = cast(value, to).map_err(|value| CastError {
                place: name.clone(),
                value,
                to,
                setting: "records.schema",
            })?;
            Ok((name.clone(), value))
        };
        schema.iter().map(column).collect()
    }
}

/// The value of a column, which may be a flattened name like `address.city`.
fn column<'r>(record: &'r Object, name: &str) -> Option<&'r Value> {
    let below = |(at, _)| match record.get(&name[..at])? {
        Value::Object(inner) => column(inner, &name[at + 1..]),
        _ => None,
    };
    record.get(name).or_else(|| name.match_indices('.').find_map(below))
}

/// Calls `act` on each value at the path. A last key that is not there is added first, if `missing` is given.
fn visit(
    value: &mut Value,
    steps: &[RecordStep],
    missing: Option<&Value>,
    act: &mut impl FnMut(&mut Value) -> Result<(), CastError>,
) -> Result<(), CastError> {
    let Some((step, rest)) = steps.split_first() else { return act(value) };
    match (step, value) {
        (RecordStep::Key(key), Value::Object(object)) => {
            if let (false, [], Some(missing)) = (object.contains_key(key), rest, missing) {
                object.insert(key.clone(), missing.clone());
            }
            object.get_mut(key).map_or(Ok(()), |value| visit(value, rest, missing, act))
        }
        // In DSSL a name after an array applies to each item.
        (RecordStep::Key(_), Value::Array(items)) => {
            items.iter_mut().try_for_each(|item| visit(item, steps, missing, act))
        }
        (RecordStep::Each, Value::Array(items)) => {
            items.iter_mut().try_for_each(|item| visit(item, rest, missing, act))
        }
        (RecordStep::Each, Value::Object(object)) => {
            object.values_mut().try_for_each(|item| visit(item, rest, missing, act))
        }
        (RecordStep::Item(index), Value::Array(items)) => {
            let at = usize::try_from(if *index < 0 { index.saturating_add(items.len() as i64) } else { *index }).ok();
            at.and_then(|at| items.get_mut(at)).map_or(Ok(()), |item| visit(item, rest, missing, act))
        }
        (RecordStep::Anywhere(key), Value::Object(object)) => object.iter_mut().try_for_each(|(name, inner)| {
            visit(inner, steps, missing, act)?;
            if name == key { visit(inner, rest, missing, act) } else { Ok(()) }
        }),
        (RecordStep::Anywhere(_), Value::Array(items)) => {
            items.iter_mut().try_for_each(|item| visit(item, steps, missing, act))
        }
        _ => Ok(()),
    }
}

fn make_doubles(value: &mut Value) {
    match value {
        Value::Number(digits) => *digits = double(std::mem::take(digits)),
        Value::Array(items) => items.iter_mut().for_each(make_doubles),
        Value::Object(object) => object.values_mut().for_each(make_doubles),
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::as_record;

    fn normalised(records: job::RecordsSpec, json: &str) -> Result<String, String> {
        let (normaliser, mut value) = (Normaliser::new(&records), Value::parse(json.as_bytes()).unwrap());
        let record = normaliser.normalise(&mut value).and_then(|()| normaliser.apply_schema(as_record(value)));
        record.map(|record| Value::Object(record).to_string()).map_err(|error| error.to_string())
    }

    fn casting(casts: &[(&str, Type)]) -> job::RecordsSpec {
        job::RecordsSpec {
            cast: casts.iter().map(|&(path, to)| (RecordPath::parse(path).unwrap(), to)).collect(),
            ..Default::default()
        }
    }

    #[test]
    fn only_the_last_key_is_added_when_missing() {
        let records =
            casting(&[(".a.x", Type::Int), (".tags", Type::Array), (".none", Type::Array), (".gone.x", Type::Int)]);
        let expected = r#"{"a":[{"x":1},{"x":null},7],"none":null,"tags":[]}"#;
        assert_eq!(normalised(records, r#"{"a":[{"x":"1"},{},7],"none":null}"#).unwrap(), expected);
    }

    #[test]
    fn items_are_kept_before_they_are_cast() {
        let mut records = casting(&[(".a.*", Type::Int)]);
        assert!(normalised(records.clone(), r#"{"a":["1",{"b":2}]}"#).unwrap_err().starts_with(r#"`.a.*` is {"b":2}"#));
        records.keep_items.push((RecordPath::parse(".a").unwrap(), Kind::String));
        assert_eq!(normalised(records, r#"{"a":["1",{"b":2},null]}"#).unwrap(), r#"{"a":[1]}"#);
    }

    #[test]
    fn a_cast_to_int_is_an_exception_to_doubles() {
        let records = job::RecordsSpec { doubles: true, ..casting(&[(".id", Type::Int)]) };
        assert_eq!(
            normalised(records, r#"{"id":1,"at":[47,1e3,-1.50]}"#).unwrap(),
            r#"{"id":1,"at":[47.0,1e3,-1.50]}"#
        );
    }

    #[test]
    fn a_schema_reaches_into_objects() {
        let schema = [("a.b", Type::Int), ("a", Type::String), ("id", Type::Int), ("z", Type::Array)];
        let records =
            job::RecordsSpec { schema: Some(schema.map(|(name, to)| (name.into(), to)).into()), ..Default::default() };
        let expected = r#"{"a.b":1,"a":"{\"b\":\"1\"}","id":2,"z":null}"#;
        assert_eq!(normalised(records, r#"{"id":"2","a":{"b":"1"},"other":0}"#).unwrap(), expected);
    }
}
