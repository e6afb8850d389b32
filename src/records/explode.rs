//! `records.explode`: one record for each item of an array.

use crate::document::{Object, Value};

/// Gives `each` one record for each item at these keys. An array on the way there is exploded too.
pub fn explode<E>(record: Object, keys: &[String], each: &mut dyn FnMut(Object) -> Result<(), E>) -> Result<(), E> {
    let Some((key, rest)) = keys.split_first() else { return each(record) };
    let mut record = record;
    // Taken out first, so that the copies of the record do not each hold the whole array.
    let items = match std::mem::take(record.entry(key.clone()).or_default()) {
        Value::Array(items) if items.is_empty() => vec![Value::Null],
        Value::Array(items) => items,
        lone => vec![lone],
    };
    let mut beside = |item: Value| {
        let mut copy = record.clone();
        copy.insert(key.clone(), item);
        each(copy)
    };
    items.into_iter().try_for_each(|item| match item {
        Value::Object(inner) => explode(inner, rest, &mut |inner| beside(Value::Object(inner))),
        other => beside(other),
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::records::as_record;

    fn exploded(path: &str, json: &str) -> Vec<String> {
        let keys: Vec<String> = path.split('.').map(String::from).collect();
        let mut records = Vec::new();
        let mut keep = |record| {
            records.push(Value::Object(record).to_string());
            Ok::<_, ()>(())
        };
        explode(as_record(Value::parse(json.as_bytes()).unwrap()), &keys, &mut keep).unwrap();
        records
    }

    #[test]
    fn an_item_takes_the_place_of_its_array() {
        assert_eq!(exploded("a", r#"{"a":[1,[2]],"z":0}"#), [r#"{"a":1,"z":0}"#, r#"{"a":[2],"z":0}"#]);
    }

    #[test]
    fn no_record_is_lost_without_items() {
        assert_eq!(exploded("a", r#"{"a":[]}"#), [r#"{"a":null}"#]);
        assert_eq!(exploded("a", r#"{"z":0}"#), [r#"{"z":0,"a":null}"#]);
        assert_eq!(exploded("a", r#"{"a":{"x":1}}"#), [r#"{"a":{"x":1}}"#]);
        assert_eq!(exploded("a.b", r#"{"a":null}"#), [r#"{"a":null}"#]);
    }

    #[test]
    fn an_array_on_the_way_is_exploded_too() {
        let expected = [r#"{"a":{"b":1}}"#, r#"{"a":{"b":2}}"#, r#"{"a":{"b":null}}"#];
        assert_eq!(exploded("a.b", r#"{"a":[{"b":[1,2]},{}]}"#), expected);
    }
}
