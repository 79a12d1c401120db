//! The frame: header, transcript, whatever is live, the draft or a dialog, and the footer.

mod bars;
mod panels;

use anstyle::Effects;
use ratatui::Frame;
use ratatui::layout::{Constraint, Layout, Rect};
use ratatui::style::{Color, Modifier, Style};
use ratatui::widgets::{Block, BorderType, Padding};

use self::panels::Panel;
use super::app::App;
use super::dialog::Dialog;
use crate::render::wrap;
use crate::render::{Line, Span, style};

const WELCOME: [&str; 5] = [
    "Ask for a change, or about the code.",
    "",
    "/  commands    @  attach a file    !  run a command",
    "/goal  work through a checklist",
    "F1  all keys",
];

pub(super) fn draw(frame: &mut Frame<'_>, app: &mut App) {
    let (width, height) = (usize::from(frame.area().width), usize::from(frame.area().height));
    let panel = panels::input(app, width.saturating_sub(4), height.saturating_sub(5));
    let live = panels::live(app, width, height.saturating_sub(panel.rows.len() + 6));
    let rows = |count: usize| Constraint::Length(count as u16);
    let layout = Layout::vertical([
        rows(1),
        rows(usize::from(height > 16)),
        Constraint::Fill(1),
        rows(live.len()),
        rows(panel.rows.len() + 2),
        rows(1),
    ]);
    let [header, _, middle, live_area, panel_area, footer] = layout.areas(frame.area());

    let mut painter = Painter { frame, has_colour: app.has_colour };
    painter.rows(header, &[bars::header(&app.overview, width)]);
    app.transcript.hidden_call = match app.dialogs.front() {
        Some(Dialog::Approval(review)) => Some(review.approval.call.id.clone()),
        _ => None,
    };
    let mut transcript = app.transcript.visible_rows(width, middle.height.into());
    if app.transcript.is_empty() {
        let rows_of = |line| wrap(&[Span::new(format!("  {line}"), style::FAINT)], width);
        transcript = WELCOME.iter().flat_map(rows_of).collect();
    }
    let transcript = transcript.into_iter().map(|row| marked(row, &app.transcript.query));
    painter.rows(middle, &Vec::from_iter(transcript));
    painter.rows(live_area, &live);
    painter.panel(panel_area, &panel);
    painter.rows(footer, &[bars::footer(app, width)]);
}

struct Painter<'a, 'b> {
    frame: &'a mut Frame<'b>,
    has_colour: bool,
}

impl Painter<'_, '_> {
    /// Every row has been through [`wrap`], so it fits and holds no control character.
    fn rows(&mut self, area: Rect, rows: &[Line]) {
        for (row, place) in rows.iter().zip(area.rows()) {
            self.frame.render_widget(self.line(row), place);
        }
    }

    fn panel(&mut self, area: Rect, panel: &Panel) {
        let block = Block::bordered()
            .border_type(BorderType::Rounded)
            .border_style(self.style(panel.border))
            .padding(Padding::horizontal(1));
        let inside = block.inner(area);
        self.frame.render_widget(block.title(self.line(&panel.title)), area);
        self.rows(inside, &panel.rows);
        if let Some((row, column)) = panel.caret {
            self.frame.set_cursor_position((inside.x + column as u16, inside.y + row as u16));
        }
    }

    fn line(&self, spans: &[Span]) -> ratatui::text::Line<'static> {
        spans
            .iter()
            .map(|span| ratatui::text::Span::styled(span.text.clone(), self.style(span.style)))
            .collect()
    }

    fn style(&self, style: anstyle::Style) -> Style {
        let effects = [
            (Effects::BOLD, Modifier::BOLD),
            (Effects::DIMMED, Modifier::DIM),
            (Effects::ITALIC, Modifier::ITALIC),
            (Effects::UNDERLINE, Modifier::UNDERLINED),
            (Effects::INVERT, Modifier::REVERSED),
            (Effects::STRIKETHROUGH, Modifier::CROSSED_OUT),
        ];
        let modifiers = effects
            .into_iter()
            .filter(|(effect, _)| style.get_effects().contains(*effect))
            .map(|(_, modifier)| modifier);
        let colour = match style.get_fg_color().filter(|_| self.has_colour) {
            Some(anstyle::Color::Ansi(colour)) => {
                Color::Indexed(anstyle::Ansi256Color::from_ansi(colour).0)
            }
            _ => Color::Reset,
        };
        Style::new().fg(colour).add_modifier(modifiers.collect())
    }
}

/// Marks what a search has found.
fn marked(row: Line, query: &str) -> Line {
    let pieces = |span: Span| {
        let (lowercase, mut start, mut pieces) = (span.text.to_ascii_lowercase(), 0, Vec::new());
        for (at, found) in lowercase.match_indices(query) {
            pieces.push(Span::new(&span.text[start..at], span.style));
            pieces.push(Span::new(&span.text[at..at + found.len()], style::WARNING.invert()));
            start = at + found.len();
        }
        pieces.push(Span::new(&span.text[start..], span.style));
        pieces
    };
    if query.is_empty() { row } else { row.into_iter().flat_map(pieces).collect() }
}
