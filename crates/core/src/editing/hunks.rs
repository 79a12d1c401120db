//! Finds where each hunk of a patch belongs, and applies it.

use bstr::ByteSlice;

use super::nearest::{list_lines, nearest};
use super::patch::{Anchor, Hunk};

pub(crate) fn apply_hunks(text: &[u8], hunks: &[Hunk]) -> Result<Vec<u8>, String> {
    let lines: Vec<_> = text.lines_with_terminator().collect();
    let mut patched: Vec<&[u8]> = Vec::new();
    let mut done = 0;
    // How far the file has moved from the patch's line numbers.
    let mut drift = 0;
    for (index, hunk) in hunks.iter().enumerate() {
        let old = hunk.lines.iter().filter(|line| line.sign != '+');
        let old: Vec<_> =
            old.map(|line| line.text.trim_start_matches('\u{feff}').trim_end()).collect();
        let start = match &hunk.anchor {
            Anchor::Line(number) => {
                let stated = number.map(|start| start.saturating_sub(usize::from(!old.is_empty())));
                let expected = stated.map(|start| start.saturating_add_signed(drift));
                let start = locate(&lines, &old, done, expected);
                if let (Ok(start), Some(stated)) = (&start, stated) {
                    drift = start.wrapping_sub(stated).cast_signed();
                }
                start.map_err(|places| why_not(text, &old, places))
            }
            Anchor::Text { headings, is_at_end } => seek(&lines, &old, done, headings, *is_at_end)
                .map_err(|sought| match first_match(&lines, &sought, 0) {
                    Some(_) => "stands before its @@ line or the hunk before it. Put the hunks in the file's order.".to_owned(),
                    None if sought != old => format!("has an @@ line that is not in the file. {}", nearest(text, &sought)),
                    None => why_not(text, &sought, Vec::new()),
                }),
        };
        let start = start.map_err(|problem| format!("hunk {} {problem}", index + 1))?;
        patched.extend(&lines[done..start]);
        done = start;
        for line in &hunk.lines {
            match line.sign {
                '+' => patched.push(line.text.as_bytes()),
                ' ' => patched.push(lines[done]),
                _ => {}
            }
            done += usize::from(line.sign != '+');
        }
    }
    patched.extend(&lines[done..]);

    let mut joined = Vec::new();
    for line in patched {
        // What was the last line, and had no end, may not be the last any more.
        if joined.last().is_some_and(|byte| *byte != b'\n') {
            joined.push(b'\n');
        }
        joined.extend(line);
    }
    Ok(joined)
}

/// Why a hunk that fits at `places` cannot be applied.
fn why_not(text: &[u8], old: &[&str], places: Vec<usize>) -> String {
    if old.is_empty() {
        "has no context lines and no line number that fits.".to_owned()
    } else if places.is_empty() {
        format!("does not fit. {}", nearest(text, old))
    } else {
        let lines = list_lines(places.into_iter());
        format!("fits at {lines}, and its line number names none of them. Add context.")
    }
}

/// Where `old` stands at or after `from`: the stated place, or else the only one. If there is no
/// such place, the error lists all that fit.
fn locate(
    lines: &[&[u8]],
    old: &[&str],
    from: usize,
    stated: Option<usize>,
) -> Result<usize, Vec<usize>> {
    let fits = |start: &usize| {
        let window = lines.get(*start..start.saturating_add(old.len())).filter(|_| *start >= from);
        window.is_some_and(|window| {
            window.iter().zip(old).all(|(line, old)| line.trim_end() == old.as_bytes())
        })
    };
    if let Some(start) = stated.filter(fits) {
        return Ok(start);
    }
    let places: Vec<_> = (from..=lines.len()).filter(fits).collect();
    if let [only] = places[..] { Ok(only) } else { Err(places) }
}

/// Where `old` first stands after `from` and the `headings`. The error has the lines that were not found.
fn seek<'a>(
    lines: &[&[u8]],
    old: &[&'a str],
    mut from: usize,
    headings: &'a [String],
    is_at_end: bool,
) -> Result<usize, Vec<&'a str>> {
    let mut last_heading = None;
    for heading in headings {
        // Several chunks may name the same function, which the first has passed.
        match (find_heading(lines, heading, from), find_heading(lines, heading, 0)) {
            (Some(index), _) => (from, last_heading) = (index + 1, Some(index)),
            (None, Some(_)) if !old.is_empty() => {}
            (None, _) => return Err(vec![heading]),
        }
    }
    if old.is_empty() {
        return Ok(if last_heading.is_some() && !is_at_end { from } else { lines.len() });
    }
    if is_at_end {
        from = from.max(lines.len().saturating_sub(old.len()));
    }
    // A chunk may repeat its heading as its first line.
    let at_heading = last_heading.filter(|index| {
        first_match(&lines[..lines.len().min(index + old.len())], old, *index).is_some()
    });
    at_heading
        .filter(|_| !is_at_end)
        .or_else(|| first_match(lines, old, from))
        .ok_or_else(|| old.to_vec())
}

/// A heading may be only the first words of its line, as `def b` is of `def b(self):`.
fn find_heading(lines: &[&[u8]], heading: &str, from: usize) -> Option<usize> {
    let begins = |index: &usize| {
        let rest = lines[*index].trim_start().strip_prefix(heading.as_bytes());
        rest.is_some_and(|rest| {
            !rest.first().is_some_and(|next| next.is_ascii_alphanumeric() || *next == b'_')
        })
    };
    first_match(lines, &[heading], from).or_else(|| (from..lines.len()).find(begins))
}

