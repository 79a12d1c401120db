//! The tests that live in the comments and strings of source files.

use similar::{DiffTag, TextDiff};

use super::Language;

/// `new` with the examples that it has changed as they are in `old`. `None` if it has changed none. One
/// that is only removed is missed by name, as any test is.
pub(super) fn with_old_examples(path: &str, old: &str, new: &str) -> Option<String> {
    let find = match Language::of(path) {
        Language::Python if old.contains(">>>") => python_examples,
        Language::Rust if old.contains("```") => rust_examples,
        _ => return None,
    };
    let [old_lines, new_lines] = [old, new].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let in_old = find(&old_lines);
    let in_new = find(&new_lines);
    let mut text = String::new();
    for step in TextDiff::configure().diff_slices(&old_lines, &new_lines).ops() {
        let theirs = step.old_range().filter(|index| in_old[*index]);
        let mut theirs: String = theirs.map(|index| old_lines[index]).collect();
        let is_changed = step.tag() == DiffTag::Replace && !theirs.is_empty();
        for index in step.new_range() {
            if is_changed && in_new[index] {
                text.push_str(&std::mem::take(&mut theirs));
            } else {
                text.push_str(new_lines[index]);
            }
        }
    }
    let words = |text: &str| String::from_iter(text.split_whitespace());
    (words(&text) != words(new)).then_some(text)
}

/// For each line, whether it is an example's. That runs from `>>>` to a blank line or the string's end.
fn python_examples(lines: &[&str]) -> Vec<bool> {
    let mut is_inside = false;
    let mut found = Vec::new();
    for line in lines.iter().map(|line| line.trim()) {
        let is_end = line.is_empty() || line.starts_with("\"\"\"") || line.starts_with("'''");
        is_inside = line.starts_with(">>>") || (is_inside && !is_end);
        found.push(is_inside);
        is_inside &= !line.ends_with("\"\"\"");
    }
    found
}

/// The same for the code blocks in documentation comments, with their fences.
fn rust_examples(lines: &[&str]) -> Vec<bool> {
    let mut is_inside = false;
    let mut found = Vec::new();
    for line in lines.iter().map(|line| line.trim()) {
        let comment = line.strip_prefix("///").or(line.strip_prefix("//!"));
        let is_fence = comment.is_some_and(|text| text.trim_start().starts_with("```"));
        is_inside = comment.is_some() && is_inside != is_fence;
        found.push(is_inside || is_fence);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_example_is_put_back_beside_the_new_code() {
        let python = |result: &str, code: &str| {
            format!(
                "def f():\n    \"\"\"\n    >>> f()\n    {result}\n    \"\"\"\n    return {code}\n"
            )
        };
        assert_eq!(
            with_old_examples("a.py", &python("1", "1"), &python("2", "2")),
            Some(python("1", "2"))
        );
        assert_eq!(
            with_old_examples("a.py", &python("1", "1"), &python("1\n    >>> f()\n    1", "2 - 1")),
            None
        );
        let rust = |fence: &str, code: &str| {
            format!("/// ```{fence}\n/// assert_eq!(f(), 1);\n/// ```\nfn f() -> u8 {{ {code} }}\n")
        };
        assert_eq!(
            with_old_examples("a.rs", &rust("", "1"), &rust("ignore", "2")),
            Some(rust("", "2"))
        );
    }
}
