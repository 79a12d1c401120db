//! What has been said and done, and which part of it is in view.
//!
//! The view is a place in the text, not a number of rows. So only what is visible is ever wrapped,
//! and neither new text nor a resize moves it.

use crate::render::wrap;
use crate::render::{Line, Markdown, Span, style};

/// A message, a tool call, or some output.
pub(super) struct Cell {
    lines: Vec<Line>,
    /// All of a call's result. Empty while it runs.
    expanded: Vec<Line>,
    call_id: Option<String>,
    /// Markdown that is rendered when it first comes into view.
    source: Option<String>,
    /// The next text that is appended begins a line.
    is_line_ended: bool,
}

impl Cell {
    pub(super) fn new(lines: Vec<Line>) -> Self {
        Self { lines, expanded: Vec::new(), call_id: None, source: None, is_line_ended: true }
    }

    pub(super) fn call(id: &str, lines: Vec<Line>, expanded: Vec<Line>) -> Self {
        Self { expanded, call_id: Some(id.to_owned()), ..Self::new(lines) }
    }

    pub(super) fn markdown(source: &str) -> Self {
        Self { source: Some(source.to_owned()), ..Self::new(Vec::new()) }
    }

    fn append(&mut self, spans: Vec<Span>) {
        for Span { text, style } in spans {
            for piece in text.split_inclusive('\n') {
                if std::mem::replace(&mut self.is_line_ended, piece.ends_with('\n')) {
                    self.lines.push(vec![Span::new("  ", anstyle::Style::new())]);
                }
                if let Some(line) = self.lines.last_mut() {
                    line.push(Span::new(piece.trim_end_matches('\n'), style));
                }
            }
        }
    }

    fn lines(&mut self, is_expanded: bool) -> &[Line] {
        if let Some(source) = self.source.take() {
            let mut markdown = Markdown::default();
            self.append([markdown.push(&source), markdown.finish()].concat());
        }
        if is_expanded && !self.expanded.is_empty() { &self.expanded } else { &self.lines }
    }
}

/// Line 0 of a cell is the gap above it.
#[derive(Debug, Clone, Copy, Default, PartialEq, PartialOrd)]
struct Place {
    cell: usize,
    line: usize,
    row: usize,
}

#[derive(Default)]
pub(super) struct Transcript {
    cells: Vec<Cell>,
    /// The top of the view, or `None` to follow the end.
    top: Option<Place>,
    /// Of the last frame.
    width: usize,
    pub(super) height: usize,
    pub(super) is_expanded: bool,
    /// An approval shows this call, so the transcript does not.
    pub(super) hidden_call: Option<String>,
    /// What is being searched for, in lower case.
    pub(super) query: String,
}

impl Transcript {
    pub(super) fn add(&mut self, cell: Cell) -> usize {
        self.cells.push(cell);
        self.cells.len() - 1
    }

    pub(super) fn append(&mut self, cell: usize, spans: Vec<Span>) {
        if let Some(cell) = self.cells.get_mut(cell) {
            cell.append(spans);
        }
    }

    pub(super) fn empty(&mut self, cell: usize) {
        if let Some(cell) = self.cells.get_mut(cell) {
            cell.lines.clear();
        }
    }

    /// Replaces the running call with the same id.
    pub(super) fn update(&mut self, cell: Cell) {
        let same_call = self.cells.iter_mut().rfind(|other| other.call_id == cell.call_id);
        if let Some(running) = same_call.filter(|other| other.expanded.is_empty()) {
            *running = cell;
        }
    }

    pub(super) fn abandon_running_calls(&mut self) {
        let running =
            self.cells.iter_mut().filter(|cell| cell.call_id.is_some() && cell.expanded.is_empty());
        for mark in running.filter_map(|cell| cell.lines.first_mut()?.first_mut()) {
            mark.style = style::FAINT;
        }
    }

    pub(super) fn clear(&mut self) {
        (self.cells, self.top) = (Vec::new(), None);
    }

    pub(super) fn is_empty(&self) -> bool {
        self.cells.is_empty()
    }

    pub(super) fn is_following(&self) -> bool {
        self.top.is_none()
    }

    pub(super) fn follow(&mut self) {
        self.top = None;
    }

