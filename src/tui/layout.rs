//! Where each pane goes, for a size of screen and a pane in front.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use strum::EnumIter;

#[derive(Clone, Copy, Debug, PartialEq, Eq, EnumIter)]
pub enum Pane {
    Request,
    Response,
    Selector,
    Log,
}

impl Pane {
    pub fn title(self) -> &'static str {
        match self {
            Self::Request => "1 Request",
            Self::Response => "2 Response",
            Self::Selector => "3 Selector",
            Self::Log => "4 Log",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PaneLayout {
    /// Every pane open.
    Spread,
    /// The pane in front open, and the others as their titles.
    Stacked,
    /// The pane in front alone.
    Zoomed,
}

impl PaneLayout {
    pub fn fitting(screen: Rect) -> Self {
        match (screen.width, screen.height) {
            (100.., 28..) => Self::Spread,
            (_, 12..) => Self::Stacked,
            _ => Self::Zoomed,
        }
    }

    /// The areas of the panes, in their order. One line is a title alone.
    pub fn areas(self, area: Rect, front: Pane) -> [Rect; 4] {
        let panes = [Pane::Request, Pane::Response, Pane::Selector, Pane::Log];
        match self {
            Self::Zoomed => panes.map(|pane| if pane == front { area } else { Rect::ZERO }),
            Self::Stacked => Layout::vertical(panes.map(|pane| match pane {
                _ if pane == front => Fill(3),
                // A selector is written against the tree, so that stays in sight.
                Pane::Response if front == Pane::Selector && area.height >= 18 => Fill(2),
                _ => Length(1),
            }))
            .areas(area),
            Self::Spread => {
                let height = |pane, least: u16| {
                    Length(if pane == front { area.height * 2 / 5 } else { least.max(area.height / 7) })
                };
                let [upper, log] = Layout::vertical([Fill(1), height(Pane::Log, 7)]).areas(area);
                let width = (area.width / 8 * 3).clamp(46, 64);
                let [request, right] = Layout::horizontal([Length(width), Fill(1)]).areas(upper);
                let [response, selector] = Layout::vertical([Fill(1), height(Pane::Selector, 6)]).areas(right);
                [request, response, selector, log]
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_a_small_screen_the_pane_in_front_takes_the_room() {
        let shape = PaneLayout::fitting(Rect::new(0, 0, 80, 24));
        assert_eq!(shape.areas(Rect::new(0, 1, 80, 21), Pane::Response).map(|area| area.height), [1, 18, 1, 1]);
    }
}
