//! The Selector pane: a selector, and what it matches in the response as each key is typed.

use std::sync::Arc;

use ratatui::layout::Rect;
use ratatui::style::Style;
use ratatui::text::{Line, Span};

use crate::document::{Document, Kind, NodeId, NodeSet};
use crate::select::{Completion, Explanation, Language, Selector, SyntaxError};
use crate::text::{counted, ending, excerpt, grouped};
use crate::tui::action::{Action, Motion};
use crate::tui::job::JobEditor;
use crate::tui::job_state::JobState;
use crate::tui::layout::Pane;
use crate::tui::message::Task;
use crate::tui::pending::{Pending, Reply};
use crate::tui::theme::Theme;
use crate::tui::tree;
use crate::tui::widgets::field::{CursorMove, TextField, nothing_hidden, start_of};
use crate::tui::widgets::scroll::Scroll;
use crate::tui::widgets::{Canvas, ClickTarget, Heading, below, beyond, cells, narrowed};
use crate::tui::work::selection::{Matched, Selection, SelectorQuery};

#[derive(Default)]
pub struct SelectorPane {
    pub field: TextField,
    pub typing: bool,
    /// The job's `response.select`, when the pane last looked.
    of_job: String,
    asked: Option<SelectorQuery>,
    selection: Pending<Selection>,
    /// The last good result. It stays while the text has a mistake.
    matched: Option<Matched>,
    mistake: Option<SyntaxError>,
    completion: Option<Completion>,
    /// Tab came before the answer did.
    tabbed_ahead: bool,
    /// The texts that further Tabs step through.
    round: Vec<String>,
    scroll: Scroll,
}

impl SelectorPane {
    pub fn follow(&mut self, job: &JobEditor) {
        let select = job.effective("response.select").unwrap_or_default();
        if select != self.of_job {
            self.replace(&select);
            self.of_job = select;
        }
    }

    pub fn replace(&mut self, text: &str) {
        if self.field.text() != text {
            self.enter();
            self.field.replace_start(text);
        }
    }

    pub fn enter(&mut self) {
        self.field.move_cursor(CursorMove::End);
    }

    /// Asks again if the text or the document has changed. Returns whether the tree's marks no longer hold.
    pub fn catch_up(&mut self, state: &mut JobState, document: Option<&Arc<Document>>) -> bool {
        let (text, before_cursor) = (self.field.text(), self.field.before_cursor().to_owned());
        let Some(document) = document.filter(|_| !text.is_empty()) else {
            self.selection.cancel();
            (self.asked, self.mistake, self.completion) = (None, None, None);
            return self.matched.take().is_some();
        };
        let same = |asked: &SelectorQuery| {
            asked.text == text && asked.before_cursor == before_cursor && Arc::ptr_eq(&asked.document, document)
        };
        if !self.asked.as_ref().is_some_and(same) {
            let query = SelectorQuery { text, before_cursor, document: document.clone() };
            self.asked = Some(query.clone());
            self.tabbed_ahead = false;
            state.tasks.push(Task::Select { reply: self.selection.ask(), query });
        }
        self.matched.take_if(|matched| !Arc::ptr_eq(&matched.document, document)).is_some()
    }

    /// Returns the marks for the tree, if there are new ones.
    pub fn selected(&mut self, reply: Reply<Selection>) -> Option<NodeSet> {
        let Selection { outcome, completion } = self.selection.accept(reply)?;
        self.completion = completion;
        if std::mem::take(&mut self.tabbed_ahead) {
            self.complete();
        }
        self.mistake = outcome.as_ref().err().cloned();
        let matched = self.matched.insert(outcome.ok()?);
        self.scroll.at = 0;
        Some(std::mem::take(&mut matched.marks))
    }

