//! Finds the single tests in a file.

use std::ops::Range;

use super::tokens::{Language, Token, after_closing};

const TEST_ANNOTATIONS: &[&str] = &[
    "Fact",
    "ParameterizedTest",
    "Test",
    "TestCase",
    "TestMethod",
    "Theory",
    "rstest",
    "test",
    "test_case",
];

/// A test, as ranges of tokens.
pub(super) struct Case {
    /// With its class, in Python.
    pub(super) name: String,
    /// Its attributes, decorators and modifiers, where a skip would stand.
    pub(super) head: Range<usize>,
    pub(super) body: Range<usize>,
    pub(super) end: usize,
}

pub(super) fn cases(tokens: &[Token], language: Language) -> Vec<Case> {
    let mut cases = Vec::new();
    let mut index = 0;
    while index < tokens.len() {
        let case = match language {
            Language::Python => python(tokens, index),
            Language::Script => script(tokens, index),
            Language::Go => go(tokens, index),
            Language::Rust | Language::CLike => annotated(tokens, index),
            _ => None,
        };
        index = case.as_ref().map_or(index, |case| case.end).max(index + 1);
        cases.extend(case);
    }
    cases
}

/// In Rust, what `#[cfg(test)]` applies to, with all of its attributes.
pub(super) fn test_modules(tokens: &[Token]) -> Vec<Range<usize>> {
    let mut modules: Vec<Range<usize>> = Vec::new();
    for start in (0..tokens.len()).filter(|index| text(tokens, *index) == "#") {
        let head_end = after_annotations(tokens, start);
        let is_for_tests = tokens[start..head_end]
            .windows(3)
            .any(|run| run.iter().map(|token| &token.text).eq(["cfg", "(", "test"]));
        if is_for_tests && modules.last().is_none_or(|last| last.end <= start) {
            modules.extend(
                find(tokens, head_end, &["{", ";"])
                    .map(|opening| start..after_closing(tokens, opening)),
            );
        }
    }
    modules
}

fn text(tokens: &[Token], index: usize) -> &str {
    tokens.get(index).map_or("", |token| &token.text)
}

fn find(tokens: &[Token], from: usize, texts: &[&str]) -> Option<usize> {
    (from..tokens.len()).take(200).find(|index| texts.contains(&text(tokens, *index)))
}

/// The index after a run of `#[…]`, `[…]` and `@name(…)`.
fn after_annotations(tokens: &[Token], mut index: usize) -> usize {
    loop {
        index = match (text(tokens, index), text(tokens, index + 1)) {
            ("#", "[") => after_closing(tokens, index + 1),
            ("[", _) if tokens[index].indent.is_some() => after_closing(tokens, index),
            ("@", _) => {
                let name_end = (index + 2..)
                    .step_by(2)
                    .find(|dot| text(tokens, *dot) != ".")
                    .unwrap_or(index + 2)
                    .min(tokens.len());
                if text(tokens, name_end) == "(" {
                    after_closing(tokens, name_end)
                } else {
                    name_end
                }
            }
            _ => return index,
        };
    }
}

fn with_braced_body(
    tokens: &[Token],
    name: &str,
    head: Range<usize>,
    parameters: usize,
) -> Option<Case> {
    let opening = find(tokens, after_closing(tokens, parameters), &["{"])?;
    let end = after_closing(tokens, opening);
    Some(Case { name: name.to_owned(), head, body: opening + 1..(end - 1).max(opening + 1), end })
}

fn annotated(tokens: &[Token], start: usize) -> Option<Case> {
    let head = start..after_annotations(tokens, start);
    // In `cfg(test)`, the word follows a bracket that is round.
    let names_test = |pair: &[Token]| {
        pair[0].text != "(" && pair[0].text != "," && TEST_ANNOTATIONS.contains(&&*pair[1].text)
    };
    let parameters = tokens[head.clone()]
        .windows(2)
        .any(names_test)
        .then(|| find(tokens, head.end, &["("]))??;
    with_braced_body(tokens, text(tokens, parameters - 1), head, parameters)
}

fn go(tokens: &[Token], start: usize) -> Option<Case> {
    let name = text(tokens, start + 1);
    let is_test = text(tokens, start) == "func"
        && ["Test", "Fuzz"].iter().any(|prefix| name.starts_with(prefix))
        && name != "TestMain";
    is_test.then(|| with_braced_body(tokens, name, start..start, start + 2))?
}

fn script(tokens: &[Token], start: usize) -> Option<Case> {
    if !["it", "test", "xit", "xtest", "fit"].contains(&text(tokens, start))
        || (start > 0 && text(tokens, start - 1) == ".")
    {
        return None;
    }
    // `test.each([…])("name", …)` has its name in the last pair of brackets.
    let mut opening = (start + 1..).step_by(2).find(|dot| text(tokens, *dot) != ".")?;
    if text(tokens, opening) == "("
        && text(tokens, after_closing(tokens, opening)) == "("
        && tokens[after_closing(tokens, opening)].indent.is_none()
    {
        opening = after_closing(tokens, opening);
    }
    let is_group = tokens.get(start..opening)?.iter().any(|token| token.text == "describe");
    let name = text(tokens, opening + 1)
        .strip_prefix('"')
        .filter(|_| text(tokens, opening) == "(" && !is_group)?;
    let end = after_closing(tokens, opening);
    Some(Case {
        name: name.to_owned(),
        head: start..opening,
        body: opening + 2..(end - 1).max(opening + 2),
        end,
    })
}

fn python(tokens: &[Token], start: usize) -> Option<Case> {
    let indent = tokens[start].indent?;
    let head = start..after_annotations(tokens, start);
    let keyword = head.end + usize::from(text(tokens, head.end) == "async");
    let name = Some(text(tokens, keyword + 1))
        .filter(|name| text(tokens, keyword) == "def" && name.starts_with("test"))?;
    let body_start = find(tokens, after_closing(tokens, keyword + 2), &[":"])? + 1;
    let mut depth = 0;
    let is_outside = |token: &Token| {
        let is_outside = depth == 0 && token.indent.is_some_and(|other| other <= indent);
        depth += token.nesting();
        is_outside
    };
    let end = tokens[body_start..]
        .iter()
        .position(is_outside)
        .map_or(tokens.len(), |length| body_start + length);
    let outer = (0..start).rev().find(|index| {
        indent > 0
            && tokens[*index].indent.is_some_and(|other| other < indent)
            && tokens[*index].is_word()
    });
    let name = outer.map_or(name.to_owned(), |outer| format!("{}.{name}", text(tokens, outer + 1)));
    Some(Case { name, head, body: body_start..end, end })
}
