//! The `*** Begin Patch` format, on which GPT models are trained. It has no line numbers: each chunk
//! is the first match after the one before.

use super::patch::{Anchor, FilePatch, Hunk, HunkLine};

pub(crate) const BEGIN: &str = "*** Begin Patch";
const END: &str = "*** End Patch";

/// Whether the text is such a patch, perhaps in a fence or a here-document.
pub(super) fn is_envelope(patch: &str) -> bool {
    let mut lines = patch.lines().map(str::trim).filter(|line| !line.is_empty());
    let first = lines.next().unwrap_or_default();
    let is_wrapper = first.starts_with("```") || first.contains("<<");
    first == BEGIN
        || first.starts_with("*** ") && first.contains(" File: ")
        || is_wrapper && lines.next() == Some(BEGIN)
}

pub(super) fn parse(patch: &str) -> Result<Vec<FilePatch>, String> {
    let mut lines = patch.lines().skip_while(|line| !line.trim_start().starts_with("*** "));
    let (mut files, mut is_whole) = (Vec::<FilePatch>::new(), false);
    // Blank lines count as context only if more of the chunk follows.
    let mut blanks = 0;
    for line in lines.by_ref() {
        // In a chunk, a line that starts with a space is context, even if it looks like a marker.
        let is_in_chunk = files.last().is_some_and(|file| !file.creates && !file.hunks.is_empty());
        let is_last = line.trim() == END && patch.rfind(END) == patch.find(END);
        let marker = if is_in_chunk && !is_last { line.trim_end() } else { line.trim() };
        let after = |prefix| marker.strip_prefix(prefix).map(|path| Some(path.trim().to_owned()));
        if marker == END {
            is_whole = true;
            break;
        } else if line.is_empty() || marker == BEGIN {
            blanks += usize::from(line.is_empty());
            continue;
        } else if let Some(new_path) = after("*** Add File:") {
            files.push(FilePatch { new_path, creates: true, ..FilePatch::default() });
        } else if let Some(old_path) = after("*** Delete File:") {
            files.push(FilePatch { old_path, deletes: true, ..FilePatch::default() });
        } else if let Some(old_path) = after("*** Update File:") {
            files.push(FilePatch { old_path, ..FilePatch::default() });
        } else {
            let Some(file) = files.last_mut().filter(|file| !file.deletes) else {
                return Err(format!("this line is in no *** Add File or *** Update File: {line}"));
            };
            if let Some(new_path) = after("*** Move to:") {
                (file.new_path, file.renames) = (new_path, true);
            } else {
                add_line(file, line, blanks)?;
            }
        }
        blanks = 0;
    }
    // Only the end of a fence or of a here-document may follow.
    let rest = Vec::from_iter(lines.map(str::trim).filter(|line| !line.is_empty()));
    let is_closing =
        |line: &str| line == "```" || line.chars().all(|c| c.is_alphanumeric() || c == '_');
    match rest[..] {
        _ if !is_whole => Err(format!("it does not end with {END}.")),
        _ if files.is_empty() => Err("the patch changes nothing.".to_owned()),
        [] => Ok(files),
        [only] if is_closing(only) => Ok(files),
        _ => Err(format!(
            "there is more after {END}. Send the patch alone, and any command by itself."
        )),
    }
}

fn add_line(file: &mut FilePatch, line: &str, blanks: usize) -> Result<(), String> {
    let is_header = line.starts_with("@@");
    if file.hunks.last().is_none_or(|hunk| is_header && !hunk.lines.is_empty()) {
        file.hunks.push(Hunk {
            anchor: Anchor::Text { headings: Vec::new(), is_at_end: false },
            lines: Vec::new(),
        });
    }
    let Some(Hunk { anchor, lines }) = file.hunks.last_mut() else { return Ok(()) };
    if is_header {
        let heading = line.trim().trim_matches('@').trim();
        // Some models write a unified diff's line numbers there.
        let number =
            heading.strip_prefix('-').and_then(|rest| rest.split([',', ' ']).next()?.parse().ok());
        match anchor {
            _ if number.is_some() => *anchor = Anchor::Line(number),
            Anchor::Text { headings, .. } if !heading.is_empty() => {
                headings.push(heading.to_owned())
            }
            _ => {}
        }
    } else if line.trim() == "*** End of File" {
        match anchor {
            Anchor::Text { is_at_end, .. } => *is_at_end = true,
            Anchor::Line(_) => *anchor = Anchor::Text { headings: Vec::new(), is_at_end: true },
        }
    } else {
        let sign = line
            .chars()
            .next()
            .filter(|sign| *sign == '+' || (!file.creates && matches!(sign, ' ' | '-')));
        let signs = if file.creates { "+" } else { "a space, - or +" };
        let sign = sign.ok_or_else(|| format!("this line must begin with {signs}: {line}"))?;
        let blank =
            || HunkLine { sign: if file.creates { '+' } else { ' ' }, text: "\n".to_owned() };
        let blanks = if lines.is_empty() { 0 } else { blanks };
        lines.extend(std::iter::repeat_with(blank).take(blanks));
        lines.push(HunkLine { sign, text: format!("{}\n", &line[1..]) });
    }
    Ok(())
}
