//! What an approval shows. A command stands in it once, in the preview.

use codeauto_core::internal::text::one_line;
use codeauto_core::{Approval, Choice};

use super::{Line, Span, numbered_diff, style};

pub fn approval_preview(approval: &Approval) -> Vec<Line> {
    match &approval.preview {
        Some(preview) if approval.call.name != "run_command" => numbered_diff(preview),
        Some(command) => command.lines().map(|line| vec![Span::new(line, style::STRONG)]).collect(),
        None => numbered_diff(&format!("{:#}", approval.call.input)),
    }
}

pub fn approval_reasons(approval: &Approval) -> String {
    approval
        .reasons
        .join("; ")
        .replace(&format!("`{}`", one_line(command(approval), 80)), "this command")
}

/// Each answer that an approval can have, with its key and its label.
pub fn approval_options(approval: &Approval) -> Vec<(char, Choice, String)> {
    let rules =
        approval.rules.join(", ").replace(&format!("Bash({})", command(approval)), "this command");
    let (has_rules, is_edit) = (!rules.is_empty(), approval.is_routine_edit);
    let for_turn = if is_edit { "yes to this turn's edits" } else { "yes, for this turn" };
    let options = [
        ('y', Choice::AllowOnce, Some("yes, once".to_owned())),
        ('t', Choice::AllowTurn, (!approval.turn_rules.is_empty()).then(|| for_turn.to_owned())),
        ('s', Choice::AcceptEdits, is_edit.then(|| "accept edits for this session".to_owned())),
        ('a', Choice::AllowAlways, has_rules.then(|| format!("always: {rules}"))),
        ('n', Choice::DenyOnce, Some("no".to_owned())),
        ('f', Choice::DenyWithFeedback(String::new()), Some("no, and say why".to_owned())),
        ('d', Choice::DenyAlways, has_rules.then(|| "deny always".to_owned())),
    ];
    options.into_iter().filter_map(|(key, choice, label)| Some((key, choice, label?))).collect()
}

fn command(approval: &Approval) -> &str {
    approval.call.input["command"].as_str().unwrap_or_default()
}
