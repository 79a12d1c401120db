//! Markdown tables, aligned by the width that their cells have on the screen.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{Span, inline, style, wrap};

/// With the TUI's margin, this fits 80 columns.
const MAX_WIDTH: usize = 76;
const MIN_COLUMN_WIDTH: usize = 6;

pub(super) fn render(rows: &[String]) -> Vec<Span> {
    let is_rule = |row: &str| row.contains('-') && row.chars().all(|c| "|-: ".contains(c));
    let cells_of = |(index, row): (usize, &String)| {
        let base = if index == 0 { style::STRONG } else { Style::new() };
        let row = row.replace("\\|", "\0");
        let cells = row
            .trim_matches('|')
            .split('|')
            .map(|cell| inline::render(&cell.trim().replace('\0', "|"), base));
        if is_rule(&row) { Vec::new() } else { cells.collect::<Vec<_>>() }
    };
    let rows: Vec<_> = rows.iter().enumerate().map(cells_of).collect();
    let width = |cell: &Vec<Span>| cell.iter().map(|span| span.text.width()).sum::<usize>();
    let columns = 0..rows.iter().map(Vec::len).max().unwrap_or(0);
    let mut widths: Vec<_> = columns
        .map(|column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0))
        .collect();
    // The widest columns give way, and their cells wrap.
    let fits = |most: &usize| {
        widths.iter().map(|width| width.min(most) + 3).sum::<usize>() <= MAX_WIDTH + 3
    };
    let most = (MIN_COLUMN_WIDTH..=MAX_WIDTH).rfind(fits).unwrap_or(MIN_COLUMN_WIDTH);
    widths.iter_mut().for_each(|width| *width = most.min(*width));

    let mut spans = Vec::new();
    for row in &rows {
        if row.is_empty() {
            let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            spans.push(Span::line(&rules.join("─┼─"), style::FAINT));
        }
        let cells = Vec::from_iter(row.iter().map(|cell| wrap(cell, most)));
        for line in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            for (column, cell) in cells.iter().enumerate() {
                let piece = cell.get(line).cloned().unwrap_or_default();
                let padding = " ".repeat(widths[column].saturating_sub(width(&piece)));
                spans.extend(piece);
                if column + 1 < row.len() {
                    spans.push(Span::new(format!("{padding} │ "), style::FAINT));
                }
            }
            spans.push(Span::new("\n", Style::new()));
        }
    }
    spans
}
