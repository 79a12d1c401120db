//! The files that a message names: `@PATH`, or an image that was dragged into the terminal.

use std::ops::RangeInclusive;

use codeauto_llm::ToolCall;
use percent_encoding::percent_decode_str;
use serde_json::json;

use crate::base::Host;

const FILE_URL: &str = "file://";
const MAX_PATH_BYTES: usize = 1_024;
const IMAGE_ENDINGS: [&str; 5] = [".png", ".jpg", ".jpeg", ".gif", ".webp"];
/// Before a line that is named alone.
const LINES_OF_CONTEXT: usize = 100;

#[derive(Debug, PartialEq)]
pub(super) struct Mention {
    pub(super) path: String,
    lines: Option<RangeInclusive<usize>>,
}

impl Mention {
    /// A mention is read as the model would read it, so the gate and the limits hold.
    pub(super) fn call(&self, host: &Host) -> ToolCall {
        let (tool, mut input) = ("read_file", json!({"path": self.path}));
        match self.lines.clone().map(RangeInclusive::into_inner) {
            _ if host.absolute(&self.path).is_dir() => {
                return ToolCall::new("", "list_files", input);
            }
            Some((first, last)) if first < last => {
                (input["offset"], input["limit"]) = (json!(first), json!(last - first + 1))
            }
            Some((line, _)) => {
                input["offset"] = json!(line.saturating_sub(LINES_OF_CONTEXT).max(1))
            }
            None => {}
        }
        ToolCall::new("", tool, input)
    }
}

impl std::fmt::Display for Mention {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.lines.clone().map(RangeInclusive::into_inner) {
            Some((first, last)) if first < last => {
                write!(f, "{}, lines {first} to {last}", self.path)
            }
            Some((line, _)) => write!(f, "{}, around line {line}", self.path),
            None => write!(f, "{}", self.path),
        }
    }
}

/// A word that looks like a path is among them even if it names nothing, so that the user hears of it.
pub(super) fn find(message: &str, host: &Host) -> Vec<Mention> {
    let mut mentions = Vec::new();
    for (at, first) in message.char_indices() {
        let (before, rest) = message.split_at(at);
        let rest = &rest[..rest.floor_char_boundary(MAX_PATH_BYTES)];
        let mention = match first {
            // Otherwise it is an email address or a version.
            '@' if !before.ends_with(|c: char| c.is_ascii_alphanumeric()) => {
                named(&rest[1..], host)
            }
            _ if starts_absolute_path(rest)
                && !before.ends_with(|c: char| c.is_ascii_graphic() && !"'\"(".contains(c)) =>
            {
                dragged(rest, host)
            }
            _ => None,
        };
        if let Some(mention) = mention.filter(|mention| !mentions.contains(mention)) {
            mentions.push(mention);
        }
    }
    mentions
}

/// Korean and Chinese go on after a name with no space, so the name is the longest beginning that exists.
fn named(text: &str, host: &Host) -> Option<Mention> {
    if let Some(quoted) = text.strip_prefix('"') {
        return Some(Mention { path: quoted.split('"').next()?.to_owned(), lines: None });
    }
    let word = text.split(char::is_whitespace).next()?;
    let is_in_name = |c: char| c.is_ascii_alphanumeric() || "_-/".contains(c);
    for end in (1..=word.len()).rev().filter(|end| word.is_char_boundary(*end)) {
        let (path, rest) = word.split_at(end);
        if !rest.trim_start_matches('.').starts_with(is_in_name)
            && !path.ends_with('.')
            && host.absolute(path).exists()
        {
            return Some(Mention { path: path.to_owned(), lines: lines(rest) });
        }
    }
    let path = word.split(|c| "，。:,;()".contains(c)).next()?.trim_end_matches(['.', '!', '?']);
    path.contains(['.', '/']).then(|| Mention { path: path.to_owned(), lines: None })
}

/// `:3`, `:3-9` or `#L3-L9`.
fn lines(suffix: &str) -> Option<RangeInclusive<usize>> {
    let suffix = suffix.strip_prefix([':', '#'])?.replace('L', "");
    let mut numbers = suffix.split(|c: char| !c.is_ascii_digit() && c != '-').next()?.split('-');
    let first = numbers.next()?.parse().ok()?;
    Some(first..=numbers.next().and_then(|last| last.parse().ok()).unwrap_or(first))
}

fn starts_absolute_path(text: &str) -> bool {
    let has_drive = cfg!(windows) && text.get(1..3) == Some(":\\");
    has_drive || text.starts_with(['/', '~']) || text.starts_with(FILE_URL)
}

/// Terminals give a dragged file as an absolute path, in quotes or with backslashes, or as a URL.
fn dragged(text: &str, host: &Host) -> Option<Mention> {
    let lowercase = text.lines().next()?.to_ascii_lowercase();
    let end = IMAGE_ENDINGS
        .iter()
        .filter_map(|ending| Some(lowercase.find(ending)? + ending.len()))
        .min()?;
    let text = &text[..end];
    let path = if let Some(encoded) = text.strip_prefix(FILE_URL) {
        let path =
            percent_decode_str(encoded.trim_start_matches("localhost")).decode_utf8().ok()?;
        // On Windows the drive comes after a slash.
        if cfg!(windows) { path.trim_start_matches('/').to_owned() } else { path.into_owned() }
    } else if cfg!(windows) {
        text.replace("\\ ", " ")
    } else {
        text.replace('\\', "")
    };
    host.absolute(&path).is_file().then_some(Mention { path, lines: None })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mention_ends_where_its_name_does() {
        let folder = tempfile::tempdir().unwrap();
        let host = Host::new(folder.path(), [("HOME".into(), folder.path().into())]).unwrap();
        std::fs::create_dir(host.absolute("dir")).unwrap();
        for name in ["a.md", "说明.md", "my shot.PNG"] {
            std::fs::write(host.absolute(name), "").unwrap();
        }
        let image = host.absolute("my shot.PNG").display().to_string();
        let (escaped, url) =
            (image.replace(' ', "\\ "), format!("file://{}", image.replace(' ', "%20")));
        for (message, path, lines) in [
            ("@a.md를 봐", "a.md", None),
            ("看@说明.md，然后", "说明.md", None),
            ("(@a.md).", "a.md", None),
            ("@a.md:3", "a.md", Some(3..=3)),
            ("@a.md#L3-L9的", "a.md", Some(3..=9)),
            ("@dir/ 里", "dir/", None),
            ("@a.md.bak", "a.md.bak", None),
            ("@dir/none.rs, and", "dir/none.rs", None),
            (&format!("{escaped} why?"), &image, None),
            (&format!("看 '{image}'"), &image, None),
            (&url, &image, None),
        ] {
            assert_eq!(
                find(message, &host),
                [Mention { path: path.to_owned(), lines }],
                "{message}"
            );
        }
        assert_eq!(find("me@a.md wrote @Override in /none.png", &host), []);
        codeauto_testkit::fuzz(&["看@说明.md:3-9 @\"a b\" file:///a.png"], |text| {
            assert!(find(text, &host).len() <= text.len());
        });
    }
}
