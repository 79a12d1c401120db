//! Source text as a syntax tree, without comments, layout, needless brackets or the style of its quotes.
//!
//! The grammars name most things alike, so the rest of `syntax` lists the kinds of node of all
//! languages side by side.

use std::ops::Range;
use std::sync::LazyLock;

use codeauto_core::internal::grammar;
use regex::{Captures, Regex};
use tree_sitter::Parser;

use super::Language;

/// What lies deeper is kept as text, so that no file can overflow the stack.
const MAX_DEPTH: usize = 150;
const PUNCTUATION: [&str; 10] = ["(", ")", "[", "]", "{", "}", ",", ";", ".", "\n"];
const STRINGS: [&str; 6] = [
    "interpreted_string_literal",
    "raw_string",
    "raw_string_literal",
    "string",
    "string_literal",
    "template_string",
];
const FUNCTIONS: [&str; 12] = [
    "arrow_function",
    "closure_expression",
    "constructor_declaration",
    "func_literal",
    "function_declaration",
    "function_definition",
    "function_expression",
    "function_item",
    "lambda",
    "lambda_expression",
    "method_declaration",
    "method_definition",
];
const IMPORTS: [&str; 7] = [
    "extern_crate_declaration",
    "future_import_statement",
    "import_declaration",
    "import_from_statement",
    "import_statement",
    "package_clause",
    "use_declaration",
];

/// The grammar leaves a macro's arguments unparsed. Blanking these makes calls and arrays of the usual ones.
static RUST_MACROS: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\b(assert(?:_eq|_ne)?)!(\()|\bvec!(\[)").ok());

#[derive(Debug, Default)]
pub(super) struct Node {
    /// As the grammar calls it, but every string is a `string`.
    pub(super) kind: String,
    /// What it is to its parent, such as `name` or `condition`. It may be empty.
    pub(super) field: String,
    /// Only a leaf has one. A string's is `"` and then its content.
    pub(super) text: String,
    /// Its bytes in the source, with its decorators and attributes.
    pub(super) span: Range<usize>,
    /// It is a keyword or an operator.
    pub(super) is_symbol: bool,
    pub(super) children: Vec<Node>,
}

/// `None` for a language that has no grammar here.
pub(super) fn parse(path: &str, source: &str) -> Option<Node> {
    let language = Language::of_file(path, source);
    // A script may have no extension, so the usual one of its language stands for it.
    let extension = match language {
        Language::Rust => "rs",
        Language::Python => "py",
        Language::Script if path.ends_with("ts") => "ts",
        Language::Script => "tsx",
        Language::Go => "go",
        Language::Java => "java",
        Language::Shell => "sh",
        _ => return None,
    };
    let mut parser = Parser::new();
    parser.set_language(&grammar(extension)?).ok()?;
    let tree = match RUST_MACROS.as_ref().filter(|_| language == Language::Rust) {
        Some(macros) => {
            let blanked = macros.replace_all(source, |found: &Captures<'_>| match found.get(1) {
                Some(name) => format!("{} (", name.as_str()),
                None => "    [".to_owned(),
            });
            parser.parse(blanked.as_bytes(), None)?
        }
        None => parser.parse(source, None)?,
    };
    Some(Converter { source, language }.convert(tree.root_node(), 0))
}

struct Converter<'a> {
    source: &'a str,
    language: Language,
}

impl Converter<'_> {
    fn convert(&self, raw: tree_sitter::Node<'_>, depth: usize) -> Node {
        let mut node = Node {
            kind: raw.kind().to_owned(),
            span: raw.byte_range(),
            is_symbol: !raw.is_named(),
            ..Node::default()
        };
        let text = self.source.get(raw.byte_range()).unwrap_or_default();
        if raw.is_named() && STRINGS.contains(&raw.kind()) {
            node.kind = "string".to_owned();
            node.text = string_content(text);
        } else if depth > 0 && (raw.child_count() == 0 || depth > MAX_DEPTH) {
            node.text = text.to_owned();
        } else {
            node.children = self.children(raw, depth);
        }
        let is_wrapper = node.is(&["formal_parameters", "parenthesized_expression"])
            || node.is(&["literal_element", "required_parameter"]);
        if is_wrapper && node.children.len() == 1 {
            return node.children.swap_remove(0);
        }
        if node.is(&["decorated_definition"])
            && let Some(mut definition) = node.children.pop()
        {
            definition.adopt(node.children);
            return definition;
        }
        node
    }

    fn children(&self, raw: tree_sitter::Node<'_>, depth: usize) -> Vec<Node> {
        let mut children = Vec::new();
        let mut attributes = Vec::new();
        let mut cursor = raw.walk();
        let mut has_child = cursor.goto_first_child();
        while has_child {
            let field = cursor.field_name().unwrap_or_default().to_owned();
            let mut child = Node { field, ..self.convert(cursor.node(), depth + 1) };
            has_child = cursor.goto_next_sibling();
            if self.is_noise(raw.kind(), &child) {
                continue;
            }
            if child.is(&["attribute_item"]) {
                attributes.push(child);
            } else if child.is(&["statement_list"]) {
                children.append(&mut child.children);
            } else {
                child.adopt(std::mem::take(&mut attributes));
                children.push(child);
            }
        }
        children
    }

    fn is_noise(&self, parent: &str, child: &Node) -> bool {
        if child.kind.ends_with("comment") {
            return !child.text.starts_with("//go:build");
        }
        if self.language == Language::Python {
            let is_docstring = match &child.children[..] {
                [only] if child.is(&["expression_statement"]) => only.is(&["string"]),
                _ => child.is(&["string"]) && ["block", "module"].contains(&parent),
            };
            if is_docstring
                || child.is(&["type", "->", ":", "line_continuation"]) && parent != "slice"
            {
                return true;
            }
        }
        child.is_symbol && PUNCTUATION.contains(&child.kind.as_str())
    }
}

