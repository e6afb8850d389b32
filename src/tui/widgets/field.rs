//! A text field of one line or many. The text area crate edits it; drawing is ours, since it must hide secrets,
//! show control characters as symbols, and leave the cursor to the terminal.

use std::borrow::Cow;
use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui_textarea::{CursorMove, DataCursor, TextArea};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Canvas;
use crate::text;
use crate::tui::action::Motion;
use crate::tui::keymap::Key;

/// How many bytes on each side of the cursor are laid out, at least. It is far more than a screen or a secret.
const REACH: usize = 8 << 10;

/// The byte ranges of a line that are drawn as dots.
pub type Hidden<'a> = &'a dyn Fn(&str) -> Vec<Range<usize>>;

pub fn nothing_hidden(_: &str) -> Vec<Range<usize>> {
    Vec::new()
}

#[derive(Clone, Debug, Default)]
pub struct TextField {
    area: TextArea<'static>,
    multiline: bool,
    /// The first line and column in sight.
    top: usize,
    left: usize,
    /// The text is only proposed: typing replaces it.
    proposed: bool,
}

impl TextField {
    pub fn line(text: &str) -> Self {
        let mut area = TextArea::new(vec![text.to_owned()]);
        area.move_cursor(CursorMove::End);
        area.set_max_histories(1000);
        Self { area, ..Self::default() }
    }

    pub fn proposing(text: &str) -> Self {
        Self { proposed: true, ..Self::line(text) }
    }

    pub fn lines(text: &str) -> Self {
        let mut area = TextArea::new(text.split('\n').map(str::to_owned).collect());
        area.set_max_histories(1000);
        Self { area, multiline: true, ..Self::default() }
    }

    pub fn text(&self) -> String {
        self.area.lines().join("\n")
    }

    pub fn is_multiline(&self) -> bool {
        self.multiline
    }

    pub fn move_cursor(&mut self, to: CursorMove) {
        self.area.move_cursor(to);
    }

    pub fn cursor_line(&self) -> usize {
        self.area.cursor().0
    }

    pub fn top(&self) -> usize {
        self.top
    }

    /// The cursor's line, up to the cursor.
    pub fn before_cursor(&self) -> &str {
        let DataCursor(row, column) = self.area.cursor();
        let line = self.area.lines().get(row).map_or("", String::as_str);
        let mut after = line.chars();
        column.checked_sub(1).map(|last| after.nth(last));
        &line[..line.len() - after.as_str().len()]
    }

    /// Replaces the text before the cursor, in a way that can be undone.
    pub fn replace_start(&mut self, text: &str) {
        if !self.before_cursor().is_empty() {
            self.area.delete_line_by_head();
        }
        self.area.insert_str(text);
    }

    /// Whether a key is the field's, whatever action it is bound to.
    pub fn takes(&self, key: Key) -> bool {
        match key.code {
            KeyCode::Char(c) if key.ctrl => "abdefhkuwy7_".contains(c),
            KeyCode::Char(c) if key.alt => "bdf_".contains(c),
            KeyCode::Enter | KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown => self.multiline,
            code => matches!(
                code,
                KeyCode::Char(_)
                    | KeyCode::Backspace
                    | KeyCode::Delete
                    | KeyCode::Left
                    | KeyCode::Right
                    | KeyCode::Home
                    | KeyCode::End
            ),
        }
    }

    /// Applies a key that it [takes](Self::takes), and tells whether the text changed.
    pub fn press(&mut self, key: Key) -> bool {
        let erases = matches!(key.code, KeyCode::Backspace | KeyCode::Delete);
        let cleared = std::mem::take(&mut self.proposed) && (key.typed().is_some() || erases) && self.area.clear();
        let changed = match (key.code, key.ctrl, key.alt) {
            (KeyCode::Char('u'), true, _) => self.area.delete_line_by_head(),
            // Terminals send Ctrl+_ and Ctrl+7 as the same byte.
            (KeyCode::Char('_' | '7'), true, _) => self.area.undo(),
            (KeyCode::Char('_'), _, true) => self.area.redo(),
            (KeyCode::PageUp | KeyCode::PageDown, ..) => {
                self.browse(if key.code == KeyCode::PageUp { Motion::PageUp } else { Motion::PageDown });
                false
            }
            (code, ctrl, alt) => {
                let mut modifiers = KeyModifiers::NONE;
                modifiers.set(KeyModifiers::CONTROL, ctrl);
                modifiers.set(KeyModifiers::ALT, alt);
                self.area.input(KeyEvent::new(code, modifiers))
            }
        };
        cleared || changed
    }

    /// Moves through its lines without editing.
    pub fn browse(&mut self, motion: Motion) {
        let (step, times) = match motion {
            Motion::Up => (CursorMove::Up, 1),
            Motion::Down => (CursorMove::Down, 1),
            Motion::PageUp => (CursorMove::Up, 10),
            Motion::PageDown => (CursorMove::Down, 10),
            Motion::Top => (CursorMove::Top, 1),
            Motion::Bottom => (CursorMove::Bottom, 1),
            Motion::Left | Motion::Right => return,
        };
        (0..times).for_each(|_| self.area.move_cursor(step));
    }

