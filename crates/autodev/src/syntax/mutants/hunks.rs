//! The mutants that put a hunk back as it was. A test for a fix may notice nothing but the old fault.

use std::ops::Range;

use similar::DiffTag;

use super::operators::{BLOCKS, is_off_limits};
use super::{ChangedFile, Mutant, Rank, differences};
use crate::syntax::tree::{Node, parse};

/// Each costs a parse.
const MAX_HUNKS: usize = 12;

pub(super) fn taken_back(
    path: &str,
    old: &str,
    file: &ChangedFile<'_>,
    root: &Node,
) -> Vec<Mutant> {
    let [old_lines, lines] =
        [old, file.source].map(|text| Vec::from_iter(text.split_inclusive('\n')));
    let mut mutants = Vec::new();
    for hunk in differences(&old_lines, &lines).iter().take(MAX_HUNKS) {
        let span = file.start_of(hunk.new_range().start)..file.start_of(hunk.new_range().end);
        let around = Vec::from_iter(
            root.descendants()
                .filter(|node| node.span.start < span.start && span.start < node.span.end),
        );
        let inside = Vec::from_iter(
            root.descendants().skip(1).filter(|node| span.contains(&node.span.start)),
        );
        // To take back a definition, an import or an export would only make a name unknown.
        let is_about_behaviour = if around.iter().any(|node| node.is_function()) {
            !inside.iter().any(|node| node.is_function())
        } else {
            hunk.tag() == DiffTag::Replace
                && !inside.iter().any(|node| node.is_name() && file.has_new_leaf(&node.span))
        };
        if !is_about_behaviour
            || around.iter().chain(inside.first()).any(|node| is_off_limits(node))
        {
            continue;
        }
        let mutant = Mutant {
            line: hunk.new_range().start + 1,
            rank: Rank::Constant,
            statement: start_of_statement(&around, &span),
            replacement: old_lines[hunk.old_range()].concat(),
            span,
        };
        // It has to parse, and to differ in more than comments.
        let broken = parse(path, &mutant.apply(path, file.source)).unwrap_or_default();
        if !broken.descendants().any(|node| node.is(&["ERROR"])) && broken.form() != root.form() {
            mutants.push(mutant);
        }
    }
    mutants
}

/// The hunk's own start, unless that is in the middle of a statement. `around` begins with the outermost node.
fn start_of_statement(around: &[&Node], span: &Range<usize>) -> usize {
    let block = around.iter().rposition(|node| node.is(&BLOCKS));
    around
        .get(block.map_or(0, |index| index + 1))
        .map_or(span.start, |statement| statement.span.start)
}
