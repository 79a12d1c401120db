//! A forge takes orders from the text of commits and requests. A stranger's or a model's words must give none.

use std::sync::LazyLock;

use codeauto_core::internal::text::one_line;
use regex::Regex;

const INVISIBLE: &str = "\u{200b}";

/// What either forge takes for an order to close an issue: the word, and what follows it up to the number.
static CLOSING: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let word = "clos(?:e[sd]?|ing)|fix(?:e[sd]|ing)?|resolv(?:e[sd]?|ing)|implement(?:s|ed|ing)?";
    Regex::new(&format!(
        r"(?i)\b({word})(:?\s+(?:issues?\s+)?\S*(?:#|/issues/|/work_items/|GH-))(\d+)"
    ))
    .ok()
});

/// `text`, such that it closes no issue and is no quick action of GitLab's, such as `/merge`.
pub(crate) fn without_orders(text: &str) -> String {
    let mut text = text.to_owned();
    if let Some(closing) = &*CLOSING {
        text = closing.replace_all(&text, format!("${{1}}{INVISIBLE}${{2}}${{3}}")).into_owned();
    }
    let lines = text.split_inclusive('\n').map(|line| {
        if line.starts_with('/') { format!("{INVISIBLE}{line}") } else { line.to_owned() }
    });
    lines.collect()
}

/// One line of plain text that mentions nobody and gives no order.
pub(crate) fn title(text: &str, limit: usize) -> String {
    without_orders(&one_line(text, limit).replace('@', &format!("@{INVISIBLE}")))
}

pub(crate) fn closes(text: &str, issue: u64) -> bool {
    let mut orders = CLOSING.iter().flat_map(|closing| closing.captures_iter(text));
    orders.any(|order| order[3] == issue.to_string())
}
