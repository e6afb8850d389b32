//! Who gets a key, a paste or a click: the dialog, else the text field, else the table of actions.

use crossterm::event::{Event, KeyCode, KeyEventKind, MouseButton, MouseEvent, MouseEventKind};

use super::Workbench;
use crate::convert;
use crate::tui::action::{Action, Scope};
use crate::tui::dialogs::{Choice, Dialog};
use crate::tui::keymap::Key;
use crate::tui::layout::Pane;
use crate::tui::widgets::ClickTarget;
use crate::tui::widgets::field::{TextField, with_newlines};

const LINES_PER_NOTCH: isize = 3;

impl Workbench {
    pub(super) fn input(&mut self, event: Event) {
        match event {
            Event::Key(key) if key.kind != KeyEventKind::Release => {
                self.state.notice = None;
                self.press(key.into());
            }
            Event::Paste(text) => {
                self.state.notice = None;
                self.paste(&text);
            }
            Event::Mouse(mouse) => self.mouse(mouse),
            _ => {}
        }
    }

    /// The text field that has the cursor.
    pub(super) fn field(&mut self) -> Option<&mut TextField> {
        let focused = self.focused();
        match (&mut self.state.dialog, focused) {
            (Some(dialog), _) => dialog.field(),
            (None, None) => Some(&mut self.url.field),
            (None, Some(Pane::Request)) => self.request.field(),
            (None, Some(Pane::Response)) => self.response.field(),
            (None, Some(Pane::Selector)) => self.selector.typing.then_some(&mut self.selector.field),
            (None, Some(Pane::Log)) => None,
        }
    }

    fn typed(&mut self) {
        let focused = self.focused();
        match (&mut self.state.dialog, focused) {
            (Some(dialog), _) => dialog.typed(),
            (None, None) => self.url.typed(&mut self.state),
            (None, Some(Pane::Request)) => self.request.typed(&mut self.state.job),
            (None, Some(Pane::Response | Pane::Selector | Pane::Log)) => {}
        }
    }

    fn press(&mut self, key: Key) {
        if let Some(field) = self.field().filter(|field| field.takes(key)) {
            if field.press(key) {
                self.typed();
            }
            return;
        }
        let scopes: Vec<_> = [Scope::Anywhere, Scope::Panes].into_iter().chain(self.scope()).collect();
        // However the keys are bound, Enter ends a line of text.
        let enters = key.code == KeyCode::Enter && self.field().is_some();
        let action = if enters { Some(Action::Open) } else { self.state.settings.keymap.action(key, &scopes) };
        match (&mut self.state.dialog, action) {
            (None, Some(action)) | (_, Some(action @ Action::Suspend)) => self.act(action),
            (Some(dialog), action) => {
                let choice = dialog.press(Some(key), action);
                self.close_dialog(choice);
            }
            // Esc and a key typed right after it reach us as that key with Alt, above all over a slow link.
            (None, None) if key.alt => {
                self.act(Action::Back);
                self.press(Key { alt: false, ..key });
            }
            (None, None) => {}
        }
    }

    fn close_dialog(&mut self, choice: Option<Choice>) {
        if let Some(choice) = choice {
            self.state.dialog = None;
            self.choose(choice);
        }
    }

    fn paste(&mut self, text: &str) {
        let free = self.field().is_none() && self.state.dialog.is_none();
        if (free || (self.at_url && self.state.dialog.is_none())) && convert::is_curl(text) {
            return self.url.import(&with_newlines(text), &mut self.state);
        }
        if free && self.front == Pane::Request {
            self.request.begin_typing(&self.state.job);
        }
        let at_url = self.at_url && self.state.dialog.is_none();
        if let Some(field) = self.field() {
            field.paste(if at_url { text.trim() } else { text });
            self.typed();
        }
    }

    fn mouse(&mut self, MouseEvent { kind, column, row, .. }: MouseEvent) {
        let mut under = self
            .targets
            .iter()
            .rev()
            .filter(|(area, _)| area.contains((column, row).into()))
            .map(|(_, target)| *target);
        let action = match kind {
            MouseEventKind::ScrollUp => Action::Up,
            MouseEventKind::ScrollDown => Action::Down,
            MouseEventKind::Down(MouseButton::Left) => {
                let target = under.next();
                self.state.notice = None;
                return target.into_iter().for_each(|target| self.click(target));
            }
            _ => return,
        };
        let pane = under.find_map(|target| if let ClickTarget::Pane(pane) = target { Some(pane) } else { None });
        let lines = if action == Action::Up { -LINES_PER_NOTCH } else { LINES_PER_NOTCH };
        if self.state.dialog.is_none() && pane == Some(Pane::Response) && self.response.scroll_body(lines) {
            return;
        }
        for _ in 0..LINES_PER_NOTCH {
            match (&mut self.state.dialog, pane) {
                (Some(dialog @ (Dialog::Pager(_) | Dialog::Picker(_))), _) => _ = dialog.press(None, Some(action)),
                (None, Some(pane)) => self.act_in(pane, action),
                _ => {}
            }
        }
    }

    fn click(&mut self, target: ClickTarget) {
        let typing_in = self.focused().filter(|_| self.field().is_some());
        match (target, &mut self.state.dialog) {
            (ClickTarget::DialogItem(index), Some(dialog)) => {
                let choice = dialog.click(index);
                self.close_dialog(choice);
            }
            (ClickTarget::DialogItem(_), None) | (_, Some(_)) => {}
            (ClickTarget::InputRow(row), None) => self.state.job.row = row,
            (ClickTarget::Act(action), None) => self.act(action),
            (ClickTarget::Pane(pane), None) if typing_in == Some(pane) => {}
            (ClickTarget::Pane(pane), None) => self.focus(pane),
            (ClickTarget::Tab(pane, tab), None) => {
                self.focus(pane);
                match pane {
                    Pane::Request => self.request.show_tab(tab, &self.state.job),
                    _ => self.response.show_tab(tab),
                }
            }
            (ClickTarget::Item(pane, index), None) => {
                self.focus(pane);
                match pane {
                    Pane::Request => self.request.click(index, &mut self.state),
                    Pane::Response => self.response.click(index),
                    Pane::Selector => {
                        self.selector.go_to(index).into_iter().for_each(|node| self.response.reveal(node))
                    }
                    Pane::Log => self.log.go_to(index),
                }
            }
        }
    }
}
