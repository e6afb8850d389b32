//! What follows from a job without sending anything: its rows, its request, its values, and its records.

use std::collections::HashMap;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use indexmap::IndexSet;
use reqwest::{Method, StatusCode};

use super::body::Body;
use super::network::{block_on, first_of};
use super::sample::{Calls, MOST_CALLS, Sample, pick};
use super::table::{ScratchFile, WorkError};
use crate::content::Payload;
use crate::convert::{self, Exported, Form, Setting};
use crate::document::{Document, Value};
use crate::engine::Trial;
use crate::event::Reporter;
use crate::http::Response;
use crate::job::fields::{self, Kind};
use crate::job::{Entry, Given, Job, Mistake};
use crate::row;
use crate::secret::{MASK, Secrets, is_credential_name};
use crate::select::Selector;
use crate::text::{counted, excerpt};
use crate::tui::widgets::table::{Cell, Column, Grid};

pub struct Question {
    pub ticket: u64,
    pub job: Arc<Job>,
    pub row: usize,
    pub document: Option<Arc<Document>>,
    pub secrets: Secrets,
}

/// All of it is masked.
#[derive(Default)]
pub struct Review {
    pub ticket: u64,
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

pub fn review(Question { ticket, job, row, document, secrets }: Question, sample: &Sample) -> Review {
    let mut review = Review {
        ticket,
        values: document.map(|document| selected(&job, &document)).unwrap_or_default(),
        ..Review::default()
    };
    let source = ["input.path", "input.files", "input.job", "input.rows"].into_iter().find(|key| job.tree.has(key));
    let sampled = Trial::new(job.clone(), &Given::default(), Reporter::new(secrets.clone()))
        .map_err(|mistakes| mistakes.0)
        .and_then(|trial| {
            let calls = block_on(sample.at_hand(&job, &trial)).unwrap_or_else(|error| Err(error.to_string()));
            Ok((calls.map_err(|cause| vec![job.mistake(source.unwrap_or("input.path"), cause)])?, trial))
        });
    let (calls, trial) = match sampled {
        Ok(sampled) => sampled,
        Err(mistakes) => {
            return Review { preview: mistakes.first().map(|first| Err(first.message())), mistakes, ..review };
        }
    };
    if source.is_none() {
        review.mistakes = job.without_rows();
    }
    review.preview = Some(trial.preview(pick(&calls, row)).map(|sent| sent.to_string()));
    // Every secret must have been rendered, and so be known, before any value is masked.
    let scope = trial.scope(pick(&calls, row));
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
    review.total = (source.is_some() && (1..MOST_CALLS).contains(&calls.len()))
        .then(|| calls.iter().map(|rows| rows.len() as u64).sum());
    review
}

/// The value in the response of each selector that reads a whole body.
fn selected(job: &Job, document: &Document) -> HashMap<String, String> {
    let of_body = |key: &str| {
        ["pagination.", "response.", "retry.", "poll."].iter().any(|table| key.starts_with(table))
            && key != "pagination.key"
    };
    let keys = fields::all().iter().filter(|field| field.kind == Kind::Selector && of_body(&field.key));
    let value = |text: String| {
        let selector = Selector::parse(&text).ok()?;
        let value = match selector.first(document.root()) {
            None => "no match".into(),
            Some(node) if selector.is_singular() && !node.kind().is_container() => excerpt(node.raw(), 200),
            Some(_) => counted(selector.records(document.root()).ok()?.len() as u64, "item"),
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

fn trial_of(job: &Arc<Job>, sample: &Sample) -> Result<(Trial, Calls), WorkError> {
    let trial = Trial::new(job.clone(), &Given::default(), Reporter::default()).map_err(first_of)?;
    let calls = block_on(sample.at_hand(job, &trial))??;
    Ok((trial, calls))
}

/// Writes the records that the job makes of one response to a scratch file.
pub fn shape(job: Arc<Job>, row: usize, body: &Body, sample: &Sample, folder: &Path) -> Result<ScratchFile, WorkError> {
    let (trial, calls) = trial_of(&job, sample)?;
    let request = body.exchange().map(|exchange| &exchange.request);
    // The response may be that of another row than the chosen one, opened from the log.
    let rows = match request.and_then(|request| request.tag.row) {
        Some(number) => calls.iter().find(|rows| rows.first().is_some_and(|row| row.index + 1 == number)).cloned(),
        None => pick(&calls, row),
    };
    if rows.is_none() && !calls.is_empty() {
        return Err(format!(
            "This answer is for a row beyond the first {MOST_CALLS}, which are all that the workbench keeps."
        )
        .into());
    }
    let mut response = Response {
        method: request.map_or(Method::GET, |request| request.method.clone()),
        url: request.map_or("file:///response", |request| &request.url).parse()?,
        status: body
            .exchange()
            .map_or(Ok(StatusCode::OK), |exchange| exchange.answer.clone().map(|received| received.status))?,
        headers: body.headers.clone(),
        body: Payload::Bytes(body.bytes.clone()),
        elapsed: Default::default(),
        redirects: Vec::new(),
        advice: None,
    };
    let lines = block_on(trial.records(rows.clone(), &mut response))??;
    let scratch = ScratchFile::new(job, trial.scope(rows).secrets().clone(), folder)?;
    fs::write(&*scratch.file, lines)?;
    Ok(scratch)
}

pub fn export(
    job: &Arc<Job>,
    row: usize,
    form: Form,
    schedule: Option<&str>,
    sample: &Sample,
) -> Result<Exported, WorkError> {
    // An export needs no secrets, so it goes on without the rows if the environment lacks one.
    let rows = trial_of(job, sample).ok().and_then(|(_, calls)| pick(&calls, row)).unwrap_or_default();
    Ok(convert::export(job, form, &Setting { schedule, rows: &rows })?)
}
