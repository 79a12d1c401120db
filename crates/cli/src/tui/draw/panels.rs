//! What stands between the transcript and the footer.

use codeauto_autodev::Standing;
use std::time::Instant;

use anstyle::{AnsiColor, Style};
use codeauto_core::internal::text::one_line;

use crate::input::draft::Draft;
use crate::render::wrap;
use crate::render::{Line, Span, approval_reasons, menu, paragraphs, row, style, todo_rows};
use crate::tui::app::{App, Goal};
use crate::tui::dialog::{Dialog, Picker, Review};

const MAX_MENU_ROWS: usize = 8;
const MAX_TODO_ROWS: usize = 6;
const MAX_DRAFT_ROWS: usize = 10;
const THINKING: Style = AnsiColor::Yellow.on_default().dimmed().italic();

/// The box with the draft or a dialog.
#[derive(Default)]
pub(super) struct Panel {
    pub(super) title: Line,
    pub(super) border: Style,
    pub(super) rows: Vec<Line>,
    /// Row and column.
    pub(super) caret: Option<(usize, usize)>,
}

impl Panel {
    fn titled(title: &str, border: Style, width: usize) -> Self {
        Self { title: row(&format!(" {title} "), border, width), border, ..Self::default() }
    }

    /// Adds the rows of `draft` around its caret.
    fn with_field(mut self, draft: &Draft, width: usize, most_rows: usize) -> Self {
        let (rows, (row, column)) = draft.lay_out(width.saturating_sub(2));
        let first = (row + 1).saturating_sub(most_rows.max(1));
        self.caret = Some((self.rows.len() + row - first, column + 2));
        let rows = rows.into_iter().enumerate().skip(first).take(most_rows.max(1));
        self.rows.extend(rows.map(|(index, row)| {
            vec![
                Span::new(if index == 0 { "› " } else { "  " }, style::ACCENT.bold()),
                Span::new(row, Style::new()),
            ]
        }));
        self
    }
}

pub(super) fn input(app: &mut App, width: usize, most_rows: usize) -> Panel {
    match app.dialogs.front_mut() {
        None => Panel { border: style::FAINT, ..Panel::default() }.with_field(
            &app.draft,
            width,
            MAX_DRAFT_ROWS.min(most_rows / 2),
        ),
        Some(Dialog::Approval(review)) => approval(review, app.draft.text(), width, most_rows),
        Some(Dialog::Picker(list)) => picker(list, width, most_rows),
        Some(Dialog::Search(query)) => {
            Panel::titled("Search", style::ACCENT, width).with_field(query, width, 1)
        }
        Some(Dialog::Question { text, answer, .. }) => {
            let rows = last(paragraphs(text, Style::new(), width), most_rows.saturating_sub(2));
            Panel { rows, ..Panel::titled("Question", style::WARNING, width) }
                .with_field(answer, width, 2)
        }
    }
}

fn approval(review: &mut Review, draft: &str, width: usize, most_rows: usize) -> Panel {
    review.shown.get_or_insert_with(Instant::now);
    let mut panel =
        Panel::titled(&format!("Allow {}?", review.approval.call.name), style::WARNING, width);
    let mut below = paragraphs(&approval_reasons(&review.approval), style::WARNING, width);
    below.truncate((most_rows / 6).max(1));
    let options: Vec<_> =
        review.options.iter().map(|(key, _, label)| format!("{key}  {label}")).collect();
    match &review.feedback {
        Some(_) => below.push(row("What should it do instead?", Style::new(), width)),
        None if most_rows
            >= (2 * options.len() + 2).max(review.preview.len().min(30) + options.len() + 2) =>
        {
            below.extend(menu(&options, review.selected, options.len(), width))
        }
        None => {
            below.extend(menu(&options, review.selected, 1, width));
            let others = review.options.iter().map(|(key, ..)| match key {
                'y' => "y yes",
                't' => "t this turn",
                's' => "s this session",
                'a' => "a always",
                'n' => "n no",
                'f' => "f say why",
                _ => "d never",
            });
            below.extend(paragraphs(
                &format!("↑↓ {}", Vec::from_iter(others).join("  ")),
                style::FAINT,
                width,
            ));
        }
    }
    if !draft.is_empty() && review.feedback.is_none() {
        below.extend(last(paragraphs(&format!("Your text: {draft}"), style::ACCENT, width), 2));
    }
    let room =
        most_rows.saturating_sub(below.len() + 1 + usize::from(review.feedback.is_some())).max(1);
    // One row more than fits tells whether there is more.
    let preview: Vec<_> = review
        .preview
        .iter()
        .flat_map(|line| wrap(line, width))
        .take(review.scroll + room + 1)
        .collect();
    review.height = room;
    review.scroll = review.scroll.min(preview.len().saturating_sub(room));
    let more = if preview.len() > review.scroll + room { "↓ more: PageDown" } else { "" };
    panel.rows = preview
        .into_iter()
        .skip(review.scroll)
        .take(room)
        .chain([row(more, style::ACCENT, width)])
        .chain(below)
        .collect();
    review.feedback.iter().fold(panel, |panel, feedback| panel.with_field(feedback, width, 1))
}

