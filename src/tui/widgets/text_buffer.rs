//! The text of a field, its cursor and its undo. An edit moves bytes but measures none, so a key in a line of
//! megabytes is as quick as any other.

use std::ops::Range;

use unicode_segmentation::UnicodeSegmentation;

const MOST_UNDOS: usize = 1000;

#[derive(Clone, Debug, Default)]
pub struct TextBuffer {
    text: String,
    /// In bytes.
    cursor: usize,
    /// If not, a line break is a character like any other.
    pub multiline: bool,
    undos: Vec<Replacement>,
    redos: Vec<Replacement>,
}

#[derive(Clone, Debug)]
struct Replacement {
    bytes: Range<usize>,
    text: String,
}

/// A place for the cursor, from where it is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CursorMove {
    Back,
    Forward,
    WordBack,
    WordEnd,
    /// Of the line, as `End` is.
    Start,
    End,
    Up,
    Down,
    /// The start of this line, from 0, or of the last.
    Line(usize),
}

impl TextBuffer {
    pub fn new(text: &str, multiline: bool) -> Self {
        Self { text: text.into(), multiline, ..Self::default() }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.splitn(if self.multiline { usize::MAX } else { 1 }, '\n')
    }

    /// From 0.
    pub fn cursor_line(&self) -> usize {
        if self.multiline { self.text[..self.cursor].matches('\n').count() } else { 0 }
    }

    /// The cursor's line, up to the cursor.
    pub fn before_cursor(&self) -> &str {
        &self.text[self.line_start(self.cursor)..self.cursor]
    }

    pub fn move_cursor(&mut self, to: CursorMove) {
        self.cursor = self.place(to);
    }

    fn place(&self, to: CursorMove) -> usize {
        let (before, after) = self.text.split_at(self.cursor);
        match to {
            CursorMove::Back => self.cursor - before.graphemes(true).next_back().map_or(0, str::len),
            CursorMove::Forward => self.cursor + after.graphemes(true).next().map_or(0, str::len),
            CursorMove::WordBack => {
                let before = before.trim_end();
                let is_word = before.ends_with(is_in_word);
                before.trim_end_matches(|c: char| !c.is_whitespace() && is_in_word(c) == is_word).len()
            }
            CursorMove::WordEnd => {
                let after = after.trim_start();
                let is_word = after.starts_with(is_in_word);
                self.text.len()
                    - after.trim_start_matches(|c: char| !c.is_whitespace() && is_in_word(c) == is_word).len()
            }
            CursorMove::Start => self.line_start(self.cursor),
            CursorMove::End => self.line_end(self.cursor),
            CursorMove::Up => {
                let above = self.line_start(self.cursor).checked_sub(1);
                above.map_or(self.cursor, |end| self.same_column(self.line_start(end)))
            }
            CursorMove::Down => {
                let below = after.find('\n').filter(|_| self.multiline);
                below.map_or(self.cursor, |end| self.same_column(self.cursor + end + 1))
            }
            CursorMove::Line(number) => {
                self.text.match_indices('\n').take(number).last().filter(|_| self.multiline).map_or(0, |(at, _)| at + 1)
            }
        }
    }

    fn line_start(&self, at: usize) -> usize {
        if self.multiline { self.text[..at].rfind('\n').map_or(0, |end| end + 1) } else { 0 }
    }

    /// Before the CR too, in a file with CRLF.
    fn line_end(&self, at: usize) -> usize {
        match self.text[at..].split_once('\n').filter(|_| self.multiline) {
            Some((line, _)) => at + line.strip_suffix('\r').unwrap_or(line).len(),
            None => self.text.len(),
        }
    }

    /// The place in the line at `start` that is above or below the cursor.
    fn same_column(&self, start: usize) -> usize {
        let line = &self.text[start..self.line_end(start)];
        start + line.char_indices().nth(self.before_cursor().chars().count()).map_or(line.len(), |(at, _)| at)
    }

