//! The view of bytes: offsets, hex and ASCII.

use std::ops::Range;

use bytes::Bytes;
use ratatui::layout::Size;
use ratatui::text::Line;

use super::line_builder::LineBuilder;

pub struct HexView {
    pub bytes: Bytes,
    /// The offset of the first row on the screen.
    top: usize,
    per_row: usize,
    height: usize,
    pub hit: Option<Range<usize>>,
}

impl HexView {
    pub fn new(bytes: Bytes) -> Self {
        Self { bytes, top: 0, per_row: 1, height: 1, hit: None }
    }

    /// The bytes on the screen.
    pub fn shown(&self) -> Range<usize> {
        self.top..self.bytes.len().min(self.top + self.per_row * self.height)
    }

    pub fn resize(&mut self, size: Size) {
        // The offset, four columns for each byte, a gap after every eight, and one before the ASCII.
        let fits = |bytes: &usize| 9 + 4 * bytes + bytes.div_ceil(8) < size.width.into();
        self.per_row = [32, 16, 8].into_iter().find(fits).unwrap_or(4);
        self.height = size.height.into();
        self.go_to(self.top);
    }

    pub fn go_to(&mut self, offset: usize) {
        let last_top = self.bytes.len().div_ceil(self.per_row).saturating_sub(self.height);
        self.top = (offset / self.per_row).min(last_top) * self.per_row;
    }

    pub fn scroll(&mut self, rows: isize) {
        self.go_to(self.top.saturating_add_signed(rows.saturating_mul(self.per_row as isize)));
    }

    pub fn show(&mut self, hit: Range<usize>) {
        if !self.shown().contains(&hit.start) {
            self.go_to(hit.start.saturating_sub(self.height / 2 * self.per_row));
        }
        self.hit = Some(hit);
    }

    pub fn draw(&self, blank: &LineBuilder<'_>) -> Vec<Line<'static>> {
        let styles = blank.styles;
        let style = |offset: usize| match self.bytes[offset] {
            _ if self.hit.as_ref().is_some_and(|hit| hit.contains(&offset)) => styles.found,
            0 => styles.dim,
            b' '..=b'~' => styles.string,
            _ => styles.number,
        };
        let row = |start: usize| {
            let mut builder = blank.clone();
            builder.sign(&format!("{start:08x} "), styles.dim);
            for offset in start..start + self.per_row {
                builder.sign(if (offset - start).is_multiple_of(8) { " " } else { "" }, styles.dim);
                match self.bytes.get(offset) {
                    Some(byte) => builder.sign(&format!("{byte:02x} "), style(offset)),
                    None => builder.pad_to(builder.used() + 3),
                }
            }
            builder.pad_to(builder.used() + 1);
            for (offset, &byte) in (start..).zip(self.bytes[start..].iter().take(self.per_row)) {
                let shown = if matches!(byte, b' '..=b'~') { char::from(byte) } else { '·' };
                builder.sign(&shown.to_string(), style(offset));
            }
            builder.into()
        };
        self.shown().step_by(self.per_row).map(row).collect()
    }
}
