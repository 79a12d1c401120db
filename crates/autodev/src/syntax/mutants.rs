//! Breaks the lines that a change has touched, each in a small way that still parses.

mod hunks;
mod operators;

use std::collections::BTreeSet;
use std::hash::Hash;
use std::ops::Range;
use std::time::{Duration, Instant};

use codeauto_core::internal::text::one_line;
use similar::{Algorithm, DiffOp, DiffTag, capture_diff_slices_deadline};

use super::outline::is_for_tests;
use super::tokens::tokenize;
use super::tree::{Node, parse};
use super::{Language, without_bom};

const DIFF_TIMEOUT: Duration = Duration::from_secs(2);

/// One way to break a file.
pub(crate) struct Mutant {
    /// From 1.
    pub(crate) line: usize,
    pub(crate) rank: Rank,
    span: Range<usize>,
    replacement: String,
    /// Where the statement that holds it begins.
    statement: usize,
}

/// What a mutant changes. The first is the most likely to build, and to matter.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Rank {
    Logic,
    Statement,
    Constant,
    Text,
    Result,
    /// A part of a changed line that was there before.
    Unchanged,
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
        let root = parse(path, new);
        let before = leaves(old, parse(path, old).as_ref(), language);
        let after = leaves(new, root.as_ref(), language);
        let [old_texts, new_texts] =
            [&before, &after].map(|all| Vec::from_iter(all.iter().map(|leaf| &leaf.text)));
        let steps = differences(&old_texts, &new_texts);
        let file = ChangedFile {
            source: new,
            language,
            new_leaves: steps
                .iter()
                .flat_map(|step| &after[step.new_range()])
                .map(|leaf| leaf.span.start)
                .collect(),
            line_starts: [0]
                .into_iter()
                .chain(new.match_indices('\n').map(|(index, _)| index + 1))
                .collect(),
        };
        let mut mutants = Vec::new();
        match &root {
            Some(root) => {
                mutants.extend(operators::in_tree(&file, root));
                mutants.extend(hunks::taken_back(path, old, &file, root));
            }
            None => mutants.extend(operators::in_tokens(&file, &after)),
        }
        Some(Self { mutants, removes_code: steps.iter().any(|step| !step.old_range().is_empty()) })
    }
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
        let bom = &tail[..tail.len() - without_bom(tail).len()];
        let start = (start + bom.len()).min(self.span.start);
        let comment: String = source[start..end]
            .lines()
            .map(|line| format!("{mark} {}\n", line.trim_end()))
            .collect();
        let before = &source[start..self.span.start];
        let after = &source[self.span.end..];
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

/// A word, a literal or an operator.
struct Leaf {
    text: String,
    span: Range<usize>,
}

/// Rust's tests are left out.
fn leaves(source: &str, root: Option<&Node>, language: Language) -> Vec<Leaf> {
    let Some(root) = root else {
        return tokenize(source, language)
            .into_iter()
            .map(|token| Leaf { text: token.text, span: token.span })
            .collect();
    };
    let code = root.parts().filter(|part| !is_for_tests(part)).flat_map(Node::descendants);
    let leaves = code.filter(|node| node.children.is_empty());
    leaves.map(|leaf| Leaf { text: leaf.text.clone(), span: leaf.span.clone() }).collect()
}

fn differences<T: Eq + Hash + Ord>(old: &[T], new: &[T]) -> Vec<DiffOp> {
    let deadline = Some(Instant::now() + DIFF_TIMEOUT);
    let mut steps = capture_diff_slices_deadline(Algorithm::Patience, old, new, deadline);
    steps.retain(|step| step.tag() != DiffTag::Equal);
    steps
}

struct ChangedFile<'a> {
    source: &'a str,
    language: Language,
    /// Where each leaf begins that the change has brought.
    new_leaves: BTreeSet<usize>,
    line_starts: Vec<usize>,
}

impl ChangedFile<'_> {
    /// Lines count from 0 here.
    fn start_of(&self, line: usize) -> usize {
        self.line_starts.get(line).map_or(self.source.len(), |start| *start)
    }

    /// From 1.
    fn line_of(&self, offset: usize) -> usize {
        self.line_starts.partition_point(|start| *start <= offset)
    }

    fn has_new_leaf(&self, span: &Range<usize>) -> bool {
        self.new_leaves.range(span.clone()).next().is_some()
    }

    /// The first of the span's lines that has a new leaf, in the span or beside it.
    fn first_changed_line(&self, span: &Range<usize>) -> Option<usize> {
        let last_byte = span.end.saturating_sub(1).max(span.start);
        let lines =
            self.start_of(self.line_of(span.start) - 1)..self.start_of(self.line_of(last_byte));
        self.new_leaves.range(lines).next().map(|leaf| self.line_of(*leaf))
    }

    fn has_changed(&self, span: &Range<usize>) -> bool {
        self.first_changed_line(span).is_some()
    }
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
