//! Asks the user whether a call may run.

use anstyle::Style;
use codeauto_core::{Approval, CancellationToken, Choice};

use crate::console;
use crate::failure::Failure;
use crate::input::{Entry, Input};
use crate::render::{Span, style};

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
        Entry::Line(line) => approval.answer(choice(&line).unwrap_or(Choice::DenyOnce)),
        Entry::Interrupt => cancel.cancel(),
        Entry::End => {}
    }
    Ok(())
}

fn menu(approval: &Approval) -> Vec<Span> {
    let with_rules = |label: &str, rules: &[String]| {
        (!rules.is_empty()).then(|| format!("{label}: {}", rules.join(", ")))
    };
    let options = [
        ("y", Some("yes, once".to_owned())),
        ("t", with_rules("yes, for this turn", &approval.turn_rules)),
        ("a", with_rules("always", &approval.rules)),
        ("n", Some("no".to_owned())),
        ("f", Some("no, and say why".to_owned())),
        ("d", with_rules("deny always", &approval.rules)),
    ];
    let mut spans = vec![
        Span::new("Allow? ", style::WARNING),
        Span::line(&format!("({})", approval.reasons.join("; ")), Style::new()),
    ];
    for (key, label) in options {
        spans.extend(label.into_iter().flat_map(|label| {
            [Span::new(format!("  {key}  "), style::ACCENT), Span::line(&label, Style::new())]
        }));
    }
    spans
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
