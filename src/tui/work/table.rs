//! The table of records: a view over a file of unshaped lines. It is surveyed once, and then shaped a stretch at a
//! time, so that memory does not grow with the records and a change to `[records]` needs no request.

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{fs, io};

use indexmap::IndexMap;
use tempfile::TempPath;

use super::WorkError;
use super::activity::{block_on, first_of};
use super::body::{Body, BodyOrigin};
use super::review::trial_of;
use super::sample::{MOST_CALLS, Sample, pick};
use crate::content::Payload;
use crate::document::{Document, Kind, Node, Value, guarded};
use crate::engine::Shaper;
use crate::http::Response;
use crate::input;
use crate::job::fields::Field;
use crate::job::{Job, Merge, OutputFormat, Type};
use crate::output::{self, SpoolReader};
use crate::records::{Columns, Inconsistency, Layout, Survey};
use crate::secret::Secrets;
use crate::tui::job::{CheckedJob, settings_of};
use crate::tui::widgets::table::{Cell, Column, Grid};

/// The place of one record in this many is remembered.
const STRIDE: usize = 128;
/// The records that are fetched at once: a few screens on each side of the cursor.
pub const STRETCH: usize = 4 * STRIDE;

pub enum TableSource {
    Response(Arc<Body>),
    Run(RunRecords),
}

/// The unshaped lines of a run.
#[derive(Clone)]
pub struct RunRecords {
    /// It goes when the last clone does.
    pub file: Arc<TempPath>,
    /// As it was run.
    pub job: Arc<Job>,
    /// Those that the run came to know.
    pub secrets: Secrets,
    pub is_complete: bool,
}

impl RunRecords {
    /// Whether `job` would have selected the same records from the same answers.
    pub fn can_be_shaped_by(&self, job: &Job) -> bool {
        let selects = |field: &Field| field.shapes_records && !field.reshapes;
        settings_of(&self.job.tree, selects) == settings_of(&job.tree, selects)
    }
}

pub struct RecordTable {
    pub job: Arc<Job>,
    /// Records are stored unaltered, so they are masked as they are shown.
    pub secrets: Secrets,
    pub len: usize,
    pub schema: IndexMap<String, Type>,
    pub inconsistencies: Vec<Inconsistency>,
    layout: Layout,
    lines: SpoolReader,
    shaper: Shaper,
    /// For about every `STRIDE`th record: its number, and where its line starts.
    index: Vec<(usize, u64)>,
}

pub fn scratch_file(folder: &Path) -> io::Result<Arc<TempPath>> {
    Ok(tempfile::Builder::new().suffix(".jsonl").tempfile_in(folder)?.into_temp_path().into())
}

/// The table, and its first stretch.
pub fn tabulate(
    job: &CheckedJob,
    source: TableSource,
    sample: &Sample,
    folder: Result<PathBuf, String>,
    outdated: &AtomicBool,
) -> Result<(Arc<RecordTable>, Grid), WorkError> {
    let (file, secrets) = match source {
        TableSource::Run(run) => (run.file, run.secrets),
        TableSource::Response(body) => {
            let file = scratch_file(&folder?)?;
            fs::write(&*file, unshaped_lines(job, &body, sample)?)?;
            (file, job.secrets.clone())
        }
    };
    let shaper = Shaper::new(&job.job, &job.given, &secrets).map_err(first_of)?;
    let table = RecordTable::survey(SpoolReader::open(&file)?, shaper, job.job.clone(), secrets, outdated)?;
    let grid = table.around(0)?;
    Ok((table.into(), grid))
}

/// What the job selects from one response.
fn unshaped_lines(job: &CheckedJob, body: &Body, sample: &Sample) -> Result<Vec<u8>, WorkError> {
    let (trial, calls) = trial_of(job, sample)?;
    let exchange = match (&body.origin, body.document()) {
        (BodyOrigin::Exchange(exchange), _) => exchange,
        (BodyOrigin::Saved(_), Some(document)) => return Ok(trial.records_in(pick(&calls, job.row), document)?),
        (BodyOrigin::Saved(name), None) => {
            return Err(format!("{name} is not JSON, XML or CSV, so it has no records.").into());
        }
    };
    // The response may be that of another row than the chosen one, opened from the log.
    let rows = match exchange.request.tag.row {
        Some(number) => calls.iter().find(|rows| rows.first().is_some_and(|row| row.index + 1 == number)).cloned(),
        None => pick(&calls, job.row),
    };
    if rows.is_none() && !calls.is_empty() {
        return Err(format!(
            "This answer is for a row beyond the first {MOST_CALLS}, which are all that the workbench keeps."
        )
        .into());
    }
    let received = exchange.answer.clone()?;
    let mut response = Response {
        method: exchange.request.method.clone(),
        url: exchange.request.url.parse()?,
        status: received.status,
        headers: received.headers,
        body: Payload::Bytes(received.body),
        elapsed: exchange.elapsed,
        redirects: Vec::new(),
        advice: None,
    };
    Ok(block_on(trial.records(rows, &mut response))??)
}

/// The records that one unshaped line gives.
fn shape(shaper: &Shaper, line: &Document) -> Result<Vec<Document>, WorkError> {
    let mut shaped = Vec::new();
    shaper.shape_line(line.root(), &mut shaped)?;
    let shaped = bytes::Bytes::from(shaped);
    let records = shaped.split_inclusive(|byte| *byte == b'\n').map(|record| Document::json(shaped.slice_ref(record)));
    Ok(records.collect::<Result<_, _>>()?)
}

