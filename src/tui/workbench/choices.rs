//! What follows from a dialog, and the questions around files: saving, opening, reloading and recovering.

use std::path::{Path, PathBuf};

use super::Workbench;
use crate::convert::{Exported, Form};
use crate::text::{counted, listed};
use crate::tui::action::Action;
use crate::tui::dialogs::{Choice, Dialog, Item, Pager, Picker, Prompt, Purpose, Question, run_command};
use crate::tui::job::JobEditor;
use crate::tui::job_state::{ActivityKind, Tone};
use crate::tui::layout::Pane;
use crate::tui::message::{Effect, Ending, FileContent};
use crate::tui::work::recovery::Recovery;
use crate::tui::work::saving::{Expected, Save, Saved};

impl Workbench {
    pub(super) fn choose(&mut self, choice: Choice) {
        match choice {
            Choice::Nothing => {}
            Choice::Act(action) => self.act(action),
            Choice::Set(settings) => {
                self.state.job.set_all(&settings).unwrap_or_else(|cause| self.state.tell(Tone::Bad, cause));
                if self.focused() == Some(Pane::Request) {
                    self.request.ask_for_missing(&self.state.job);
                }
            }
            Choice::ShowField(key) => {
                self.focus(Pane::Request);
                self.request.show_field(key, &self.state.job);
            }
            Choice::ShowTab(tab) => {
                self.focus(Pane::Request);
                self.request.show_tab(tab, &self.state.job);
            }
            Choice::Open(path) if self.state.job.is_unsaved() => {
                let answers = vec![('y', "Open it", Choice::OpenAnyway(path)), ('n', "Stay", Choice::Nothing)];
                self.state.dialog =
                    Question::ask("Open a job", "This job has unsaved changes. Leave them behind?", answers);
            }
            Choice::Open(path) | Choice::OpenAnyway(path) => self.state.effects.push(Effect::Open(path)),
            Choice::AskForPath => self.state.dialog = Prompt::ask(Purpose::OpenJob, ""),
            Choice::SaveNew { path, output, then_quit } => {
                let job = &self.state.job;
                let expected =
                    if job.file() == Some(&path) { Expected::Text(job.saved().into()) } else { Expected::Nothing };
                let text = job.text_for(&path, output.clone());
                self.state.effects.push(Effect::Save(Save { path, text, output, expected, then_quit }));
            }
            Choice::Save(save) => self.state.effects.push(Effect::Save(save)),
            Choice::SaveAndQuit => self.save(true),
            Choice::Quit => self.state.effects.push(Effect::End(Ending::Quit)),
            Choice::RunWrites => self.begin(ActivityKind::Run, true),
            Choice::Disk { text, reload } => {
                self.leave_field();
                self.state.job.found_on_disk(text, reload);
            }
            Choice::Recover { file, recovery } => {
                self.state.effects.push(Effect::Remove(file));
                recovery.into_iter().for_each(|recovery| self.recover(recovery));
            }
            Choice::Export { form, schedule } => self.export(form, schedule),
            Choice::Copy(text) => self.state.copy("the text", text),
            Choice::AskToWrite { name, content } => self.state.dialog = Prompt::ask(Purpose::Write(content), name),
            Choice::Write { path, content, overwrite } => {
                self.state.effects.push(Effect::Write { path, content, overwrite })
            }
        }
    }

    pub(super) fn save(&mut self, then_quit: bool) {
        self.leave_field();
        let job = &self.state.job;
        match job.file() {
            Some(path) => {
                let save = Save {
                    path: path.into(),
                    text: job.text().into(),
                    output: None,
                    expected: Expected::Text(job.saved().into()),
                    then_quit,
                };
                self.state.effects.push(Effect::Save(save));
            }
            None => self.save_as(then_quit),
        }
    }

    pub(super) fn save_as(&mut self, then_quit: bool) {
        self.leave_field();
        let (job, purpose) = (&self.state.job, Purpose::SaveJob { then_quit });
        self.state.dialog = match job.file().is_none() && job.effective("output.path").is_none() {
            true => Prompt::with_output(purpose, &job.proposed_name()),
            false => Prompt::ask(purpose, &job.proposed_name()),
        };
    }

    pub(super) fn saved(&mut self, save: Save, saved: Saved) {
        let name = save.path.display().to_string();
        match saved {
            Saved::Done { .. } if save.then_quit => self.choose(Choice::Quit),
            Saved::Done { text, moved, left, replaces } => {
                let mut said = format!("Saved {name}.");
                if !moved.is_empty() {
                    said += &format!(" The secret went to .env, as {}.", listed(&moved));
                }
                if !left.is_empty() {
                    let names = listed(&left);
                    said += &format!(" {names} stays in it as plain text, since the job that it extends may use that.");
                }
                if let Some(output) = &replaces {
                    said += &format!(" Each run replaces {output}, which exists already; the Output tab changes that.");
                }
                if self.state.job.is_example() {
                    said += " Its sample API answers only while this demo is open.";
                }
                let tone = if left.is_empty() && replaces.is_none() { Tone::Good } else { Tone::Warning };
                self.state.job.was_saved(save.path.clone(), text);
                self.state.effects.push(Effect::Watch(save.path.clone()));
                match self.state.job.mistakes().len() as u64 {
                    0 => self.state.sum_up(tone, format!("{said} Run it with: {}", run_command(&save.path))),
                    mistakes => {
                        self.state.tell(Tone::Warning, format!("{said} It has {}.", counted(mistakes, "mistake")))
                    }
                }
            }
            Saved::InTheWay => {
                let state = if save.expected == Expected::Nothing { "exists already" } else { "has changed on disk" };
                let answers = vec![
                    ('y', "Replace it", Choice::Save(Save { expected: Expected::Anything, ..save })),
                    ('n', "Choose another name", Choice::Act(Action::SaveAs)),
                ];
                self.state.dialog = Question::ask("Save the job", format!("{name} {state}. Replace it?"), answers);
            }
            Saved::Failed(cause) => {
                self.state.tell(Tone::Bad, format!("Not saved: {cause}. Your changes are still here."))
            }
        }
    }

