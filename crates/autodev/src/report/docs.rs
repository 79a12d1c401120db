//! `TASKS.md`, `VALIDATION.md` and `RISKS.md`. Only the part between two marks is ours.

use codeauto_core::internal::TextFile;
use codeauto_core::internal::text::one_line;

use super::row::{ItemRow, Standing};
use super::view::RunView;

const BEGIN: &str = "<!-- autodev:begin -->";
const END: &str = "<!-- autodev:end -->";

/// Each file's name, and our part of it.
pub(crate) fn sections(view: &RunView, obstacle: Option<&str>) -> [(&'static str, String); 3] {
    let bullet =
        |row: &ItemRow, detail: &str| format!("- {}: {}\n", escape(&row.text), escape(detail));
    let tasks: String = view.items.iter().map(|row| bullet(row, &row.standing())).collect();

    let verify = view
        .verify_command
        .as_ref()
        .map_or("There is no verify command: the run is unverified.".to_owned(), |command| {
            format!("Verify: {}", escape(command))
        });
    let evidence: String = view
        .items
        .iter()
        .filter(|row| row.commit.is_some())
        .map(|row| bullet(row, &row.facts().join(", ")))
        .collect();

    let mut risks = String::new();
    for row in view.items.iter().filter(|row| row.commit.is_some() || row.status != Standing::Done)
    {
        for remark in row.remarks.iter().filter(|remark| !remark.is_local()) {
            risks.push_str(&bullet(row, &remark.to_string()));
        }
    }
    risks.extend(
        obstacle.map(|obstacle| format!("- The run is not complete: {}\n", escape(obstacle))),
    );
    risks.push_str(match view.verify_command.is_some() {
        true => "- A passing check shows only what it tests. Review the diff before you merge.\n",
        false => "- The run is unverified: no command checked the project as a whole.\n",
    });
    [
        ("TASKS.md", format!("## Tasks of {}\n\n{}\n\n{tasks}", view.branch, escape(&view.goal))),
        ("VALIDATION.md", format!("## Validation of {}\n\n{verify}\n\n{evidence}", view.branch)),
        ("RISKS.md", format!("## Risks of {}\n\n{risks}", view.branch)),
    ]
}

/// The file `old` with `section` as our part, or `None` if it is no text that we can keep whole.
pub(crate) fn with_section(old: &[u8], section: &str) -> Option<Vec<u8>> {
    let file = TextFile::decode(old).ok()?;
    let text = str::from_utf8(file.text()).ok()?;
    let marked = text
        .rsplit_once(BEGIN)
        .and_then(|(before, rest)| Some((before.to_owned(), rest.split_once(END)?.1)));
    let gap = if text.is_empty() {
        ""
    } else if text.ends_with('\n') {
        "\n"
    } else {
        "\n\n"
    };
    let (before, after) = marked.unwrap_or((format!("{text}{gap}"), "\n"));
    file.encode(format!("{before}{BEGIN}\n\n{}\n\n{END}{after}", section.trim_end()).as_bytes())
        .ok()
}

/// One line that Markdown shows as it is, but for `code`.
pub(super) fn escape(text: &str) -> String {
    let line = one_line(&text.replace(char::is_control, " "), 1_000);
    line.replace('<', "&lt;").replace("](", "]\\(").replace("[x]", "\\[x]")
}
