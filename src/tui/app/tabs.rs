//! The line that shows the open jobs, while there are several.

use ratatui::layout::Rect;
use ratatui::text::{Line, Span};

use crate::text::excerpt;
use crate::tui::action::Action;
use crate::tui::open_job::OpenJob;
use crate::tui::theme::Theme;
use crate::tui::widgets::{Canvas, ClickTarget, beyond};

const WIDEST_NAME: usize = 24;
/// For `‹12` and `12›`, which count the tabs that are out of sight.
const COUNT_WIDTH: usize = 4;

pub fn draw(canvas: &mut Canvas, area: Rect, jobs: &[OpenJob], front: usize) {
    let theme = canvas.theme;
    let tabs: Vec<_> = jobs.iter().enumerate().map(|(index, job)| tab(job, index == front, &theme)).collect();
    let width_of = |tabs: &[Line]| tabs.iter().map(Line::width).sum::<usize>();
    let fits = |tabs: &[Line], spare: usize| width_of(tabs) + spare <= area.width.into();
    let spare = if fits(&tabs, 0) { 0 } else { 2 * COUNT_WIDTH };
    let first = (0..front).find(|first| fits(&tabs[*first..=front], spare)).unwrap_or(front);
    let last = (front..tabs.len()).rfind(|last| fits(&tabs[first..=*last], spare)).unwrap_or(front);

    let mut rest = area;
    if first > 0 {
        rest = canvas.line(rest, Span::styled(format!("‹{first} "), theme.faint));
    }
    for (index, tab) in tabs.iter().enumerate().take(last + 1).skip(first) {
        let after = canvas.line(rest, tab.clone());
        canvas.targets.push((Rect { width: after.x - rest.x, ..rest }, ClickTarget::Job(index)));
        rest = after;
    }
    if last + 1 < tabs.len() {
        canvas.right(rest, Span::styled(format!("{}›", tabs.len() - last - 1), theme.faint));
        return;
    }
    let key = |action| canvas.keymap.keys(action).first().map(|key| key.short());
    let hints = [(key(Action::NextJob), " next job  "), (key(Action::CloseJob), " closes ")];
    let hints = hints.into_iter().filter_map(|(key, does)| Some((key?, does)));
    let hints: Line =
        hints.flat_map(|(key, does)| [Span::styled(key, theme.focus), Span::styled(does, theme.faint)]).collect();
    if hints.width() <= beyond(rest, 2).width.into() {
        canvas.right(rest, hints);
    }
}

fn tab(job: &OpenJob, is_front: bool, theme: &Theme) -> Line<'static> {
    let name = excerpt(&job.name(), WIDEST_NAME);
    let name = match is_front {
        true => Span::styled(format!("▌{name}"), theme.accent),
        false => Span::styled(format!(" {name}"), theme.faint),
    };
    // What a job behind has to say waits until it is in front.
    let mark = match &job.state.notice {
        _ if job.state.request.is_some() => Span::styled(" ?", theme.warning),
        _ if job.is_busy() => Span::styled(" …", theme.warning),
        Some(notice) if notice.sums_up && !is_front => {
            Span::styled(format!(" {}", notice.tone.sign()), notice.tone.style(theme))
        }
        _ if job.state.job.is_unsaved() => Span::styled(" ●", theme.warning),
        _ => Span::default(),
    };
    name + mark + Span::raw("  ")
}
