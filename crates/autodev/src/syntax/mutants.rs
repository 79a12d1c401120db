//! Breaks the lines that a change has touched, each in a small way that still parses.

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::{Duration, Instant};

use codeauto_core::internal::text::one_line;
use similar::{Algorithm, DiffTag, capture_diff_slices_deadline};

use super::Language;
use super::assertions::assignment;
use super::outline::is_for_tests;
use super::tokens::tokenize;
use super::tree::{Node, parse};

const DIFF_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_HUNKS: usize = 12;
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
const BLOCKS: [&str; 7] = [
    "block",
    "compound_statement",
    "constructor_body",
    "do_group",
    "module",
    "program",
    "statement_block",
];
/// The first word of a call that only logs, in lower case and without underscores.
const LOGGERS: [&str; 13] = [
    "console", "dbg", "debug", "error", "info", "klog", "log", "logger", "logging", "logrus",
    "slog", "trace", "tracing",
];
const STUBS: [&str; 4] =
    ["NotImplementedError", "UnsupportedOperationException", "todo", "unimplemented"];

/// One way to break a file.
pub(crate) struct Mutant {
    /// From 1.
    pub(crate) line: usize,
    /// The lower, the more likely it is to build and to matter.
    pub(crate) rank: u8,
    span: Range<usize>,
    replacement: String,
    /// Where the statement that holds it begins.
    statement: usize,
}

/// How the code of a file has changed, comments and layout aside.
#[derive(Default)]
pub(crate) struct CodeChange {
    pub(crate) mutants: Vec<Mutant>,
    pub(crate) removes_code: bool,
}

impl CodeChange {
    /// `None` for a file that is no program.
    pub(crate) fn of(path: &str, old: &str, new: &str) -> Option<Self> {
        let language = Language::of_file(path, if new.is_empty() { old } else { new });
        if !language.is_program() {
            return None;
        }
        let (old_root, root) = (parse(path, old), parse(path, new));
        let (before, after) =
            (leaves(old, old_root.as_ref(), language), leaves(new, root.as_ref(), language));
        let texts = |leaves: &[(String, Range<usize>)]| {
            Vec::from_iter(leaves.iter().map(|leaf| leaf.0.clone()))
        };
        let deadline = Some(Instant::now() + DIFF_TIMEOUT);
        let mut change = Self::default();
        let mut changed = BTreeSet::new();
        for step in capture_diff_slices_deadline(
            Algorithm::Patience,
            &texts(&before),
            &texts(&after),
            deadline,
        ) {
            if step.tag() != DiffTag::Equal {
                change.removes_code |= !step.old_range().is_empty();
                changed.extend(after[step.new_range()].iter().map(|leaf| leaf.1.start));
            }
        }
        let line_starts = new.match_indices('\n').map(|(index, _)| index + 1).collect();
        let mut mutator =
            Mutator { source: new, language, changed, line_starts, found: Vec::new() };
        match &root {
            // Bytes that are not UTF-8 could not be written back as they were.
            _ if new.contains('\u{fffd}') => {}
            Some(root) => {
                mutator.visit(root, 0, false);
                mutator.take_back_hunks(path, old, root);
            }
            None => mutator.visit_tokens(&after),
        }
        change.mutants = mutator.found;
        Some(change)
    }
}

/// The texts of the code and where they stand, without Rust's tests.
fn leaves(source: &str, root: Option<&Node>, language: Language) -> Vec<(String, Range<usize>)> {
    let Some(root) = root else {
        return tokenize(source, language).into_iter().map(|it| (it.text, it.span)).collect();
    };
    let code = root.parts().filter(|part| !is_for_tests(part)).flat_map(Node::descendants);
    code.filter(|node| node.children.is_empty())
        .map(|it| (it.text.clone(), it.span.clone()))
        .collect()
}

impl Mutant {
    /// The file with the fault in it. What it replaces stays as a comment, so that a test that only
    /// reads the source does not notice.
    pub(crate) fn apply(&self, path: &str, source: &str) -> String {
        let start = source[..self.statement].rfind('\n').map_or(0, |index| index + 1);
        let end = source[self.span.end..].find('\n').map_or(source.len(), |it| self.span.end + it);
        let mark = if Language::of_file(path, source).has_hash_comments() { "#" } else { "//" };
        let (head, tail) = source.split_at(start);
        // A BOM has to stay first.
        let bom = &tail[..tail.len() - tail.trim_start_matches('\u{feff}').len()];
        let start = (start + bom.len()).min(self.span.start);
        let comment: String = source[start..end]
            .lines()
            .map(|line| format!("{mark} {}\n", line.trim_end()))
            .collect();
        let (before, after) = (&source[start..self.span.start], &source[self.span.end..]);
        format!("{head}{bom}{comment}{before}{}{after}", self.replacement)
    }

