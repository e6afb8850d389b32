//! A table that scrolls both ways, for input rows and for records.

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::scroll::Scroll;
use super::{Canvas, ClickTarget, below, beyond, cells, narrowed};
use crate::document::{Kind, Value};
use crate::secret::Secrets;
use crate::text::{excerpt, grouped};
use crate::tui::action::Motion;
use crate::tui::theme::Theme;

const WIDEST_COLUMN: usize = 32;

/// A value as a table shows it: masked, on one line, and short.
#[derive(Clone, Debug, PartialEq)]
pub struct Cell {
    kind: Kind,
    text: String,
}

impl Cell {
    /// `None` is a column that the row lacks.
    pub fn of(value: Option<&Value>, secrets: &Secrets) -> Self {
        let text = value.map(|value| excerpt(&secrets.mask(&value.to_text()), 2 * WIDEST_COLUMN));
        Self { kind: value.map_or(Kind::Null, Value::kind), text: text.unwrap_or_default() }
    }

    fn style(&self, theme: &Theme) -> Style {
        match self.kind {
            Kind::String => Style::new(),
            Kind::Number => theme.number,
            Kind::Bool => theme.literal,
            Kind::Null | Kind::Array | Kind::Object => theme.faint,
        }
    }
}

#[derive(Clone, Debug)]
pub struct Column {
    pub name: String,
    /// Shown under the name, if any column has one.
    pub note: String,
}

/// A stretch of a table that may be far longer.
#[derive(Clone, Debug, Default)]
pub struct Grid {
    pub columns: Vec<Column>,
    /// The index of the first of `rows`, among `len`.
    pub start: usize,
    pub rows: Vec<Vec<Cell>>,
    pub len: usize,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Table {
    pub scroll: Scroll,
    first_column: usize,
}

impl Table {
    pub fn move_cursor(&mut self, motion: Motion, grid: &Grid) {
        match motion {
            Motion::Left => self.first_column = self.first_column.saturating_sub(1),
            Motion::Right => self.first_column = (self.first_column + 1).min(grid.columns.len().saturating_sub(1)),
            vertical => _ = self.scroll.move_by(vertical, grid.len),
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, target: fn(usize) -> ClickTarget, grid: &Grid) {
        let theme = canvas.theme;
        let body = below(area, if grid.columns.iter().any(|column| !column.note.is_empty()) { 2 } else { 1 });
        let shown = self.scroll.window(grid.len, body, canvas.buffer.area);
        let digits = grouped(grid.len as u64).len();
        for (index, row) in shown.clone().zip(body.rows()) {
            let rest = canvas.gutter(row, index == self.scroll.at);
            let style = if index == self.scroll.at { theme.cursor } else { theme.faint };
            canvas.line(rest, Span::styled(format!("{:>digits$}", grouped(index as u64 + 1)), style));
            canvas.targets.push((row, target(index)));
        }
        self.first_column = self.first_column.min(grid.columns.len().saturating_sub(1));
        if self.first_column > 0 {
            canvas.line(beyond(area, cells(digits)), Span::styled("‹", theme.accent));
        }
        let mut rest = beyond(area, cells(digits + 3));
        for (at, column) in grid.columns.iter().enumerate().skip(self.first_column) {
            let widths = grid.rows.iter().filter_map(|row| row.get(at)).map(|cell| cell.text.width());
            let width = widths.chain([column.name.width(), column.note.width()]).max().unwrap_or(0).min(WIDEST_COLUMN);
            let place = narrowed(rest, cells(width));
            canvas.line(place, Span::styled(&column.name, theme.key.bold()));
            canvas.line(below(place, 1), Span::styled(&column.note, theme.faint));
            for (index, row) in shown.clone().zip(below(place, area.height - body.height).rows()) {
                let cell = index.checked_sub(grid.start).and_then(|index| grid.rows.get(index)?.get(at));
                if let Some(cell) = cell {
                    let indent = if cell.kind == Kind::Number { width.saturating_sub(cell.text.width()) } else { 0 };
                    canvas.line(beyond(row, cells(indent)), Span::styled(&cell.text, cell.style(&theme)));
                }
            }
            rest = beyond(rest, cells(width + 2));
            if rest.is_empty() {
                if at + 1 < grid.columns.len() {
                    canvas.right(area, Span::styled(" ›", theme.accent));
                }
                break;
            }
        }
    }
}
