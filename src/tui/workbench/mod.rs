//! The workbench's state, and `update`: a message in, effects out, and no I/O but reading the files a job extends.

mod actions;
mod activity;
mod choices;
mod draw;
mod help;
mod input;

use std::path::PathBuf;
use std::sync::Arc;

use jiff::Timestamp;
use ratatui::layout::Rect;

use super::action::{Action, Scope};
use super::job::JobEditor;
use super::job_state::{JobState, Tone};
use super::layout::{Pane, PaneLayout};
use super::message::{Effect, Ending, Message};
use super::panes::log::{Exchange, LogPane};
use super::panes::request::RequestPane;
use super::panes::response::ResponsePane;
use super::panes::selector::SelectorPane;
use super::panes::url::UrlLine;
use super::settings::Settings;
use super::widgets::ClickTarget;

pub struct Workbench {
    pub state: JobState,
    url: UrlLine,
    request: RequestPane,
    response: ResponsePane,
    selector: SelectorPane,
    pub log: LogPane,
    /// The pane that has the room, and the keys too unless `at_url`.
    front: Pane,
    at_url: bool,
    zoomed: bool,
    /// Where the demo's example jobs are.
    examples: Option<PathBuf>,
    /// The latest answer to what is running.
    last_exchange: Option<Arc<Exchange>>,
    /// The revision of the job that the panes last caught up with.
    seen: Option<u64>,
    /// As last drawn.
    shape: PaneLayout,
    targets: Vec<(Rect, ClickTarget)>,
}

impl Workbench {
    pub fn new(settings: Settings, job: JobEditor) -> Self {
        let at_url = job.path().is_none();
        let effects = job.file().map(|file| Effect::Watch(file.to_owned())).into_iter().collect();
        let mut workbench = Self {
            state: JobState {
                settings,
                job,
                activity: None,
                dialog: None,
                notice: None,
                now: Timestamp::UNIX_EPOCH,
                effects,
                ticket: 0,
            },
            url: UrlLine::default(),
            request: RequestPane::default(),
            response: ResponsePane::default(),
            selector: SelectorPane::default(),
            log: LogPane::default(),
            front: if at_url { Pane::Response } else { Pane::Request },
            at_url,
            zoomed: false,
            examples: None,
            last_exchange: None,
            seen: None,
            shape: PaneLayout::Stacked,
            targets: Vec::new(),
        };
        // A job with mistakes opens at the first.
        if !workbench.state.job.mistakes().is_empty() {
            workbench.catch_up();
            workbench.checked();
        }
        workbench
    }

    pub fn is_busy(&self) -> bool {
        self.state.activity.is_some()
    }

    pub fn update(&mut self, message: Message, now: Timestamp) -> Vec<Effect> {
        self.state.now = now;
        match message {
            Message::Input(event) => self.input(event),
            Message::Resized | Message::Tick => {}
            Message::Suspend => self.state.effects.push(Effect::Suspend),
            Message::Ended(signal) => self.state.effects.push(Effect::End(Ending::Signal(signal))),
            Message::Crashed(report) => self.state.effects.push(Effect::End(Ending::Crash(report))),
            Message::Heard { activity, event } => self.heard(activity, *event),
            Message::Finished { activity, finish } => self.finished(activity, finish),
            Message::Read { ticket, body } => self.response.read(ticket, body),
            Message::Reviewed(review) => self.request.reviewed(review, &mut self.state.job),
            Message::Selected { ticket, selection } => {
                if let Some(marks) = self.selector.selected(ticket, selection) {
                    self.response.mark(marks);
                }
            }
            Message::Found { ticket, hit } => self.response.found(ticket, hit, &mut self.state),
            Message::Tabulated { ticket, table } => self.response.records.tabulated(ticket, table),
            Message::Record { text, copy: true } => self.state.copy("the record", text),
            Message::Record { text, copy: false } => self.state.show("Record", text),
            Message::Listed(jobs) => self.listed(jobs),
            Message::Fetched { store, grid } => self.response.records.fetched(&store, grid),
            Message::Saved(save, saved) => self.saved(save, saved),
            Message::Opened { path, text } => self.opened(path, text),
            Message::OnDisk { path, text } => self.changed_on_disk(&path, text),
            Message::Edited { key: None, text } => self.state.job.replace(text, None),
            Message::Edited { key: Some(key), text } => self.set(key, &text),
            Message::Exported(form, exported) => self.exported(form, exported),
            Message::TooLongToCopy(text) => self.too_long_to_copy(text),
            Message::InTheWay { path, content } => self.ask_to_overwrite(path, content),
            Message::Told(tone, text) => self.state.tell(tone, text),
        }
        self.catch_up();
        std::mem::take(&mut self.state.effects)
    }

    /// Brings each pane in line with the job and the response, whoever changed them.
    fn catch_up(&mut self) {
        let revision = Some(self.state.job.revision());
        if std::mem::replace(&mut self.seen, revision) != revision {
            self.url.follow(&self.state.job);
            self.request.follow(&self.state.job);
            self.selector.follow(&self.state.job);
        }
        self.request.catch_up(&mut self.state, self.response.document());
        self.response.catch_up(&mut self.state);
        if self.selector.catch_up(&mut self.state, self.response.document()) {
            self.response.mark(Default::default());
        }
    }

    /// Shows a response that was saved or piped.
    pub fn view(&mut self, body: super::work::body::Body) {
        self.response.show(body.into());
        self.focus(Pane::Response);
    }

    /// Offers the example jobs in a folder, on the first of which it has opened.
    pub fn tour(&mut self, folder: PathBuf) {
        self.examples = Some(folder);
        self.focus(Pane::Response);
        let text =
            format!("This is a sample API on your own machine. {} lists more examples.", self.key(Action::OpenJob));
        self.state.tell(Tone::Plain, text);
    }

    fn focus(&mut self, pane: Pane) {
        self.leave_field();
        (self.front, self.at_url) = (pane, false);
        self.selector.typing = pane == Pane::Selector;
    }

    fn focused(&self) -> Option<Pane> {
        (!self.at_url).then_some(self.front)
    }

    fn leave_field(&mut self) {
        self.request.leave_field(&self.state.job);
        self.response.leave_field();
        self.selector.typing = false;
    }

    /// The scope of the pane that has the keys, if it has actions of its own.
    fn scope(&self) -> Option<Scope> {
        match self.focused()? {
            Pane::Request => self.request.scope(),
            Pane::Response => self.response.scope(),
            Pane::Selector => Some(Scope::Selector),
            Pane::Log => Some(Scope::Log),
        }
    }

    /// Gives a key of the job a text, and says so if the job can't take it.
    fn set(&mut self, key: &str, text: &str) {
        if let Err(cause) = self.state.job.set(&key.split('.').collect::<Vec<_>>(), Some(text.into()), None) {
            self.state.tell(Tone::Bad, cause);
        }
    }

    fn key(&self, action: Action) -> String {
        self.state.key(action)
    }
}
