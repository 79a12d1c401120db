//! What a project's Makefile offers.

use makefile_lossless::Makefile;

/// In the order in which make looks for them.
pub(crate) const FILE_NAMES: [&str; 3] = ["GNUmakefile", "makefile", "Makefile"];

/// Lines that do not parse are passed over, because make will say what is wrong with them.
pub(super) fn has_target(makefile: &str, name: &str) -> bool {
    let makefile = Makefile::parse(makefile).tree();
    makefile.rules_by_target(name).any(|rule| rule.scoped_assignment().is_none())
}

/// The commands of a target, and the names of those that it needs, as a script.
pub(super) fn script_of(makefile: &str, name: &str) -> String {
    let makefile = Makefile::parse(makefile).tree();
    let mut lines = Vec::new();
    for rule in makefile.rules_by_target(name) {
        lines.extend(rule.prerequisites().map(|needed| format!("make {needed}")));
        lines.extend(rule.recipes().map(|line| line.trim_start_matches(['@', '-']).to_owned()));
    }
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_rule_makes_a_target() {
        for (makefile, expected) in [
            ("test:\n\tpytest\n", true),
            ("lint test : build\r\n", true),
            ("test:: ; pytest", true),
            ("ifdef CI\ntest:\nendif\n", true),
            ("not a rule\ntest:\n", true),
            (".PHONY: test\n", false),
            ("test := 1\n", false),
            ("test: FLAGS = -q\n", false),
            ("# Run the test target: it is quick.\n", false),
            ("all:\n\techo test: done\n", false),
        ] {
            assert_eq!(has_target(makefile, "test"), expected, "{makefile}");
        }
    }
}