fn picker(picker: &Picker, width: usize, most_rows: usize) -> Panel {
    let panel = Panel::titled(&picker.title, style::ACCENT, width);
    let mut panel = panel.with_field(&picker.filter, width, 1);
    panel.rows.extend(menu(
        &picker.matches(),
        picker.selected,
        (MAX_MENU_ROWS + 4).min(most_rows.saturating_sub(1)),
        width,
    ));
    panel
}

/// The goal, the thinking, what waits in line, and the completion menu.
pub(super) fn live(app: &App, width: usize, most_rows: usize) -> Vec<Line> {
    let mut rows = app
        .goal
        .iter()
        .flat_map(|goal| goal_rows(goal, width, most_rows * 2 / 3))
        .collect::<Vec<_>>();
    let thinking = app
        .reply
        .thinking
        .lines()
        .filter(|line| !line.trim().is_empty())
        .flat_map(|line| wrap(&[Span::new(format!("  {line}"), THINKING)], width));
    rows.extend(last(thinking.collect(), 3));
    rows.extend(
        app.queue
            .iter()
            .filter(|_| app.busy.is_some())
            .map(|line| row(&format!("  next: {}", one_line(line, width)), style::FAINT, width)),
    );
    if app.dialogs.is_empty() {
        rows.splice(..0, todo_rows(&app.overview.todos, MAX_TODO_ROWS.min(most_rows / 3), width));
        rows.extend(app.completion.menu(MAX_MENU_ROWS.min(most_rows), width));
    }
    last(rows, most_rows)
}

fn goal_rows(Goal { run, spend, output }: &Goal, width: usize, most_rows: usize) -> Vec<Line> {
    let title = format!(
        "── Goal {}/{} · {} · {spend} {}",
        run.done,
        run.total,
        run.live_phase,
        "─".repeat(width)
    );
    let output = last(
        output.lines().map(|line| row(&format!("    {line}"), style::FAINT, width)).collect(),
        (most_rows / 3).max(1),
    );
    let room = most_rows.saturating_sub(output.len() + 1);
    let current = run.items.iter().position(|item| item.is_current).unwrap_or(run.done);
    let items = run
        .items
        .iter()
        .skip(current.saturating_sub(room / 2).min(run.items.len().saturating_sub(room)))
        .take(room)
        .map(|item| {
            let (mark, look) = match item.status {
                _ if item.is_current => ("▸", style::ACCENT.bold()),
                Standing::Done => ("✓", style::GOOD),
                Standing::Parked => ("✗", style::BAD),
                Standing::Open => ("○", Style::new()),
            };
            wrap(
                &[
                    Span::new(format!("  {mark} {}", one_line(&item.text, width / 2)), look),
                    Span::new(format!("  {}", item.brief), style::FAINT),
                ],
                width,
            )
            .swap_remove(0)
        });
    [row(&title, style::ACCENT, width)].into_iter().chain(items).chain(output).collect()
}

fn last(mut rows: Vec<Line>, count: usize) -> Vec<Line> {
    rows.split_off(rows.len().saturating_sub(count))
}
