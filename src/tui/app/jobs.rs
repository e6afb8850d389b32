//! Opening, recovering and leaving jobs.

use std::path::PathBuf;

use super::App;
use crate::text::excerpt;
use crate::tui::action::Action;
use crate::tui::dialogs::{Choice, Dialog, JobChoice, Picker, PickerItem, Question};
use crate::tui::job::JobEditor;
use crate::tui::job_state::Tone;
use crate::tui::layout::Pane;
use crate::tui::message::{Effect, Ending};
use crate::tui::open_job::{Loss, OpenJob};
use crate::tui::work::recovery::Recovery;

impl App {
    /// Offers the example jobs in a folder, on the first of which it has opened.
    pub fn tour(&mut self, folder: PathBuf) {
        self.examples = Some(folder);
        self.front().focus(Pane::Response);
        let key = self.settings.keymap.name(Action::OpenJob);
        self.tell(Tone::Plain, format!("This is a sample API on your own machine. {key} lists more examples."));
    }

    pub(super) fn offer_jobs(&mut self, jobs: Vec<PathBuf>) {
        let jobs = jobs.into_iter().map(|path| PickerItem::new(path.display().to_string(), "", Choice::Open(path)));
        let another = PickerItem::new("Another path…", "", Choice::AskForPath);
        let items = jobs.chain(self.example_items()).chain([another]).collect();
        self.dialog = Some(Dialog::Picker(Picker::new("Open a job", items, 0).into()));
    }

    pub(super) fn ask_to_open(&mut self, path: PathBuf) {
        let losses = self.front().losses();
        if losses.is_empty() {
            return self.effects.push(Effect::Open(path));
        }
        let text = format!("{} Leave this job anyway?", Loss::describe(&losses));
        let answers = vec![('y', "Open the other", Choice::OpenAnyway(path)), ('n', "Stay", Choice::Nothing)];
        self.dialog = Some(Question::ask("Open a job", text, answers));
    }

    pub(super) fn opened(&mut self, path: PathBuf, text: String) {
        let is_example = self.examples.as_ref().is_some_and(|folder| path.starts_with(folder));
        self.replace_front(if is_example { JobEditor::example(path, text) } else { JobEditor::of_file(path, text) });
    }

    fn replace_front(&mut self, mut job: JobEditor) {
        job.given = self.front().state.job.given.clone();
        self.last_id.0 += 1;
        let next = OpenJob::new(self.last_id, job, self.settings.keymap.clone());
        let closed = std::mem::replace(self.front(), next);

        self.effects.push(Effect::Close(closed.id));
    }

    /// Asks first, with that job in front, if a job would lose something.
    pub(super) fn quit(&mut self) {
        let mut losing = self.jobs.iter().map(OpenJob::losses).enumerate();
        let Some((index, losses)) = losing.find(|(_, losses)| !losses.is_empty()) else {
            return self.effects.push(Effect::End(Ending::Quit));
        };
        self.front = index;
        let mut answers = vec![('y', "Quit", Choice::Quit), ('n', "Stay", Choice::Nothing)];
        if losses.iter().all(|loss| matches!(loss, Loss::Changes | Loss::DeletedFile)) {
            answers.insert(0, ('s', "Save, then quit", JobChoice::SaveAndQuit.into()));
        }
        self.dialog = Some(Question::ask("Quit", format!("{} Quit anyway?", Loss::describe(&losses)), answers));
    }

    pub fn offer_recovery(&mut self, file: PathBuf, recovery: Recovery) {
        let url = JobEditor::of_file(PathBuf::new(), recovery.text.clone()).effective("request.url");
        let job = match (&recovery.path, url) {
            (Some(path), _) => path.display().to_string(),
            (None, Some(url)) => format!("a new job for {}", excerpt(&url, 100)),
            (None, None) => "a new job".into(),
        };
        let answers = vec![
            ('y', "Restore them", Choice::Recover { file: file.clone(), recovery: Some(recovery) }),
            ('n', "Not now", Choice::Nothing),
            ('D', "Delete them", Choice::Recover { file, recovery: None }),
        ];
        let text = format!("An earlier session ended with unsaved changes to {job}. Restore them?");
        self.dialog = Some(Question::ask("Recover unsaved work", text, answers));
    }

    pub(super) fn recover(&mut self, Recovery { path, text, base, lacks_secrets, .. }: Recovery) {
        // If the file has changed since, saving will ask before it replaces it.
        let mut job =
            path.map_or_else(|| JobEditor::of_url(""), |path| JobEditor::of_file(path, base.unwrap_or_default()));
        job.replace(text, None);
        self.replace_front(job);
        match lacks_secrets {
            true => self.tell(Tone::Warning, "Restored, but for the secrets that were typed in: enter those again."),
            false => self.tell(Tone::Good, "Restored. The changes are not saved yet."),
        }
    }
}
