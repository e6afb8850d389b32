//! A text field of one line or many: its keys, and its drawing, which hides secrets, shows control characters as
//! symbols, and leaves the cursor to the terminal.

use std::borrow::Cow;
use std::ops::Range;

use crossterm::event::KeyCode;
use ratatui::layout::Rect;
use ratatui::style::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::Canvas;
pub use super::text_buffer::CursorMove;
use super::text_buffer::TextBuffer;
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
    buffer: TextBuffer,
    /// What was cut last.
    cut: String,
    /// The first line and column in sight.
    top: usize,
    left: usize,
    /// The text is only proposed: typing replaces it.
    proposed: bool,
}

impl TextField {
    pub fn line(text: &str) -> Self {
        let mut buffer = TextBuffer::new(text, false);
        buffer.move_cursor(CursorMove::End);
        Self { buffer, ..Self::default() }
    }

    pub fn proposing(text: &str) -> Self {
        Self { proposed: true, ..Self::line(text) }
    }

    pub fn lines(text: &str) -> Self {
        Self { buffer: TextBuffer::new(text, true), ..Self::default() }
    }

    pub fn text(&self) -> String {
        self.buffer.text().into()
    }

    pub fn is_multiline(&self) -> bool {
        self.buffer.multiline
    }

    pub fn move_cursor(&mut self, to: CursorMove) {
        self.buffer.move_cursor(to);
    }

    pub fn cursor_line(&self) -> usize {
        self.buffer.cursor_line()
    }

    pub fn top(&self) -> usize {
        self.top
    }

    /// The cursor's line, up to the cursor.
    pub fn before_cursor(&self) -> &str {
        self.buffer.before_cursor()
    }

    /// Replaces the text before the cursor, in a way that can be undone.
    pub fn replace_start(&mut self, text: &str) {
        self.replace_before(self.before_cursor().len(), text);
    }

    /// The same for its last bytes.
    pub fn replace_before(&mut self, bytes: usize, text: &str) {
        self.proposed = false;
        self.buffer.replace_before(bytes, text);
    }