    /// Such as "`<` made `>=`".
    pub(crate) fn describe(&self, source: &str) -> String {
        let original = one_line(&source[self.span.clone()], 60);
        match self.replacement.as_str() {
            other if original.is_empty() => format!("`{}` put back", one_line(other, 70)),
            "" | ":" | "pass" | ";" => format!("`{original}` left out"),
            other => format!("`{original}` made `{}`", one_line(other, 70)),
        }
    }
}

struct Mutator<'a> {
    source: &'a str,
    language: Language,
    /// Where each leaf begins that the change has brought.
    changed: BTreeSet<usize>,
    line_starts: Vec<usize>,
    found: Vec<Mutant>,
}

impl Mutator<'_> {
    fn visit(&mut self, node: &Node, statement: usize, is_in_function: bool) {
        if self.is_off_limits(node) {
            return;
        }
        let is_in_function = is_in_function || node.is_function();
        for child in &node.children {
            let is_statement = node.is(&BLOCKS) && !child.is_symbol;
            let statement = if is_statement { child.span.start } else { statement };
            if self.is_off_limits(child) {
                continue;
            }
            if is_statement && self.can_be_left_out(child, is_in_function) {
                let nothing = match self.language {
                    Language::Python => "pass",
                    Language::Shell => ":",
                    _ => ";",
                };
                self.add(&child.span, nothing, 2, statement);
            }
            self.replace(node, child, statement);
            self.visit(child, statement, is_in_function);
        }
    }

    fn replace(&mut self, parent: &Node, node: &Node, statement: usize) {
        let Some(text) = self.source.get(node.span.clone()) else { return };
        let is_condition = node.field == "condition"
            && parent.is(&["elif_clause", "if_expression", "if_statement", "ternary_expression"])
            && !node.kind.starts_with("let_");
        if is_condition && self.language != Language::Shell {
            let not = if self.language == Language::Python { "not " } else { "!" };
            self.add(&node.span, &format!("{not}({text})"), 1, statement);
        } else if parent.is(&OPERATIONS) && (node.is_symbol || node.field == "operator") {
            // Only a shell compares with a single `=`, and a number or text is all that `+` tells apart.
            let joins_text =
                text.starts_with('+') && parent.parts().any(|part| part.is(&["string"]));
            if let Some(other) = swapped(&SWAPS, text).filter(|_| !joins_text) {
                self.add(&node.span, other, 1, statement);
            }
        } else if node.is(&["string"]) {
            let content = text.find(['"', '\'', '`']).map_or(0, |quote| {
                let is_triple = text.len() >= quote + 6
                    && text[quote..].starts_with(&text[quote..=quote].repeat(3));
                quote + if is_triple { 3 } else { 1 }
            });
            self.add(
                &node.span,
                &format!("{}XX{}", &text[..content], &text[content..]),
                4,
                statement,
            );
        } else if node.children.is_empty() {
            self.replace_literal(text, &node.span, statement);
        } else if parent.is(&["return_statement"]) && !node.is_symbol {
            match self.language {
                Language::Python => self.add(&node.span, "\"XX\"", 5, statement),
                Language::Script => self.add(&node.span, "(\"XX\")", 5, statement),
                _ => {}
            }
        }
    }

    fn replace_literal(&mut self, text: &str, span: &Range<usize>, statement: usize) {
        let is_parameter = self.source[..span.start].ends_with(['$', '{', '.']);
        if let Some(other) = swapped(&TRUTHS, text) {
            self.add(span, other, 3, statement);
        } else if let Some(number) = text.parse::<u32>().ok().filter(|_| !is_parameter) {
            self.add(span, &(u64::from(number) + 1).to_string(), 3, statement);
        }
    }

    /// A test for a fix may notice nothing but the old fault. So each hunk is also put back as it was,
    /// unless that would only make a name unknown.
    fn take_back_hunks(&mut self, path: &str, old: &str, root: &Node) {
        let old_lines = Vec::from_iter(old.split_inclusive('\n'));
        let lines = Vec::from_iter(self.source.split_inclusive('\n'));
        let deadline = Some(Instant::now() + DIFF_TIMEOUT);
        let hunks = capture_diff_slices_deadline(Algorithm::Patience, &old_lines, &lines, deadline);
        for hunk in hunks.iter().filter(|hunk| hunk.tag() != DiffTag::Equal).take(MAX_HUNKS) {
            let span = self.start_of(hunk.new_range().start)..self.start_of(hunk.new_range().end);
            let Some(item) = root
                .parts()
                .find(|item| item.span.start <= span.start && span.start < item.span.end)
            else {
                continue;
            };
            let is_within = |node: &&Node| span.contains(&node.span.start);
            let is_around = |node: &Node| {
                node.is_function() && node.span.start < span.start && span.start < node.span.end
            };
            let mut new_leaves = item
                .descendants()
                .filter(is_within)
                .filter(|it| it.children.is_empty() && self.changed.contains(&it.span.start));
            let is_about_behaviour = match item.descendants().any(is_around) {
                true => !item.descendants().filter(is_within).any(Node::is_function),
                false => hunk.tag() == DiffTag::Replace && new_leaves.all(|leaf| !leaf.is_name()),
            };
            let only_logs = item.descendants().filter(is_within).take(1).any(logs);
            if !is_about_behaviour
                || only_logs
                || is_for_tests(item)
                || is_metadata(item.expression())
            {
                continue;
            }
            let replacement = old_lines[hunk.old_range()].concat();
            let mutant = Mutant {
                line: hunk.new_range().start + 1,
                rank: 3,
                span,
                replacement,
                statement: item.span.start,
            };
            // It has to parse, and to differ in more than comments.
            let broken = parse(path, &mutant.apply(path, self.source)).unwrap_or_default();
            if !broken.descendants().any(|node| node.is(&["ERROR"])) && broken.form() != root.form()
            {
                self.found.push(mutant);
            }
        }
    }

    /// Without a tree, an operator is known by the spaces around it.
    fn visit_tokens(&mut self, tokens: &[(String, Range<usize>)]) {
        for (text, span) in tokens {
            let line = self.source[..span.start].rsplit('\n').next().unwrap_or_default();
            let first_word = line.trim_start().split(|c: char| !c.is_alphanumeric()).next();
            if first_word.is_some_and(is_logger) {
                continue;
            }
            let word = self.source[span.start..].split(' ').next().unwrap_or_default();
            match swapped(&SWAPS, word)
                .filter(|_| line.ends_with(' ') && !["=", "in", "is"].contains(&word))
            {
                Some(other) => {
                    self.add(&(span.start..span.start + word.len()), other, 1, span.start)
                }
                None => self.replace_literal(text, span, span.start),
            }
        }
    }

    /// A fault there would show nothing of what the code does.
    fn is_off_limits(&self, node: &Node) -> bool {
        let is_stub = (node.is(&["raise_statement", "throw_statement"])
            || node.expression().is_call())
            && node.words().take(1).any(|word| STUBS.contains(&word));
        !self.touches(&node.span)
            || is_stub
            || logs(node)
            || is_metadata(node)
            || node.is_import()
            || is_for_tests(node)
            || node.is(&[
                "assert_statement",
                "attribute_item",
                "interface_declaration",
                "type_alias_declaration",
                "type_annotation",
            ])
    }

    /// To leave out a declaration or an export would only make a name unknown.
    fn can_be_left_out(&self, statement: &Node, is_in_function: bool) -> bool {
        let inner = statement.expression();
        let is_tail = self.language == Language::Rust && !statement.is(&["expression_statement"]);
        let assigns = inner.kind.contains("assign")
            && (self.language != Language::Python
                || inner.child("left").is_some_and(|target| !target.is_name())
                || inner.kind.starts_with("augmented"));
        let jumps =
            ["break", "continue", "raise", "throw"].iter().any(|word| inner.kind.starts_with(word));
        let is_command = inner.is(&["command"])
            && !inner.words().take(1).any(|word| [":", "true"].contains(&word));
        !is_tail
            && (inner.is_call()
                || is_command
                || jumps
                || (is_in_function && (assigns || inner.is(&["inc_statement"]))))
    }

    fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset) + 1
    }

    /// The offset of a line, which counts from 0.
    fn start_of(&self, line: usize) -> usize {
        line.checked_sub(1).map_or(0, |index| {
            self.line_starts.get(index).map_or(self.source.len(), |start| *start)
        })
    }

    /// The first leaf that the change has brought to the lines of `span`.
    fn first_change(&self, span: &Range<usize>) -> Option<usize> {
        let start = self.start_of(self.line_of(span.start) - 1);
        let end = self.start_of(self.line_of(span.end.saturating_sub(1).max(span.start)));
        self.changed.range(start..end).next().copied()
    }

    fn touches(&self, span: &Range<usize>) -> bool {
        self.first_change(span).is_some()
    }

    fn add(&mut self, span: &Range<usize>, replacement: &str, rank: u8, statement: usize) {
        let Some(change) = self.first_change(span) else { return };
        // What was on the line before says less about the change.
        let is_new = self.changed.range(span.clone()).next().is_some();
        self.found.push(Mutant {
            line: self.line_of(change),
            rank: if is_new { rank } else { rank + 3 },
            span: span.clone(),
            replacement: replacement.to_owned(),
            statement,
        });
    }
}

