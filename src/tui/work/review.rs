//! What follows from a job without sending anything: its rows, its request, and its values.

use std::collections::HashMap;

use std::sync::Arc;

use indexmap::IndexSet;

use super::WorkError;
use super::activity::{block_on, first_of};
use super::sample::{Calls, MOST_CALLS, Sample, pick};
use super::watch::FilesVersion;
use crate::tui::job::CheckedJob;

use crate::convert::{self, ExportFormat, ExportOptions, Exported};
use crate::document::{Document, Value};
use crate::engine::Trial;
use crate::event::Reporter;

use crate::job::fields::{self, Kind};
use crate::job::{Entry, Job, Mistake};
use crate::row;
use crate::secret::{MASK, Secrets, is_credential_name};
use crate::select::{JqError, Selector, SelectorOutput};
use crate::text::{counted, excerpt};
use crate::tui::widgets::table::{Cell, Column, Grid};

/// All of it is masked.
#[derive(Default)]
pub struct Review {
    /// Of the files that it was made from.
    pub files_version: FilesVersion,
    /// The first row of each call in the sample.
    pub rows: Grid,
    /// The input's rows, if the sample is all of them.
    pub total: Option<u64>,
    pub preview: Option<Result<String, String>>,
    /// What each template and selector of the job comes to, by its text.
    pub values: HashMap<String, String>,
    /// Those that show only with the environment and the input in hand.
    pub mistakes: Vec<Mistake>,
    /// Not masked: the values in `[vars]` that the job uses as credentials, for the screen to hide.
    pub secret_vars: Vec<String>,
}

pub fn review(checked: &CheckedJob, document: Option<Arc<Document>>, sample: &Sample) -> Review {
    let CheckedJob { job, given, row, secrets } = checked;
    let mut review = Review {
        files_version: sample.watcher.look(),
        values: document.map(|document| selected(job, &document)).unwrap_or_default(),
        ..Review::default()
    };
    let source = fields::all().iter().find(|field| field.form == fields::Form::Input && job.tree.has(&field.key));
    let sampled = Trial::new(job.clone(), given, Reporter::new(secrets.clone()))
        .map_err(|mistakes| mistakes.0)
        .and_then(|trial| {
            let calls = block_on(sample.at_hand(checked, &trial)).unwrap_or_else(|error| Err(error.to_string()));
            Ok((
                calls.map_err(|cause| vec![job.mistake(source.map_or("input.path", |field| &field.key), cause)])?,
                trial,
            ))
        });
    let (calls, trial) = match sampled {
        Ok(sampled) => sampled,
        Err(mistakes) => {
            return Review { preview: mistakes.first().map(|first| Err(first.message())), mistakes, ..review };
        }
    };
    if job.input.source.is_none() {
        review.mistakes = job.without_rows();
    }
    review.preview = Some(trial.preview(pick(&calls, *row)).map(|sent| sent.to_string()));
    // Every secret must have been rendered, and so be known, before any value is masked.
    let scope = trial.scope(pick(&calls, *row));
    // Building the request is what tells which values are credentials; if that failed, any from `env` may be one.
    let is_built = matches!(review.preview, Some(Ok(_)));
    let templates = job
        .uses
        .iter()
        .filter(|used| used.template.as_literal().is_none() && (is_built || used.template.needs().env.is_empty()));
    let rendered: Vec<_> = templates.filter_map(|used| Some((used, used.template.render(&scope).ok()?))).collect();
    for (used, text) in rendered {
        let is_secret = fields::find(&used.key).is_some_and(|field| field.kind == Kind::Secret);
        review.values.insert(
            used.template.source().into(),
            if is_secret { "set".into() } else { excerpt(&scope.secrets().mask(&text), 200) },
        );
    }
    let vars = job.vars.values().filter_map(Value::as_str);
    review.secret_vars = vars.filter(|text| scope.secrets().mask(text) == MASK).map(Into::into).collect();
    review.rows = grid(&calls, scope.secrets());
    review.total = (job.input.source.is_some() && (1..MOST_CALLS).contains(&calls.len()))
        .then(|| calls.iter().map(|rows| rows.len() as u64).sum());
    review
}

/// The value in the response of each selector that reads a whole body.
fn selected(job: &Job, document: &Document) -> HashMap<String, String> {
    let keys = fields::all().iter().filter(|field| field.selects_in_answer);
    let value = |text: String| {
        let selector = Selector::parse(&text).ok()?;
        // The variables of a call are not known here.
        selector.program().is_none_or(|program| program.uses().is_empty()).then_some(())?;
        let value = match selector.first(document.root()).as_ref().map(SelectorOutput::first) {
            Err(JqError::Failed(_)) => "fails".into(),
            Err(JqError::Stopped(_)) => "stopped".into(),
            Ok(None) => "no match".into(),
            Ok(Some(node)) if selector.is_singular() && !node.kind().is_container() => excerpt(node.raw(), 200),
            Ok(Some(_)) => counted(selector.records(document.root()).ok()?.nodes().len() as u64, "item"),
        };
        Some((text, value))
    };
    keys.filter_map(|field| job.tree.get(&field.key).and_then(Entry::text)).filter_map(value).collect()
}

fn grid(calls: &Calls, secrets: &Secrets) -> Grid {
    let rows: Vec<_> = calls.iter().filter_map(|rows| rows.first()).collect();
    let names: IndexSet<_> = rows.iter().flat_map(|row| row.columns.iter()).collect();
    let shown = |row: &row::Row, name: &str| match row.get(name) {
        Some(_) if is_credential_name(name) => Some(Value::from(MASK)),
        Some(row::Cell::File(_)) => Some(Value::from("(the file's bytes)")),
        cell => cell?.to_value().ok(),
    };
    Grid {
        columns: names.iter().map(|name| Column { name: name.to_string(), note: String::new() }).collect(),
        start: 0,
        rows: rows
            .iter()
            .map(|row| names.iter().map(|name| Cell::of(shown(row, name).as_ref(), secrets)).collect())
            .collect(),
        len: rows.len(),
    }
}

pub fn trial_of(job: &CheckedJob, sample: &Sample) -> Result<(Trial, Calls), WorkError> {
    let trial = Trial::new(job.job.clone(), &job.given, Reporter::new(job.secrets.clone())).map_err(first_of)?;
    let calls = block_on(sample.at_hand(job, &trial))??;
    Ok((trial, calls))
}

pub fn export(
    job: &CheckedJob,
    form: ExportFormat,
    schedule: Option<&str>,
    sample: &Sample,
) -> Result<Exported, WorkError> {
    // An export needs no secrets, so it goes on without the rows if the environment lacks one.
    let rows = trial_of(job, sample).ok().and_then(|(_, calls)| pick(&calls, job.row)).unwrap_or_default();
    Ok(convert::export(&job.job, form, &ExportOptions { schedule, rows: &rows, given: &job.given })?)
}
