//! Asks the user whether a call may run.

use anstyle::Style;
use codeauto_core::{Approval, CancellationToken, Choice};
use unicode_width::UnicodeWidthStr;

use crate::console;
use crate::failure::Failure;
use crate::input::{Entry, Input};
use crate::render::{Span, approval_options, approval_reasons, style};

const MENU_WIDTH: usize = 79;

pub(super) async fn ask(
    approval: Approval,
    input: &mut Input,
    cancel: &CancellationToken,
) -> Result<(), Failure> {
    console::print(&menu(&approval))?;
    let entry = match input.answer(|line| choice(line).is_some()).await? {
        Entry::Line(line) if choice(&line) == Some(Choice::DenyWithFeedback(String::new())) => {
            console::say("What should it do instead?")?;
            input.answer(|_| true).await?.map(|feedback| format!("feedback {feedback}"))
        }
        entry => entry,
    };
    match entry {
        Entry::Line(line) if line.trim().is_empty() => approval.answer(Choice::DenyOnce),
        // Anything but a choice is a sentence for the model, even one that begins with "yes".
        Entry::Line(line) => {
            let feedback = Choice::DenyWithFeedback(line.trim().to_owned());
            let is_offered =
                |choice: &Choice| *choice != Choice::AcceptEdits || approval.is_routine_edit;
            let choice = choice(&line).filter(is_offered).unwrap_or(feedback);
            approval.answer(choice);
        }
        Entry::Interrupt => cancel.cancel(),
        Entry::End => {}
    }
    Ok(())
}

/// The options share rows, which leaves the screen to the diff.
fn menu(approval: &Approval) -> Vec<Span> {
    let reasons = format!("({})", approval_reasons(approval));
    let mut spans = vec![Span::new("Allow? ", style::WARNING), Span::line(&reasons, Style::new())];
    let mut used = 0;
    for (key, _, label) in approval_options(approval) {
        let width = label.width() + 5;
        if used > 0 && used + width > MENU_WIDTH {
            spans.push(Span::new("\n", Style::new()));
            used = 0;
        }
        spans.extend([
            Span::new(format!("  {key}  "), style::ACCENT),
            Span::new(label, Style::new()),
        ]);
        used += width;
    }
    spans.push(Span::new("\n", Style::new()));
    spans
}

fn choice(line: &str) -> Option<Choice> {
    let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    match (word.to_lowercase().as_str(), rest) {
        ("y" | "yes" | "o" | "once", "") => Some(Choice::AllowOnce),
        ("t" | "turn", "") => Some(Choice::AllowTurn),
        ("s" | "session", "") => Some(Choice::AcceptEdits),
        ("a" | "always", "") => Some(Choice::AllowAlways),
        ("n" | "no" | "deny", "") => Some(Choice::DenyOnce),
        ("d" | "never", "") | ("deny", "always") => Some(Choice::DenyAlways),
        ("f" | "feedback", feedback) => Some(Choice::DenyWithFeedback(feedback.trim().to_owned())),
        _ => None,
    }
}
