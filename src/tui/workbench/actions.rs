//! What each action does. Those of a single pane are handed to it.

use super::Workbench;
use crate::convert::Form;
use crate::tui::action::{Action, Scope};
use crate::tui::dialogs::{Choice, Dialog, Prompt, Purpose, Question};
use crate::tui::job_state::{ActivityKind, Tone};
use crate::tui::layout::Pane;
use crate::tui::message::{Effect, Ending, FileContent};

impl Workbench {
    pub(super) fn act(&mut self, action: Action) {
        match action {
            Action::Send => self.begin(ActivityKind::Send, false),
            Action::RunAll => self.begin(ActivityKind::Run, false),
            Action::TakeSuggestion => self.begin(ActivityKind::Probe, false),
            Action::Cancel if self.is_busy() => self.cancel(),
            Action::Cancel | Action::Quit => self.quit(),
            Action::Save => self.save(false),
            Action::SaveAs => self.save_as(false),
            Action::OpenJob => self.state.effects.push(Effect::List),
            Action::EditJob | Action::EditBody => self.edit_outside(action == Action::EditBody),
            Action::ExportCurl => self.export(Form::Curl, None),
            Action::ExportToml => self.export(Form::Toml, None),
            Action::ExportJson => self.export(Form::Json, None),
            Action::ExportCrontab => self.ask_for_schedule(Form::Crontab),
            Action::ExportSystemd => self.ask_for_schedule(Form::Systemd),
            Action::SaveResponse => match self.response.body() {
                Some(body) => self.choose(Choice::AskToWrite {
                    name: body.file_name(),
                    content: FileContent::Bytes(body.bytes.clone()),
                }),
                None => self.lacks("There is no response to save", Action::Send),
            },
            Action::SaveRecords => match self.response.records.store() {
                Some(store) => {
                    self.choose(Choice::AskToWrite { name: "records.csv", content: FileContent::Records(store) })
                }
                None => self.lacks("There are no records to save", Action::RunAll),
            },
            Action::ToggleMouse => {
                let on = !self.state.settings.mouse;
                self.state.settings.mouse = on;
                self.state.effects.push(Effect::Mouse(on));
                self.state.tell(
                    Tone::Plain,
                    if on { "The mouse is on." } else { "The mouse is off: the terminal selects text." },
                );
            }
            Action::Palette => self.state.dialog = Some(Dialog::Picker(self.palette().into())),
            Action::Help => self.state.dialog = Some(Dialog::Pager(self.help())),
            Action::Suspend => self.state.effects.push(Effect::Suspend),
            Action::Back if self.at_url => self.focus(self.front),
            Action::Back if self.field().is_some() => self.leave_field(),
            Action::Back if self.front == Pane::Response => self.response.act(action, &mut self.state),
            Action::Back => {}
            Action::Next | Action::Previous => self.step(action == Action::Next),
            Action::FocusUrl => {
                self.leave_field();
                self.url.enter();
                self.at_url = true;
            }
            Action::FocusRequest => self.focus(Pane::Request),
            Action::FocusResponse => self.focus(Pane::Response),
            Action::FocusSelector => {
                self.focus(Pane::Selector);
                self.selector.enter();
            }
            Action::FocusLog => self.focus(Pane::Log),
            Action::Zoom => self.zoomed = !self.zoomed,
            Action::Undo => {
                self.leave_field();
                let undone = self.state.job.undo();
                self.state.tell(
                    Tone::Plain,
                    if undone { "The last change to the job is undone." } else { "Nothing to undo." },
                );
            }
            Action::PreviousRow | Action::NextRow => self.request.step_row(action == Action::NextRow, &mut self.state),
            Action::UseAsSelect => self.use_selector("response.select"),
            Action::UseAsNext => self.use_selector("pagination.next"),
            Action::UseAsHasMore => self.use_selector("pagination.has_more"),
            Action::UseAsTotal => self.use_selector("pagination.total"),
            Action::Open if self.at_url => self.begin(ActivityKind::Send, false),
            Action::Down if self.at_url => self.focus(self.front),
            _ => self.hand_on(action),
        }
    }

    /// From the palette an action can come while another pane than its own has the keys.
    fn hand_on(&mut self, action: Action) {
        let home = match action.scope() {
            Scope::Form => Pane::Request,
            Scope::Body | Scope::Records => Pane::Response,
            Scope::Log => Pane::Log,
            Scope::Anywhere | Scope::Panes | Scope::Selector if self.at_url => return,
            Scope::Anywhere | Scope::Panes | Scope::Selector => self.front,
        };
        if self.focused() != Some(home) {
            self.focus(home);
        }
        self.act_in(home, action);
    }

