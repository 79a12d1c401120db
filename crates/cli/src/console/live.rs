//! The rows below the scrollback that are drawn again and again: the spinner, the draft, a menu.
//! Whatever is printed erases them first, and their owner then draws them anew.

use std::io::{self, Write, stdout};
use std::sync::Mutex;

use anstream::AutoStream;
use codeauto_sys::lock;
use crossterm::cursor::{MoveToColumn, MoveUp};
use crossterm::queue;
use crossterm::terminal::{self, BeginSynchronizedUpdate, Clear, ClearType, EndSynchronizedUpdate};
use unicode_width::UnicodeWidthStr;

use crate::render::{self, Line};

/// The widths of the rows above the cursor, and then its column. Empty if nothing is drawn.
static DRAWN: Mutex<Vec<usize>> = Mutex::new(Vec::new());

/// Columns and rows. The last column stays free, since terminals differ in when they wrap there.
pub fn size() -> (usize, usize) {
    let (columns, rows) = terminal::size().ok().filter(|size| size.0 > 0).unwrap_or((80, 24));
    (usize::from(columns).saturating_sub(1).max(8), usize::from(rows).max(3))
}

/// Each row has to fit the width. `caret` is a row and a column.
pub fn draw(mut rows: Vec<Line>, caret: (usize, usize)) -> io::Result<()> {
    // A row that has scrolled off the screen could not be erased.
    let most_rows = size().1 - 1;
    let hidden = rows.len().saturating_sub(most_rows).min(caret.0);
    rows.drain(..hidden);
    rows.truncate(most_rows);
    let (row, column) = (caret.0 - hidden, caret.1);
    let width = |row: &Line| row.iter().map(|span| span.text.width()).sum();
    let widths = rows.iter().take(row).map(width).chain([column]).collect();
    let below = rows.len().saturating_sub(row + 1);
    let mut spans = render::joined(rows);
    spans.pop();

    queue!(stdout(), BeginSynchronizedUpdate)?;
    erase()?;
    super::write(AutoStream::auto(stdout().lock()), &spans)?;
    go_to(below, column)?;
    *lock(&DRAWN) = widths;
    queue!(stdout(), EndSynchronizedUpdate)?;
    stdout().flush()
}

pub fn erase() -> io::Result<()> {
    let mut widths = std::mem::take(&mut *lock(&DRAWN));
    let Some(column) = widths.pop() else { return Ok(()) };
    // A terminal that has become narrower has wrapped the rows.
    let columns = size().0 + 1;
    let above: usize = widths.iter().map(|width| width.div_ceil(columns).max(1)).sum();
    go_to(above + column / columns, 0)?;
    queue!(stdout(), Clear(ClearType::FromCursorDown))?;
    stdout().flush()
}

fn go_to(rows_up: usize, column: usize) -> io::Result<()> {
    if rows_up > 0 {
        queue!(stdout(), MoveUp(rows_up as u16))?;
    }
    queue!(stdout(), MoveToColumn(column as u16))
}
