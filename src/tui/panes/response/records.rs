//! The Records tab: the table that the job would write, and what is inconsistent in it.

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::text::counted;
use crate::tui::action::{Action, ItemAction, Motion, RecordsAction};
use crate::tui::dialogs::{Dialog, JobChoice, Picker, PickerItem};
use crate::tui::job_state::{JobState, Tone};
use crate::tui::layout::Pane;
use crate::tui::message::Task;
use crate::tui::pending::{Pending, Reply};
use crate::tui::widgets::table::{Grid, Table};
use crate::tui::widgets::{Canvas, ClickTarget, cells, split_bottom};
use crate::tui::work::body::Body;
use crate::tui::work::table::{RecordTable, RunRecords, STRETCH, TableSource};

#[derive(Default)]
pub struct RecordsTab {
    /// The last run, while the table is of that and not of the response.
    run: Option<RunRecords>,
    /// What the job's settings and its chosen row were when the table was asked for.
    asked: Option<(String, usize)>,
    next: Pending<Result<(Arc<RecordTable>, Grid), String>>,
    /// The last that was worked out; it stays on the screen until the next is.
    records: Option<Result<Arc<RecordTable>, String>>,
    grid: Grid,
    next_grid: Pending<Result<Grid, String>>,
    pub table: Table,
}

impl RecordsTab {
    /// The records, if there are some and they are those that the job makes now.
    pub fn current(&self) -> Option<Arc<RecordTable>> {
        self.records.clone()?.ok().filter(|table| table.len > 0 && !self.next.is_waiting())
    }

    pub fn run(&self) -> Option<&RunRecords> {
        self.run.as_ref()
    }

    /// There is another response, or another run.
    pub fn forget(&mut self) {
        *self = Self::default();
    }

    pub fn show_run(&mut self, run: RunRecords) {
        *self = Self { run: Some(run), ..Self::default() };
    }

    /// Called only while the tab is in sight: shaping a large response takes a while.
    pub fn catch_up(&mut self, state: &mut JobState, body: Option<&Arc<Body>>) {
        let wanted = (state.job.shaping().to_owned(), if self.run.is_some() { 0 } else { state.job.row });
        if self.asked.as_ref() != Some(&wanted) {
            self.asked = Some(wanted);
            self.tabulate(state, body);
        }
        let held = self.grid.start..self.grid.start + self.grid.rows.len();
        let lacks = |index: usize| !held.contains(&index.min(self.grid.len.saturating_sub(1)));
        let index = self.table.scroll.at;
        if let Some(table) = self.current()
            && !self.next_grid.is_waiting()
            && (lacks(index.saturating_sub(STRETCH / 4)) || lacks(index + STRETCH / 4))
        {
            state.tasks.push(Task::Fetch { reply: self.next_grid.ask(), table, index });
        }
    }

    fn tabulate(&mut self, state: &mut JobState, body: Option<&Arc<Body>>) {
        self.next_grid.cancel();
        let job = match state.job.for_reading() {
            Ok(job) => job,
            Err(cause) => {
                self.next.cancel();
                return self.records = Some(Err(cause));
            }
        };
        // Other settings for the answers would have given other records, and only a new run can tell which.
        self.run.take_if(|run| !run.can_be_shaped_by(&job.job));
        let source = match (&self.run, body) {
            (Some(run), _) => TableSource::Run(run.clone()),
            (None, Some(body)) => TableSource::Response(body.clone()),
            (None, None) => return self.records = None,
        };
        state.tasks.push(Task::Tabulate { reply: self.next.ask(), job, source });
    }

    pub fn tabulated(&mut self, reply: Reply<Result<(Arc<RecordTable>, Grid), String>>) {
        match self.next.accept(reply) {
            Some(Ok((table, grid))) => {
                self.records = Some(Ok(table));
                self.grid = grid;
            }
            Some(Err(cause)) => self.records = Some(Err(cause)),
            None => {}
        }
    }

    pub fn fetched(&mut self, reply: Reply<Result<Grid, String>>) {
        match self.next_grid.accept(reply) {
            Some(Ok(grid)) => self.grid = grid,
            Some(Err(cause)) => self.records = Some(Err(cause)),
            None => {}
        }
    }