impl RecordTable {
    fn survey(
        lines: SpoolReader,
        shaper: Shaper,
        job: Arc<Job>,
        secrets: Secrets,
        outdated: &AtomicBool,
    ) -> Result<Self, WorkError> {
        let mut columns = Columns::new(job.output.flatten.unwrap_or(true));
        // The merge adds `_error` and `response_` after `[records]` has had its say, so no setting there could mend them.
        let merged = job.input.source.is_some() && !matches!(job.input.merge, Merge::Replace);
        let mut survey = Survey::default();
        let mut index = Vec::new();
        let mut len = 0;
        for line in lines.lines_from(0).take_while(|_| !outdated.load(Ordering::Relaxed)) {
            let (offset, line) = line?;
            if len >= index.len() * STRIDE {
                index.push((len, offset));
            }
            for record in shape(&shaper, &line).map_err(|cause| format!("Record {}: {cause}", len + 1))? {
                len += 1;
                columns.add(record.root())?;
                // A rejected row lacks what the answers have, and that is no flaw of theirs.
                if !merged || record.root().get(input::ERROR).is_none_or(|error| error.kind() == Kind::Null) {
                    survey.add(record.root());
                }
            }
        }
        let layout = columns.layout();
        let mut schema = schema_of(&layout, survey.schema());
        let mut inconsistencies = survey.inconsistencies();
        if merged {
            let is_added = |path: &str| [input::ERROR, "response_"].iter().any(|added| path.starts_with(added));
            schema.shift_remove(input::ERROR);
            inconsistencies.retain(|found| !is_added(found.path.trim_start_matches('.')));
        }
        Ok(Self { job, secrets, len, schema, inconsistencies, layout, lines, shaper, index })
    }

    /// The records from this one on.
    pub fn records_from(&self, first: usize) -> impl Iterator<Item = Result<Document, WorkError>> {
        let before = &self.index[..self.index.partition_point(|(number, _)| *number <= first)];
        let (number, offset) = before.last().copied().unwrap_or_default();
        let shaped = self.lines.lines_from(offset).map(|line| shape(&self.shaper, &line?.1));
        let each = |shaped: Result<Vec<_>, _>| {
            shaped.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect())
        };
        shaped.flat_map(each).skip(first - number)
    }

    /// The stretch of the table around a record.
    pub fn around(&self, index: usize) -> Result<Grid, WorkError> {
        let start = (index + STRIDE / 2).saturating_sub(STRETCH / 2) / STRIDE * STRIDE;
        let guards_formulas = self.guards_formulas();
        let cell = |node: &Option<Node>| {
            let value = node.map(|node| match node.as_str().filter(|_| guards_formulas) {
                Some(text) => Value::from(guarded(&text).as_ref()),
                None => node.to_value(),
            });
            Cell::of(value.as_ref(), &self.secrets)
        };
        let row = |record: Result<Document, WorkError>| -> Result<_, WorkError> {
            let record = record?;
            let mut cells = Vec::new();
            self.layout.cells(record.root(), &mut cells);
            Ok(cells.iter().map(cell).collect())
        };
        let rows = self.records_from(start).take(STRETCH).map(row).collect::<Result<_, _>>()?;
        let columns = self.layout.columns().iter().map(|column| Column {
            name: self.secrets.mask(&column.name).into_owned(),
            note: column.kind().map_or("any".into(), |kind| kind.to_string()),
        });
        Ok(Grid { columns: columns.collect(), start, rows, len: self.len })
    }

    /// Whether the output puts a `'` before a formula. A job without one is offered CSV when it is saved.
    fn guards_formulas(&self) -> bool {
        let output = &self.job.output;
        let of_path = output.path.as_ref().map(|path| OutputFormat::of(path.template.source().as_ref()));
        output.escape_formulas
            && matches!(output.format.or(of_path), None | Some(OutputFormat::Csv | OutputFormat::Tsv))
    }

    /// One record as indented JSON, with secrets masked.
    pub fn record(&self, index: usize) -> Result<String, WorkError> {
        let record = self.records_from(index).next().ok_or("the scratch file was cut short")??;
        Ok(self.secrets.mask(&indented(record.root(), 0)).into_owned())
    }

    /// Writes them all as a run would, in the format that the path's extension names.
    pub fn write(&self, path: &Path) -> Result<(), WorkError> {
        let lines = self.lines.lines_from(0).map(|line| {
            let mut shaped = Vec::new();
            self.shaper.shape_line(line?.1.root(), &mut shaped).map_err(io::Error::other)?;
            Ok(shaped)
        });
        Ok(output::write_file(&self.job.output, path, lines)?)
    }
}

/// The table's columns as they are shown. `guessed` has the records' own keys, each nested one as a whole.
fn schema_of(layout: &Layout, guessed: IndexMap<String, Type>) -> IndexMap<String, Type> {
    // A column that had to take another name would find no value under it.
    if layout.warnings().next().is_some() {
        return guessed;
    }
    let kind = |name, shown| match (shown, guessed.get(name)) {
        (Some(Type::Array), _) | (_, None) => shown.unwrap_or(Type::String),
        (_, Some(guess)) => *guess,
    };
    layout.columns().iter().map(|column| (column.name.clone(), kind(&column.name, column.kind()))).collect()
}

/// Serde's own indenting would round the numbers.
fn indented(node: Node, depth: usize) -> String {
    let (open, close) = match node.kind() {
        Kind::Object if !node.is_empty() => ('{', '}'),
        Kind::Array if !node.is_empty() => ('[', ']'),
        _ => return node.raw().into(),
    };
    let margin = "  ".repeat(depth);
    let line = |child: Node| {
        let key = child.key().map(|key| format!("{}: ", Value::from(key.as_ref()))).unwrap_or_default();
        format!("{margin}  {key}{}", indented(child, depth + 1))
    };
    format!("{open}\n{}\n{margin}{close}", node.children().map(line).collect::<Vec<_>>().join(",\n"))
}
