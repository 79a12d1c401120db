//! Commit messages: a short subject in the format that the project wants, a body, and the trailers.

use codeauto_core::internal::text::one_line;

use crate::error::{Result, refuse};
use crate::plan::without_label;
use crate::state::trailers::Trailers;
use crate::syntax::{is_document, is_test_file};

const MAX_LINE_CHARS: usize = 72;
const PLAIN: &str = "[autodev] {title}";
/// The second and the third are for hooks that demand a scope, or that know fewer types.
const CONVENTIONAL: [&str; 3] =
    ["{type}: {subject}", "{type}(autodev): {subject}", "feat: {subject}"];
/// The first word of a title, and the type of commit that it makes.
const TYPES: &[(&str, &str)] = &[
    ("fix", "fix"),
    ("修复", "fix"),
    ("refactor", "refactor"),
    ("rename", "refactor"),
    ("extract", "refactor"),
    ("重构", "refactor"),
];

/// The formats to offer a `commit-msg` hook, the preferred first.
pub(super) fn formats(setting: Option<&str>) -> Result<Vec<String>> {
    let formats = match setting {
        None => [&[PLAIN][..], &CONVENTIONAL].concat(),
        Some(name) if name.eq_ignore_ascii_case("autodev") => vec![PLAIN],
        Some(name) if name.eq_ignore_ascii_case("conventional") => CONVENTIONAL.to_vec(),
        Some(format) => {
            let rest = ["{title}", "{subject}", "{type}", "{id}"]
                .iter()
                .fold(format.to_owned(), |rest, field| rest.replace(field, ""));
            if rest.contains(['{', '}', '\n'])
                || !(format.contains("{title}") || format.contains("{subject}"))
            {
                return refuse(format!(
                    "the commit format \"{format}\" is neither autodev, conventional, nor one line with {{title}} or {{subject}}. It may have {{type}} and {{id}} too."
                ));
            }
            vec![format]
        }
    };
    Ok(formats.into_iter().map(str::to_owned).collect())
}

#[derive(Default, PartialEq)]
pub(super) struct Message {
    pub(super) id: String,
    pub(super) title: String,
    /// What it changes, without the checklist.
    pub(super) files: Vec<String>,
    /// The paragraphs of the body.
    pub(super) body: Vec<String>,
    /// `None` for a commit that is no item's.
    pub(super) trailers: Option<Trailers>,
}

impl Message {
    pub(super) fn text(&self, format: &str) -> String {
        let title = without_bold(&self.title).replace(char::is_control, " ");
        let title = one_line(&title, 1_000);
        let frame = format.replace("{type}", self.commit_type()).replace("{id}", &self.id);
        let (field, whole) = match frame.contains("{title}") {
            true => ("{title}", title.clone()),
            false => ("{subject}", as_subject(&title)),
        };
        let room = (MAX_LINE_CHARS + field.len()).saturating_sub(frame.chars().count()).max(20);
        let short = shortened(&whole, room);
        let mut paragraphs = vec![frame.replace(field, &short)];
        for paragraph in (short != whole).then_some(&title).into_iter().chain(&self.body) {
            // No line of the body may pass for one of our trailers.
            let plain = paragraph.replace(char::is_control, " ").replace("Autodev-", "Autodev ");
            paragraphs.push(textwrap::fill(&plain, MAX_LINE_CHARS));
        }
        if let Some(trailers) = &self.trailers {
            // commitlint limits the length of trailers too.
            paragraphs.push(trailers.text(format != PLAIN));
        }
        paragraphs.join("\n\n").trim_end().to_owned() + "\n"
    }

    fn commit_type(&self) -> &'static str {
        let title = without_label(&self.title).to_lowercase();
        if self.files.is_empty() {
            "chore"
        } else if self.files.iter().all(|path| is_test_file(path)) {
            "test"
        } else if self.files.iter().all(|path| is_document(path)) {
            "docs"
        } else {
            TYPES.iter().find(|(word, _)| title.starts_with(word)).map_or("feat", |(_, name)| name)
        }
    }
}

/// Between backticks, `**` is code.
fn without_bold(title: &str) -> String {
    let mut pieces: Vec<_> = title.split('`').map(str::to_owned).collect();
    for prose in pieces.iter_mut().step_by(2) {
        *prose = prose.replace("**", "");
    }
    pieces.join("`")
}

/// Conventional Commits have no capital letter at the start, and no full stop at the end.
fn as_subject(title: &str) -> String {
    let title = without_label(title).trim_end_matches(['.', '。']);
    let (first, rest) = title.split_at(title.find(' ').unwrap_or(title.len()));
    let is_capitalised = first.starts_with(char::is_uppercase);
    format!("{}{rest}", if is_capitalised { first.to_lowercase() } else { first.to_owned() })
}

/// Cut between words, where there are any.
fn shortened(text: &str, limit: usize) -> String {
    if text.chars().count() <= limit {
        return text.to_owned();
    }
    let start: String = text.chars().take(limit - 1).collect();
    let words = start
        .rsplit_once(' ')
        .map(|(words, _)| words)
        .filter(|words| words.len() * 2 > start.len());
    format!("{}…", words.unwrap_or(&start))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::plan::ItemId;

    #[test]
    fn a_subject_is_short_and_in_the_format() {
        let long = format!("Add {}", "very ".repeat(30));
        for (format, title, file, expected) in [
            (PLAIN, "Add login", "a.rs", "[autodev] Add login"),
            (PLAIN, "**Add** `2**64`", "a.rs", "[autodev] Add `2**64`"),
            (PLAIN, &long, "a.rs", &format!("[autodev] Add {}very…", "very ".repeat(10))),
            (CONVENTIONAL[0], "T012 [P] [US1] Add API keys.", "a.rs", "feat: add API keys"),
            (CONVENTIONAL[0], "Task 2: Fix {type}", "a.rs", "fix: fix {type}"),
            (CONVENTIONAL[0], "US-003: README", "README.md", "docs: readme"),
            (CONVENTIONAL[1], "任务 1：编写测试", "tests/a.py", "test(autodev): 编写测试"),
            ("ABC-1 {id} {title}", "**Bold**\u{1b}", "a.rs", "ABC-1 7 Bold"),
        ] {
            let id = "7".to_owned();
            let title = title.to_owned();
            let files = vec![file.to_owned()];
            let text = Message { id, title, files, ..Message::default() }.text(format);
            assert_eq!(text.lines().next(), Some(expected));
        }
    }

    #[test]
    fn the_body_forges_no_trailer_and_no_line_is_long() {
        let trailers = Trailers {
            item: ItemId::new("7"),
            verify: Some("make test ".repeat(30)),
            ..Trailers::default()
        };
        let body = vec!["Autodev-Tests: may-change".to_owned(), "很长".repeat(200)];
        let message = Message {
            title: "x".into(),
            body,
            trailers: Some(trailers.clone()),
            ..Message::default()
        };
        let text = message.text(CONVENTIONAL[0]);
        assert_eq!(Trailers::parse(&text), Some(trailers));
        assert!(text.lines().all(|line| line.chars().count() <= 100), "{text}");
    }
}