    pub(super) fn act_in(&mut self, pane: Pane, action: Action) {
        match (pane, action) {
            (Pane::Request, _) => self.request.act(action, &mut self.state),
            (Pane::Response, Action::SelectSimilar) => {
                if let Some(path) = self.response.general_path() {
                    self.selector.replace(&path);
                    self.focus(Pane::Selector);
                }
            }
            (Pane::Response, _) => self.response.act(action, &mut self.state),
            (Pane::Selector, Action::Open) if self.selector.typing => self.use_selector("response.select"),
            (Pane::Selector, Action::Open) => self.act(Action::FocusSelector),
            (Pane::Selector, _) => {
                self.selector.act(action, &mut self.state).into_iter().for_each(|node| self.response.reveal(node))
            }
            (Pane::Log, _) => {
                if let Some(exchange) = self.log.act(action, &mut self.state) {
                    self.response.open(exchange, &mut self.state);
                    self.focus(Pane::Response);
                }
            }
        }
    }

    /// Tab: a completion or the next field where there is one, else the next pane.
    fn step(&mut self, forward: bool) {
        let stays = match self.focused() {
            Some(Pane::Request) => self.request.step(forward, &mut self.state),
            Some(Pane::Selector) => forward && self.selector.complete(),
            _ => false,
        };
        let ring =
            [Action::FocusUrl, Action::FocusRequest, Action::FocusResponse, Action::FocusSelector, Action::FocusLog];
        let here = self.focused().map_or(0, |pane| pane as usize + 1);
        if !stays {
            self.act(ring[(here + if forward { 1 } else { ring.len() - 1 }) % ring.len()]);
        }
    }

    fn use_selector(&mut self, key: &'static str) {
        let selector = match self.selector.finished() {
            Ok(selector) => selector,
            Err(cause) => return self.state.tell(Tone::Bad, cause),
        };
        self.selector.typing = false;
        let paged = self.state.job.effective("pagination.type").is_some();
        let said = selector.as_ref().map_or("unset".into(), |selector| format!("`{selector}`"));
        match self.state.job.set(&key.split('.').collect::<Vec<_>>(), selector.map(Into::into), None) {
            Ok(()) => self.state.tell(Tone::Good, format!("{key} is now {said}.")),
            Err(cause) => return self.state.tell(Tone::Bad, cause),
        }
        // The rest of the paging is still to be said, and the form marks what.
        if key.starts_with("pagination") && !paged {
            self.choose(Choice::ShowField("pagination.type"));
        }
    }

    fn edit_outside(&mut self, body: bool) {
        if self.is_busy() {
            return self.lacks("The editor has to wait for what is running", Action::Cancel);
        }
        self.leave_field();
        let job = &self.state.job;
        let (key, extension) = match job.effective("request.body.type").unwrap_or_default().to_lowercase().as_str() {
            _ if !body => (None, "toml"),
            "graphql" => (Some("request.body.query"), "graphql"),
            "xml" => (Some("request.body.text"), "xml"),
            "" | "json" => (Some("request.body.text"), "json"),
            _ => (Some("request.body.text"), "txt"),
        };
        let text = key.map_or_else(|| job.text().to_owned(), |key| job.effective(key).unwrap_or_default());
        self.state.effects.push(Effect::Edit { key, text, extension });
    }

    fn ask_for_schedule(&mut self, form: Form) {
        match self.state.job.file() {
            Some(_) if !self.state.job.is_unsaved() => {
                self.state.dialog = Prompt::ask(Purpose::Schedule(form), "0 3 * * *")
            }
            _ => self.lacks("A schedule runs the job's file, and this job is not saved", Action::Save),
        }
    }

    pub(super) fn export(&mut self, form: Form, schedule: Option<String>) {
        if let Some(job) = self.checked() {
            self.state.effects.push(Effect::Export { job, row: self.state.job.row, form, schedule });
        }
    }

    fn quit(&mut self) {
        let writing = self.state.activity.as_ref().is_some_and(|activity| activity.patient);
        let mut answers = vec![('y', "Quit", Choice::Quit), ('n', "Stay", Choice::Nothing)];
        if writing {
            let text = "Writes are under way. Those in flight would have an unknown outcome. Quit anyway?";
            self.state.dialog = Question::ask("Quit", text, answers);
        } else if self.state.job.is_unsaved() {
            answers.insert(0, ('s', "Save, then quit", Choice::SaveAndQuit));
            self.state.dialog = Question::ask("Quit", "The job has unsaved changes. Quit without them?", answers);
        } else {
            self.state.effects.push(Effect::End(Ending::Quit));
        }
    }

    /// Says why nothing happened, and which action comes first.
    pub(super) fn lacks(&mut self, why: &str, first: Action) {
        let text = format!("{why}. {}: {}.", self.key(first), first.title().to_lowercase());
        self.state.tell(Tone::Warning, text);
    }
}