fn string_content(literal: &str) -> String {
    let Some(start) = literal.find(['"', '\'', '`']) else { return literal.to_owned() };
    let (prefix, quoted) = literal.split_at(start);
    let quoted = quoted.trim_end_matches('#');
    let is_triple = quoted.len() >= 6 && quoted.get(..3) == Some(&quoted[..1].repeat(3));
    let width = if is_triple { 3 } else { 1 };
    let content = quoted.get(width..quoted.len().saturating_sub(width)).unwrap_or_default();
    let content = content.replace("\\\"", "\"").replace("\\'", "'").replace("\r\n", "\n");
    format!("{}\"{content}", prefix.trim_matches(['u', '#']))
}

impl Node {
    pub(super) fn is(&self, kinds: &[&str]) -> bool {
        kinds.contains(&self.kind.as_str())
    }

    pub(super) fn child(&self, field: &str) -> Option<&Self> {
        self.children.iter().find(|child| child.field == field)
    }

    /// The children that are no keywords or operators.
    pub(super) fn parts(&self) -> impl DoubleEndedIterator<Item = &Self> {
        self.children.iter().filter(|child| !child.is_symbol)
    }

    /// Itself and all below it, in the order of the source.
    pub(super) fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let node = stack.pop()?;
            stack.extend(node.children.iter().rev());
            Some(node)
        })
    }

    pub(super) fn words(&self) -> impl Iterator<Item = &str> {
        self.descendants().filter(|node| node.is_name()).map(|node| node.text.as_str())
    }

    /// Two nodes that differ only in layout have the same form.
    pub(super) fn form(&self) -> String {
        let mut form = String::new();
        for node in self.descendants() {
            let label = if node.children.is_empty() { &node.text } else { &node.kind };
            // An empty list is a leaf whose text is its punctuation, which has been dropped.
            form.push_str(&format!("{label}\0{}\0", node.children.len()));
            if node.text.is_empty() && node.children.is_empty() {
                form.push_str(&node.kind);
            }
        }
        form
    }

    pub(super) fn name(&self) -> Option<&str> {
        self.child("name").map(|name| name.text.as_str())
    }

    pub(super) fn is_name(&self) -> bool {
        self.children.is_empty() && (self.kind.contains("identifier") || self.is(&["word"]))
    }

    pub(super) fn is_function(&self) -> bool {
        !self.is_symbol && self.is(&FUNCTIONS)
    }

    pub(super) fn is_call(&self) -> bool {
        self.is(&["call", "call_expression", "macro_invocation", "method_invocation"])
    }

    pub(super) fn is_import(&self) -> bool {
        let requires = |part: &Self| {
            part.child("value").is_some_and(|value| value.callee().first() == Some(&"require"))
        };
        self.is(&IMPORTS)
            || (self.is(&["lexical_declaration", "variable_declaration"])
                && self.parts().any(requires))
    }

    /// The names in a chain of calls, without those in its arguments: `expect(a).not.toBe(b)` has three.
    pub(super) fn callee(&self) -> Vec<&str> {
        if self.is_name() {
            return vec![&self.text];
        }
        let is_link = |part: &&Self| {
            part.field != "arguments"
                && !part.is(&["token_tree", "type_arguments"])
                && !part.is_function()
        };
        self.parts().filter(is_link).flat_map(Self::callee).collect()
    }

    pub(super) fn arguments(&self) -> Vec<&Self> {
        self.child("arguments").into_iter().flat_map(Self::parts).collect()
    }

    /// What it assigns to, and the value.
    pub(super) fn assignment(&self) -> Option<(&Self, &Self)> {
        let (target, value) = match self.kind.as_str() {
            "assignment"
            | "assignment_expression"
            | "assignment_statement"
            | "short_var_declaration" => ("left", "right"),
            "const_item" | "const_spec" | "static_item" | "var_spec" | "variable_declarator" => {
                ("name", "value")
            }
            "let_declaration" => ("pattern", "value"),
            _ => return None,
        };
        self.child(target).zip(self.child(value))
    }

    /// Its decorators, attributes or annotations.
    pub(super) fn marks(&self) -> impl Iterator<Item = &Self> {
        let modifiers = self.parts().filter(|part| part.is(&["modifiers"])).flat_map(Self::parts);
        self.parts().filter(|part| part.is(&["attribute_item", "decorator"])).chain(modifiers)
    }

    /// The expression of a statement that is only that.
    pub(super) fn expression(&self) -> &Self {
        match self.parts().next_back() {
            Some(inner) if self.is(&["await", "await_expression", "expression_statement"]) => {
                inner.expression()
            }
            _ => self,
        }
    }

    fn adopt(&mut self, marks: Vec<Self>) {
        self.span.start = marks.first().map_or(self.span.start, |first| first.span.start);
        self.children.splice(0..0, marks);
    }
}
