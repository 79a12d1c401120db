//! Parses unified diffs, as git writes them and as models do: with wrong counts, or none.

use super::envelope;

/// The changes to one file.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct FilePatch {
    /// `None` if the patch names no file.
    pub(crate) old_path: Option<String>,
    pub(crate) new_path: Option<String>,
    pub(crate) creates: bool,
    pub(crate) deletes: bool,
    pub(crate) renames: bool,
    pub(crate) copies: bool,
    pub(crate) executable: Option<bool>,
    pub(crate) hunks: Vec<Hunk>,
    pub(super) has_names: bool,
}

#[derive(Debug, PartialEq)]
pub(crate) struct Hunk {
    pub(super) anchor: Anchor,
    pub(super) lines: Vec<HunkLine>,
}

impl Hunk {
    /// Without `+` this is the old text, and without `-` the new.
    pub(crate) fn text_without(&self, sign: char) -> String {
        self.lines.iter().filter(|line| line.sign != sign).map(|line| line.text.as_str()).collect()
    }
}

/// What says where a hunk belongs, besides its context.
#[derive(Debug, PartialEq)]
pub(super) enum Anchor {
    /// The first old line, counted from 1. For a pure insertion, the line before it.
    Line(Option<usize>),
    /// It comes after these lines, one after the other.
    Text { headings: Vec<String>, is_at_end: bool },
}

#[derive(Debug, PartialEq)]
pub(super) struct HunkLine {
    /// ` `, `-` or `+`.
    pub(super) sign: char,
    /// With its line end, unless the patch says that it has none.
    pub(super) text: String,
}

pub(crate) fn parse_patch(patch: &str) -> Result<Vec<FilePatch>, String> {
    if envelope::is_envelope(patch) {
        return envelope::parse(patch);
    }
    let lines: Vec<_> = patch.split_inclusive('\n').collect();
    let mut files: Vec<FilePatch> = Vec::new();
    let mut rest = lines.as_slice();
    while let Some((line, after)) = rest.split_first() {
        let line = line.trim_end_matches(['\r', '\n']);
        let has_begun = |file: &FilePatch| file.has_names || !file.hunks.is_empty();
        if line.starts_with("diff --git ")
            || files.last().is_none_or(|file| is_file_header(rest) && has_begun(file))
        {
            files.push(FilePatch::default());
        }
        let Some(file) = files.last_mut() else { break };
        if line.starts_with("@@") {
            let length = counted_length(line, after).map_or_else(|| uncounted_length(after), Ok)?;
            let keeps_cr = !rest[0].ends_with("\r\n");
            file.hunks.push(Hunk {
                anchor: Anchor::Line(range(line, '-').map(|(start, _)| start)),
                lines: hunk_lines(&after[..length], keeps_cr),
            });
            rest = &after[length..];
        } else {
            file.read_header(line)?;
            rest = after;
        }
    }
    files.retain(|file| {
        let changes_names = file.creates || file.deletes || file.renames || file.copies;
        changes_names || !file.hunks.is_empty() || file.executable.is_some()
    });
    if files.is_empty() {
        return Err("the patch changes nothing. Send a unified diff: --- a/FILE, +++ b/FILE, then @@ hunks.".to_owned());
    }
    Ok(files)
}

impl FilePatch {
    fn read_header(&mut self, line: &str) -> Result<(), String> {
        let after =
            |prefixes: &[&str]| prefixes.iter().find_map(|prefix| line.strip_prefix(prefix));
        if let Some(names) = after(&["diff --git "]) {
            // Unless a rename follows, the two names are the same, so the middle parts them.
            self.old_path = names.get(..names.len() / 2).map(|name| path(name, "a/"));
            self.new_path = self.old_path.clone();
        } else if let Some(name) = after(&["--- "]) {
            self.has_names = true;
            self.creates |= name.starts_with("/dev/null");
            self.old_path = (!self.creates).then(|| path(name, "a/"));
        } else if let Some(name) = after(&["+++ "]) {
            self.deletes |= name.starts_with("/dev/null");
            self.new_path = (!self.deletes).then(|| path(name, "b/"));
        } else if let Some(name) = after(&["rename from ", "copy from "]) {
            (self.renames, self.copies) = (line.starts_with("rename"), line.starts_with("copy"));
            self.old_path = Some(path(name, ""));
        } else if let Some(name) = after(&["rename to ", "copy to "]) {
            self.new_path = Some(path(name, ""));
        } else if let Some(mode) = after(&["new file mode ", "new mode "]) {
            if !mode.starts_with("100") {
                return Err("a patch cannot make links or submodules. Use a command.".to_owned());
            }
            self.creates |= line.starts_with("new file");
            self.executable =
                Some(mode.ends_with("755")).filter(|executable| *executable || !self.creates);
        } else if line.starts_with("deleted file mode ") {
            self.deletes = true;
        } else if after(&["GIT binary patch", "Binary files "]).is_some() {
            return Err("binary patches are not supported. Use git apply.".to_owned());
        } else if line.starts_with("*** ") {
            return Err("this is not a unified diff. Send --- a/FILE, +++ b/FILE, then @@ hunks."
                .to_owned());
        }
        Ok(())
    }
}