    /// Offers the job files of the current folder.
    pub(super) fn listed(&mut self, jobs: Vec<PathBuf>) {
        let jobs = jobs.into_iter().map(|path| Item::new(path.display().to_string(), "", Choice::Open(path)));
        let items =
            jobs.chain(self.example_items()).chain([Item::new("Another path…", "", Choice::AskForPath)]).collect();
        self.state.dialog = Some(Dialog::Picker(Picker::new("Open a job", items, 0).into()));
    }

    pub(super) fn opened(&mut self, path: PathBuf, text: String) {
        let is_example = self.examples.as_ref().is_some_and(|folder| path.starts_with(folder));
        self.take_up(if is_example { JobEditor::example(path, text) } else { JobEditor::of_file(path, text) });
    }

    /// Starts afresh on another job.
    fn take_up(&mut self, job: JobEditor) {
        self.abandon();
        let mut next = Self::new(self.state.settings.clone(), job);
        next.state.effects.append(&mut self.state.effects);
        (next.examples, next.state.ticket) = (self.examples.take(), self.state.ticket);
        *self = next;
    }

    pub(super) fn changed_on_disk(&mut self, path: &Path, text: String) {
        if self.state.job.file() != Some(path) || text == self.state.job.saved() {
            return;
        }
        let name = path.display();
        if !self.state.job.is_unsaved() {
            self.state.tell(Tone::Plain, format!("{name} changed on disk, and was reloaded."));
            self.choose(Choice::Disk { text, reload: true });
        } else if self.state.dialog.is_none() && self.field().is_none() {
            let answers = vec![
                ('r', "Reload it, and drop my changes", Choice::Disk { text: text.clone(), reload: true }),
                ('m', "Keep mine; saving will replace it", Choice::Disk { text, reload: false }),
            ];
            self.state.dialog =
                Question::ask("Changed on disk", format!("{name} changed on disk, and here too."), answers);
        } else {
            // A question now would be answered by the next letter typed.
            self.state
                .tell(Tone::Warning, format!("{name} changed on disk, and here too. Saving will ask which to keep."));
        }
    }

    pub fn offer_recovery(&mut self, file: PathBuf, recovery: Recovery) {
        let job = match (
            &recovery.path,
            JobEditor::of_file(PathBuf::new(), recovery.text.clone()).effective("request.url"),
        ) {
            (Some(path), _) => path.display().to_string(),
            (None, Some(url)) => format!("a new job for {}", crate::text::excerpt(&url, 100)),
            (None, None) => "a new job".into(),
        };
        let answers = vec![
            ('y', "Restore them", Choice::Recover { file: file.clone(), recovery: Some(recovery) }),
            ('n', "Not now", Choice::Nothing),
            ('D', "Delete them", Choice::Recover { file, recovery: None }),
        ];
        let text = format!("An earlier session ended with unsaved changes to {job}. Restore them?");
        self.state.dialog = Question::ask("Recover unsaved work", text, answers);
    }

    fn recover(&mut self, Recovery { path, text, base, lacks_secrets, .. }: Recovery) {
        // If the file has changed since, saving will ask before it replaces it.
        let mut job =
            path.map_or_else(|| JobEditor::of_url(""), |path| JobEditor::of_file(path, base.unwrap_or_default()));
        job.replace(text, None);
        self.take_up(job);
        match lacks_secrets {
            true => {
                self.state.tell(Tone::Warning, "Restored, but for the secrets that were typed in: enter those again.")
            }
            false => self.state.tell(Tone::Good, "Restored. The changes are not saved yet."),
        }
    }

    pub(super) fn exported(&mut self, form: Form, Exported { text, warnings }: Exported) {
        let file = match form {
            Form::Toml => "export.toml",
            Form::Json => "export.json",
            Form::Curl => "request.sh",
            Form::Crontab => "crontab.txt",
            Form::Systemd => "units.txt",
        };
        let remarks: String = warnings.iter().map(|warning| format!("\n\n! {warning}")).collect();
        let shown = self.state.job.masked(text.trim_end()) + &remarks;
        self.state.dialog = Some(Dialog::Pager(Pager::new(&format!("The job as {form}"), text, file).showing(shown)));
    }

    pub(super) fn too_long_to_copy(&mut self, text: String) {
        let said =
            format!("At {}, that is too long to copy through the terminal.", bytesize::ByteSize(text.len() as u64));
        let write = Choice::AskToWrite { name: "value.txt", content: FileContent::Bytes(text.into()) };
        self.state.dialog =
            Question::ask("Copy", said, vec![('y', "Write it to a file", write), ('n', "Leave it", Choice::Nothing)]);
    }

    pub(super) fn ask_to_overwrite(&mut self, path: PathBuf, content: FileContent) {
        let text = format!("{} exists already. Replace it?", path.display());
        let answers = vec![
            ('y', "Replace it", Choice::Write { path, content, overwrite: true }),
            ('n', "Leave it", Choice::Nothing),
        ];
        self.state.dialog = Question::ask("Write a file", text, answers);
    }
}
