//! The names that a template can use, and their values.

use std::collections::HashMap;
use std::sync::Arc;

use jiff::tz::TimeZone;
use minijinja::Value as Jinja;

use super::TemplateError;
use super::piece::Datum;
use super::scan::Selection;
use super::view::{Branch, Env, RowView, RowsView, with_digits};
use crate::document::{self, Value};
use crate::row::{Cell, Row};
use crate::secret::Secrets;
use crate::text::nearest;

/// The names that are no column unless they follow `input.`.
const ROOTS: [&str; 8] = ["input", "rows", "vars", "env", "run", "paging", "record", "http"];

/// What is the same for a whole run.
#[derive(Default)]
pub struct Globals {
    pub vars: document::Object,
    pub env: HashMap<String, String>,
    pub secrets: Secrets,
    /// The zone of times that name none.
    pub timezone: Option<TimeZone>,
}

/// Cheap to clone; each `with_` makes a wider one.
#[derive(Clone)]
pub struct Scope {
    vars: Arc<Value>,
    env: Arc<Env>,
    timezone: Option<TimeZone>,
    run: Option<Arc<Value>>,
    rows: Option<Arc<[Row]>>,
    paging: Option<Arc<Value>>,
    record: Option<Arc<Value>>,
    http: Option<Arc<Value>>,
}

impl Default for Scope {
    fn default() -> Scope {
        Scope::new(Globals::default())
    }
}

impl Scope {
    pub fn new(Globals { vars, env, secrets, timezone }: Globals) -> Scope {
        let (vars, env) = (Arc::new(Value::Object(vars)), Arc::new(Env { values: env, secrets }));
        Scope { vars, env, timezone, run: None, rows: None, paging: None, record: None, http: None }
    }

    pub fn with_run(&self, run: document::Object) -> Scope {
        Scope { run: Some(Arc::new(Value::Object(run))), ..self.clone() }
    }

    pub fn with_rows(&self, rows: Arc<[Row]>) -> Scope {
        Scope { rows: Some(rows), ..self.clone() }
    }

    pub fn with_paging(&self, value: Option<Value>, size: Option<u64>) -> Scope {
        let entries = [("value", value), ("size", size.map(Value::from))];
        let paging = entries.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect();
        Scope { paging: Some(Arc::new(Value::Object(paging))), ..self.clone() }
    }

    pub fn with_http(&self, http: Value) -> Scope {
        Scope { http: Some(Arc::new(http)), ..self.clone() }
    }

    pub fn with_record(&self, record: Value) -> Scope {
        Scope { record: Some(Arc::new(record)), ..self.clone() }
    }

    pub fn timezone(&self) -> Option<&TimeZone> {
        self.timezone.as_ref()
    }

    pub fn secrets(&self) -> &Secrets {
        &self.env.secrets
    }

    /// Where to add a secret that was rendered in this scope: one from a row need not outlast its call by much.
    pub fn call_secrets(&self) -> Secrets {
        if self.rows.is_some() { self.secrets().passing() } else { self.secrets().clone() }
    }

    /// The rows of this call; none without `[input]`.
    pub fn rows(&self) -> &[Row] {
        self.rows.as_deref().unwrap_or_default()
    }

    pub fn env(&self, name: &str) -> Option<&str> {
        self.env.get(name)
    }

    pub fn var(&self, name: &str) -> Option<&Value> {
        member(&self.vars, name)
    }

    pub fn var_names(&self) -> Vec<String> {
        if let Value::Object(vars) = &*self.vars { vars.keys().cloned().collect() } else { Vec::new() }
    }

    pub fn paging_value(&self) -> Option<&Value> {
        member(self.paging.as_ref()?, "value")
    }

    pub(super) fn root(&self, name: &str) -> Option<Jinja> {
        let tree = |root: &Arc<Value>| Branch { root: root.clone(), path: Vec::new() }.into_jinja();
        let row = || Some(RowView { rows: self.rows.clone().filter(|rows| !rows.is_empty())?, at: 0 });
        match name {
            "input" => row().map(Jinja::from_object),
            "rows" => self.rows.clone().map(|rows| Jinja::from_object(RowsView { rows })),
            "vars" => Some(tree(&self.vars)),
            "env" => Some(Jinja::from_dyn_object(self.env.clone())),
            "run" => self.run.as_ref().map(tree),
            "paging" => self.paging.as_ref().map(tree),
            "record" => self.record.as_ref().map(tree),
            "http" => self.http.as_ref().map(tree),
            column => row()?.cell(column),
        }
    }