    /// Completes as far as the options agree, then steps through them. False if there is nothing to complete.
    pub fn complete(&mut self) -> bool {
        let typed = self.field.before_cursor().to_owned();
        if !self.typing {
            return false;
        } else if let Some(at) = self.round.iter().position(|option| *option == typed) {
            self.field.replace_start(&self.round[(at + 1) % self.round.len()]);
            return true;
        } else if self.selection.is_waiting() {
            self.tabbed_ahead = true;
            return true;
        }
        let Some(Completion { replaces, options }) = &self.completion else { return false };
        let stem = typed.get(..replaces.start).unwrap_or_default();
        let options: Vec<_> = options.iter().map(|option| format!("{stem}{option}")).collect();
        let Some(first) = options.first().filter(|first| options.len() > 1 || **first != typed).cloned() else {
            return false;
        };
        let agreed = first.char_indices().map(|(at, c)| &first[..at + c.len_utf8()]);
        match agreed.take_while(|start| options.iter().all(|option| option.starts_with(start))).last() {
            Some(start) if options.len() == 1 || start.len() > typed.len() => self.field.replace_start(start),
            _ => {
                self.field.replace_start(options.iter().find(|option| **option != typed).unwrap_or(&first));
                self.round = options;
            }
        }
        true
    }

    /// The text, if it is a selector; `None` if it is empty.
    pub fn finished(&self) -> Result<Option<String>, String> {
        let text = self.field.text();
        match Selector::parse(&text) {
            Err(mistake) if !text.is_empty() => Err(format!("That is not a selector yet: {mistake}")),
            parsed => Ok(parsed.ok().map(|_| text)),
        }
    }

    /// Returns the match that the cursor has moved to.
    pub fn move_cursor(&mut self, motion: Motion) -> Option<NodeId> {
        self.scroll.move_by(motion, self.matched.as_ref()?.listed.len()).then(|| self.go_to(self.scroll.at))?
    }

    pub fn go_to(&mut self, index: usize) -> Option<NodeId> {
        self.scroll.at = index;
        self.matched.as_ref()?.listed.get(index).copied()
    }

    pub fn draw(&mut self, canvas: &mut Canvas, area: Rect, focused: bool) {
        let (theme, text) = (canvas.theme, self.field.text());
        let inside = canvas.pane(area, Pane::Selector, focused, Heading::status(self.status(&text, area, &theme)));
        let line = beyond(Rect { height: inside.height.min(1), ..inside }, 1);
        let rest = beyond(below(inside, 1), 1);
        self.field.draw(canvas, line, Style::new().bold(), focused && self.typing, &nothing_hidden);
        if focused {
            let typing =
                [(Action::Next, "completes"), (Action::Open, "makes it the job's records"), (Action::Back, "leaves")];
            canvas.hints(
                area,
                0,
                if self.typing { &typing } else { &[(Action::Open, "edits"), (Action::Copy, "copies it")] },
            );
        }
        if text.is_empty() {
            canvas.line(line, Span::styled("Pick the records out of the response:", theme.faint));
            let examples = [("$.data[*].id", "JSONPath"), (".data.id", "DSSL"), ("//order/@id", "XPath")];
            let example = |(selector, language): (&str, &'static str)| {
                Span::styled(format!("{selector:14}"), theme.key) + Span::styled(language, theme.faint)
            };
            canvas.lines(rest, examples.map(example));
            return;
        }
        let mut rest = rest;
        if self.asked.is_none() {
            canvas.line(rest, Span::styled("It is tried as soon as there is a JSON or XML response.", theme.faint));
        }
        if let Some(SyntaxError { at, message }) = &self.mistake {
            let column = self.field.column_of(at.start).unwrap_or(0);
            let carets = "^"
                .repeat(text.get(at.clone()).map_or(1, |wrong| wrong.chars().take(area.width.into()).count().max(1)));
            let after = canvas.line(beyond(rest, cells(column)), Span::styled(carets + " ", theme.warning));
            let beside = usize::from(after.width) >= message.chars().count();
            let left = canvas.paragraph(
                if beside { after } else { below(rest, 1) },
                start_of(message),
                theme.warning.not_bold(),
            );
            rest = below(rest, rest.height - left.height);
        }
        let options = self.completion.as_ref().filter(|_| focused && self.typing && rest.height > 2);
        if let Some(Completion { options, .. }) =
            options.filter(|offer| offer.options.len() > 1 || !text.ends_with(&offer.options[0]))
        {
            let key = canvas.keymap.name(Action::Next);
            rest = canvas
                .lines(rest, [Span::styled(key + "  ", theme.focus) + Span::styled(options.join("  "), theme.faint)]);
        }
        self.draw_matches(canvas, below(inside, inside.height - rest.height), focused);
    }

