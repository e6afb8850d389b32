//! A list that narrows as the user types: the palette, and every other choice among many.

use std::cmp::Reverse;

use fuzzy_matcher::FuzzyMatcher;
use fuzzy_matcher::skim::SkimMatcherV2;
use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::Span;

use super::Choice;
use crate::tui::action::Action;
use crate::tui::widgets::field::{TextField, nothing_hidden};
use crate::tui::widgets::scroll::Scroll;
use crate::tui::widgets::{Canvas, ClickTarget, below, cells, centred, narrowed};

pub struct Item {
    pub label: String,
    /// Beside the label: its key, or what it means.
    pub hint: String,
    pub choice: Choice,
}

impl Item {
    pub fn new(label: impl Into<String>, hint: impl Into<String>, choice: Choice) -> Self {
        Self { label: label.into(), hint: hint.into(), choice }
    }
}

pub struct Picker {
    title: String,
    pub filter: TextField,
    items: Vec<Item>,
    /// The indices of the items that fit the filter, best first.
    listed: Vec<usize>,
    scroll: Scroll,
}

impl Picker {
    pub fn new(title: &str, items: Vec<Item>, at: usize) -> Self {
        let mut scroll = Scroll::default();
        scroll.at = at;
        Self { title: title.into(), filter: TextField::line(""), listed: (0..items.len()).collect(), items, scroll }
    }

    pub fn refilter(&mut self) {
        let (matcher, filter) = (SkimMatcherV2::default().ignore_case(), self.filter.text().to_lowercase());
        let rank = |item: &Item| {
            let text = format!("{} {}", item.label, item.hint).to_lowercase();
            // Words may come in any order. Items that hold them whole come first, in the order that they were given.
            let score = filter.split_whitespace().map(|word| matcher.fuzzy_match(&text, word)).sum::<Option<i64>>()?;
            let whole = filter.split_whitespace().all(|word| text.contains(word));
            // Above them stand the one that is called just that, and then those that begin so.
            let (is_named, begins) = (item.label.eq_ignore_ascii_case(filter.trim()), text.starts_with(filter.trim()));
            Some(Reverse((is_named, begins, if whole { i64::MAX } else { score })))
        };
        let mut ranked: Vec<_> =
            self.items.iter().enumerate().filter_map(|(at, item)| Some((rank(item)?, at))).collect();
        ranked.sort();
        self.listed = ranked.into_iter().map(|(_, at)| at).collect();
        self.scroll.at = 0;
    }

    pub fn act(&mut self, action: Action) -> Option<Choice> {
        let action = match action {
            Action::Open => return self.choice(self.scroll.at),
            Action::Next => Action::Down,
            Action::Previous => Action::Up,
            other => other,
        };
        self.scroll.act(action, self.listed.len());
        None
    }

    pub fn choice(&self, index: usize) -> Option<Choice> {
        Some(self.items.get(*self.listed.get(index)?)?.choice.clone())
    }

    pub fn draw(&mut self, canvas: &mut Canvas, screen: Rect) {
        let theme = canvas.theme;
        let widest = self.items.iter().map(|item| item.label.chars().count() + item.hint.chars().count()).max();
        let area =
            centred(screen, cells(widest.unwrap_or(0) + 9).clamp(50, 74), cells(self.items.len() + 4).clamp(5, 20));
        let inside = canvas.window(area, &self.title, "type to narrow · Enter chooses · Esc closes");
        let rest = canvas.line(inside, Span::styled("› ", theme.accent));
        self.filter.draw(canvas, Rect { height: rest.height.min(1), ..rest }, Style::new(), true, &nothing_hidden);
        let list = below(inside, 2);
        if self.listed.is_empty() {
            canvas.line(list, Span::styled("Nothing is called that.", theme.faint));
        }
        for (index, row) in self.scroll.window(self.listed.len(), list, canvas.buffer.area).zip(list.rows()) {
            let (item, here) = (&self.items[self.listed[index]], index == self.scroll.at);
            let rest = canvas.gutter(row, here);
            let rest = canvas.line(rest, Span::styled(&item.label, if here { theme.cursor } else { Style::new() }));
            let room = Rect { x: rest.x + rest.width.min(2), ..narrowed(rest, rest.width.saturating_sub(2)) };
            canvas.right(room, Span::styled(&item.hint, theme.faint));
            canvas.targets.push((row, ClickTarget::DialogItem(index)));
        }
    }
}
