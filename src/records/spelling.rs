//! Which of a schema's names occur in a record, and what stands in the place of those that do not.

use super::normalise::column;
use crate::document::{Object, Value};
use crate::select::{UnseenNames, is_near};

pub fn look_for(unseen: &mut UnseenNames, record: &Object) {
    for at in (0..unseen.names.len()).rev() {
        let name = &unseen.names[at];
        if column(record, name).is_some() {
            unseen.occurred(&name.clone());
        } else {
            for near in near_columns(record, name) {
                unseen.add_near(&unseen.names[at].clone(), &near, false);
            }
        }
    }
}

/// The record's columns that are `name` but for a slip in one of its dotted parts.
fn near_columns(record: &Object, name: &str) -> Vec<String> {
    let mut near: Vec<String> = record.keys().filter(|key| is_near(name, key)).cloned().collect();
    for (dot, _) in name.match_indices('.') {
        let (first, rest) = (&name[..dot], &name[dot + 1..]);
        for (key, value) in record {
            let Value::Object(inner) = value else { continue };
            if key == first {
                near.extend(near_columns(inner, rest).iter().map(|rest| format!("{key}.{rest}")));
            } else if is_near(first, key) && column(inner, rest).is_some() {
                near.push(format!("{key}.{rest}"));
            }
        }
    }
    near
}
