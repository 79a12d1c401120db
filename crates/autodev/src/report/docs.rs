//! `TASKS.md`, `VALIDATION.md` and `RISKS.md`. Only the part between two marks is ours.

use codeauto_core::internal::TextFile;
use codeauto_core::internal::text::one_line;
use pulldown_cmark::{Event, Parser};

use super::row::{ItemRow, Standing};
use super::view::RunView;

const BEGIN: &str = "<!-- autodev:begin -->";
const END: &str = "<!-- autodev:end -->";

/// Each file's name, and our part of it.
pub(crate) fn sections(view: &RunView, obstacle: Option<&str>) -> [(&'static str, String); 3] {
    let bullet =
        |row: &ItemRow, detail: &str| format!("- {}: {}\n", escape(&row.text), escape(detail));
    let tasks: String = view.items.iter().map(|row| bullet(row, &row.status.to_string())).collect();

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
    file.encode(replace_section(text, section).as_bytes()).ok()
}

/// A place for [`replace_section`] to fill.
pub(crate) fn empty_section() -> String {
    format!("{BEGIN}{END}")
}

/// `text`, with `section` between our marks. If it has none, they are added at its end.
pub(crate) fn replace_section(text: &str, section: &str) -> String {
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
    // Code in it may quote a mark. The stand-in is as long, so that a text which fits still does.
    let section = section.trim_end().replace("<!-- autodev:", "<!-- autodev ");
    format!("{before}{BEGIN}\n\n{section}\n\n{END}{after}")
}

/// One line that Markdown shows as it is, but for `code`.
pub(super) fn escape(text: &str) -> String {
    escape_with(text, &[])
}

/// The same for a forge, where it must mention nobody.
pub(super) fn escape_for_forge(text: &str) -> String {
    escape_with(text, &[("@", "@&#8203;")])
}

/// A span of code shows every character as it is, so only what lies between the spans is escaped.
fn escape_with(text: &str, more: &[(&str, &str)]) -> String {
    // A lone backtick could pair with one in the next text on the line.
    let usual = [("<", "&lt;"), ("](", "]\\("), ("[x]", "\\[x]"), ("`", "&#96;")];
    let escaped = |prose: &str| {
        usual.iter().chain(more).fold(prose.to_owned(), |prose, (from, to)| prose.replace(from, to))
    };
    let line = one_line(&text.replace(char::is_control, " "), 1_000);
    let mut result = String::new();
    let mut end = 0;
    for (event, span) in Parser::new(&line).into_offset_iter() {
        if matches!(event, Event::Code(_)) {
            result.push_str(&escaped(&line[end..span.start]));
            result.push_str(&line[span.clone()]);
            end = span.end;
        }
    }
    result + &escaped(&line[end..])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_no_code_is_escaped() {
        assert_eq!(
            escape_for_forge("Serve `GET /posts/<id>` with ``@a `b` ``, for @ann <b> `"),
            "Serve `GET /posts/<id>` with ``@a `b` ``, for @&#8203;ann &lt;b> &#96;"
        );
    }
}
