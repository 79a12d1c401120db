//! The mutants that change one operator, condition, constant or statement.

use std::ops::Range;

use super::{ChangedFile, Leaf, Mutant, Rank};
use crate::syntax::Language;
use crate::syntax::outline::is_for_tests;
use crate::syntax::tree::Node;

const SWAPS: [(&str, &str); 30] = [
    ("==", "!="),
    ("!=", "=="),
    ("===", "!=="),
    ("!==", "==="),
    ("=", "!="),
    ("<", ">="),
    (">", "<="),
    ("<=", ">"),
    (">=", "<"),
    ("-eq", "-ne"),
    ("-ne", "-eq"),
    ("-lt", "-ge"),
    ("-gt", "-le"),
    ("is", "is not"),
    ("is not", "is"),
    ("in", "not in"),
    ("not in", "in"),
    ("&&", "||"),
    ("||", "&&"),
    ("and", "or"),
    ("or", "and"),
    ("??", "&&"),
    ("+", "-"),
    ("-", "+"),
    ("*", "+"),
    ("/", "*"),
    ("//", "*"),
    ("%", "*"),
    ("+=", "-="),
    ("-=", "+="),
];
const TRUTHS: [(&str, &str); 4] =
    [("True", "False"), ("False", "True"), ("true", "false"), ("false", "true")];
const OPERATIONS: [&str; 7] = [
    "augmented_assignment",
    "augmented_assignment_expression",
    "binary_expression",
    "binary_operator",
    "boolean_operator",
    "comparison_operator",
    "compound_assignment_expr",
];
pub(super) const BLOCKS: [&str; 7] = [
    "block",
    "compound_statement",
    "constructor_body",
    "do_group",
    "module",
    "program",
    "statement_block",
];
/// The first word of a call that only logs, in lower case and without underscores.
const LOGGERS: [&str; 14] = [
    "console", "dbg", "debug", "error", "info", "klog", "log", "logger", "logging", "logrus",
    "slog", "trace", "tracing", "warn",
];
const STUBS: [&str; 4] =
    ["NotImplementedError", "UnsupportedOperationException", "todo", "unimplemented"];

/// These say nothing of what the code does.
const DECLARATIONS: [&str; 5] = [
    "assert_statement",
    "attribute_item",
    "interface_declaration",
    "type_alias_declaration",
    "type_annotation",
];

pub(super) fn in_tree(file: &ChangedFile<'_>, root: &Node) -> Vec<Mutant> {
    let mut mutator = Mutator { file, statement: 0, found: Vec::new() };
    mutator.visit(root, false);
    mutator.found
}

/// Without a tree, an operator is known by the spaces around it.
pub(super) fn in_tokens(file: &ChangedFile<'_>, tokens: &[Leaf]) -> Vec<Mutant> {
    let mut mutator = Mutator { file, statement: 0, found: Vec::new() };
    for Leaf { text, span } in tokens.iter().filter(|token| file.has_changed(&token.span)) {
        let (before, rest) = file.source.split_at(span.start);
        let line = before.rsplit('\n').next().unwrap_or_default();
        if line.trim_start().split(|c: char| !c.is_alphanumeric()).next().is_some_and(is_logger) {
            continue;
        }
        mutator.statement = span.start;
        let word = rest.split(' ').next().unwrap_or_default();
        let is_operator = line.ends_with(' ') && !["=", "in", "is"].contains(&word);
        match swapped(&SWAPS, word).filter(|_| is_operator) {
            Some(other) => mutator.add(&(span.start..span.start + word.len()), other, Rank::Logic),
            None => mutator.replace_constant(text, span),
        }
    }
    mutator.found
}

struct Mutator<'a> {
    file: &'a ChangedFile<'a>,
    /// Where the statement begins that is being visited.
    statement: usize,
    found: Vec<Mutant>,
}

