//! The Records tab: the table that the job would write, and what is inconsistent in it.

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::text::counted;
use crate::tui::action::Action;
use crate::tui::dialogs::{Choice, Dialog, Item, Picker};
use crate::tui::job_state::{JobState, Tone};
use crate::tui::layout::Pane;
use crate::tui::message::Effect;
use crate::tui::widgets::table::{Grid, Table};
use crate::tui::widgets::{Canvas, ClickTarget, cells, split_bottom};
use crate::tui::work::body::Body;
use crate::tui::work::table::{RecordTable, STRETCH, ScratchFile};

#[derive(Default)]
enum State {
    #[default]
    Stale,
    Awaited(u64),
    Failed(String),
    Current,
}

/// What the records come from.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum RecordsOrigin {
    #[default]
    Page,
    Run,
    /// One that failed or was stopped.
    UnfinishedRun,
}

#[derive(Default)]
pub struct RecordsTab {
    state: State,
    /// The last that was worked out; it stays on the screen until the next is.
    store: Option<Arc<RecordTable>>,
    pub source: RecordsOrigin,
    /// The settings that shape the records, as they were then.
    shaping: String,
    grid: Grid,
    fetching: bool,
    pub table: Table,
}

impl RecordsTab {
    pub fn store(&self) -> Option<Arc<RecordTable>> {
        self.store.clone().filter(|store| store.len > 0 && matches!(self.state, State::Current))
    }

    pub fn is_of_run(&self) -> bool {
        self.source != RecordsOrigin::Page
    }

