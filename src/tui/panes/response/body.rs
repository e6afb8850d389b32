//! The Body tab: the viewer, with a search line and a whole value laid over it.

use ratatui::layout::{Margin, Rect};
use ratatui::style::Style;
use ratatui::text::Span;

use crate::text::excerpt;
use crate::tui::action::Action;
use crate::tui::job_state::{JobState, Tone};
use crate::tui::layout::Pane;
use crate::tui::message::Effect;
use crate::tui::tree::{Direction, Hit, Move, Viewer};
use crate::tui::widgets::field::{TextField, nothing_hidden};
use crate::tui::widgets::{Canvas, ClickTarget, beyond, split_bottom};
use crate::tui::work::body::{Body, Form};

pub struct BodyTab {
    pub viewer: Viewer,
    /// One long value, shown in the tree's place until it is closed.
    value: Option<Viewer>,
    pub search: Option<TextField>,
    query: String,
    /// Of the search that is under way.
    ticket: Option<u64>,
}

impl BodyTab {
    pub fn of(body: &Body) -> Self {
        let viewer = match &body.form {
            Form::Tree(document) => Viewer::tree(document.clone()),
            Form::Text(text) => Viewer::text(text.clone()),
            Form::Malformed { text, offset, .. } => Viewer::mistake(text.clone(), *offset),
            Form::Bytes => Viewer::hex(body.bytes.clone()),
        };
        Self { viewer, value: None, search: None, query: String::new(), ticket: None }
    }

    pub fn shown(&mut self) -> &mut Viewer {
        self.value.as_mut().unwrap_or(&mut self.viewer)
    }

    pub fn close_value(&mut self) -> bool {
        self.ticket = None;
        self.value.take().is_some()
    }

    pub fn act(&mut self, action: Action, state: &mut JobState) {
        let step = match action {
            Action::Up => Move::Up,
            Action::Down => Move::Down,
            Action::Left => Move::Left,
            Action::Right => Move::Right,
            Action::PageUp => Move::PageUp,
            Action::PageDown => Move::PageDown,
            Action::Top => Move::Top,
            Action::Bottom => Move::Bottom,
            Action::Toggle => Move::Toggle,
            Action::Expand => Move::OpenBelow,
            Action::Collapse => Move::CloseBelow,
            Action::ExpandAll => Move::OpenAll,
            Action::CollapseAll => Move::CloseAll,
            _ => return self.command(action, state),
        };
        self.shown().act(step);
    }

    fn command(&mut self, action: Action, state: &mut JobState) {
        match action {
            Action::Search => self.search = Some(TextField::line("")),
            Action::Open if self.search.is_some() => {
                // With nothing typed, the last search is repeated.
                self.query = self
                    .search
                    .take()
                    .map(|field| field.text())
                    .filter(|query| !query.is_empty())
                    .unwrap_or(self.query.clone());
                self.find(Direction::Forward, state);
            }
            Action::NextFound => self.find(Direction::Forward, state),
            Action::PreviousFound => self.find(Direction::Backward, state),
            Action::Back | Action::Open if self.value.is_some() => _ = self.close_value(),
            Action::Back => self.viewer.clear_search(),
            Action::Open => {
                (self.value, self.ticket) = (self.viewer.whole_value(), None);
                if self.value.is_none() {
                    self.viewer.act(Move::Toggle);
                }
            }
            Action::Copy => state.copy("the value", self.viewer.value_text()),
            Action::CopyPath => {
                self.viewer.node().into_iter().for_each(|node| state.copy("the path", node.short_path()))
            }
            _ => {}
        }
    }

    fn find(&mut self, direction: Direction, state: &mut JobState) {
        if self.query.is_empty() {
            self.search = Some(TextField::line(""));
            return;
        }
        let (ticket, query) = (state.ticket(), self.query.clone());
        state.effects.push(Effect::Search { ticket, search: self.shown().search(&query, direction) });
        self.ticket = Some(ticket);
    }

    pub fn found(&mut self, ticket: u64, hit: Option<Hit>, state: &mut JobState) {
        if self.ticket.take_if(|awaited| *awaited == ticket).is_none() {
            return;
        }
        match hit {
            Some(hit) => {
                if hit.wrapped {
                    state.tell(Tone::Plain, "The search went round the end.");
                }
                self.shown().show(hit);
            }
            None => state.tell(Tone::Warning, format!("`{}` is not in the response.", excerpt(&self.query, 60))),
        }
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, inside: Rect, focused: bool) {
        let theme = canvas.theme;
        let (view, line) = split_bottom(inside, self.search.is_some().into());
        self.shown().render(view.inner(Margin::new(1, 0)), canvas.buffer, &theme.for_tree(focused));
        canvas
            .targets
            .extend(view.rows().enumerate().map(|(index, row)| (row, ClickTarget::Item(Pane::Response, index))));
        if let Some(field) = &mut self.search {
            let rest = canvas.line(beyond(line, 1), Span::styled("/", theme.accent));
            field.draw(canvas, rest, Style::new(), focused, &nothing_hidden);
        }
        let place = self.viewer.place();
        // The hints keep still while the path grows and shrinks, unless it needs their room.
        let taken = place.chars().count().max(usize::from(area.width) / 4);
        canvas.footnote(area, Span::styled(place, if focused { theme.key } else { theme.faint }));
        let hints: &[_] = match (&self.search, &self.value, self.viewer.node()) {
            _ if !focused => &[],
            (Some(_), ..) => &[(Action::Open, "finds"), (Action::Back, "leaves")],
            (_, Some(_), _) => &[(Action::Back, "closes the value"), (Action::Copy, "copies it")],
            (.., Some(_)) => &[
                (Action::Toggle, "folds"),
                (Action::Search, "finds"),
                (Action::SelectSimilar, "selects"),
                (Action::NextTab, "next tab"),
                (Action::Copy, "copies"),
            ],
            _ => &[(Action::Search, "finds"), (Action::Copy, "copies")],
        };
        canvas.hints(area, taken, hints);
    }
}
