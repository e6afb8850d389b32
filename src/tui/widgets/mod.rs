//! What every pane draws with.

pub mod field;
pub mod scroll;
pub mod table;
mod text_buffer;

use ratatui::buffer::Buffer;
use ratatui::layout::{Margin, Position, Rect};
use ratatui::style::Style;
use ratatui::text::{Line, Span};
use ratatui::widgets::{Block, BorderType, Clear, Widget};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::action::Action;
use super::keymap::Keymap;
use super::layout::Pane;
use super::theme::Theme;
use crate::text;

/// What a click at some place means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ClickTarget {
    Act(Action),
    Pane(Pane),
    Tab(Pane, usize),
    /// An item of the pane's list, or a line of its tree.
    Item(Pane, usize),
    /// One of the open jobs.
    Job(usize),
    InputRow(usize),
    DialogItem(usize),
}

/// One frame in the making.
pub struct Canvas<'a> {
    pub buffer: &'a mut Buffer,
    pub theme: Theme,
    pub keymap: &'a Keymap,
    pub cursor: Option<Position>,
    /// Later ones lie on top.
    pub targets: Vec<(Rect, ClickTarget)>,
}

impl Canvas<'_> {
    /// Draws a line at the top of `area`, ending in `…` if it is cut, and returns what is left to its right.
    /// All text reaches the screen through here or a text field, so no control character does.
    pub fn line<'l>(&mut self, area: Rect, line: impl Into<Line<'l>>) -> Rect {
        let (line, area) = (line.into(), area.intersection(self.buffer.area));
        let mut x = area.x;
        for span in line.spans.iter().filter(|_| !area.is_empty()) {
            for grapheme in span.content.graphemes(true).map(text::printable) {
                let style = line.style.patch(span.style);
                if usize::from(x) + grapheme.width() > area.right().into() {
                    self.buffer.set_string(x.min(area.right() - 1), area.y, "…", style);
                    return Rect { x: area.right(), width: 0, ..area };
                }
                x = self.buffer.set_stringn(x, area.y, &grapheme, (area.right() - x).into(), style).0;
            }
        }
        Rect { x, width: area.right() - x, ..area }
    }

    /// Draws a line against the right edge, and returns what is left to its left.
    pub fn right<'l>(&mut self, area: Rect, line: impl Into<Line<'l>>) -> Rect {
        let line = line.into();
        let left = area.width.saturating_sub(cells(line.width()));
        self.line(Rect { x: area.x + left, width: area.width - left, ..area }, line);
        Rect { width: left, ..area }
    }

    /// Draws lines from the top, and returns what is left below them.
    pub fn lines<'l>(&mut self, area: Rect, lines: impl IntoIterator<Item = Line<'l>>) -> Rect {
        let drawn = lines.into_iter().zip(area.rows()).map(|(line, row)| self.line(row, line)).count();
        below(area, cells(drawn))
    }

    pub fn paragraph(&mut self, area: Rect, text: &str, style: Style) -> Rect {
        self.lines(area, wrap(text, area.width).into_iter().map(|line| Line::styled(line, style)))
    }

    /// Why a pane has nothing to show.
    pub fn failure(&mut self, area: Rect, cause: &str) {
        self.paragraph(area.inner(Margin::new(1, 0)), cause, self.theme.bad.not_bold());
    }

    /// What an empty pane says: a heading and what to do next, in the middle of it.
    pub fn advice(&mut self, area: Rect, heading: &str, steps: &[(String, &str)]) {
        let key_width = steps.iter().map(|(key, _)| key.width()).max().unwrap_or(0);
        let mut lines: Vec<_> = wrap(heading, area.width).into_iter().map(Line::raw).collect();
        lines.extend((!steps.is_empty() && usize::from(area.height) > steps.len() + lines.len()).then(Line::default));
        lines.extend(steps.iter().map(|(key, does)| {
            Span::styled(format!("{key:>key_width$}  "), self.theme.accent) + Span::styled(*does, self.theme.faint)
        }));
        let width = cells(lines.iter().map(Line::width).max().unwrap_or(0));
        self.lines(centred(area, width, cells(lines.len())), lines);
    }

    /// The mark beside the item that the cursor is on. Returns the rest of the row.
    pub fn gutter(&mut self, row: Rect, here: bool) -> Rect {
        self.line(row, Span::styled(if here { "▌" } else { " " }, self.theme.focus))
    }

    /// Draws a pane's border, or a rule if it has one line, with its title, tabs and status. Returns its inside.
    pub fn pane(&mut self, area: Rect, pane: Pane, focused: bool, heading: Heading) -> Rect {
        if area.is_empty() {
            return Rect::ZERO;
        }
        let (border, title) =
            if focused { (self.theme.focus, self.theme.accent) } else { (self.theme.border, Style::new()) };
        self.targets.push((area, ClickTarget::Pane(pane)));
        if area.height == 1 {
            self.buffer.set_string(area.x, area.y, "─".repeat(area.width.into()), border);
        } else {
            Block::bordered().border_type(BorderType::Rounded).border_style(border).render(area, self.buffer);
        }
        let top = Rect { height: 1, ..area }.inner(Margin::new(1, 0));
        let mut rest = self.label(top, Line::styled(pane.title(), title));
        for (index, name) in heading.tabs.iter().enumerate().filter(|_| area.height > 1) {
            let style = if index == heading.tab { self.chosen_tab(focused) } else { self.theme.faint };
            let after = self.label(beyond(rest, (index == 0).into()), Line::styled(*name, style));
            self.targets.push((Rect { width: after.x - rest.x, ..rest }, ClickTarget::Tab(pane, index)));
            rest = after;
        }
        let room = beyond(rest, 1);
        let mut status = heading.status;
        // Its parts come in the order of their worth, and one that is cut would be worth nothing.
        while status.spans.len() > 1 && status.width() + 2 > room.width.into() {
            status.spans.pop();
        }
        self.label(beyond(room, room.width.saturating_sub(cells(status.width() + 2))), status);
        area.inner(Margin::new(1, 1))
    }

    pub fn chosen_tab(&self, focused: bool) -> Style {
        if focused { self.theme.accent.underlined() } else { Style::new().underlined() }
    }

    /// Writes into the bottom border of `area`.
    pub fn footnote<'l>(&mut self, area: Rect, line: impl Into<Line<'l>>) {
        if area.height > 1 {
            self.label(below(area, area.height - 1).inner(Margin::new(1, 0)), line.into());
        }
    }

    /// Names a pane's own keys at the right of its bottom border: as many as fit beside a footnote `taken` wide.
    pub fn hints(&mut self, area: Rect, taken: usize, hints: &[(Action, &str)]) {
        let room = beyond(below(area, area.height.saturating_sub(1).max(1)).inner(Margin::new(1, 0)), cells(taken + 3));
        let mut line = Line::default();
        for (key, does) in hints.iter().filter_map(|(action, does)| Some((self.keymap.keys(*action).first()?, does))) {
            let gap = Span::styled(if line.spans.is_empty() { "" } else { " · " }, self.theme.faint);
            let hint =
                gap + Span::styled(key.short(), self.theme.focus) + Span::styled(format!(" {does}"), self.theme.faint);
            if line.width() + hint.width() + 2 <= room.width.into() {
                line.extend(hint);
            }
        }
        self.label(beyond(room, room.width.saturating_sub(cells(line.width() + 2))), line);
    }

    /// Text set into a border, with a space on each side.
    fn label(&mut self, area: Rect, line: Line) -> Rect {
        if line.width() == 0 || area.width < 3 {
            return area;
        }
        let taken = Rect { width: area.width.min(cells(line.width() + 2)), height: 1, ..area };
        Clear.render(taken, self.buffer);
        self.line(taken.inner(Margin::new(1, 0)), line);
        beyond(area, taken.width)
    }

    /// Clears a box for a dialog, and returns its inside.
    pub fn window(&mut self, area: Rect, title: &str, footnote: &str) -> Rect {
        // The margin keeps what is behind apart from the border, which a wide character would even cover.
        Clear.render(area.outer(Margin::new(1, 0)).intersection(self.buffer.area), self.buffer);
        Block::bordered().border_type(BorderType::Rounded).border_style(self.theme.focus).render(area, self.buffer);
        self.label(
            Rect { height: area.height.min(1), ..area }.inner(Margin::new(1, 0)),
            Line::styled(title, self.theme.accent),
        );
        self.footnote(area, Line::styled(footnote, self.theme.faint));
        area.inner(Margin::new(2, 1))
    }
}

