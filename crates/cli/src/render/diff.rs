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
    fn fuzz_diffs() {
        codeauto_testkit::fuzz(&["--- a\n+++ b\n@@ -1 +1 @@\n-a 中 b\n+a 文 b\n c\n"], |text| {
            assert_eq!(diff(text).len(), text.lines().count());
        });
    }
}