    pub fn move_cursor(&mut self, motion: Motion) {
        self.table.move_cursor(motion, &self.grid);
    }

    pub fn act_on_item(&self, action: ItemAction, state: &mut JobState) {
        let copy = match action {
            ItemAction::Open => false,
            ItemAction::Copy => true,
            ItemAction::Toggle => return,
        };
        state.tasks.extend(self.current().map(|table| Task::Record { table, index: self.table.scroll.at, copy }));
    }

    pub fn act(&self, action: RecordsAction, state: &mut JobState) {
        let Some(table) = self.current() else { return state.explain("There are no records yet", Action::RunAll) };
        match action {
            RecordsAction::Fix => offer_fixes(&table, state),
            RecordsAction::PinSchema => pin_schema(&table, state),
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, inside: Rect, focused: bool) {
        let theme = canvas.theme;
        let records = match &self.records {
            Some(Err(cause)) => return canvas.failure(inside, cause),
            None if !self.next.is_waiting() => {
                let steps = [
                    (canvas.keymap.name(Action::Send), "for one page"),
                    (canvas.keymap.name(Action::RunAll), "for all of it"),
                ];
                return canvas.advice(inside, "The table that the job would write appears here.", &steps);
            }
            None => return canvas.advice(inside, "Reading the records…", &[]),
            Some(Ok(records)) if records.len == 0 => {
                return canvas.advice(
                    inside,
                    "No records.",
                    &[(canvas.keymap.name(Action::FocusSelector), "choose them with a selector")],
                );
            }
            Some(Ok(records)) => records,
        };
        let found = &records.inconsistencies;
        let (table, notes) = split_bottom(inside, cells(found.len()).min(inside.height / 4));
        self.table.draw(canvas, table, |index| ClickTarget::Item(Pane::Response, index), &self.grid);
        let note = |found| {
            Span::styled(" ! ", theme.warning) + Span::raw(records.secrets.mask(&excerpt_of(found)).into_owned())
        };
        canvas.lines(notes, found.iter().map(note));
        let source = match &self.run {
            None => "this page",
            Some(run) if run.is_complete => "the run",
            Some(_) => "an unfinished run",
        };
        let mut said = format!("{} of {source}", counted(records.len as u64, "record"));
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

fn setting(table: &str, key: &str, value: String) -> (Vec<String>, String) {
    (vec!["records".to_owned(), table.into(), key.into()], value)
}

fn offer_fixes(records: &RecordTable, state: &mut JobState) {
    if records.job.records.fields.is_some() {
        let text = "These are the columns of records.fields, which comes after casts; give them a schema instead.";
        return state.tell(Tone::Warning, text);
    }
    let mut all = Vec::new();
    let mut items = Vec::new();
    for found in &records.inconsistencies {
        let Some(fix) = &found.fix else { continue };
        let setting = setting(fix.table, &fix.path, fix.value.to_string());
        all.push(setting.clone());
        items.push(PickerItem::new(
            excerpt_of(found),
            format!("{} {}", fix.table, fix.value),
            JobChoice::Set(vec![setting]),
        ));
    }
    if items.is_empty() {
        return state.tell(Tone::Good, "There is nothing to mend.");
    }
    items.insert(0, PickerItem::new("Mend them all", "", JobChoice::Set(all)));
    state.show(Dialog::Picker(Picker::new("Mend", items, 0).into()));
}

fn pin_schema(records: &RecordTable, state: &mut JobState) {
    let columns: Vec<_> = records.schema.iter().map(|(name, kind)| setting("schema", name, kind.to_string())).collect();
    let pinned = counted(columns.len() as u64, "column");
    match state.job.set_all(&columns) {
        Ok(()) => {
            state.tell(Tone::Good, format!("records.schema now pins {pinned}. {} undoes it.", state.key(Action::Undo)))
        }
        Err(cause) => state.tell(Tone::Bad, cause),
    }
}

fn excerpt_of(found: &crate::records::Inconsistency) -> String {
    crate::text::excerpt(&found.to_string(), 120)
}
