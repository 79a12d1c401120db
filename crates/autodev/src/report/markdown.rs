//! A run as the body of a pull request. It names nothing that only this machine has.

use codeauto_core::internal::text::{fenced, one_line};

use super::docs::escape_for_forge;
use super::row::ItemRow;
use super::text::groups;
use super::view::RunView;
use crate::plan::Remark;

/// What needs a person comes first.
pub(crate) fn request_body(view: &RunView) -> String {
    let (needing, others): (Vec<_>, Vec<_>) =
        groups(view).into_iter().partition(|(_, rows)| rows.iter().all(|row| row.needs_person()));
    let [for_person, rest @ ..] = view.rest_of_plan();
    let mut text = String::new();
    text.extend(needing.iter().map(|(_, rows)| items("Needs you", rows)));
    text.push_str(&remarks(for_person));
    if !text.is_empty() {
        text.push_str("\n## Summary\n\n");
    }
    text.push_str(&summary(view));
    text.extend(others.iter().map(|(title, rows)| items(title, rows)));
    text.extend(rest.map(remarks));
    text.trim_start().to_owned()
}

/// What has become of the item whose title ends so, as a reply to a comment. `None` while it is open.
pub(crate) fn outcome_of(view: &RunView, title: &str) -> Option<String> {
    let row = view.items.iter().rfind(|row| row.text.ends_with(title))?;
    if let Some(reason) = &row.why_already_done {
        return Some(format!(
            "Nothing was changed for this. The model says: {}",
            escape_for_forge(reason)
        ));
    }
    let verdict = match &row.commit {
        Some(commit) => format!("This is done in {commit}, which is {}.", row.grade()),
        None if row.needs_person() => "Nothing was changed for this.".to_owned(),
        None => return None,
    };
    Some(format!("{verdict}\n{}", comments(row)))
}

/// A code block, or nothing.
fn comments(row: &ItemRow) -> String {
    let mut comments = row.comments();
    comments.retain(|comment| !comment.is_local());
    let lines = Vec::from_iter(comments.iter().map(ToString::to_string));
    if lines.is_empty() { String::new() } else { format!("{}\n", fenced(&lines.join("\n"))) }
}

fn summary(view: &RunView) -> String {
    let verify = match &view.verify_command {
        Some(verify) => format!("Verify is `{}`.", one_line(verify, 300).replace('`', "'")),
        None => "There is no verify command, so the run is unverified.".to_owned(),
    };
    let unchecked =
        view.unchecked().map(|sentence| format!("\n**{sentence}**\n")).unwrap_or_default();
    let goal = escape_for_forge(&view.goal);
    format!("{goal}\n\n{} of {} items are done. {verify}\n{unchecked}", view.done, view.total)
}

fn items(title: &str, rows: &[&ItemRow]) -> String {
    let mut text = format!("\n## {title}\n\n");
    for row in rows {
        let commit =
            row.commit.as_ref().map(|commit| format!(" ({commit:.7})")).unwrap_or_default();
        text.push_str(&format!("- **{}** {}{commit}\n", row.grade(), escape_for_forge(&row.text)));
        text.push_str(&textwrap::indent(&comments(row), "  "));
    }
    text
}

fn remarks((title, remarks): (&str, &[Remark])) -> String {
    if remarks.is_empty() {
        return String::new();
    }
    let lines = Vec::from_iter(remarks.iter().map(ToString::to_string)).join("\n");
    format!("\n## {title}\n\n{}\n", fenced(&lines))
}
