//! The header and the footer. On a narrow screen, the least important parts go first.

use anstyle::Style;
use codeauto_core::internal::Mode;
use codeauto_core::internal::overview::Overview;
use codeauto_core::internal::text::one_line;
use codeauto_core::internal::todos::Status;
use unicode_width::UnicodeWidthStr;

use crate::render::{Line, SPINNER, Span, running_tasks, style, wrap};
use crate::tui::app::App;
use crate::tui::dialog::Dialog;

const GAUGE_CELLS: u64 = 6;

/// With its rank: 0 is the last to go.
type Part = (u8, Span);

pub(super) fn header(overview: &Overview, width: usize) -> Line {
    let percent = overview.context_tokens * 100 / overview.window.max(1);
    let filled = (percent * GAUGE_CELLS).div_ceil(100).min(GAUGE_CELLS) as usize;
    let gauge =
        format!("{}{} {percent}%", "▰".repeat(filled), "▱".repeat(GAUGE_CELLS as usize - filled));
    let cost = overview.spend.cost.map_or("cost unknown".to_owned(), |cost| format!("${cost:.2}"));
    let mode_style = match overview.mode {
        Mode::Default => style::FAINT,
        Mode::AcceptEdits => style::GOOD,
        Mode::Plan => style::ACCENT,
        Mode::Auto => style::WARNING,
        Mode::Bypass => style::ERROR,
    };
    let last_folder = overview.workspace.rsplit(['/', '\\']).next().unwrap_or_default();
    let workspace =
        if overview.workspace.width() > width / 4 { last_folder } else { &overview.workspace };
    let left = [
        (2, Span::new(workspace, style::STRONG)),
        (5, Span::new(overview.branch.clone().unwrap_or_default(), style::ACCENT)),
    ];
    let done = overview.todos.iter().filter(|todo| todo.status == Status::Completed).count();
    let todos = if !overview.todos.is_empty() {
        format!("todo {done}/{}", overview.todos.len())
    } else {
        String::new()
    };
    let right = [
        (6, Span::new(todos, style::FAINT)),
        (3, Span::new(&overview.model, Style::new())),
        (0, Span::new(overview.mode.to_string(), mode_style)),
        (1, Span::new(gauge, if percent >= 60 { style::WARNING } else { style::FAINT })),
        (4, Span::new(cost, style::FAINT)),
    ];
    bar(left.into(), if overview.model.is_empty() { Vec::new() } else { right.into() }, width)
}

pub(super) fn footer(app: &App, width: usize) -> Line {
    let state = match (app.hint, &app.busy) {
        (Some(hint), _) => Span::new(hint, style::ACCENT),
        (None, Some(_)) if !matches!(app.dialogs.front(), None | Some(Dialog::Search(_))) => {
            Span::new("Waiting for you", style::WARNING)
        }
        (None, Some(busy)) => {
            let elapsed = busy.since.elapsed();
            let time = if elapsed.as_secs() < 60 {
                format!("{}s", elapsed.as_secs())
            } else {
                format!("{}m {}s", elapsed.as_secs() / 60, elapsed.as_secs() % 60)
            };
            Span::new(
                format!(
                    "{} {} {time}",
                    SPINNER[elapsed.subsec_millis() as usize / 100],
                    one_line(&busy.activity, width / 3)
                ),
                style::ACCENT,
            )
        }
        (None, None) => Span::new("", style::FAINT),
    };
    let keys: &[&str] = match (app.dialogs.front(), &app.busy) {
        (Some(Dialog::Approval(review)), _) if review.feedback.is_some() => {
            &["Enter denies", "Esc back"]
        }
        (Some(Dialog::Approval(_)), _) => &["Enter chooses", "PgUp/PgDn scroll", "Esc interrupts"],
        (Some(Dialog::Search(_)), _) => &["Esc closes", "Enter/↑ older", "↓ newer"],
        (Some(_), _) => &["Enter answers", "Esc closes"],
        (None, Some(_)) if app.goal.is_some() => &["Esc pauses"],
        (None, Some(_)) if app.overview.runs_command => &["Esc interrupts", "Ctrl+B background"],
        (None, Some(_)) => &["Esc interrupts", "Enter steers", "Ctrl+O expands"],
        (None, None) => &["F1 keys", "Shift+Tab mode", "Ctrl+O expands", "Ctrl+F searches"],
    };
    let scrolled = Span::new(
        if app.transcript.is_following() { "" } else { "↓ more below: End" },
        style::WARNING,
    );
    bar(
        vec![
            (0, state),
            (2, scrolled),
            (2, Span::new(running_tasks(&app.overview).unwrap_or_default(), style::WARNING)),
        ],
        keys.iter()
            .zip(0..)
            .map(|(key, rank)| (1 + 2 * rank, Span::new(*key, style::FAINT)))
            .collect(),
        width,
    )
}

fn bar(mut left: Vec<Part>, mut right: Vec<Part>, width: usize) -> Line {
    let used = |parts: &[Part]| parts.iter().map(|(_, span)| span.text.width() + 2).sum::<usize>();
    for rank in (1..u8::MAX).rev() {
        let is_too_wide = used(&left) + used(&right) > width;
        for side in [&mut left, &mut right] {
            side.retain(|part| !part.1.text.is_empty() && (part.0 < rank || !is_too_wide));
        }
    }
    let gap = Span::new(" ".repeat(width.saturating_sub(used(&left) + used(&right))), Style::new());
    let padded = |(_, span): Part| Span::new(format!(" {} ", span.text), span.style);
    let spans: Vec<_> =
        left.into_iter().map(padded).chain([gap]).chain(right.into_iter().map(padded)).collect();
    wrap(&spans, width).swap_remove(0)
}
