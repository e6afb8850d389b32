//! One record as it was selected, to the record that comes out: normalise, `fields`, merge with the row, `schema`.

use std::collections::HashSet;
use std::sync::Arc;

use super::state::file::RunValues;
use super::{CallError, Shard};
use crate::document::{Node, Object, Value};
use crate::input::ERROR;
use crate::job::{self, Given, Job, Mistakes};
use crate::records::{Normaliser, as_record};
use crate::row::{Row, find_column};
use crate::secret::Secrets;
use crate::template::Scope;

/// What a record is made of.
#[derive(Default)]
pub struct Unshaped<'r> {
    /// The row that it comes out beside.
    pub row: Option<&'r Row>,
    /// With the names that `records.fields` can use.
    pub record: Option<(Object, &'r Scope)>,
    /// Why the row was rejected.
    pub error: Option<&'r str>,
}

pub struct Shaper {
    spec: job::RecordsSpec,
    normaliser: Normaliser,
    /// For unshaped lines, which bring their own rows.
    scope: Scope,
}

impl Shaper {
    pub(super) fn of(spec: &job::RecordsSpec, scope: &Scope) -> Shaper {
        Shaper { spec: spec.clone(), normaliser: Normaliser::new(spec), scope: scope.clone() }
    }

    /// For the unshaped lines of [`super::RunMode::Workbench`] and [`super::Trial::records`].
    pub fn new(job: &Job, given: &Given, secrets: &Secrets) -> Result<Shaper, Mistakes> {
        let unused =
            vec!["request.", "auth.", "network.", "pagination.", "input.", "errors.", "output.", "state.", "audit."];
        let scope = job.scope(&Given { unused, ..given.clone() }, secrets)?;
        Ok(Shaper::of(&job.records, &RunValues::fresh().scope(&scope, Shard::default(), Default::default())))
    }

    /// The same, with other `[records]`.
    pub fn with(&self, spec: &job::RecordsSpec) -> Shaper {
        Shaper::of(spec, &self.scope)
    }

    /// Whether a record comes out as it went in.
    pub(super) fn is_idle(&self) -> bool {
        self.normaliser.is_idle() && !self.normaliser.has_schema() && self.spec.fields.is_none()
    }

    /// Adds the JSON Lines that one unshaped line gives to `out`. The error is masked.
    pub fn shape_line(&self, line: Node, out: &mut Vec<u8>) -> Result<(), String> {
        let record = line.get(RECORD);
        if let Some(record) = record.filter(|_| self.is_idle() && line.len() == 1) {
            record.write_json(out);
        } else {
            let as_row = |node: Node| Row::from_object(0, as_record(node.to_value()));
            let row = line.get(ROW).map(as_row);
            let rows: Option<Arc<[Row]>> = line.get(ROWS).map(|rows| rows.items().map(as_row).collect());
            let rows = rows.or_else(|| row.clone().map(|row| [row].into()));
            let scope = rows.map_or_else(|| self.scope.clone(), |rows| self.scope.with_rows(rows));
            let scope = line.get(HTTP).map_or_else(|| scope.clone(), |http| scope.with_http(http.to_value()));
            let error = line.get(ERROR).and_then(Node::as_str);
            let record = record.map(|record| (as_record(record.to_value()), &scope));
            let shaped = self.shape(Unshaped { row: row.as_ref(), record, error: error.as_deref() }, |_| {});
            Value::Object(shaped.map_err(|fault| self.scope.secrets().mask(&fault.message).into_owned())?)
                .write_json(out);
        }
        out.push(b'\n');
        Ok(())
    }

