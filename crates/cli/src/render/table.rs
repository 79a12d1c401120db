//! Markdown tables, aligned by the width that their cells have on the screen.

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::{Span, inline, style};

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
    let widths: Vec<_> = columns
        .map(|column| rows.iter().filter_map(|row| row.get(column)).map(width).max().unwrap_or(0))
        .collect();

    let mut spans = Vec::new();
    for row in &rows {
        if row.is_empty() {
            let rules: Vec<_> = widths.iter().map(|width| "─".repeat(*width)).collect();
            spans.push(Span::new(rules.join("─┼─"), style::FAINT));
        }
        for (column, cell) in row.iter().enumerate() {
            spans.extend(cell.iter().cloned());
            if column + 1 < row.len() {
                let padding = " ".repeat(widths[column] - width(cell));
                spans.push(Span::new(format!("{padding} │ "), style::FAINT));
            }
        }
        spans.push(Span::new("\n", Style::new()));
    }
    spans
}