    pub fn insert(&mut self, text: &str) -> bool {
        self.replace_before(0, text)
    }

    /// Replaces so many bytes before the cursor.
    pub fn replace_before(&mut self, bytes: usize, text: &str) -> bool {
        let start = self.text.floor_char_boundary(self.cursor.saturating_sub(bytes));
        self.replace(start..self.cursor, text)
    }

    /// Removes what lies between the cursor and that place, and returns it.
    pub fn remove(&mut self, to: CursorMove) -> String {
        let place = self.place(to);
        let bytes = place.min(self.cursor)..place.max(self.cursor);
        let removed = self.text[bytes.clone()].to_owned();
        self.replace(bytes, "");
        removed
    }

    pub fn clear(&mut self) -> bool {
        self.replace(0..self.text.len(), "")
    }

    fn replace(&mut self, bytes: Range<usize>, text: &str) -> bool {
        if bytes.is_empty() && text.is_empty() {
            return false;
        }
        let undo = self.apply(Replacement { bytes, text: text.into() });
        self.undos.drain(..self.undos.len().saturating_sub(MOST_UNDOS));
        self.undos.push(undo);
        self.redos.clear();
        true
    }

    pub fn undo(&mut self) -> bool {
        self.undos.pop().map(|undo| self.apply(undo)).map(|redo| self.redos.push(redo)).is_some()
    }

    pub fn redo(&mut self) -> bool {
        self.redos.pop().map(|redo| self.apply(redo)).map(|undo| self.undos.push(undo)).is_some()
    }

    /// Returns the replacement that takes it back.
    fn apply(&mut self, Replacement { bytes, text }: Replacement) -> Replacement {
        self.cursor = bytes.start + text.len();
        let back = Replacement { bytes: bytes.start..self.cursor, text: self.text[bytes.clone()].to_owned() };
        self.text.replace_range(bytes, &text);
        back
    }
}

/// A run of other signs, such as `://`, is a word of its own.
fn is_in_word(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

#[cfg(test)]
mod tests {
    use super::CursorMove::*;
    use super::*;

    #[test]
    fn the_cursor_moves_by_graphemes_words_and_lines() {
        for (moves, marked) in [
            (&[End][..], "é://b c|\r\nxe\u{301}\nlast"),
            (&[End, Forward], "é://b c\r\n|xe\u{301}\nlast"),
            (&[End, Down, Back], "é://b c\r\nx|e\u{301}\nlast"),
            (&[WordEnd, WordEnd], "é://|b c\r\nxe\u{301}\nlast"),
            (&[End, WordBack, WordBack], "é://|b c\r\nxe\u{301}\nlast"),
            (&[Line(9), Forward, Up, Up, Up], "é|://b c\r\nxe\u{301}\nlast"),
        ] {
            let mut buffer = TextBuffer::new(&marked.replace('|', ""), true);
            moves.iter().for_each(|to| buffer.move_cursor(*to));
            buffer.insert("|");
            assert_eq!(buffer.text(), marked);
        }
    }

    #[test]
    fn any_edits_can_be_undone_and_redone() {
        let moves = [Back, Forward, WordBack, WordEnd, Start, End, Up, Down, Line(1)];
        let mut random = fastrand::Rng::with_seed(3);
        let mut buffer = TextBuffer::new("one\r\n日本", true);
        for _ in 0..900 {
            let to = random.choice(moves).unwrap();
            match random.u8(..3) {
                0 => buffer.move_cursor(to),
                1 => drop(buffer.remove(to)),
                _ => drop(buffer.insert(random.choice(["a b", "\n", "\r", "👩‍👧", "/é"]).unwrap())),
            }
        }
        let edited = buffer.text().to_owned();
        while buffer.undo() {}
        assert_eq!(buffer.text(), "one\r\n日本");
        while buffer.redo() {}
        assert_eq!(buffer.text(), edited);
    }
}
