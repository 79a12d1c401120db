//! Breaks a line into rows, by the width that its characters have on the screen.

use anstyle::Style;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::console::harmless;
use crate::render::{Line, Span};

/// Rows break after a space or a wide character, and go on below the text, not below its bullet.
/// Control characters become symbols here, so nothing on the screen can hold one.
pub(super) fn wrap(line: &[Span], width: usize) -> Vec<Line> {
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
