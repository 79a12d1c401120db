//! Asks the user whether a call may run.

use anstyle::Style;
use codeauto_core::{Approval, CancellationToken, Choice};

use crate::console;
use crate::failure::Failure;
use crate::input::{Entry, Input};
use crate::render::{Span, approval_options, style};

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
            approval.answer(choice(&line).unwrap_or(feedback));
        }
        Entry::Interrupt => cancel.cancel(),
        Entry::End => {}
    }
    Ok(())
}

fn menu(approval: &Approval) -> Vec<Span> {
    let question = [
        Span::new("Allow? ", style::WARNING),
        Span::line(&format!("({})", approval.reasons.join("; ")), Style::new()),
    ];
    let options = approval_options(approval).into_iter().flat_map(|(key, _, label)| {
        [Span::new(format!("  {key}  "), style::ACCENT), Span::line(&label, Style::new())]
    });
    question.into_iter().chain(options).collect()
}

fn choice(line: &str) -> Option<Choice> {
    let (word, rest) = line.trim().split_once(' ').unwrap_or((line.trim(), ""));
    match (word.to_lowercase().as_str(), rest) {
        ("y" | "yes" | "o" | "once", "") => Some(Choice::AllowOnce),
        ("t" | "turn", "") => Some(Choice::AllowTurn),
        ("a" | "always", "") => Some(Choice::AllowAlways),
        ("n" | "no" | "deny", "") => Some(Choice::DenyOnce),
        ("d" | "never", "") | ("deny", "always") => Some(Choice::DenyAlways),
        ("f" | "feedback", feedback) => Some(Choice::DenyWithFeedback(feedback.trim().to_owned())),
        _ => None,
    }
}
