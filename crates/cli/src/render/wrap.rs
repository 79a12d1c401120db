//! Breaks a line into rows, by the width that its characters have on the screen.

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use super::{Line, Span, style};
use crate::console::harmless;

/// Rows break after a space or a wide character, and go on below the text, not below its bullet.
/// Control characters become symbols here, so nothing on the screen can hold one.
pub fn wrap(line: &[Span], width: usize) -> Vec<Line> {
    let spans: Vec<_> = line
        .iter()
        .map(|span| (harmless(&span.text).replace('\t', "    ").replace('\n', " "), span.style))
        .collect();
    let cells: Vec<(&str, Style)> = spans
        .iter()
        .flat_map(|(text, style)| text.graphemes(true).map(|grapheme| (grapheme, *style)))
        .collect();
    let indent =
        cells.iter().take_while(|(grapheme, _)| " •│›●".contains(grapheme)).count().min(width / 2);
    let (mut rows, mut rest) = (Vec::new(), &cells[..]);
    loop {
        let margin = if rows.is_empty() { 0 } else { indent };
        let mut used = margin;
        let fitting = rest.iter().take_while(|(grapheme, _)| {
            used += grapheme.width();
            used <= width
        });
        let fitting = fitting.count().max(1).min(rest.len());
        let is_break = |end: &usize| {
            rest[end - 1].0 == " " || rest[end - 1].0.width() > 1 || rest[*end].0.width() > 1
        };
        let length = if fitting == rest.len() {
            fitting
        } else {
            (fitting / 2 + 1..=fitting).rfind(is_break).unwrap_or(fitting)
        };
        let runs = rest[..length].chunk_by(|a, b| a.1 == b.1).map(|run| {
            Span::new(run.iter().map(|(grapheme, _)| *grapheme).collect::<String>(), run[0].1)
        });
        rows.push([Span::new(" ".repeat(margin), Style::new())].into_iter().chain(runs).collect());
        rest = &rest[length..];
        if rest.is_empty() {
            return rows;
        }
    }
}

/// At most `most_rows` of the entries, with the selected one among them.
pub fn menu(
    entries: &[impl AsRef<str>],
    selected: usize,
    most_rows: usize,
    width: usize,
) -> Vec<Line> {
    let visible =
        entries.iter().enumerate().skip((selected + 1).saturating_sub(most_rows)).take(most_rows);
    let entry = |(index, entry): (usize, &_)| match index == selected {
        true => row(&format!("▸ {}", AsRef::<str>::as_ref(entry)), style::ACCENT.bold(), width),
        false => row(&format!("  {}", AsRef::<str>::as_ref(entry)), Style::new(), width),
    };
    visible.map(entry).collect()
}

/// As much of `text` as fits in one row.
pub fn row(text: &str, style: Style, width: usize) -> Line {
    wrap(&[Span::new(text, style)], width).swap_remove(0)
}

pub fn paragraphs(text: &str, style: Style, width: usize) -> Vec<Line> {
    text.lines().flat_map(|line| wrap(&[Span::new(line, style)], width)).collect()
}
