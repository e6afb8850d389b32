//! What the panes share: the job, what is running, and their ways to speak to the user and to ask for work.

use jiff::Timestamp;
use ratatui::style::Style;

use super::action::Action;
use super::dialogs::{Dialog, Pager};
use super::job::JobEditor;
use super::message::Effect;
use super::settings::Settings;
use super::theme::Theme;
use crate::stop::Stop;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Good,
    Warning,
    Bad,
}

impl Tone {
    pub fn style(self, theme: &Theme) -> Style {
        match self {
            Self::Plain => Style::new(),
            Self::Good => theme.good,
            Self::Warning => theme.warning,
            Self::Bad => theme.bad,
        }
    }

    /// Says the same as the colour, for those who can't see that.
    pub fn sign(self) -> &'static str {
        match self {
            Self::Plain => "·",
            Self::Good => "✓",
            Self::Warning => "!",
            Self::Bad => "✗",
        }
    }
}

/// Shown above the footer until the next key.
#[derive(Clone, Debug)]
pub struct Notice {
    pub tone: Tone,
    pub text: String,
    /// It is about the job as a whole, which is likely incomplete while a suggestion waits.
    pub sums_up: bool,
}

/// In the order of the trip.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub enum ActivityKind {
    Send,
    Probe,
    Run,
}

/// The one thing that is on the network.
#[derive(Clone, Debug)]
pub struct Activity {
    /// Tells its news from that of one that was cancelled.
    pub id: u64,
    pub kind: ActivityKind,
    pub started: Timestamp,
    /// Ends its waits, and lets attempts in flight finish.
    pub stop: Stop,
    /// Drops it at once.
    pub abandon: Stop,
    /// Writes are under way whose answers are worth waiting for.
    pub patient: bool,
    /// Asked for while it ran, and done when it has succeeded.
    pub then: Vec<ActivityKind>,
}

pub struct JobState {
    pub settings: Settings,
    pub job: JobEditor,
    pub activity: Option<Activity>,
    pub dialog: Option<Dialog>,
    pub notice: Option<Notice>,
    /// When the message in hand arrived.
    pub now: Timestamp,
    pub effects: Vec<Effect>,
    /// The last that was given out.
    pub ticket: u64,
}

impl JobState {
    /// A number that no question to a worker has had before.
    pub fn ticket(&mut self) -> u64 {
        self.ticket += 1;
        self.ticket
    }

    pub fn tell(&mut self, tone: Tone, text: impl Into<String>) {
        self.notice = Some(Notice { tone, text: text.into(), sums_up: false });
    }

    pub fn sum_up(&mut self, tone: Tone, text: String) {
        self.notice = Some(Notice { tone, text, sums_up: true });
    }

    pub fn show(&mut self, title: &str, text: String) {
        self.dialog = Some(Dialog::Pager(Pager::new(title, text, "value.txt")));
    }

    pub fn copy(&mut self, what: &'static str, text: String) {
        self.effects.push(Effect::Copy { what, text });
    }

    /// The key of an action, for a sentence.
    pub fn key(&self, action: Action) -> String {
        self.settings.keymap.name(action)
    }
}
