//! The text of a pull request. Only the part between our two marks is ever rewritten.

use crate::error::Result;
use crate::git::{Git, TreeId, trees};
use crate::plan::forge_text::{closes, without_orders};
use crate::report::docs::{empty_section, replace_section};

/// GitHub takes 65,536 characters, and we count bytes.
const MAX_BODY_BYTES: usize = 65_000;
const CUT: &str = "\n\nThe rest does not fit here. `codeauto autodev report` has it all.";
/// In lower case, and in the order in which the forges look.
const TEMPLATES: [&str; 4] = [
    ".github/pull_request_template.md",
    "pull_request_template.md",
    "docs/pull_request_template.md",
    ".gitlab/merge_request_templates/default.md",
];

/// The line that ties a request to its issue.
pub(super) fn link(issue: u64, is_all_done: bool) -> String {
    if is_all_done { format!("Closes #{issue}.") } else { format!("This is a part of #{issue}.") }
}

/// Whether a request with this body does the issue's work, and does not only mention it.
pub(super) fn works_on(body: &str, issue: u64) -> bool {
    body.contains(&link(issue, false)) || closes(body, issue)
}

/// The project's template, with a place for our part under its first heading.
pub(super) fn blank(git: &Git, base: &TreeId) -> Result<String> {
    let files = trees::files(git, base)?;
    let found = TEMPLATES
        .iter()
        .find_map(|name| files.iter().find(|file| file.path.eq_ignore_ascii_case(name)));
    let Some(file) = found else { return Ok(empty_section()) };
    let template = git.read(base, &file.path)?.unwrap_or_default().replace("\r\n", "\n");
    let template = template.trim_start_matches('\u{feff}').trim();
    Ok(match template.split_once('\n').filter(|_| template.starts_with('#')) {
        Some((heading, rest)) => format!("{heading}\n\n{}\n\n{}", empty_section(), rest.trim()),
        None => format!("{}\n\n{template}", empty_section()),
    })
}

/// `body`, with as much of `report` as fits, and then `ending`.
pub(super) fn with_report(body: &str, report: &str, ending: &str) -> String {
    let room = MAX_BODY_BYTES.saturating_sub(replace_section(body, ending).len() + CUT.len());
    let mut report = without_orders(report.trim_end());
    if report.len() > room {
        // A cut inside an item would leave its code block open.
        let starts = report.match_indices("\n- **").map(|(start, _)| start);
        report.truncate(starts.filter(|start| *start <= room).last().unwrap_or(0));
        report.push_str(CUT);
    }
    replace_section(body, &format!("{report}\n\n{ending}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_line_closes_an_issue() {
        for text in [
            "fixes #7",
            "Closed: a/b#7",
            "resolve https://forge.example/a/b/issues/7",
            "`Implements issue #7`",
            "FIX GH-7",
        ] {
            assert!(works_on(text, 7) && !works_on(text, 77), "{text}");
            assert!(!works_on(&with_report("", text, ""), 7), "{text}");
        }
        assert!(!works_on("It is like #7.", 7));
        assert!(works_on(&with_report("", "Done.", &link(7, true)), 7));
        assert!(!with_report("", "/merge\n/close", "").lines().any(|line| line.starts_with('/')));
    }

    #[test]
    fn a_long_report_is_cut_between_items_and_keeps_what_a_person_wrote() {
        let item = "- **proven** 加法\n  ```\n  <!-- autodev:end -->\n  ```\n";
        let first = with_report("Mine.", &item.repeat(3_000), "Closes #7.");
        assert!(first.len() <= 65_536 && first.len() > 60_000);
        assert!(first.contains("  ```\n\nThe rest does not fit") && first.contains("Closes #7."));
        assert_eq!(
            with_report(&format!("{first}Also mine."), "Short.", ""),
            format!("{}Also mine.", with_report("Mine.", "Short.", ""))
        );
    }
}
