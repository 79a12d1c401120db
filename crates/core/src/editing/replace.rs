//! Replacing one piece of text with another.

use std::collections::BTreeMap;

use bstr::ByteSlice;

use super::nearest::{list_lines, nearest};

/// What to do when the text occurs more than once.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Deserialize, schemars::JsonSchema)]
pub(crate) enum Hits {
    Only,
    First,
    All,
}

pub(crate) fn replace(text: &[u8], old: &str, new: &str, hits: Hits) -> Result<Vec<u8>, String> {
    let (old, new) = (old.replace("\r\n", "\n"), new.replace("\r\n", "\n"));
    if old.is_empty() {
        return Err(
            "the text to replace is empty. To write a whole file, use write_file.".to_owned()
        );
    }
    let Some(first) = text.find(&old) else { return replace_reindented(text, &old, &new) };
    match hits {
        Hits::All => Ok(text.replace(&old, &new)),
        Hits::Only if text[first + 1..].contains_str(&old) => {
            let lines =
                list_lines(text.find_iter(&old).map(|start| text[..start].find_iter("\n").count()));
            Err(format!(
                "the text occurs more than once, at {lines}. Add lines around it to single one out, or set replaceAll."
            ))
        }
        Hits::Only | Hits::First => Ok(text.replacen(&old, &new, 1)),
    }
}

/// Accepts the one place that differs from `old` in the blanks around its lines alone, and indents
/// `new` as the file does.
fn replace_reindented(text: &[u8], old: &str, new: &str) -> Result<Vec<u8>, String> {
    let lines: Vec<_> = text.lines_with_terminator().collect();
    let wanted: Vec<_> = old.lines().collect();
    let not_found = || format!("the text was not found. {}", nearest(text, &wanted));
    let fits = |window: &[&[u8]]| {
        let mut pairs = window.iter().zip(&wanted);
        pairs.all(|(line, wanted)| line.trim_ascii() == wanted.trim_ascii().as_bytes())
    };
    let mut places = lines.windows(wanted.len()).enumerate().filter(|(_, window)| fits(window));
    let (Some((start, window)), None, false) =
        (places.next(), places.next(), old.trim().is_empty())
    else {
        return Err(not_found());
    };

    let mut indents = BTreeMap::new();
    for (line, wanted) in window.iter().zip(&wanted).filter(|(_, wanted)| !wanted.trim().is_empty())
    {
        let actual = indent_of(line);
        // Where indentation has meaning, lines that the model took for equals must be so.
        if *indents.entry(indent_of(wanted.as_bytes())).or_insert(actual) != actual {
            return Err(not_found());
        }
    }
    let mut replaced = lines[..start].concat();
    for line in new.as_bytes().lines_with_terminator() {
        replaced.extend(reindent(line, &indents).ok_or_else(not_found)?);
    }
    if !old.ends_with('\n') && window.last().is_some_and(|line| line.ends_with(b"\n")) {
        replaced.push(b'\n');
    }
    replaced.extend(lines[start + window.len()..].concat());
    Ok(replaced)
}

/// `indents` maps the model's indentation to the file's. `None` if it says nothing about this line.
fn reindent(line: &[u8], indents: &BTreeMap<&[u8], &[u8]>) -> Option<Vec<u8>> {
    if line.trim_ascii().is_empty() {
        return Some(line.to_vec());
    }
    let indent = indent_of(line);
    let tab_width = indents.iter().find_map(|(model, file)| {
        let is_spaces_for_tabs = !file.is_empty()
            && !file.contains(&b' ')
            && !model.is_empty()
            && !model.contains(&b'\t');
        (is_spaces_for_tabs && model.len() % file.len() == 0).then(|| model.len() / file.len())
    });
    let with_tabs = |blanks: &[u8]| {
        tab_width.map_or(blanks.to_vec(), |width| blanks.replace(" ".repeat(width), "\t"))
    };
    let new_indent = match indents.iter().rfind(|(model, _)| indent.starts_with(model)) {
        Some((model, file)) => [file.to_vec(), with_tabs(&indent[model.len()..])].concat(),
        None => tab_width.map(|_| with_tabs(indent))?,
    };
    Some([&new_indent, &line[indent.len()..]].concat())
}

fn indent_of(line: &[u8]) -> &[u8] {
    &line[..line.find_not_byteset(b" \t").unwrap_or(line.len())]
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn check(text: &str, old: &str, new: &str) -> Result<String, String> {
        replace(text.as_bytes(), old, new, Hits::Only)
            .map(|bytes| String::from_utf8(bytes).unwrap())
    }

    #[test]
    fn a_match_that_differs_only_in_indentation_keeps_the_files_own() {
        assert_eq!(
            check("all:\n\tcc a.c\n", "    cc a.c", "    cc b.c\n        more").unwrap(),
            "all:\n\tcc b.c\n\t\tmore\n"
        );
        assert_eq!(
            check("  if a:\n    b\n  c", "if a:\n  b\n", "if a:\n  x\ny\n").unwrap(),
            "  if a:\n    x\n  y\n  c"
        );
        assert!(check("if a:\n  b\nc\n", "  b\n  c", "x").unwrap_err().contains("not found"));
    }

    #[test]
    fn an_ambiguous_match_names_its_lines() {
        assert!(check("x\ny\nx\n", "x", "z").unwrap_err().contains("at lines 1, 3"));
        assert!(check("aaa", "aa", "b").unwrap_err().contains("more than once"));
    }

    #[test]
    fn a_missing_match_shows_the_nearest_text() {
        let error = check("one\nlet total = sum(items);\nthree\n", "let total = sum(item);", "")
            .unwrap_err();
        assert!(error.contains("2|let total = sum(items);"), "{error}");
    }

    proptest! {
        #![proptest_config(codeauto_testkit::seeded())]
        #[test]
        fn the_lines_around_a_replacement_stay(old in "([ \t]{0,3}[ab中]{1,2}\n){1,3}", new in "([ \t]{0,5}[ac]{0,2}\n){0,3}", indent in "[ \t]{0,2}") {
            let in_file: String = old.lines().map(|line| format!("{indent}{line}\n")).collect();
            let without_blanks = |text: &str| text.replace([' ', '\t'], "");
            match check(&format!("  top\n{in_file}\tend"), &old, &new) {
                Ok(edited) => {
                    prop_assert!(edited.starts_with("  top\n") && edited.ends_with("\tend"));
                    prop_assert_eq!(without_blanks(&edited), without_blanks(&format!("top\n{new}end")));
                }
                Err(error) => prop_assert!(!indent.is_empty(), "{}", error),
            }
        }
    }
}