    /// The record in an unshaped line, as it was selected. A row that came out alone has none.
    pub fn selected(line: Node<'_>) -> Option<Node<'_>> {
        line.get(RECORD)
    }

    /// `see` gets each record just before the schema picks its columns.
    pub(super) fn shape(
        &self,
        Unshaped { row, record, error }: Unshaped,
        see: impl Fn(&Object),
    ) -> Result<Object, CallError> {
        let row = row.map(|row| row.to_object().map_err(CallError::new)).transpose();
        if let Some(error) = error {
            // The row may be what the schema can't cast. It is whole in the rejects file.
            let shaped = row
                .and_then(|row| self.with_schema(self.merged(row, None)))
                .or_else(|_| self.with_schema(Object::new()));
            let mut record = shaped.unwrap_or_default();
            record.insert(ERROR.to_owned(), error.into());
            return Ok(record);
        }
        let has_record = record.is_some();
        let merged = self.merged(row?, record.map(|(record, scope)| self.reshaped(record, scope)).transpose()?);
        if has_record {
            see(&merged);
        }
        self.with_schema(merged)
    }

    fn reshaped(&self, record: Object, scope: &Scope) -> Result<Object, CallError> {
        const KEY: &str = "records.fields";
        let mut record = Value::Object(record);
        self.normaliser.normalise(&mut record).map_err(CallError::new)?;
        if let Some(fields) = &self.spec.fields {
            let rendered = fields.render(&scope.with_record(record));
            record = rendered.map_err(|error| CallError::new(format!("`{KEY}`: {error}")).about(KEY))?;
        }
        Ok(as_record(record))
    }

    /// The row's columns, then the record's.
    fn merged(&self, row: Option<Object>, record: Option<Object>) -> Object {
        match (row.map(|row| self.spelt_as_schema(row, record.as_ref())), record) {
            (Some(row), Some(record)) => joined(row, record),
            (row, record) => row.or(record).unwrap_or_default(),
        }
    }

    fn with_schema(&self, merged: Object) -> Result<Object, CallError> {
        self.normaliser.apply_schema(merged).map_err(CallError::new)
    }

    /// A column's letter case makes no difference, so `ID` is the schema's `id`, unless the record has that.
    fn spelt_as_schema(&self, mut row: Object, record: Option<&Object>) -> Object {
        let Some(schema) = &self.spec.schema else { return row };
        let is_there = |name: &String| row.contains_key(name) || record.is_some_and(|record| record.contains_key(name));
        let absent: Vec<&String> = schema.keys().filter(|name| !is_there(name)).collect();
        let columns: Vec<String> = if absent.is_empty() { Vec::new() } else { row.keys().cloned().collect() };
        for name in absent {
            if let Some(at) = find_column(&columns, name) {
                row.insert(name.clone(), row[at].clone());
            }
        }
        row
    }
}

/// A key that the row has too gets `response_` before it.
fn joined(mut row: Object, record: Object) -> Object {
    let columns = row.len();
    let is_column = |row: &Object, name: &str| row.get_index_of(name).is_some_and(|at| at < columns);
    let renames = record.keys().any(|name| is_column(&row, name));
    let own_names: HashSet<String> = if renames { record.keys().cloned().collect() } else { HashSet::new() };
    for (mut name, value) in record {
        if is_column(&row, &name) {
            // The record may have a `response_id` of its own.
            while row.contains_key(&name) || own_names.contains(&name) {
                name.insert_str(0, "response_");
            }
        }
        row.insert(name, value);
    }
    row
}

// The keys of an unshaped line.
pub(super) const RECORD: &str = "record";
const ROW: &str = "row";
const ROWS: &str = "rows";
const HTTP: &str = "http";

impl Unshaped<'_> {
    /// All that [`Shaper::shape_line`] needs. `http` is what `records.fields` knows by that name.
    pub fn into_line(self, http: Option<&Value>, needs_rows: bool) -> Result<Object, CallError> {
        let object = |row: &Row| row.to_object().map(Value::Object).map_err(CallError::new);
        let mut line = Object::new();
        line.extend(self.row.map(object).transpose()?.map(|row| (ROW.to_owned(), row)));
        if let Some((record, scope)) = self.record {
            line.insert(RECORD.to_owned(), Value::Object(record));
            // Every row of a batch beside each of its records is far larger than the data, so only where it is used.
            let rows = scope.rows().iter().take(if needs_rows { usize::MAX } else { 1 }).filter(|_| self.row.is_none());
            let rows: Vec<Value> = rows.map(object).collect::<Result<_, _>>()?;
            line.extend((!rows.is_empty()).then(|| (ROWS.to_owned(), Value::Array(rows))));
            line.extend(http.map(|http| (HTTP.to_owned(), http.clone())));
        }
        line.extend(self.error.map(|error| (ERROR.to_owned(), error.into())));
        Ok(line)
    }
}