    /// There is another response.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    pub fn show_run(&mut self, scratch: ScratchFile, source: RecordsOrigin, state: &mut JobState) {
        let ticket = state.ticket();
        *self = Self { state: State::Awaited(ticket), source, shaping: state.job.shaping(), ..Self::default() };
        state.effects.push(Effect::Survey { ticket, scratch });
    }

    /// Called only while the tab is in sight: shaping a large response takes a while.
    pub fn catch_up(&mut self, state: &mut JobState, body: Option<&Arc<Body>>) {
        let shaping = state.job.shaping();
        if let Some(body) = body.filter(|_| matches!(self.state, State::Stale) || self.shaping != shaping) {
            let ticket = state.ticket();
            (self.source, self.shaping) = (RecordsOrigin::Page, shaping);
            self.state = match state.job.for_reading() {
                Ok(job) => {
                    state.effects.push(Effect::Shape { ticket, job, row: state.job.row, body: body.clone() });
                    State::Awaited(ticket)
                }
                Err(cause) => State::Failed(cause),
            };
        }
        let (at, held) = (self.table.scroll.at, self.grid.start..self.grid.start + self.grid.rows.len());
        let lacks = |index: usize| !held.contains(&index.min(self.grid.len.saturating_sub(1)));
        if let Some(store) = self
            .store()
            .filter(|_| !self.fetching && (lacks(at.saturating_sub(STRETCH / 4)) || lacks(at + STRETCH / 4)))
        {
            self.fetching = true;
            state.effects.push(Effect::Fetch { store, index: at });
        }
    }

    pub fn tabulated(&mut self, ticket: u64, table: Result<(Arc<RecordTable>, Grid), String>) {
        if matches!(self.state, State::Awaited(awaited) if awaited == ticket) {
            match table {
                Ok((store, grid)) => {
                    (self.state, self.store, self.grid, self.fetching) = (State::Current, Some(store), grid, false)
                }
                Err(cause) => self.state = State::Failed(cause),
            }
        }
    }

    pub fn fetched(&mut self, store: &Arc<RecordTable>, grid: Grid) {
        if self.store.as_ref().is_some_and(|current| Arc::ptr_eq(current, store)) {
            (self.grid, self.fetching) = (grid, false);
        }
    }

    pub fn act(&mut self, action: Action, state: &mut JobState) {
        let Some(store) = self.store() else { return };
        let setting =
            |table: &str, key: &str, value: String| (vec!["records".to_owned(), table.into(), key.into()], value);
        match action {
            Action::Fix if store.scratch.job.records.fields.is_some() => {
                state.tell(
                    Tone::Warning,
                    "These are the columns of records.fields, which comes after casts; give them a schema instead.",
                );
            }
            Action::Fix => {
                let fixes = store.inconsistencies.iter().filter_map(|found| Some((found, found.fix.as_ref()?)));
                let fixes: Vec<_> = fixes
                    .map(|(found, fix)| (found, fix, setting(fix.table, &fix.path, fix.value.to_string())))
                    .collect();
                let all = Item::new(
                    "Mend them all",
                    "",
                    Choice::Set(fixes.iter().map(|(.., setting)| setting.clone()).collect()),
                );
                let each = fixes.into_iter().map(|(found, fix, setting)| {
                    Item::new(excerpt_of(found), format!("{} {}", fix.table, fix.value), Choice::Set(vec![setting]))
                });
                let items: Vec<_> = [all].into_iter().chain(each).collect();
                match items.len() {
                    1 => state.tell(Tone::Good, "There is nothing to mend."),
                    _ => state.dialog = Some(Dialog::Picker(Picker::new("Mend", items, 0).into())),
                }
            }
            Action::PinSchema => {
                let columns: Vec<_> =
                    store.schema.iter().map(|(name, kind)| setting("schema", name, kind.to_string())).collect();
                match state.job.set_all(&columns) {
                    Ok(()) => state.tell(
                        Tone::Good,
                        format!(
                            "records.schema now pins {}. {} undoes it.",
                            counted(columns.len() as u64, "column"),
                            state.key(Action::Undo)
                        ),
                    ),
                    Err(cause) => state.tell(Tone::Bad, cause),
                }
            }
            Action::Open | Action::Copy => {
                state.effects.push(Effect::Record { store, index: self.table.scroll.at, copy: action == Action::Copy })
            }
            _ => self.table.act(action, &self.grid),
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, inside: Rect, focused: bool) {
        let theme = canvas.theme;
        let store = match (&self.state, &self.store) {
            (State::Failed(cause), _) => return canvas.failure(inside, cause),
            (State::Stale, _) => {
                let steps = [
                    (canvas.keymap.name(Action::Send), "for one page"),
                    (canvas.keymap.name(Action::RunAll), "for all of it"),
                ];
                return canvas.advice(inside, "The table that the job would write appears here.", &steps);
            }
            (_, None) => return canvas.advice(inside, "Reading the records…", &[]),
            (_, Some(store)) if store.len == 0 => {
                return canvas.advice(
                    inside,
                    "No records.",
                    &[(canvas.keymap.name(Action::FocusSelector), "choose them with a selector")],
                );
            }
            (_, Some(store)) => store,
        };
        let found = &store.inconsistencies;
        let (table, notes) = split_bottom(inside, cells(found.len()).min(inside.height / 4));
        self.table.draw(canvas, table, |index| ClickTarget::Item(Pane::Response, index), &self.grid);
        let note = |found| {
            Span::styled(" ! ", theme.warning) + Span::raw(store.scratch.secrets.mask(&excerpt_of(found)).into_owned())
        };
        canvas.lines(notes, found.iter().map(note));
        let source = match self.source {
            RecordsOrigin::Page => "this page",
            RecordsOrigin::Run => "the run",
            RecordsOrigin::UnfinishedRun => "an unfinished run",
        };
        let mut said = format!("{} of {source}", counted(store.len as u64, "record"));
        if found.len() > notes.height.into() {
            said += &format!(" · {} inconsistent", found.len());
        }
        let taken = said.len();
        canvas.footnote(area, Line::raw(said));
        if focused {
            let hints =
                [(Action::Fix, "mends"), (Action::PinSchema, "pins the columns"), (Action::Open, "shows the record")];
            canvas.hints(area, taken, &hints[usize::from(found.is_empty())..]);
        }
    }
}

fn excerpt_of(found: &crate::records::Inconsistency) -> String {
    crate::text::excerpt(&found.to_string(), 120)
}