/// What a pane's top border holds beside its title.
#[derive(Default)]
pub struct Heading<'a> {
    pub tabs: &'a [&'a str],
    pub tab: usize,
    pub status: Line<'a>,
}

impl<'a> Heading<'a> {
    pub fn status(status: impl Into<Line<'a>>) -> Self {
        Self { status: status.into(), ..Self::default() }
    }
}

/// A count of cells or lines, in the type that the screen measures with.
pub fn cells(count: usize) -> u16 {
    count.try_into().unwrap_or(u16::MAX)
}

/// `area` without its first lines.
pub fn below(area: Rect, lines: u16) -> Rect {
    let lines = lines.min(area.height);
    Rect { y: area.y + lines, height: area.height - lines, ..area }
}

/// `area` without its first columns.
pub fn beyond(area: Rect, columns: u16) -> Rect {
    let columns = columns.min(area.width);
    Rect { x: area.x + columns, width: area.width - columns, ..area }
}

/// `area` as what is above its last lines, and those.
pub fn split_bottom(area: Rect, lines: u16) -> (Rect, Rect) {
    let height = area.height.saturating_sub(lines);
    (Rect { height, ..area }, below(area, height))
}

pub fn narrowed(area: Rect, width: u16) -> Rect {
    Rect { width: width.min(area.width), ..area }
}

pub fn centred(area: Rect, width: u16, height: u16) -> Rect {
    let (width, height) = (width.min(area.width), height.min(area.height));
    Rect::new(area.x + (area.width - width) / 2, area.y + (area.height - height) / 2, width, height)
}

/// Breaks text into lines at spaces, or anywhere in a word that is longer than a line.
pub fn wrap(text: &str, width: u16) -> Vec<String> {
    let lines = text.lines().flat_map(|line| {
        let line = text::printable(line);
        textwrap::wrap(&line, usize::from(width.max(1))).into_iter().map(|part| part.into_owned()).collect::<Vec<_>>()
    });
    lines.collect()
}
