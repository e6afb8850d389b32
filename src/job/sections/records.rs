//! `[records]`.

use indexmap::IndexMap;
use strum::{Display, EnumString, VariantNames};

use crate::document::Kind;
use crate::job::check::reader::{self, Parsed, Reader};
use crate::job::fields::{Field, Form, Kind::*, Per, field};
use crate::job::{Entry, Mistake};
use crate::select::RecordPath;
use crate::template::Shape;

const ITEM_KINDS: &[&str] = &["object", "array", "string", "number", "boolean"];

#[rustfmt::skip]
pub(in crate::job) fn records_fields() -> Vec<Field> {
    let fields = [
        field("records.keep_items", "Keep items", TableOf(ITEM_KINDS), "For the array at each path, the one type of item to keep."),
        field("records.cast", "Cast", TableOf(Type::VARIANTS), "The type for the value at each path, such as .zip."),
        field("records.numbers", "Numbers", Choice(&["exact", "double"]), "With double, 47 becomes 47.0.").or("exact"),
        field("records.fields", "Fields", Table, "Replaces each record with these names and templates.").per(Per::Record),
        field("records.schema", "Schema", TableOf(Type::VARIANTS), "Picks, orders and casts the final columns."),
    ];
    fields.map(|field| field.on(Form::Select).reshaping()).into()
}

#[derive(Debug, Clone, Default)]
pub struct RecordsSpec {
    /// The kind is never `Null`.
    pub keep_items: Vec<(RecordPath, Kind)>,
    pub cast: Vec<(RecordPath, Type)>,
    /// `numbers = "double"`.
    pub doubles: bool,
    /// A `Shape::Object`.
    pub fields: Option<Shape>,
    pub schema: Option<IndexMap<String, Type>>,
}

/// What a value can be cast to.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Display, EnumString, VariantNames)]
#[strum(serialize_all = "snake_case", ascii_case_insensitive)]
pub enum Type {
    Int,
    Double,
    String,
    Boolean,
    Array,
}

pub(super) fn type_of(_: &str, entry: &Entry) -> Parsed<Type> {
    Ok(reader::word(entry, Type::VARIANTS)?.parse().unwrap_or(Type::String))
}

pub(in crate::job) fn records(reader: &Reader) -> RecordsSpec {
    fn by_path<T>(reader: &Reader, key: &str, parse: impl Fn(&str, &Entry) -> Parsed<T>) -> Vec<(RecordPath, T)> {
        let rule = |path: &str, entry: &Entry| {
            let wrong = |message| Mistake::new(format!("`{path}`: {message}")).at(entry.key_place.clone());
            Ok((RecordPath::parse(path).map_err(|error| wrong(error.message))?, parse(path, entry)?))
        };
        reader.table(key, rule).into_iter().map(|(_, rule)| rule).collect()
    }
    let kind = |_: &str, entry: &Entry| {
        Ok(match reader::word(entry, ITEM_KINDS)? {
            "object" => Kind::Object,
            "array" => Kind::Array,
            "string" => Kind::String,
            "number" => Kind::Number,
            _ => Kind::Bool,
        })
    };
    for key in ["records.fields", "records.schema"] {
        if reader.tree.get(key).and_then(Entry::table).is_some_and(|table| table.is_empty()) {
            reader.wrong(
                key,
                Mistake::new(format!("an empty `{key}` would empty every record")).fix("name a column, or remove it"),
            );
        }
    }
    RecordsSpec {
        keep_items: by_path(reader, "records.keep_items", kind),
        cast: by_path(reader, "records.cast", type_of),
        doubles: reader.word("records.numbers") == Some("double"),
        fields: reader.shape("records.fields"),
        schema: reader.has("records.schema").then(|| reader.table("records.schema", type_of).into_iter().collect()),
    }
}