fn swapped(table: &[(&str, &'static str)], text: &str) -> Option<&'static str> {
    table.iter().find(|(from, _)| *from == text).map(|(_, to)| *to)
}

fn logs(statement: &Node) -> bool {
    let call = statement.expression();
    let callee = if call.is_call() { call.callee() } else { Vec::new() };
    match callee[..] {
        ["self" | "this", name, _, ..] | [name, _, ..] => is_logger(name),
        [name] => is_logger(name) && call.is(&["macro_invocation"]),
        [] => false,
    }
}

/// Such as `__all__` and `__version__`.
fn is_metadata(node: &Node) -> bool {
    assignment(node).is_some_and(|(target, _)| target.text.starts_with("__"))
}

fn is_logger(word: &str) -> bool {
    let word = word.trim_matches('_').to_lowercase();
    LOGGERS.contains(&word.as_str()) || word == "warn"
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutants(path: &str, old: &str, new: &str) -> String {
        let mut mutants = CodeChange::of(path, old, new).unwrap().mutants;
        mutants.sort_by_key(|mutant| (mutant.line, mutant.rank));
        let descriptions = mutants.iter().map(|it| format!("{} {}", it.line, it.describe(new)));
        Vec::from_iter(descriptions).join("; ")
    }

    #[test]
    fn only_changed_code_is_broken() {
        for (path, old, new, expected) in [
            (
                "a.py",
                "def f(a):\n    return a + 1\n",
                "def f(a):\n    # Adds 2.\n    return (a + 1)\n",
                "",
            ),
            (
                "a.py",
                "x = 1\n",
                "x = 1\ndef f(a):\n    '''Doc.'''\n    log.info('a %s', a + 1)\n    raise NotImplementedError('f')\n",
                "",
            ),
            ("a.py", "", "from b import f\n__all__ = ['f']\n", ""),
            (
                "a.py",
                "def f(a):\n    g(1)\n",
                "def f(a):\n    if a:\n        a.b = True\n    g(1)\n",
                "2 `a` made `not (a)`; 2 `if a: a.b = True` left out; 3 `a.b = True` left out; 3 `True` made `False`",
            ),
            (
                "a.py",
                "P = ['a',\n  'b']\n",
                "P = ['a',\n  'c']\n",
                "2 `'c']` made `'b']`; 2 `'c'` made `'XXc'`",
            ),
            (
                "a.py",
                "def f():\n    g()\n    h()\n    i()\n",
                "def f():\n    g()\n    i()\n",
                "3 `h()` put back",
            ),
            (
                "a.js",
                "",
                "function f(a) {\n  console.log(1)\n  return a * 'é'\n}\nexports.f = f\n",
                "3 `*` made `+`; 3 `'é'` made `'XXé'`; 3 `a * 'é'` made `(\"XX\")`",
            ),
            (
                "a.go",
                "package a\n",
                "package a\nfunc F(a int) bool {\n\tg()\n\treturn a < 2\n}\n",
                "3 `g()` left out; 4 `<` made `>=`; 4 `2` made `3`",
            ),
            (
                "a.rs",
                "",
                "fn f(a: u8) -> u8 { a - b }\n#[test]\nfn t() { assert_eq!(f(1), 2); }\n",
                "1 `-` made `+`",
            ),
            ("A.java", "", "class A { int f(int a) { return a / b; } }", "1 `/` made `*`"),
            (
                "a.sh",
                "",
                "mul() { echo $(($1 * $2)); }\n",
                "1 `*` made `+`; 1 `echo $(($1 * $2))` left out",
            ),
            ("a.c", "int a;\n", "int a;\nint f(int *b) { return a == *b; }\n", "2 `==` made `!=`"),
        ] {
            assert_eq!(mutants(path, old, new), expected, "{new}");
        }
    }

    #[test]
    fn a_mutant_keeps_the_original_as_a_comment() {
        let source = "\u{feff}x = (1 +\r\n  a)\r\n";
        let change = CodeChange::of("a.py", "", source).unwrap();
        let mutant = change.mutants.iter().min_by_key(|mutant| mutant.rank).unwrap();
        assert_eq!(mutant.apply("a.py", source), "\u{feff}# x = (1 +\nx = (1 -\r\n  a)\r\n");
    }
}
