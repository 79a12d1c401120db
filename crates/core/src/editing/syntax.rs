//! Tells whether an edit has broken a file's syntax, so that the model hears of it before any test does.

use std::path::Path;

use tree_sitter::{Language, Parser};

/// A larger file would make each edit slow.
const MAX_BYTES: usize = 512 << 10;

/// The line, from 1, at which `after` stops parsing. A file that did not parse `before` may have
/// syntax that our grammar lacks, so nothing is said of it.
pub(crate) fn new_syntax_error(path: &Path, before: Option<&str>, after: &str) -> Option<usize> {
    let extension = path.extension()?.to_str()?.to_lowercase();
    let line = first_error(&extension, after)?;
    let was_sound =
        |before: &str| before.len() <= MAX_BYTES && first_error(&extension, before).is_none();
    before.is_none_or(was_sound).then_some(line)
}

fn first_error(extension: &str, text: &str) -> Option<usize> {
    let grammar = match extension {
        _ if text.len() > MAX_BYTES => return None,
        "json" => {
            let options =
                jsonc_parser::ParseOptions { allow_missing_commas: false, ..Default::default() };
            let parsed = jsonc_parser::parse_to_value(text, &options);
            return parsed.err().map(|error| error.line_display());
        }
        "go" => tree_sitter_go::LANGUAGE,
        "java" => tree_sitter_java::LANGUAGE,
        "js" | "jsx" | "mjs" | "cjs" | "tsx" => tree_sitter_typescript::LANGUAGE_TSX,
        "py" | "pyi" => tree_sitter_python::LANGUAGE,
        "rs" => tree_sitter_rust::LANGUAGE,
        "sh" | "bash" => tree_sitter_bash::LANGUAGE,
        "ts" | "mts" | "cts" => tree_sitter_typescript::LANGUAGE_TYPESCRIPT,
        _ => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&Language::from(grammar)).ok()?;
    let tree = parser.parse(text, None)?;
    let mut node = Some(tree.root_node()).filter(|root| root.has_error())?;
    while let Some(child) = node.children(&mut node.walk()).find(|child| child.has_error()) {
        node = child;
    }
    Some(node.start_position().row + 1)
}
