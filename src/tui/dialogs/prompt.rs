//! Asking for a file's name or a schedule. Each comes with a proposal, which typing replaces.

use std::path::{Path, PathBuf};

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::{Choice, Dialog};
use crate::convert::Form;
use crate::tui::action::Action;
use crate::tui::message::FileContent;
use crate::tui::widgets::field::{TextField, nothing_hidden};
use crate::tui::widgets::{Canvas, below, centred};

pub enum Purpose {
    SaveJob { then_quit: bool },
    OpenJob,
    Write(FileContent),
    Schedule(Form),
}

pub struct Prompt {
    purpose: Purpose,
    answer: TextField,
    /// For a job without one. It follows the job's name until the user goes to it.
    output: Option<TextField>,
    at_output: bool,
    follows: bool,
}

impl Prompt {
    pub fn ask(purpose: Purpose, proposal: &str) -> Option<Dialog> {
        let answer = TextField::proposing(proposal);
        Some(Dialog::Prompt(Self { purpose, answer, output: None, at_output: false, follows: false }.into()))
    }

    pub fn with_output(purpose: Purpose, proposal: &str) -> Option<Dialog> {
        let mut prompt =
            Self { purpose, answer: TextField::proposing(proposal), output: None, at_output: false, follows: true };
        prompt.typed();
        Some(Dialog::Prompt(prompt.into()))
    }

    pub fn field(&mut self) -> Option<&mut TextField> {
        if self.at_output { self.output.as_mut() } else { Some(&mut self.answer) }
    }

    pub fn typed(&mut self) {
        if self.follows {
            let stem = self.path().file_stem().map(|stem| stem.to_string_lossy().into_owned());
            self.output = Some(TextField::proposing(&stem.map(|stem| stem + ".csv").unwrap_or_default()));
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
        match self.purpose {
            Purpose::SaveJob { .. } if path.extension().is_none() => path.with_extension("toml"),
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
        Some(match &self.purpose {
            Purpose::SaveJob { then_quit } => Choice::SaveNew { path: self.path(), output, then_quit: *then_quit },
            Purpose::OpenJob => Choice::Open(self.path()),
            Purpose::Write(content) => Choice::Write { path: self.path(), content: content.clone(), overwrite: false },
            Purpose::Schedule(form) => Choice::Export { form: *form, schedule: Some(self.answer.text()) },
        })
    }

    pub fn draw(&mut self, canvas: &mut Canvas, screen: Rect) {
        let theme = canvas.theme;
        let (title, label, remark) = match self.purpose {
            Purpose::SaveJob { .. } => {
                ("Save the job", "Job file", format!("Run it with: {}", run_command(&self.path())))
            }
            Purpose::OpenJob => ("Open a job", "Job file", "A path, from the current folder.".into()),
            Purpose::Write(FileContent::Records(_)) => {
                ("Save the records", "File", "The extension picks the format: .csv, .tsv, .jsonl, .json or .db.".into())
            }
            Purpose::Write(_) => ("Write a file", "File", "A path, from the current folder.".into()),
            Purpose::Schedule(_) => {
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

pub fn run_command(job: &Path) -> String {
    format!("tapwire run {}", crate::convert::shell_word(&job.to_string_lossy()))
}