    /// Inserts pasted text. In a field of one line, its lines are joined: a pasted newline never submits.
    pub fn paste(&mut self, pasted: &str) {
        if std::mem::take(&mut self.proposed) {
            self.area.clear();
        }
        let pasted = with_newlines(pasted);
        self.area.insert_str(if self.multiline { pasted } else { pasted.trim_matches('\n').replace('\n', " ") });
    }

    /// Draws the lines in sight. With `focused`, it puts the terminal's cursor at its own.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, style: Style, focused: bool, hidden: Hidden) {
        if area.is_empty() {
            return;
        }
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let DataCursor(row, _) = self.area.cursor();
        let lines = self.area.lines();
        self.top = self.top.clamp((row + 1).saturating_sub(height), row);
        let before = if focused { self.before_cursor().len() } else { 0 };
        // The part moves in steps, so that the text stands still while the cursor walks.
        let start = before.saturating_sub(REACH) / REACH * REACH;
        let part = |line| part_of(line, start..before + REACH);
        if focused {
            let line = lines.get(row).map_or("", String::as_str);
            let before = before - line.floor_char_boundary(start);
            let cells = cells(part(line), hidden);
            let column: usize = cells.iter().take_while(|(at, _)| *at < before).map(|(_, cell)| cell.width()).sum();
            let whole: usize = cells.iter().map(|(_, cell)| cell.width()).sum();
            self.left =
                self.left.min((whole + 1).saturating_sub(width)).clamp((column + 1).saturating_sub(width), column);
            canvas.cursor = Some((area.x + (column - self.left) as u16, area.y + (row - self.top) as u16).into());
        } else {
            self.left = 0;
        }
        let style = if self.proposed && focused { canvas.theme.cursor } else { style };
        for (line, place) in lines.iter().skip(self.top).zip(area.rows()) {
            let mut column = 0;
            for (_, cell) in cells(part(line), hidden) {
                if column + cell.width() > self.left + width {
                    canvas.buffer.set_string(place.right() - 1, place.y, "…", canvas.theme.faint);
                    break;
                }
                if column >= self.left {
                    canvas.buffer.set_string(place.x + (column - self.left) as u16, place.y, &cell, style);
                }
                column += cell.width();
            }
        }
    }

    /// The column on the screen of a byte of the first line, if it is not scrolled out of sight.
    pub fn column_of(&self, byte: usize) -> Option<usize> {
        let cells = cells(self.area.lines().first().filter(|line| line.len() < REACH)?, &nothing_hidden);
        cells
            .iter()
            .take_while(|(at, _)| *at < byte)
            .map(|(_, cell)| cell.width())
            .sum::<usize>()
            .checked_sub(self.left)
    }
}

fn part_of(line: &str, bytes: Range<usize>) -> &str {
    &line[line.floor_char_boundary(bytes.start)..line.floor_char_boundary(bytes.end)]
}

/// The start of a text that may be far longer than a screen.
pub fn start_of(text: &str) -> &str {
    part_of(text, 0..REACH)
}

/// What stands on the screen for each grapheme of a line, with the byte that it starts at.
fn cells<'l>(line: &'l str, hidden: Hidden) -> Vec<(usize, Cow<'l, str>)> {
    let hidden = hidden(line);
    let shown = |at: usize, grapheme: &'l str| match grapheme {
        _ if hidden.iter().any(|range| range.contains(&at)) => "•".into(),
        "\t" => "  ".into(),
        // The end of a line in a file with CRLF, which is kept as it is.
        "\r" if at + 1 == line.len() => "".into(),
        _ => text::printable(grapheme),
    };
    line.grapheme_indices(true).map(|(at, grapheme)| (at, shown(at, grapheme))).collect()
}

/// Terminals paste a line break as CR.
pub fn with_newlines(pasted: &str) -> String {
    pasted.replace("\r\n", "\n").replace('\r', "\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn after(mut field: TextField, keys: &str) -> String {
        for key in keys.split(' ') {
            field.press(key.to_owned().try_into().unwrap());
        }
        field.text()
    }

    #[test]
    fn it_has_the_readline_keys() {
        for (keys, expected) in [
            ("x", "one twox"),
            ("left ctrl+u", "o"),
            ("ctrl+a ctrl+k", ""),
            ("ctrl+w ctrl+a ctrl+y", "twoone "),
            ("ctrl+u ctrl+7", "one two"),
            ("ctrl+u ctrl+7 alt+_", ""),
        ] {
            assert_eq!(after(TextField::line("one two"), keys), expected, "{keys}");
        }
    }

    #[test]
    fn typing_replaces_a_proposal_and_moving_keeps_it() {
        assert_eq!(after(TextField::proposing("job.toml"), "a b"), "ab");
        assert_eq!(after(TextField::proposing("job.toml"), "home a"), "ajob.toml");
    }

    #[test]
    fn pasted_line_breaks_stay_only_where_lines_do() {
        let (mut one, mut many) = (TextField::line(""), TextField::lines(""));
        one.paste("a\rb\r\n");
        many.paste("a\rb\r\n");
        assert_eq!((one.text(), many.text()), ("a b".into(), "a\nb\n".into()));
    }
}
