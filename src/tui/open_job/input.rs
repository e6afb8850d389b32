//! Typing, pasting and clicking in a job's panes.

use super::OpenJob;
use crate::convert;
use crate::tui::action::Motion;
use crate::tui::layout::Pane;
use crate::tui::widgets::field::{TextField, with_newlines};

/// A longer job takes more than a frame to check, so it is checked at the next command and not at each key.
const LONGEST_JOB_CHECKED_AT_EACH_KEY: usize = 32 << 10;

impl OpenJob {
    /// The text field that has the cursor.
    pub fn field(&mut self) -> Option<&mut TextField> {
        match self.focused() {
            None => Some(&mut self.url.field),
            Some(Pane::Request) => self.request.field(),
            Some(Pane::Response) => self.response.field(),
            Some(Pane::Selector) => self.selector.typing.then_some(&mut self.selector.field),
            Some(Pane::Log) => None,
        }
    }

    /// Whether an earlier key still waits for the table, so that later ones must wait too.
    pub fn holds_keys(&self) -> bool {
        self.response.holds_keys() || self.recall.cursor_use.is_some()
    }

    pub fn drop_waiting_key(&mut self) {
        self.response.records.drop_waiting_key();
        self.recall.cursor_use = None;
    }

    /// A key has changed the text field.
    pub fn typed(&mut self) {
        self.has_unapplied_typing = true;
        if self.state.job.text().len() <= LONGEST_JOB_CHECKED_AT_EACH_KEY {
            self.apply_typing();
        }
    }

    /// Puts the field's text into the job. It comes before whatever else reads or changes the job.
    pub fn apply_typing(&mut self) {
        if !std::mem::take(&mut self.has_unapplied_typing) {
            return;
        }
        match self.focused() {
            None => self.url.typed(&mut self.state),
            Some(Pane::Request) => self.request.typed(&mut self.state.job),
            Some(Pane::Response | Pane::Selector | Pane::Log) => {}
        }
    }

    pub(super) fn leave_field(&mut self) {
        self.request.leave_field(&self.state.job);
        self.response.leave_field();
        self.selector.typing = false;
    }

    pub fn paste(&mut self, text: &str) {
        let at_url = self.at_url;
        let is_in_field = self.field().is_some();
        if (at_url || !is_in_field) && convert::is_curl(text) {
            self.apply_typing();
            return self.url.import(&with_newlines(text), &mut self.state);
        }
        if !is_in_field && self.front == Pane::Request {
            self.request.begin_typing(&self.state.job);
        }
        if let Some(field) = self.field() {
            field.paste(if at_url { text.trim() } else { text });
            self.has_unapplied_typing = true;
            self.apply_typing();
        }
    }

    /// One line of the wheel.
    pub fn scroll(&mut self, pane: Pane, motion: Motion) {
        self.apply_typing();
        let lines = if motion == Motion::Up { -1 } else { 1 };
        if !(pane == Pane::Response && self.response.scroll_body(lines)) {
            self.move_cursor_in(pane, motion);
        }
    }

    pub fn click_pane(&mut self, pane: Pane) {
        if self.focused() != Some(pane) || self.field().is_none() {
            self.focus(pane);
        }
    }

    pub fn click_tab(&mut self, pane: Pane, tab: usize) {
        self.focus(pane);
        match pane {
            Pane::Request => self.request.show_tab(tab, &self.state.job),
            Pane::Response => self.response.show_tab(tab),
            Pane::Selector | Pane::Log => {}
        }
    }

    pub fn click_item(&mut self, pane: Pane, index: usize) {
        self.focus(pane);
        match pane {
            Pane::Request => self.request.click(index, &mut self.state),
            Pane::Response => self.response.click(index),
            Pane::Selector => self.selector.go_to(index).into_iter().for_each(|node| self.response.reveal(node)),
            Pane::Log => self.log.go_to(index),
        }
    }
}
