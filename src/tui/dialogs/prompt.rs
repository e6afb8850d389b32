//! Asking for a file's name or a schedule. Each comes with a proposal, which typing replaces.

use std::path::{Path, PathBuf};

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Choice, Dialog, JobChoice};
use crate::convert::ExportFormat;
use crate::disk;
use crate::tui::action::Action;
use crate::tui::message::FileContent;
use crate::tui::widgets::field::{TextField, nothing_hidden};
use crate::tui::widgets::{Canvas, below, centred};

pub enum PromptKind {
    SaveJob { then_quit: bool },
    OpenJob,
    Write(FileContent),
    Schedule(ExportFormat),
}

pub struct Prompt {
    kind: PromptKind,
    answer: TextField,
    /// For a job without one. It follows the job's name until the user goes to it.
    output: Option<TextField>,
    at_output: bool,
    follows: bool,
    /// The files that the job reads, which are never proposed as its output.
    inputs: Vec<PathBuf>,
}

impl Prompt {
    pub fn ask(kind: PromptKind, proposal: &str) -> Dialog {
        Dialog::Prompt(Self::new(kind, proposal).into())
    }

    pub fn with_output(kind: PromptKind, proposal: &str, inputs: Vec<PathBuf>) -> Dialog {
        let mut prompt = Self { follows: true, inputs, ..Self::new(kind, proposal) };
        prompt.typed();
        Dialog::Prompt(prompt.into())
    }

    fn new(kind: PromptKind, proposal: &str) -> Self {
        let answer = TextField::proposing(proposal);
        Self { kind, answer, output: None, at_output: false, follows: false, inputs: Vec::new() }
    }

    pub fn field(&mut self) -> Option<&mut TextField> {
        if self.at_output { self.output.as_mut() } else { Some(&mut self.answer) }
    }

    pub fn typed(&mut self) {
        if self.follows {
            let output = unused_name(&self.path().with_extension("csv"), &self.inputs);
            self.output = Some(TextField::proposing(&output.file_name().unwrap_or_default().to_string_lossy()));
        }
    }

    /// The answer as a path, with what a shell would have done for `~`, and a job's extension if it has none.
    fn path(&self) -> PathBuf {
        let answer = self.answer.text();
        let typed = Path::new(answer.trim());
        let path = match (typed.strip_prefix("~"), std::env::home_dir()) {
            (Ok(rest), Some(home)) => home.join(rest),
            _ => typed.to_owned(),
        };
        match self.kind {
            PromptKind::SaveJob { .. } if path.extension().is_none() => path.with_extension("toml"),
            _ => path,
        }
    }

    pub fn act(&mut self, action: Action) -> Option<Choice> {
        if matches!(action, Action::Next | Action::Previous | Action::Up | Action::Down) && self.output.is_some() {
            (self.at_output, self.follows) = (!self.at_output, false);
        }
        if !matches!(action, Action::Open | Action::Save) || self.answer.text().trim().is_empty() {
            return None;
        }
        let output = self.output.as_ref().map(|field| field.text().trim().to_owned()).filter(|text| !text.is_empty());
        Some(match &self.kind {
            PromptKind::SaveJob { then_quit } => {
                JobChoice::SaveNew { path: self.path(), output, then_quit: *then_quit }.into()
            }
            PromptKind::OpenJob => Choice::Open(self.path()),
            PromptKind::Write(content) => {
                JobChoice::Write { path: self.path(), content: content.clone(), overwrite: false }.into()
            }
            PromptKind::Schedule(form) => JobChoice::Export { form: *form, schedule: Some(self.answer.text()) }.into(),
        })
    }

    pub fn draw(&mut self, canvas: &mut Canvas, screen: Rect) {
        let theme = canvas.theme;
        let (title, label, remark) = match self.kind {
            PromptKind::SaveJob { .. } => {
                ("Save the job", "Job file", format!("Run it with: {}", run_command(&self.path())))
            }
            PromptKind::OpenJob => ("Open a job", "Job file", "A path, from the current folder.".into()),
            PromptKind::Write(FileContent::Records(_)) => {
                ("Save the records", "File", "The extension picks the format: .csv, .tsv, .jsonl, .json or .db.".into())
            }
            PromptKind::Write(_) => ("Write a file", "File", "A path, from the current folder.".into()),
            PromptKind::Schedule(_) => {
                ("When should it run?", "Schedule", "Cron's five fields, or a word such as hourly or daily.".into())
            }
        };
        let keys = if self.output.is_some() {
            "Enter saves · Tab to the output · Esc goes back"
        } else {
            "Enter goes on · Esc goes back"
        };
        let mut rest = canvas.window(centred(screen, 72, 5 + u16::from(self.output.is_some())), title, keys);
        let fields =
            [(label, Some(&mut self.answer), !self.at_output), ("Output", self.output.as_mut(), self.at_output)];
        for (label, field, here) in fields {
            if let Some(field) = field {
                let place = canvas
                    .line(rest, Span::styled(format!("{label:10}"), if here { theme.accent } else { theme.faint }));
                field.draw(canvas, Rect { height: place.height.min(1), ..place }, Style::new(), here, &nothing_hidden);
                rest = below(rest, 1);
            }
        }
        let remark = if self.at_output { "A .csv, .jsonl, .json or .db file; or empty, for stdout" } else { &remark };
        canvas.line(below(rest, 1), Span::styled(remark, theme.faint));
    }
}

/// `orders.csv`, or else `orders-2.csv` and so on: the first that neither exists nor is `taken`.
pub fn unused_name(wanted: &Path, taken: &[PathBuf]) -> PathBuf {
    let [stem, extension] =
        [wanted.file_stem(), wanted.extension()].map(|part| part.unwrap_or_default().to_string_lossy());
    let numbered = (2..).map(|number| wanted.with_file_name(format!("{stem}-{number}.{extension}")));
    let is_free = |path: &PathBuf| {
        stem.is_empty()
            || (path.symlink_metadata().is_err() && !taken.iter().any(|taken| disk::is_same_file(taken, path)))
    };
    [wanted.to_owned()].into_iter().chain(numbered).find(is_free).unwrap_or_default()
}

pub fn run_command(job: &Path) -> String {
    format!("tapwire run {}", crate::convert::shell_word(&job.to_string_lossy()))
}
