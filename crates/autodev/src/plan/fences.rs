//! Prepares a plan's text for the Markdown parser. Every byte keeps its place.
//!
//! Plans quote whole Markdown files, fences and all, without a longer fence around them. To a parser
//! the first inner fence ends the outer one, and from there on code and text have changed places.

use std::ops::Range;

pub(super) struct Prepared {
    pub(super) text: String,
    /// Where each fence starts that has fences as long as itself inside, and is read as holding them.
    pub(super) nested: Vec<usize>,
    pub(super) front_matter: Range<usize>,
}

struct Fence {
    /// Its backticks or tildes.
    range: Range<usize>,
    sign: char,
    has_language: bool,
}

pub(super) fn prepare(text: &str) -> Prepared {
    let front_matter = 0..front_matter_length(text);
    let mut prepared = Prepared { text: text.to_owned(), nested: Vec::new(), front_matter };
    blank(&mut prepared.text, prepared.front_matter.clone(), ' ');

    let (mut open, mut inner): (Vec<Fence>, Vec<Fence>) = Default::default();
    for fence in fences(&prepared.text) {
        let Some(outer) = open.first() else {
            open.push(fence);
            continue;
        };
        if fence.sign != outer.sign || fence.range.len() < outer.range.len() {
            continue;
        }
        if fence.has_language {
            open.push(fence);
        } else if open.len() > 1 {
            inner.extend(open.pop());
            inner.push(fence);
        } else {
            // Only now is it known that the fences pair up. Those of a block that never closes stay.
            if !inner.is_empty() {
                prepared.nested.push(outer.range.start);
            }
            for fence in inner.drain(..) {
                blank(&mut prepared.text, fence.range, '.');
            }
            open.clear();
        }
    }
    prepared
}

/// Whether a fenced block, as the parser found it, holds the start of another or has no end.
pub(super) fn is_unclosed(block: &str) -> bool {
    let fences = fences(block);
    let Some((first, others)) = fences.split_first() else { return false };
    let mut alike = others
        .iter()
        .filter(|fence| fence.sign == first.sign && fence.range.len() >= first.range.len());
    alike.next().is_none_or(|fence| fence.has_language)
}

fn fences(text: &str) -> Vec<Fence> {
    let mut fences = Vec::new();
    for (start, line) in lines_of(text, 0..text.len()) {
        let content = line.trim_start();
        let Some(sign) = content.chars().next().filter(|sign| "`~".contains(*sign)) else {
            continue;
        };
        let language = content.trim_start_matches(sign);
        let start = start + line.len() - content.len();
        let length = content.len() - language.len();
        if length >= 3 && !language.contains('`') {
            let has_language = !language.trim().is_empty();
            fences.push(Fence { range: start..start + length, sign, has_language });
        }
    }
    fences
}

/// Only a `---` on the first line, with a key under it, opens front matter. Any other is a rule.
pub(super) fn front_matter_length(text: &str) -> usize {
    let mut lines = lines_of(text, 0..text.len());
    let is_rule = |line: &str| line.trim_end() == "---";
    let is_key = |line: &str| line.starts_with(char::is_alphabetic) && line.contains(':');
    match (lines.next(), lines.next()) {
        (Some((_, first)), Some((_, second))) if is_rule(first) && is_key(second) => {
            lines.find(|(_, line)| is_rule(line)).map_or(0, |(start, line)| start + line.len())
        }
        _ => 0,
    }
}

fn blank(text: &mut String, range: Range<usize>, filler: char) {
    let bytes = text[range.clone()].bytes();
    let blanked: String = bytes.map(|byte| if byte == b'\n' { '\n' } else { filler }).collect();
    text.replace_range(range, &blanked);
}

/// Each line in a part of the text, with its end, and where it starts.
pub(super) fn lines_of(text: &str, part: Range<usize>) -> impl Iterator<Item = (usize, &str)> {
    let mut end = part.start;
    text.get(part).unwrap_or_default().split_inclusive('\n').map(move |line| {
        end += line.len();
        (end - line.len(), line)
    })
}