/// A looser way to compare lines is tried only where a stricter one finds nothing.
fn first_match(lines: &[&[u8]], wanted: &[&str], from: usize) -> Option<usize> {
    let ways: [fn(&str) -> String; 3] = [
        |line| line.trim_end().to_owned(),
        |line| line.trim().to_owned(),
        |line| in_ascii(line.trim()),
    ];
    ways.into_iter().find_map(|normal| {
        let wanted = Vec::from_iter(wanted.iter().map(|line| normal(line)));
        let rest =
            Vec::from_iter(lines.get(from..)?.iter().map(|line| normal(&line.to_str_lossy())));
        Some(from + rest.windows(wanted.len()).position(|window| window == wanted)?)
    })
}

fn in_ascii(line: &str) -> String {
    let plain = |character| match character {
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        '\u{2018}'..='\u{201b}' => '\'',
        '\u{201c}'..='\u{201f}' => '"',
        other if other.is_whitespace() => ' ',
        other => other,
    };
    line.chars().map(plain).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::parse_patch;
    use super::*;

    fn check(text: &str, patch: &str) -> Result<String, String> {
        apply_hunks(text.as_bytes(), &parse_patch(patch)?[0].hunks)
            .map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn the_line_number_chooses_among_equal_places() {
        assert_eq!(
            check("a\n}\nb\n}\n", "@@ -4,1 +4,2 @@\n }\n+NEW\n").unwrap(),
            "a\n}\nb\n}\nNEW\n"
        );
        assert!(
            check("a\n}\nb\n}\n", "@@\n }\n+NEW\n").unwrap_err().contains("fits at lines 2, 4")
        );
    }

    #[test]
    fn patches_as_models_write_them_apply() {
        for patch in [
            "@@\n a\n\n-b\n+c\n\n",
            "```diff\n@@ -7,9 +7,1 @@\n a  \n\n-b\n+c\n```",
            "@@ -1,1 +1,1 @@\r\n a\r\n \r\n-b\r\n+c\r\n",
        ] {
            assert_eq!(check("a\n\nb\n", patch).unwrap(), "a\n\nc\n", "{patch:?}");
        }
    }

    #[test]
    fn a_chunk_without_line_numbers_goes_to_its_first_match() {
        let text = "def a():\n    x = 1\ndef b():\n    x = 1\n    say “hi” — now\n    x = 1\n";
        for (chunks, changed) in [
            ("-    x = 1\n+NEW", vec![2]),
            ("@@ def b():\n-    x = 1\n+NEW", vec![4]),
            ("@@ def b():\n def b():\n-    x = 1\n+NEW", vec![4]),
            ("@@\n-    x = 1\n+NEW\n\n@@\n-x = 1  \n+NEW", vec![2, 4]),
            ("@@ def b():\n-    x = 1\n+NEW\n@@ def b():\n-    x = 1\n+NEW", vec![4, 6]),
            ("@@ -9,1 +9,1 @@\n-    x = 1\n+NEW\n*** End of File", vec![6]),
            ("-    say \"hi\" - now\n+NEW", vec![5]),
            ("@@ def a():\n+NEW", vec![2]),
            ("+NEW", vec![7]),
        ] {
            let patch = format!(
                "<<'EOF'\n *** Begin Patch \r\n*** Update File: f\n{chunks}\n  *** End Patch\nEOF\n"
            );
            let patched = check(text, &patch).unwrap();
            let lines = patched.lines().enumerate().filter(|(_, line)| *line == "NEW");
            assert_eq!(Vec::from_iter(lines.map(|(index, _)| index + 1)), changed, "{chunks}");
        }
    }

    #[test]
    fn a_faulty_patch_without_line_numbers_says_what_is_wrong() {
        for (rest, problem) in [
            ("-a\n+b", "does not end with"),
            ("a\n*** End Patch", "must begin with a space, - or +: a"),
            ("@@ absent\n+b\n*** End Patch", "hunk 1 has an @@ line that is not in the file"),
            ("-a\n*** End Patch\nEOF\nmake test", "any command by itself"),
        ] {
            let error =
                check("a\n", &format!("*** Begin Patch\n*** Update File: f\n{rest}")).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }

    proptest! {
        #![proptest_config(codeauto_testkit::seeded())]
        #[test]
        fn a_diff_of_two_texts_turns_one_into_the_other(old in "((a|b|-- x|\\+\\+ y|@@|)\n){0,12}z?", new in "((a|c|-- x|\\+\\+ y|)\n){0,12}z?", context in 0..4usize) {
            prop_assume!(old != new);
            let diff = similar::TextDiff::from_lines(&old, &new).unified_diff().context_radius(context).header("a/f", "b/f").to_string();
            prop_assert_eq!(check(&old, &diff), Ok(new), "{}", diff);
        }
    }

    #[test]
    fn fuzz_patches() {
        let samples = [
            "*** Begin Patch\n*** Add File: n\n+中\n*** Update File: f\n*** Move to: g\n@@ a\n b\n\n-c\n+d\n*** End of File\n*** Delete File: h\n*** End Patch",
            "@@ -1,18446744073709551615 +1,1 @@\n-a\n+b\n",
            "--- a/f\n+++ b/f\n@@ -1,2 +1,2 @@\n a\n-b\n+中\n@@ -3 +3 @@\n-c\n\\ No newline at end of file\n+d\n",
            "diff --git \"a/\\344\\270\\255\" \"b/x y\"\nold mode 100644\nnew mode 100755\nrename from a\nrename to b\n",
            "```diff\n--- /dev/null\n+++ b/f\t2026\n@@ -0,0 +1 @@\n+a\n@@\n b\n+c\n```",
        ];
        codeauto_testkit::fuzz(&samples, |patch| {
            for file in parse_patch(patch).unwrap_or_default() {
                assert!(apply_hunks(b"a\nb\nc", &file.hunks).unwrap_or_default().is_utf8());
            }
        });
    }
}