fn is_file_header(lines: &[&str]) -> bool {
    matches!(lines, [old, new, ..] if old.starts_with("--- ") && new.starts_with("+++ "))
}

fn ends_hunk(lines: &[&str]) -> bool {
    lines.first().is_none_or(|line| {
        ["@@", "diff ", "```"].iter().any(|start| line.starts_with(start)) || is_file_header(lines)
    })
}

/// The start and the length after `sign` in `@@ -1,2 +3,4 @@`.
fn range(header: &str, sign: char) -> Option<(usize, usize)> {
    let range = header.split_whitespace().take(3).find_map(|word| word.strip_prefix(sign))?;
    let (start, length) = range.split_once(',').unwrap_or((range, "1"));
    Some((start.parse().ok()?, length.parse().ok()?))
}

/// How many lines the hunk has, if its header counts them rightly.
fn counted_length(header: &str, lines: &[&str]) -> Option<usize> {
    let (mut old, mut new) = (range(header, '-')?.1, range(header, '+')?.1);
    let mut length = 0;
    while old > 0 || new > 0 || lines.get(length).is_some_and(|line| line.starts_with('\\')) {
        match lines.get(length)?.chars().next()? {
            ' ' | '\r' | '\n' => (old, new) = (old.checked_sub(1)?, new.checked_sub(1)?),
            '-' => old = old.checked_sub(1)?,
            '+' => new = new.checked_sub(1)?,
            '\\' => {}
            _ => return None,
        }
        length += 1;
    }
    let rest = &lines[length..];
    let rest = &rest[rest.iter().take_while(|line| line.trim().is_empty()).count()..];
    let is_mail_signature =
        rest.first().is_some_and(|line| line.trim_end_matches(['\r', '\n']) == "-- ");
    (ends_hunk(rest) || is_mail_signature || rest[0].starts_with("Index: ")).then_some(length)
}

fn uncounted_length(lines: &[&str]) -> Result<usize, String> {
    let body =
        &lines[..(0..lines.len()).find(|index| ends_hunk(&lines[*index..])).unwrap_or(lines.len())];
    match body.iter().find(|line| !line.starts_with([' ', '-', '+', '\\', '\r', '\n'])) {
        Some(line) => Err(format!(
            "every line of a hunk must begin with a space, - or +, but this one does not: {}",
            line.trim_end()
        )),
        None => {
            let last = body.iter().rposition(|line| !line.starts_with(['\r', '\n']));
            Ok(last.map_or(0, |last| last + 1))
        }
    }
}

fn hunk_lines(body: &[&str], keeps_cr: bool) -> Vec<HunkLine> {
    let mut lines: Vec<HunkLine> = Vec::new();
    for line in body {
        let line = line.strip_suffix('\n').unwrap_or(line);
        let line = line.strip_suffix('\r').filter(|_| !keeps_cr).unwrap_or(line);
        match line.chars().next() {
            // "\ No newline at end of file" is about the line before it.
            Some('\\') => {
                if let Some(last) = lines.last_mut() {
                    last.text.pop();
                }
            }
            Some(sign @ (' ' | '-' | '+')) => {
                lines.push(HunkLine { sign, text: format!("{}\n", &line[1..]) })
            }
            _ => lines.push(HunkLine { sign: ' ', text: "\n".to_owned() }),
        }
    }
    lines
}

/// A name from a header. Git quotes unusual ones, and writes their bytes as octal escapes.
fn path(name: &str, prefix: &str) -> String {
    let name = name.split('\t').next().unwrap_or(name).trim();
    let quoted = name.strip_prefix('"').and_then(|name| name.strip_suffix('"'));
    let name = quoted.map_or_else(|| name.to_owned(), unquote);
    name.strip_prefix(prefix).unwrap_or(&name).to_owned()
}

fn unquote(quoted: &str) -> String {
    let mut bytes = Vec::new();
    let mut rest = quoted.as_bytes();
    loop {
        let (byte, length) = match rest {
            [] => return String::from_utf8_lossy(&bytes).into_owned(),
            [b'\\', a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', ..] => {
                ((a - b'0') * 64 + (b - b'0') * 8 + (c - b'0'), 4)
            }
            [b'\\', b't', ..] => (b'\t', 2),
            [b'\\', b'n', ..] => (b'\n', 2),
            [b'\\', escaped, ..] => (*escaped, 2),
            [byte, ..] => (*byte, 1),
        };
        bytes.push(byte);
        rest = &rest[length..];
    }
}