    pub(super) fn go_to_start(&mut self) {
        self.top = Some(Place::default());
        self.scroll(0);
    }

    /// Negative is up.
    pub(super) fn scroll(&mut self, rows: isize) {
        let last_top = self.last_top();
        let top = self.top.unwrap_or(last_top);
        let moved = if rows < 0 {
            self.back(top, rows.unsigned_abs())
        } else {
            self.forward(top, rows.unsigned_abs() + 1).last().map_or(last_top, |(place, _)| *place)
        };
        self.top = Some(moved).filter(|moved| *moved < last_top);
    }

    /// Scrolls to the next line that holds the query: upwards from the view, or downwards. Returns false if there is none.
    pub(super) fn find(&mut self, upwards: bool, skips_current: bool) -> bool {
        let mut place = self.top.filter(|_| skips_current).unwrap_or(self.end());
        let step = if upwards { Self::line_before } else { Self::line_after };
        while let Some(next) = step(self, place) {
            let text: String =
                self.line(next).iter().map(|span| span.text.to_lowercase()).collect();
            if !self.query.is_empty() && text.contains(&self.query) {
                self.top = Some(next);
                return true;
            }
            place = next;
        }
        false
    }

    pub(super) fn visible_rows(&mut self, width: usize, height: usize) -> Vec<Line> {
        (self.width, self.height) = (width, height);
        let last_top = self.last_top();
        let top = self.top.filter(|top| *top < last_top).unwrap_or(last_top);
        self.forward(top, height).into_iter().map(|(_, row)| row).collect()
    }

    /// Where the view begins when it shows the end.
    fn last_top(&mut self) -> Place {
        self.back(self.end(), self.height)
    }

    fn end(&self) -> Place {
        Place { cell: self.cells.len(), line: 0, row: 0 }
    }

    fn back(&mut self, mut place: Place, mut rows: usize) -> Place {
        while rows > place.row {
            let Some(before) = self.line_before(place) else { return Place::default() };
            rows -= place.row;
            place = Place { row: self.rows(before).len(), ..before };
        }
        Place { row: place.row - rows, ..place }
    }

    fn forward(&mut self, from: Place, count: usize) -> Vec<(Place, Line)> {
        let (mut rows, mut place) =
            (Vec::new(), Some(from).filter(|from| from.cell < self.cells.len()));
        while let Some(here) = place.filter(|_| rows.len() < count) {
            for (row, line) in self.rows(here).into_iter().enumerate().skip(here.row) {
                rows.push((Place { row, ..here }, line));
            }
            place = self.line_after(here);
        }
        rows.truncate(count);
        rows
    }

    fn line_before(&mut self, Place { cell, line, .. }: Place) -> Option<Place> {
        if line > 0 {
            return Some(Place { cell, line: line - 1, row: 0 });
        }
        let cell = cell.checked_sub(1)?;
        Some(Place { cell, line: self.cells[cell].lines(self.is_expanded).len(), row: 0 })
    }

    fn line_after(&mut self, Place { cell, line, .. }: Place) -> Option<Place> {
        let has_more = line < self.cells.get_mut(cell)?.lines(self.is_expanded).len();
        let (cell, line) = if has_more { (cell, line + 1) } else { (cell + 1, 0) };
        (cell < self.cells.len()).then_some(Place { cell, line, row: 0 })
    }

    fn line(&mut self, place: Place) -> &[Span] {
        let line = place
            .line
            .checked_sub(1)
            .and_then(|line| self.cells.get_mut(place.cell)?.lines(self.is_expanded).get(line));
        line.map_or(&[], Vec::as_slice)
    }

    /// Calls stand together, and an emptied cell takes no room.
    fn rows(&mut self, place: Place) -> Vec<Line> {
        let is_call = |cell: usize| self.cells.get(cell).is_some_and(|cell| cell.call_id.is_some());
        let has_no_gap = place.cell == 0 || (is_call(place.cell) && is_call(place.cell - 1));
        if place.line == 0 && (has_no_gap || self.cells[place.cell].lines(false).is_empty()) {
            return Vec::new();
        }
        if self.hidden_call.is_some() && self.cells[place.cell].call_id == self.hidden_call {
            return Vec::new();
        }
        let width = self.width;
        wrap(self.line(place), width)
    }
}