    /// Whether a key is the field's, whatever action it is bound to.
    pub fn takes(&self, key: Key) -> bool {
        match key.code {
            KeyCode::Char(c) if key.ctrl => "abdefhkuwy7_".contains(c),
            KeyCode::Char(c) if key.alt => "bdf_".contains(c),
            KeyCode::Enter | KeyCode::Up | KeyCode::Down | KeyCode::PageUp | KeyCode::PageDown => self.is_multiline(),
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
        let cleared = std::mem::take(&mut self.proposed) && (key.typed().is_some() || erases) && self.buffer.clear();
        let changed = match (key.code, key.ctrl, key.alt) {
            (KeyCode::Char(c), false, false) => self.buffer.insert(c.encode_utf8(&mut [0; 4])),
            (KeyCode::Enter, ..) => self.buffer.insert("\n"),
            (KeyCode::Char('y'), true, _) => self.buffer.insert(&self.cut),
            (KeyCode::Char('w'), true, _) | (KeyCode::Backspace, _, true) => self.cut(CursorMove::WordBack),
            (KeyCode::Char('d') | KeyCode::Delete, false, true) => self.cut(CursorMove::WordEnd),
            (KeyCode::Char('h'), true, _) | (KeyCode::Backspace, ..) => self.erase(CursorMove::Back),
            (KeyCode::Char('d'), true, _) | (KeyCode::Delete, ..) => self.erase(CursorMove::Forward),
            // At its end, a line is joined to the next.
            (KeyCode::Char('u'), true, _) => self.cut(CursorMove::Start) || self.erase(CursorMove::Back),
            (KeyCode::Char('k'), true, _) => self.cut(CursorMove::End) || self.erase(CursorMove::Forward),
            // Terminals send Ctrl+_ and Ctrl+7 as the same byte.
            (KeyCode::Char('_' | '7'), true, _) => self.buffer.undo(),
            (KeyCode::Char('_'), _, true) => self.buffer.redo(),
            (KeyCode::PageUp | KeyCode::PageDown, ..) => {
                self.browse(if key.code == KeyCode::PageUp { Motion::PageUp } else { Motion::PageDown });
                false
            }
            _ => {
                cursor_move(key).into_iter().for_each(|to| self.move_cursor(to));
                false
            }
        };
        cleared || changed
    }

    fn erase(&mut self, to: CursorMove) -> bool {
        !self.buffer.remove(to).is_empty()
    }

    fn cut(&mut self, to: CursorMove) -> bool {
        let removed = Some(self.buffer.remove(to)).filter(|text| !text.is_empty());
        removed.map(|text| self.cut = text).is_some()
    }

    /// Moves through its lines without editing.
    pub fn browse(&mut self, motion: Motion) {
        let (step, times) = match motion {
            Motion::Up => (CursorMove::Up, 1),
            Motion::Down => (CursorMove::Down, 1),
            Motion::PageUp => (CursorMove::Up, 10),
            Motion::PageDown => (CursorMove::Down, 10),
            Motion::Top => (CursorMove::Line(0), 1),
            Motion::Bottom => (CursorMove::Line(usize::MAX), 1),
            Motion::Left | Motion::Right => return,
        };
        (0..times).for_each(|_| self.move_cursor(step));
    }

    /// Inserts pasted text. In a field of one line, its lines are joined: a pasted newline never submits.
    pub fn paste(&mut self, pasted: &str) {
        if std::mem::take(&mut self.proposed) {
            self.buffer.clear();
        }
        let pasted = with_newlines(pasted);
        self.buffer.insert(&if self.is_multiline() { pasted } else { pasted.trim_matches('\n').replace('\n', " ") });
    }

    /// Draws the lines in sight. With `focused`, it puts the terminal's cursor at its own.
    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, style: Style, focused: bool, hidden: Hidden) {
        if area.is_empty() {
            return;
        }
        let (width, height) = (usize::from(area.width), usize::from(area.height));
        let row = self.cursor_line();
        self.top = self.top.clamp((row + 1).saturating_sub(height), row);
        let before = if focused { self.before_cursor().len() } else { 0 };
        // The part moves in steps, so that the text stands still while the cursor walks.
        let start = before.saturating_sub(REACH) / REACH * REACH;
        let part = |line| part_of(line, start..before + REACH);
        if focused {
            let line = self.buffer.lines().nth(row).unwrap_or_default();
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
        for (line, place) in self.buffer.lines().skip(self.top).zip(area.rows()) {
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
            if self.left > 0 && column > 0 {
                canvas.buffer.set_string(place.x, place.y, "…", canvas.theme.faint);
            }
        }
    }

    /// The column on the screen of a byte of the first line, if it is not scrolled out of sight.
    pub fn column_of(&self, byte: usize) -> Option<usize> {
        let cells = cells(self.buffer.lines().next().filter(|line| line.len() < REACH)?, &nothing_hidden);
        cells
            .iter()
            .take_while(|(at, _)| *at < byte)
            .map(|(_, cell)| cell.width())
            .sum::<usize>()
            .checked_sub(self.left)
    }
}

fn cursor_move(key: Key) -> Option<CursorMove> {
    let by_word = key.ctrl || key.alt;
    Some(match key.code {
        KeyCode::Char('a') | KeyCode::Home => CursorMove::Start,
        KeyCode::Char('e') | KeyCode::End => CursorMove::End,
        KeyCode::Char('b') if key.alt => CursorMove::WordBack,
        KeyCode::Char('f') if key.alt => CursorMove::WordEnd,
        KeyCode::Left if by_word => CursorMove::WordBack,
        KeyCode::Right if by_word => CursorMove::WordEnd,
        KeyCode::Char('b') | KeyCode::Left => CursorMove::Back,
        KeyCode::Char('f') | KeyCode::Right => CursorMove::Forward,
        KeyCode::Up => CursorMove::Up,
        KeyCode::Down => CursorMove::Down,
        _ => return None,
    })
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
