//! Boxes over the panes. A dialog decides nothing: it ends in a [`Choice`], which the workbench carries out.

mod pager;
mod picker;
mod prompt;
mod question;

use std::path::PathBuf;

use ratatui::layout::Rect;

pub use self::pager::Pager;
pub use self::picker::{Item, Picker};
pub use self::prompt::{Prompt, Purpose, run_command};
pub use self::question::Question;
use super::action::Action;
use super::keymap::Key;
use super::message::FileContent;
use super::widgets::Canvas;
use super::widgets::field::TextField;
use super::work::recovery::Recovery;
use super::work::saving::Save;
use crate::convert::Form;

#[derive(Clone, Debug)]
pub enum Choice {
    Nothing,
    Act(Action),
    /// Gives keys of the job these texts.
    Set(Vec<(Vec<String>, String)>),
    ShowField(&'static str),
    ShowTab(usize),
    /// Asks first, if that would lose changes.
    Open(PathBuf),
    OpenAnyway(PathBuf),
    AskForPath,
    SaveNew {
        path: PathBuf,
        output: Option<String>,
        then_quit: bool,
    },
    Save(Save),
    SaveAndQuit,
    Quit,
    RunWrites,
    /// The job's file as it now is on disk, and whether it is to replace the edits.
    Disk {
        text: String,
        reload: bool,
    },
    Recover {
        file: PathBuf,
        recovery: Option<Recovery>,
    },
    Export {
        form: Form,
        schedule: Option<String>,
    },
    Copy(String),
    AskToWrite {
        name: &'static str,
        content: FileContent,
    },
    Write {
        path: PathBuf,
        content: FileContent,
        overwrite: bool,
    },
}

pub enum Dialog {
    Picker(Box<Picker>),
    Prompt(Box<Prompt>),
    Question(Question),
    Pager(Pager),
}

impl Dialog {
    /// The text field that has the cursor.
    pub fn field(&mut self) -> Option<&mut TextField> {
        match self {
            Self::Picker(picker) => Some(&mut picker.filter),
            Self::Prompt(prompt) => prompt.field(),
            Self::Question(_) | Self::Pager(_) => None,
        }
    }

    /// Its text field has changed.
    pub fn typed(&mut self) {
        match self {
            Self::Picker(picker) => picker.refilter(),
            Self::Prompt(prompt) => prompt.typed(),
            Self::Question(_) | Self::Pager(_) => {}
        }
    }

    /// A key that is not its text field's, and the action that the key stands for. A choice closes the dialog.
    pub fn press(&mut self, key: Option<Key>, action: Option<Action>) -> Option<Choice> {
        let typed = key.and_then(Key::typed);
        match (self, action) {
            (_, Some(Action::Back | Action::Cancel)) => Some(Choice::Nothing),
            (Self::Question(question), _) => question.press(typed, action),
            (Self::Pager(pager), _) => pager.press(typed, action),
            (_, Some(Action::Quit)) => Some(Choice::Act(Action::Quit)),
            (Self::Picker(picker), Some(action)) => picker.act(action),
            (Self::Prompt(prompt), Some(action)) => prompt.act(action),
            (_, None) => None,
        }
    }

    pub fn click(&mut self, index: usize) -> Option<Choice> {
        match self {
            Self::Picker(picker) => picker.choice(index),
            Self::Question(question) => question.choice(index),
            Self::Prompt(_) | Self::Pager(_) => None,
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, screen: Rect) {
        match self {
            Self::Picker(picker) => picker.draw(canvas, screen),
            Self::Prompt(prompt) => prompt.draw(canvas, screen),
            Self::Question(question) => question.draw(canvas, screen),
            Self::Pager(pager) => pager.draw(canvas, screen),
        }
    }
}
