//! Tells whether an edit has broken a file's syntax, so that the model hears of it before any test does.

use std::path::Path;

use tree_sitter::{Language, Node, Parser};

/// A larger file would make each edit slow.
const MAX_BYTES: usize = 512 << 10;

/// The line, from 1, at which `after` stops parsing. A file that did not parse `before` may have
/// syntax that our grammar lacks, so nothing is said of it.
pub(crate) fn new_syntax_error(path: &Path, before: Option<&str>, after: &str) -> Option<usize> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    // Comments and trailing commas are wrong only in a file that had none.
    let as_strict_json = |text| serde_json::from_str::<serde::de::IgnoredAny>(text);
    if extension == "json"
        && after.len() <= MAX_BYTES
        && before.is_some_and(|before| as_strict_json(before).is_ok())
    {
        return as_strict_json(after).err().map(|error| error.line());
    }
    let line = first_error(&extension, after)?;
    let was_sound =
        |before: &str| before.len() <= MAX_BYTES && first_error(&extension, before).is_none();
    before.is_none_or(was_sound).then_some(line)
}

/// The grammar for the files with this extension.
pub fn grammar(extension: &str) -> Option<Language> {
    let grammar = match extension {
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "js" | "jsx" | "mjs" | "cjs" | "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "rs" => tree_sitter_rust::LANGUAGE,
        "sh" | "bash" => tree_sitter_bash::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        _ => return None,
    };
    Some(grammar.into())
}

fn first_error(extension: &str, text: &str) -> Option<usize> {
    if text.len() > MAX_BYTES {
        return None;
    }
    if extension == "json" {
        let options =
            jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
        return jsonc_parser::parse_to_value(text, &options)
            .err()
            .map(|error| error.line_display());
    }
    let mut parser = Parser::new();
    parser.set_language(&grammar(extension)?).ok()?;
    let tree = parser.parse(text, None)?;
    let mut node = tree.root_node();
    if !node.has_error() {
        return if extension.starts_with("py") { first_wrong_indent(node) } else { None };
    }
    while let Some(child) = node.children(&mut node.walk()).find(|child| child.has_error()) {
        node = child;
    }
    Some(node.start_position().row + 1)
}

/// The grammar of Python takes an empty block, and statements that do not line up.
fn first_wrong_indent(root: Node<'_>) -> Option<usize> {
    let mut open = vec![root];
    while let Some(node) = open.pop() {
        let children =
            Vec::from_iter(node.named_children(&mut node.walk()).filter(|child| !child.is_extra()));
        if node.kind() == "block" && children.is_empty() {
            return Some(node.start_position().row + 1);
        }
        for pair in children.windows(2).filter(|_| matches!(node.kind(), "block" | "module")) {
            let (first, next) = (children[0].start_position(), pair[1].start_position());
            if next.row > pair[0].end_position().row && next.column != first.column {
                return Some(next.row + 1);
            }
        }
        open.extend(children.into_iter().rev());
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_an_edit_has_broken_is_reported() {
        for (name, before, after, line) in [
            ("a.py", "", "def f():\n    a = 1; b = 2\n  # c\n    return a\n", None),
            ("a.py", "", "def f():\nreturn 1\n", Some(1)),
            ("a.py", "", "def f():\n    a = 1\n   return a\n", Some(3)),
            ("a.py", "", "a = 1\n    b = 2\n", Some(2)),
            ("a.json", "{}", "{\"a\": 1,\n}", Some(2)),
            ("a.json", "{} // settings", "{\"a\": 1,}", None),
            ("a.rs", "fn (", "fn ((", None),
        ] {
            assert_eq!(new_syntax_error(Path::new(name), Some(before), after), line, "{after}");
        }
    }
}