impl Mutator<'_> {
    fn visit(&mut self, parent: &Node, is_in_function: bool) {
        let outer = self.statement;
        let is_in_function = is_in_function || parent.is_function();
        for node in &parent.children {
            if !self.file.has_changed(&node.span) || is_off_limits(node) {
                continue;
            }
            let is_statement = parent.is(&BLOCKS) && !node.is_symbol;
            self.statement = if is_statement { node.span.start } else { outer };
            if is_statement && self.can_be_left_out(node, is_in_function) {
                let nothing = match self.file.language {
                    Language::Python => "pass",
                    Language::Shell => ":",
                    _ => ";",
                };
                self.add(&node.span, nothing, Rank::Statement);
            }
            self.replace(parent, node);
            self.visit(node, is_in_function);
        }
    }

    fn replace(&mut self, parent: &Node, node: &Node) {
        let language = self.file.language;
        let span = &node.span;
        let Some(text) = self.file.source.get(span.clone()) else { return };
        let is_condition = node.field == "condition"
            && parent.is(&["elif_clause", "if_expression", "if_statement", "ternary_expression"])
            && !node.kind.starts_with("let_");
        if is_condition && language != Language::Shell {
            let not = if language == Language::Python { "not " } else { "!" };
            self.add(span, &format!("{not}({text})"), Rank::Logic);
        } else if parent.is(&OPERATIONS) && (node.is_symbol || node.field == "operator") {
            let joins_text =
                text.starts_with('+') && parent.parts().any(|part| part.is(&["string"]));
            if let Some(other) = swapped(&SWAPS, text).filter(|_| !joins_text) {
                self.add(span, other, Rank::Logic);
            }
        } else if node.is(&["string"]) {
            let (opening, rest) = text.split_at(length_of_opening(text));
            self.add(span, &format!("{opening}XX{rest}"), Rank::Text);
        } else if node.children.is_empty() {
            self.replace_constant(text, span);
        } else if parent.is(&["return_statement"])
            && matches!(language, Language::Python | Language::Script)
        {
            // A test that only asks for some result would notice `None`, and does not notice this.
            self.add(span, "(\"XX\")", Rank::Result);
        }
    }

    fn replace_constant(&mut self, text: &str, span: &Range<usize>) {
        // Such as a shell's `$1`, or a tuple's `.0`.
        let is_position = self.file.source[..span.start].ends_with(['$', '{', '.']);
        if let Some(other) = swapped(&TRUTHS, text) {
            self.add(span, other, Rank::Constant);
        } else if !is_position && let Ok(number) = text.parse::<u32>() {
            self.add(span, &(u64::from(number) + 1).to_string(), Rank::Constant);
        }
    }

    /// To leave out a declaration or an export would only make a name unknown.
    fn can_be_left_out(&self, statement: &Node, is_in_function: bool) -> bool {
        let is_value_of_block =
            self.file.language == Language::Rust && !statement.is(&["expression_statement"]);
        if is_value_of_block {
            return false;
        }
        let inner = statement.expression();
        match inner.kind.as_str() {
            "command" => {
                inner.words().next().is_none_or(|program| ![":", "true"].contains(&program))
            }
            // Python declares a variable by assigning to it.
            "assignment" => {
                is_in_function && inner.child("left").is_some_and(|target| !target.is_name())
            }
            kind if kind.contains("assign") || kind == "inc_statement" => is_in_function,
            kind => {
                inner.is_call()
                    || ["break", "continue", "raise", "throw"]
                        .iter()
                        .any(|jump| kind.starts_with(jump))
            }
        }
    }

    fn add(&mut self, span: &Range<usize>, replacement: &str, rank: Rank) {
        if let Some(line) = self.file.first_changed_line(span) {
            // What was on the line before says less about the change.
            let rank = if self.file.has_new_leaf(span) { rank } else { Rank::Unchanged };
            let span = span.clone();
            let replacement = replacement.to_owned();
            self.found.push(Mutant { line, rank, span, replacement, statement: self.statement });
        }
    }
}

/// A fault there would show nothing of what the code does.
pub(super) fn is_off_limits(node: &Node) -> bool {
    let inner = node.expression();
    let is_stub = (node.is(&["raise_statement", "throw_statement"]) || inner.is_call())
        && node.words().next().is_some_and(|word| STUBS.contains(&word));
    // Such as `__all__` and `__version__`.
    let is_metadata = inner.assignment().is_some_and(|(target, _)| target.text.starts_with("__"));
    let is_signature = node.marks().flat_map(Node::words).any(|word| word == "overload");
    is_stub
        || is_signature
        || is_metadata
        || logs(inner)
        || node.is_import()
        || node.is(&DECLARATIONS)
        || is_for_tests(node)
}

fn logs(node: &Node) -> bool {
    let callee = if node.is_call() { node.callee() } else { Vec::new() };
    match callee[..] {
        ["self" | "this", name, _, ..] | [name, _, ..] => is_logger(name),
        [name] => is_logger(name) && node.is(&["macro_invocation"]),
        [] => false,
    }
}

fn is_logger(word: &str) -> bool {
    LOGGERS.contains(&word.trim_matches('_').to_lowercase().as_str())
}

fn swapped(table: &[(&str, &'static str)], text: &str) -> Option<&'static str> {
    table.iter().find(|(from, _)| *from == text).map(|(_, to)| *to)
}

/// Of a string's prefix and its quotes.
fn length_of_opening(literal: &str) -> usize {
    let Some(quote) = literal.find(['"', '\'', '`']) else { return 0 };
    let quoted = &literal[quote..];
    let is_triple = quoted.len() >= 6 && quoted.starts_with(&quoted[..1].repeat(3));
    quote + if is_triple { 3 } else { 1 }
}
