//! Records on disk: surveyed once, then read a stretch at a time, so that memory does not grow with them.

use std::error::Error;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use indexmap::IndexMap;
use tempfile::TempPath;

use crate::document::{Document, Kind, Node, Value};
use crate::input;
use crate::job::{self, Job, Merge, Type};
use crate::output::{Output, Target};
use crate::records::{Columns, Inconsistency, Layout, Survey};
use crate::secret::Secrets;
use crate::tui::widgets::table::{Cell, Column, Grid};

/// The place of one record in this many is remembered.
const STRIDE: usize = 128;
/// The records that are fetched at once: a few screens on each side of the cursor.
pub const STRETCH: usize = 4 * STRIDE;

pub type WorkError = Box<dyn Error + Send + Sync>;

/// A scratch file of JSON Lines, which goes when the last of these does.
#[derive(Clone, Debug)]
pub struct ScratchFile {
    pub file: Arc<TempPath>,
    pub job: Arc<Job>,
    /// Records are written unaltered, so they are masked as they are shown.
    pub secrets: Secrets,
}

#[derive(Debug)]
pub struct RecordTable {
    pub scratch: ScratchFile,
    pub len: usize,
    pub schema: IndexMap<String, Type>,
    pub inconsistencies: Vec<Inconsistency>,
    layout: Layout,
    offsets: Vec<u64>,
}

impl ScratchFile {
    pub fn new(job: Arc<Job>, secrets: Secrets, folder: &Path) -> std::io::Result<Self> {
        let file = tempfile::Builder::new().suffix(".jsonl").tempfile_in(folder)?.into_temp_path();
        Ok(Self { file: file.into(), job, secrets })
    }

    fn lines(&self, offset: u64) -> std::io::Result<impl Iterator<Item = std::io::Result<Vec<u8>>>> {
        let mut file = File::open(&*self.file)?;
        file.seek(SeekFrom::Start(offset))?;
        Ok(BufReader::new(file).split(b'\n'))
    }
}

impl RecordTable {
    pub fn survey(scratch: ScratchFile, outdated: &AtomicBool) -> Result<Self, WorkError> {
        let mut columns = Columns::new(scratch.job.output.flatten.unwrap_or(true));
        // The merge adds `_error` and `response_` after `[records]` has had its say, so no setting there could mend them.
        let merged = scratch.job.input.source.is_some() && !matches!(scratch.job.input.merge, Merge::Replace);
        let (mut survey, mut offsets, mut len, mut offset) = (Survey::default(), Vec::new(), 0, 0);
        for line in scratch.lines(0)?.take_while(|_| !outdated.load(Ordering::Relaxed)) {
            let line = line?;
            offsets.extend((len % STRIDE == 0).then_some(offset));
            (len, offset) = (len + 1, offset + line.len() as u64 + 1);
            let record = Document::json(line.into())?;
            columns.add(record.root())?;
            // A rejected row lacks what the answers have, and that is no flaw of theirs.
            if !merged || record.root().get(input::ERROR).is_none_or(|error| error.kind() == Kind::Null) {
                survey.add(record.root());
            }
        }
        let layout = columns.layout();
        let (mut schema, mut inconsistencies) = (schema_of(&layout, survey.schema()), survey.inconsistencies());
        schema.retain(|column, _| !merged || column != input::ERROR);
        inconsistencies.retain(|found| {
            !merged
                || ![input::ERROR, "response_"]
                    .iter()
                    .any(|added| found.path.trim_start_matches('.').starts_with(added))
        });
        Ok(Self { scratch, len, schema, inconsistencies, layout, offsets })
    }

    /// The stretch of the table around a record.
    pub fn around(&self, index: usize) -> Result<Grid, WorkError> {
        let block = (index + STRIDE / 2).saturating_sub(STRETCH / 2) / STRIDE;
        let secrets = &self.scratch.secrets;
        let row = |line: std::io::Result<Vec<u8>>| -> Result<_, WorkError> {
            let (record, mut cells) = (Document::json(line?.into())?, Vec::new());
            self.layout.cells(record.root(), &mut cells);
            Ok(cells.iter().map(|node| Cell::of(node.map(|node| node.to_value()).as_ref(), secrets)).collect())
        };
        let rows = self
            .scratch
            .lines(self.offsets.get(block).copied().unwrap_or(0))?
            .take(STRETCH)
            .map(row)
            .collect::<Result<_, _>>()?;
        let columns = self.layout.columns().iter().map(|column| Column {
            name: secrets.mask(&column.name).into_owned(),
            note: column.kind().map_or("any".into(), |kind| kind.to_string()),
        });
        Ok(Grid { columns: columns.collect(), start: block * STRIDE, rows, len: self.len })
    }

    /// One record as indented JSON, with secrets masked.
    pub fn record(&self, index: usize) -> Result<String, WorkError> {
        let offset = self.offsets.get(index / STRIDE).copied().unwrap_or(0);
        let line = self.scratch.lines(offset)?.nth(index % STRIDE).ok_or("the scratch file was cut short")??;
        Ok(self.scratch.secrets.mask(&indented(Document::json(line.into())?.root(), 0)).into_owned())
    }

    /// Writes them all as a run would, in the format that the path's extension names.
    pub fn write(&self, path: &Path) -> Result<(), WorkError> {
        let settings = job::Output { format: None, mode: job::Mode::Replace, ..self.scratch.job.output.clone() };
        let mut target = Target::new(&settings, Some(path.into()));
        target.run_id = uuid::Uuid::new_v4().to_string();
        let mut output = Output::open(target, None)?;
        for line in self.scratch.lines(0)? {
            output.write(&[&line?[..], b"\n"].concat())?;
        }
        Ok(output.prepare()?.commit()?)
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