    fn draw_matches(&mut self, canvas: &mut Canvas, area: Rect, focused: bool) {
        let (theme, stale) = (canvas.theme, self.mistake.is_some());
        let is_xpath = Language::of(&self.field.text()) == Some(Language::XPath);
        let Some(Matched { document, listed, explanation, .. }) = &self.matched else { return };
        if let Some(Explanation { steps, reason }) = explanation.as_ref().filter(|_| !stale) {
            let rest = canvas.paragraph(beyond(area, 1), reason, theme.warning.not_bold());
            let width = steps.iter().map(|kept| kept.step.chars().count()).max().unwrap_or(0).min(40);
            let last = steps.iter().skip(steps.len().saturating_sub(rest.height.into()));
            canvas.lines(
                rest,
                last.map(|kept| {
                    let style = if kept.nodes == 0 { theme.bad } else { theme.faint };
                    Span::styled(format!("{:width$}  ", excerpt(&kept.step, width)), theme.key)
                        + Span::styled(format!("kept {}", grouped(kept.nodes as u64)), style)
                }),
            );
        }
        for (index, row) in self.scroll.window(listed.len(), area, canvas.buffer.area).zip(area.rows()) {
            let node = document.node(listed[index]);
            let rest = canvas.gutter(row, focused && !stale && index == self.scroll.at);
            let path = if is_xpath && document.is_xml() { node.xpath() } else { node.abridged_path(40) };
            let path = ending(&path, usize::from(rest.width) * 2 / 3);
            let room = canvas
                .right(narrowed(rest, rest.width.saturating_sub(1)), Span::styled(format!("  {path}"), theme.faint));
            let preview = tree::preview(node, room.width, &theme.for_tree(false));
            canvas.line(room, if stale { Line::styled(preview.to_string(), theme.faint) } else { preview });
            canvas.targets.push((row, ClickTarget::Item(Pane::Selector, index)));
        }
    }

    fn status(&self, text: &str, area: Rect, theme: &Theme) -> Line<'static> {
        let language = Language::of(text).map(|language| language.to_string());
        let lead =
            Span::styled(if area.height == 1 { excerpt(text, 36) } else { language.unwrap_or_default() }, theme.faint);
        match &self.matched {
            _ if self.mistake.is_some() && lead.content.is_empty() => Line::styled("unfinished", theme.faint),
            _ if self.mistake.is_some() => lead + Span::styled(" · unfinished", theme.faint),
            Some(Matched { document, count, listed, took, .. }) => {
                let array = listed
                    .first()
                    .map(|id| document.node(*id))
                    .filter(|node| *count == 1 && node.kind() == Kind::Array);
                let items = array.map(|array| format!(", {}", counted(array.len() as u64, "item"))).unwrap_or_default();
                let style = if *count == 0 { theme.warning } else { theme.mark };
                let time = if self.selection.is_waiting() {
                    " · …".into()
                } else {
                    format!(" · {:.1} ms", took.as_secs_f64() * 1e3)
                };
                lead + Span::styled(" · ", theme.faint)
                    + Span::styled(counted(*count, "match") + &items, style)
                    + Span::styled(if area.height > 1 { time } else { String::new() }, theme.faint)
            }
            None => lead.into(),
        }
    }
}