    pub(super) fn look_up(&self, path: &[String]) -> Result<Datum, TemplateError> {
        // By far the most common placeholder, once for each of millions of rows.
        if let [input, column] = path
            && input == "input"
            && let Some(Cell::Text(text)) = self.rows().first().and_then(|row| row.get(column))
        {
            return Ok(Datum::Cell(text.clone()));
        }
        let mut value = Jinja::UNDEFINED;
        for (depth, name) in path.iter().enumerate() {
            let inner = if depth == 0 { self.root(name) } else { value.get_attr(name).ok() };
            value =
                inner.filter(|inner| !inner.is_undefined()).ok_or_else(|| self.undefined(&path[..=depth], &value))?;
        }
        Datum::of(&with_digits(&value))
    }

    /// Why the last name of `path` is not in `parent`.
    fn undefined(&self, path: &[String], parent: &Jinja) -> TemplateError {
        let names: Vec<&str> = path.iter().map(String::as_str).collect();
        let hint = |name: &str, known: &[String]| match nearest(name, known) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "give it a value, or a `| default(…)`".to_owned(),
        };
        TemplateError::Undefined(match (names.as_slice(), self.rows().first()) {
            (["env", name], _) => format!("`env.{name}` is not set; set it in the environment, or in `.env`"),
            (["vars", name], _) => format!("`vars.{name}` is not set; set it in [vars], or with `--var {name}=…`"),
            (["run", name @ ("last" | "watermark")], _) => {
                format!("`run.{name}` has no value until a run has saved its [state]; add `| default(…)`")
            }
            (["paging"] | ["paging", "value"], _) => {
                "`paging.value` has no value on this page; set `pagination.start`, or add `| default(…)`".to_owned()
            }
            (["record" | "http"], _) => format!("`{}` has a value only in `records.fields`", names[0]),
            ([name], None) => format!("`{name}` has no value, since the job has no [input]"),
            ([name] | ["input", name], Some(row)) if names.len() == 2 || !ROOTS.contains(name) => {
                format!("the row has no column `{name}`; {}", hint(name, &row.columns))
            }
            _ => {
                let known: Vec<_> = parent.try_iter().into_iter().flatten().map(|key| key.to_string()).collect();
                format!("`{}` has no value; {}", names.join("."), hint(names.last().unwrap_or(&""), &known))
            }
        })
    }

    pub(super) fn select(&self, selection: &Selection, spelling: &str) -> Result<Datum, TemplateError> {
        let row = self.rows().first();
        let subject = match &selection.column {
            _ if !selection.of_row => self.record.as_deref().cloned(),
            // Through `get`, so that the column's name is as forgiving here as in the other spellings.
            Some((name, whole)) => match row.and_then(|row| row.get(name)) {
                Some(Cell::Text(text)) if *whole && (selection.fallback.is_none() || !text.is_empty()) => {
                    return Ok(Datum::Cell(text.clone()));
                }
                Some(cell) => Some(Value::Object([(name.clone(), cell.to_value().map_err(unreadable)?)].into())),
                None => None,
            },
            None => row.map(Row::to_object).transpose().map_err(unreadable)?.map(Value::Object),
        };
        let side = if selection.of_row { "input" } else { "response" };
        let wrapped = Value::Object(subject.map(|subject| (side.to_owned(), subject)).into_iter().collect());
        let document = wrapped.to_document();
        let mut found: Vec<Value> =
            selection.selector.select(document.root()).iter().map(|node| node.to_value()).collect();
        let is_blank =
            |value: &Value| matches!(value, Value::Null) || matches!(value, Value::String(text) if text.is_empty());
        match (&selection.fallback, found.len()) {
            (Some(fallback), 0 | 1) if found.iter().all(is_blank) => Ok(Datum::Cell(fallback.clone())),
            (_, 0) => Err(TemplateError::Undefined(format!(
                "`{spelling}` matches nothing; mend it, or give it a fallback: `{}:-…}}`",
                spelling.trim_end_matches('}')
            ))),
            (_, 1) => Ok(Datum::Value(found.remove(0))),
            _ => Ok(Datum::Value(Value::Array(found))),
        }
    }
}

pub(super) fn member<'v>(value: &'v Value, name: &str) -> Option<&'v Value> {
    if let Value::Object(object) = value { object.get(name) } else { None }
}

pub(super) fn unreadable(error: std::io::Error) -> TemplateError {
    TemplateError::Unfit(error.to_string())
}
