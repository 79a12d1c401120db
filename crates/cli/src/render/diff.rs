//! Unified diffs in colour, with the changed words marked.

use anstyle::Style;
use similar::{ChangeTag, TextDiff};

use super::{Line, Span, style};

const MAX_COMPARED_BYTES: usize = 500;

/// Text that is no diff stays plain.
pub fn diff(text: &str) -> Vec<Line> {
    let lines: Vec<_> = text.lines().collect();
    if !lines.iter().take(8).any(|line| line.starts_with("+++ ")) {
        return lines.iter().map(|line| vec![Span::new(*line, Style::new())]).collect();
    }
    let is_change = |line: &&str| {
        line.starts_with(['-', '+']) && !line.starts_with("--- ") && !line.starts_with("+++ ")
    };
    let mut coloured = Vec::new();
    for run in lines.chunk_by(|a, b| is_change(a) && is_change(b)) {
        let (removed, added) =
            run.split_at(run.iter().take_while(|line| line.starts_with('-')).count());
        if is_change(&run[0])
            && removed.len() == added.len()
            && added.iter().all(|line| line.starts_with('+'))
        {
            let (old, new): (Vec<_>, Vec<_>) =
                removed.iter().zip(added).map(|(old, new)| marked(old, new)).unzip();
            coloured.extend(old.into_iter().chain(new));
        } else {
            coloured.extend(run.iter().map(|line| whole(line)));
        }
    }
    coloured
}

/// As [`diff`], with one line for each file's name, and each line's number in the place of the `@@` lines.
pub fn numbered_diff(text: &str) -> Vec<Line> {
    let mut numbered = Vec::new();
    // Of the old side and of the new: the next line's number, and how many the hunk has left.
    let (mut old, mut new) = ((0_u32, 0_u32), (0, 0));
    let (mut old_name, mut is_first_hunk) = ("", true);
    for (source, mut line) in text.lines().zip(diff(text)) {
        if old.1 + new.1 > 0 && !source.starts_with('\\') {
            let number = if source.starts_with('-') { old.0 } else { new.0 };
            for (side, other_sign) in [(&mut old, '+'), (&mut new, '-')] {
                if !source.starts_with(other_sign) {
                    *side = (side.0.saturating_add(1), side.1.saturating_sub(1));
                }
            }
            line.insert(0, Span::new(format!("{number:>4} "), style::FAINT));
        } else if let Some(name) = source.strip_prefix("--- ") {
            old_name = name.strip_prefix("a/").unwrap_or(name);
            continue;
        } else if let Some(name) = source.strip_prefix("+++ ") {
            let title = match (old_name, name.strip_prefix("b/").unwrap_or(name)) {
                (_, "/dev/null") => format!("{old_name} (deleted)"),
                ("/dev/null", name) => format!("{name} (new)"),
                (_, name) => name.to_owned(),
            };
            (line, is_first_hunk) = (vec![Span::new(title, style::STRONG)], true);
        } else if let Some(ranges) = hunk_ranges(source) {
            (old, new) = ranges;
            if std::mem::take(&mut is_first_hunk) {
                continue;
            }
            line = vec![Span::new("   ⋮", style::FAINT)];
        }
        numbered.push(line);
    }
    numbered
}

/// The starts and the lengths in `@@ -3,7 +3,8 @@`.
fn hunk_ranges(header: &str) -> Option<((u32, u32), (u32, u32))> {
    let range = |range: &str| {
        let (start, length) = range.split_once(',').unwrap_or((range, "1"));
        Some((start.parse().ok()?, u32::min(length.parse().ok()?, u32::MAX / 2)))
    };
    let (old, rest) = header.strip_prefix("@@ -")?.split_once(" +")?;
    Some((range(old)?, range(rest.split(' ').next()?)?))
}

fn whole(line: &str) -> Line {
    let style = match line.as_bytes() {
        [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] | [b'#', ..] => style::STRONG,
        [b'@', b'@', ..] => style::ACCENT,
        [b'+', ..] => style::GOOD,
        [b'-', ..] => style::BAD,
        [b' ', ..] => Style::new(),
        _ => style::FAINT,
    };
    vec![Span::new(line, style)]
}

/// Where little is left of a line, marks would only be noise.
fn marked(old: &str, new: &str) -> (Line, Line) {
    let words = (old.len().max(new.len()) <= MAX_COMPARED_BYTES)
        .then(|| TextDiff::from_unicode_words(&old[1..], &new[1..]));
    let Some(words) = words.filter(|words| words.ratio() >= 0.4) else {
        return (whole(old), whole(new));
    };
    let side = |sign: &str, style: Style, absent: ChangeTag| {
        let changes = words.iter_all_changes().filter(|change| change.tag() != absent);
        let spans = changes.map(|change| {
            let style = if change.tag() == ChangeTag::Equal { style } else { style.invert() };
            Span::new(change.value(), style)
        });
        [Span::new(sign, style)].into_iter().chain(spans).collect()
    };
    (side("-", style::BAD, ChangeTag::Insert), side("+", style::GOOD, ChangeTag::Delete))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_changed_words_are_marked() {
        let lines = diff("--- a/f\n+++ b/f\n@@ -1 +1 @@\n-let port = 80;\n+let port = 81;\n");
        let marked = lines
            .iter()
            .flatten()
            .filter(|span| span.style.get_effects().contains(anstyle::Effects::INVERT));
        assert_eq!(marked.map(|span| span.text.as_str()).collect::<Vec<_>>(), ["80", "81"]);
    }

    #[test]
    fn each_line_has_its_number_even_if_it_looks_like_a_header() {
        let text = "--- a/f\n+++ b/f\n@@ -9,2 +9,2 @@\n a\n--- b\n+c\n@@ -20,0 +21 @@\n+d\n";
        let lines = numbered_diff(text)
            .into_iter()
            .map(|line| String::from_iter(line.into_iter().map(|span| span.text)));
        assert_eq!(
            Vec::from_iter(lines),
            ["f", "   9  a", "  10 --- b", "  10 +c", "   ⋮", "  21 +d"]
        );
    }

    #[test]
    fn fuzz_diffs() {
        codeauto_testkit::fuzz(&["--- a\n+++ b\n@@ -1 +1 @@\n-a 中 b\n+a 文 b\n c\n"], |text| {
            assert_eq!(diff(text).len(), text.lines().count());
            assert!(numbered_diff(text).len() <= text.lines().count());
        });
    }
}
