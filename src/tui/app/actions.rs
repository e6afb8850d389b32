//! Who carries out each action and each choice, and those that are the application's own.

use super::App;
use crate::tui::action::{Action, AppAction, Routed};
use crate::tui::dialogs::{Choice, Dialog, Prompt, PromptKind};
use crate::tui::job_state::Tone;
use crate::tui::message::{Effect, Ending};
use crate::tui::open_job::OpenJob;

impl App {
    pub(super) fn act(&mut self, action: Action) {
        let job = self.front();
        job.apply_typing();
        match action.routed() {
            Routed::AppAction(action) => self.act_on_app(action),
            Routed::JobAction(action) => job.act(action),
            Routed::StepAction(action) => job.step(action),
            Routed::PaneAction(action) => job.act_on_panes(action),
            Routed::Motion(motion) => job.move_cursor(motion),
            Routed::ItemAction(action) => job.act_on_item(action),
            Routed::FormAction(action) => job.act_in_form(action),
            Routed::BodyAction(action) => job.act_in_body(action),
            Routed::RecordsAction(action) => job.act_in_records(action),
            Routed::SelectorAction(action) => job.act_in_selector(action),
            Routed::LogAction(action) => job.act_in_log(action),
        }
    }

    fn act_on_app(&mut self, action: AppAction) {
        match action {
            AppAction::OpenJob => self.effects.push(Effect::List),
            AppAction::ToggleMouse => {
                let on = !self.settings.mouse;
                self.settings.mouse = on;
                self.effects.push(Effect::Mouse(on));
                self.tell(
                    Tone::Plain,
                    if on { "The mouse is on." } else { "The mouse is off: the terminal selects text." },
                );
            }
            AppAction::Palette => self.dialog = Some(Dialog::Picker(self.palette().into())),
            AppAction::Help => self.dialog = Some(Dialog::Pager(self.help())),
            // A stopped process reads no answers, while the time that it allows for them runs out.
            AppAction::Suspend if self.jobs.iter().any(OpenJob::is_writing) => {
                self.front().state.explain("Suspending has to wait for the writes in flight", Action::Cancel)
            }
            AppAction::Suspend => self.effects.push(Effect::Suspend),
            AppAction::Cancel if self.front().is_busy() => self.front().cancel(),
            AppAction::Cancel | AppAction::Quit => self.quit(),
        }
    }

    /// Closes the dialog, if it has come to a choice, and carries that out.
    pub(super) fn choose(&mut self, choice: Option<Choice>) {
        let Some(choice) = choice else { return };
        self.dialog = None;
        self.front().state.is_under_dialog = false;
        match choice {
            Choice::Nothing => {}
            Choice::Act(action) => self.act(action),
            Choice::Job(choice) => self.front().choose(*choice),
            Choice::Open(path) => self.ask_to_open(path),
            Choice::OpenAnyway(path) => self.effects.push(Effect::Open(path)),
            Choice::AskForPath => self.dialog = Some(Prompt::ask(PromptKind::OpenJob, "")),
            Choice::Recover { file, recovery } => {
                self.effects.push(Effect::Remove(file));
                recovery.into_iter().for_each(|recovery| self.recover(recovery));
            }
            Choice::Quit => self.effects.push(Effect::End(Ending::Quit)),
        }
        self.front().dialog_closed();
    }
}
