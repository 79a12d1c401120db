//! What a change adds to the tests: whether that asserts anything, and in Rust, which part it is.

use std::ops::Range;

use super::cases::{Case, cases, test_modules};
use super::suite::is_assertion;
use super::tokens::{Language, Token, clauses, essence, tokenize};

/// How the names of helpers and macros that compare something begin.
const COMPARISONS: &[&str] = &["ASSERT", "CHECK", "EXPECT", "REQUIRE", "check", "verify"];
/// A passing test reaches these only on a condition, or expects a failure with them.
const FAILURES: &[&str] = &[
    "Error",
    "Errorf",
    "Fail",
    "FailNow",
    "Fatal",
    "Fatalf",
    "fail",
    "panic",
    "raise",
    "raises",
    "should",
    "should_panic",
    "throw",
];
/// Words that say nothing about the code under test.
const CONSTANTS: &[&str] =
    &["False", "None", "True", "false", "is", "nil", "not", "null", "t", "true", "undefined"];

/// Whether the tests that `new` has, and `old` has not, can fail on a wrong result.
pub(crate) fn adds_assertion(path: &str, old: &str, new: &str) -> bool {
    let language = Language::of_file(path, new);
    let (old, new) = (tokenize(old, language), tokenize(new, language));
    let (old_cases, new_cases) = (cases(&old, language), cases(&new, language));
    let has_assertion =
        |tokens| clauses(tokens, language).iter().any(|clause| asserts(clause, language));
    let known: Vec<_> = old_cases.iter().map(|case| essence(&old[extent(case)])).collect();
    let mut added = new_cases.iter().filter(|case| !known.contains(&essence(&new[extent(case)])));
    match (new_cases.is_empty(), added.clone().next()) {
        (true, _) => {
            let known = clauses(&old, language);
            let mut added = clauses(&new, language).into_iter().filter(|new| !known.contains(new));
            added.any(|clause| asserts(&clause, language))
        }
        (false, Some(_)) => added.any(|case| {
            new[case.head.clone()].iter().any(|token| FAILURES.contains(&&*token.text))
                || has_assertion(&new[case.body.clone()])
        }),
        // The cases are as they were, so what has grown is a table that they go through.
        (false, None) => has_assertion(&new),
    }
}

fn extent(case: &Case) -> Range<usize> {
    case.head.start..case.end
}

fn asserts(clause: &[&str], language: Language) -> bool {
    let compares =
        |word: &&str| is_assertion(word) || COMPARISONS.iter().any(|start| word.starts_with(start));
    if language == Language::Shell {
        let has = |words: &[&str]| clause.iter().any(|word| words.contains(word));
        let uses_a_result = clause.iter().any(|word| word.contains('$'));
        return has(&["cmp", "diff", "grep"])
            || clause.windows(2).any(|pair| pair[0] == "exit" && pair[1] != "0")
            || (uses_a_result && (has(&["[", "test"]) || clause.iter().any(compares)));
    }
    let is_subject = |pair: &[&str]| {
        pair[0] != "."
            && pair[1].starts_with(|first: char| first.is_alphabetic() || first == '_')
            && !CONSTANTS.contains(&pair[1])
    };
    let comparison = clause.iter().position(compares);
    clause.iter().any(|word| FAILURES.contains(word))
        || comparison.is_some_and(|start| clause[start..].windows(2).any(is_subject))
}

/// A Rust source file, taken apart.
#[derive(Default)]
pub(crate) struct RustFile {
    pub(crate) code: String,
    /// What stands under `#[cfg(test)]` or `#[test]`.
    pub(crate) tests: String,
    /// The names in its `mod NAME;` lines.
    pub(crate) modules: Vec<String>,
}

impl RustFile {
    pub(crate) fn of(source: &str) -> Self {
        let tokens = tokenize(source, Language::Rust);
        let mut parts = test_modules(&tokens);
        parts.extend(cases(&tokens, Language::Rust).iter().map(extent));
        parts.sort_by_key(|part| part.start);
        let (mut file, mut taken) = (Self::default(), 0);
        for part in parts {
            let (start, end) = (tokens[part.start].span.start, tokens[part.end - 1].span.end);
            if start >= taken {
                file.code.push_str(&source[taken..start]);
                file.tests.extend([&source[start..end], "\n"]);
                taken = end;
            }
        }
        file.code.push_str(&source[taken..]);
        let declared = |run: &[Token]| {
            (run[0].text == "mod" && run[2].text == ";").then(|| run[1].text.clone())
        };
        file.modules =
            tokenize(&file.code, Language::Rust).windows(3).filter_map(declared).collect();
        file
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_test_that_can_fail_on_a_result_asserts() {
        for (path, new, expected) in [
            ("test_a.py", "def test_a():\n    assert mul(2, 3) == 6\n", true),
            ("test_a.py", "def test_a():\n    with pytest.raises(E):\n        mul()\n", true),
            ("test_a.py", "from a import mul\ndef test_a():\n    mul(2, 3)\n", false),
            ("test_a.py", "def test_a():\n    mul(2, 3)\n    assert True\n", false),
            ("test_a.py", "def test_a(self):\n    self.assertEqual(1, 1)\n", false),
            ("a.test.js", "test('a', () => { expect(mul(2, 3)).toBe(6) })", true),
            ("a.test.js", "test('a', () => { mul(); expect(true).toBe(true) })", false),
            ("a_test.go", "func TestA(t *testing.T) { if Mul() != 6 { t.Fatal() } }", true),
            ("a.rs", "#[test] fn a() { assert_eq!(mul(2, 3), 6); }", true),
            ("a.rs", "#[test] #[should_panic] fn a() { mul(); }", true),
            ("a.rs", "#[test] fn a() { mul(2, 3); assert!(true); }", false),
            ("tests/a.sh", "[ \"$(mul 2 3)\" = 6 ]\n", true),
            ("tests/a.sh", "set -e\nmul 2 3\n[ 1 = 1 ]\nexit 0\n", false),
        ] {
            assert_eq!(adds_assertion(path, "", new), expected, "{new}");
        }
    }

    #[test]
    fn old_assertions_count_only_for_new_rows() {
        let old = "ROWS = [1]\ndef test_a():\n    assert all(map(f, ROWS))\n";
        assert!(adds_assertion("test_a.py", old, &old.replace("[1]", "[1, 2]")));
        assert!(!adds_assertion("test_a.py", old, &format!("{old}def test_b():\n    g()\n")));
    }

    #[test]
    fn a_rust_file_comes_apart_into_code_and_tests() {
        let tests = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn 가() {}\n}";
        let file = RustFile::of(&format!("\u{feff}pub mod a;\n{tests}\nfn f() {{}}\n"));
        assert_eq!(file.code, "\u{feff}pub mod a;\n\nfn f() {}\n");
        assert_eq!((file.tests.trim_end(), file.modules), (tests, vec!["a".to_owned()]));
    }
}
